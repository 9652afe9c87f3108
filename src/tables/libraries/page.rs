//! Writes `docs/libraries.md` from the tables, and fails when it is stale.

use std::path::Path;
use std::{env, fs};

use super::{Library, LibraryKind, built_in};
use crate::project::Language;

const PREFACE: &str = "\
# Supported libraries

<!-- Generated from rules/libraries/ by `RETRYLINT_UPDATE=1 cargo test --lib page_of_libraries`. -->

*Tries* counts the first request, on the failure that the library tries most, with nothing set.
*Version* is the newest that was checked, and is assumed when a project names none. A project on an older release gets
the behaviour from before each listed *change*. A library is *run* if a [conformance](library-tables.md#conformance)
program compares its model with the real thing. For any other library, write a [table](library-tables.md).
";

const SECTIONS: [(&str, &[LibraryKind]); 3] = [
    ("clients and agents", &[LibraryKind::Client]),
    (
        "retry policies",
        &[LibraryKind::Retry, LibraryKind::Transport],
    ),
    ("queues and orchestrators", &[LibraryKind::Queue]),
];

#[test]
fn the_page_of_libraries_is_current() {
    let mut page = PREFACE.to_owned();
    for language in [Language::Python, Language::Rust] {
        for (heading, kinds) in SECTIONS {
            let libraries = built_in(language).map(|entry| entry.library());
            let rows: String = (libraries.filter(|it| kinds.contains(&it.kind)))
                .map(row)
                .collect();
            if !rows.is_empty() {
                page += &format!("\n## {language:?} {heading}\n\n");
                page +=
                    "| library | version | changes | tries | checked |\n|---|---|---|---|---|\n";
                page += &rows;
            }
        }
    }
    let path = root().join("docs/libraries.md");
    if env::var_os("RETRYLINT_UPDATE").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap().replace("\r\n", "\n") == page,
        "docs/libraries.md is stale: run `RETRYLINT_UPDATE=1 cargo test --lib page_of_libraries`",
    );
}

fn row(library: &Library) -> String {
    let Library { name, newest, .. } = library;
    let tries = (library._tries.as_ref()).unwrap_or_else(|| panic!("{name} needs `tries`"));
    let checked = match (&library._only_read, is_run(library)) {
        (None, true) => "run".to_owned(),
        (Some(reason), false) => format!("read: {reason}"),
        _ => panic!("{name} needs either a conformance case that covers it, or `only-read`"),
    };
    let changes: Vec<_> = library.before.iter().rev().map(|it| &*it.version).collect();
    let changes = changes.join(", ");
    format!("| {name} | {newest} | {changes} | {tries} | {checked} |\n")
}

fn is_run(library: &Library) -> bool {
    let folder = format!("{:?}", library.language).to_lowercase();
    let path = root().join("conformance").join(folder).join("cases.toml");
    let cases: toml::Table = fs::read_to_string(path).unwrap().parse().unwrap();
    let mut covered = (cases["case"].as_array().unwrap().iter())
        .flat_map(|case| case["covers"].as_array().unwrap());
    covered.any(|name| name.as_str() == Some(&library.name))
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

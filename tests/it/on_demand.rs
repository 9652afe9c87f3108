//! Holds the shortcuts that make a run fast equal to the long way round, on every case in `fixtures/`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::cases;

#[test]
fn picking_candidates_loses_no_finding() {
    cases::assert_all(&cases::all(), |case| {
        let folder = case.write();
        let picked = case.check(folder.path())?;
        let exhaustive = case.check_with(folder.path(), &[".", "--exhaustive"])?;
        Ok(differences(&findings(&picked), &findings(&exhaustive)))
    });
}

#[test]
fn a_named_file_gets_the_findings_of_a_full_run() {
    let mut cases = cases::all();
    cases.retain(|case| sources(case).count() > 1);
    cases::assert_all(&cases, |case| {
        let folder = case.write();
        enlarge(folder.path());
        let full = case.check(folder.path())?;
        let mut complaints = Vec::new();
        for path in sources(case) {
            let alone = case.check_with(folder.path(), &[path, "--force-exclude"])?;
            let mut expected = findings(&full);
            expected.retain(|finding| {
                let related = finding["related"].as_array().unwrap().iter();
                related.chain([*finding]).any(|it| it["path"] == path)
            });
            let wrong = differences(&findings(&alone), &expected);
            complaints.extend(wrong.iter().map(|it| format!("naming {path}: {it}")));
        }
        Ok(complaints)
    });
}

/// Makes the folder one project, with enough unrelated candidates that a run chooses among them.
fn enlarge(folder: &Path) {
    let python = |index| format!("def filler_{index}(filler):\n    while filler: retry_filler\n");
    let rust = |index| format!("fn filler_{index}() {{ while RETRY_FILLER {{}} }}\n");
    fs::create_dir(folder.join(".git")).unwrap();
    fs::write(
        folder.join("filler.py"),
        (0..50).map(python).collect::<String>(),
    )
    .unwrap();
    fs::write(
        folder.join("filler.rs"),
        (0..50).map(rust).collect::<String>(),
    )
    .unwrap();
}

fn sources(case: &cases::Case) -> impl Iterator<Item = &str> {
    let paths = case.files.iter().map(|file| &*file.path);
    paths.filter(|path| path.ends_with(".py") || path.ends_with(".rs"))
}

fn findings(report: &Value) -> Vec<&Value> {
    report["findings"].as_array().unwrap().iter().collect()
}

fn differences(found: &[&Value], expected: &[&Value]) -> Vec<String> {
    let only_in = |these: &[&Value], those: &[&Value], word: &str| -> Vec<String> {
        (these.iter().filter(|it| !those.contains(it)))
            .map(|it| format!("{word} {} at {}:{}", it["rule"], it["path"], it["line"]))
            .collect()
    };
    [
        only_in(expected, found, "lost"),
        only_in(found, expected, "extra"),
    ]
    .concat()
}

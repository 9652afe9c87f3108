//! Reads the options out of a config file, or says where and how to mend it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::options::{Options, closest};
use crate::paths;

/// In the order in which they are tried in one folder.
pub(crate) const NAMES: [&str; 4] = [
    "retrylint.toml",
    ".retrylint.toml",
    "pyproject.toml",
    "Cargo.toml",
];

const NAME: &str = "retrylint";

/// Where people put a tool's table, rightly or not.
const LIKELY_PARENTS: [&str; 8] = [
    "",
    "tool.",
    "tools.",
    "metadata.",
    "package.",
    "package.metadata.",
    "workspace.",
    "workspace.metadata.",
];

/// The options of the folder's own config, if it has one. Messages give paths from `directory`.
pub(super) fn read_in(folder: &Path, directory: &Path) -> Result<Option<Options>> {
    for path in NAMES.map(|name| folder.join(name)) {
        if path.is_file()
            && let Some(options) = read(&path, directory)?
        {
            return Ok(Some(options));
        }
    }
    Ok(None)
}

/// The options of a file that the user named, which therefore must have some.
pub(super) fn read_named(path: &Path, directory: &Path) -> Result<Options> {
    read(path, directory)?.with_context(|| {
        let table = tables(path).first().copied().unwrap_or_default();
        format!(
            "{}: there is no `[{table}]` table",
            paths::relative(directory, path)
        )
    })
}

/// The tables that may hold the options, in a file that other tools share.
fn tables(path: &Path) -> &'static [&'static str] {
    match path.file_name().and_then(|name| name.to_str()) {
        Some("pyproject.toml") => &["tool.retrylint"],
        Some("Cargo.toml") => &["package.metadata.retrylint", "workspace.metadata.retrylint"],
        _ => &[],
    }
}

fn read(path: &Path, directory: &Path) -> Result<Option<Options>> {
    let shown = paths::relative(directory, path);
    let bytes = fs::read(path).with_context(|| format!("cannot read {shown}"))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    parse(&text, tables(path)).map_err(|Mistake { offset, message }| {
        let before = text.get(..offset).unwrap_or(&text);
        let line = before.matches('\n').count() + 1;
        anyhow!("{shown}:{line}: {message}")
    })
}

struct Mistake {
    offset: usize,
    message: String,
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        Self {
            offset: error.span().map_or(0, |span| span.start),
            message: explain(error.message()),
        }
    }
}

fn parse(text: &str, tables: &[&str]) -> Result<Option<Options>, Mistake> {
    if tables.is_empty() {
        return Ok(Some(toml::from_str(text)?));
    }
    let document = match DeTable::parse(text) {
        // A manifest with nothing for us is named where its versions are read.
        Err(_) if !text.contains(NAME) => return Ok(None),
        document => document?,
    };
    let document = Spanned::new(document.span(), DeValue::Table(document.into_inner()));
    refuse_misspelt_table(&document, tables)?;
    let table = tables.iter().find_map(|dotted| table_at(&document, dotted));
    let options = table.map(|table| Options::deserialize(ValueDeserializer::from(table.clone())));
    Ok(options.transpose()?)
}

fn table_at<'a, 'i>(
    document: &'a Spanned<DeValue<'i>>,
    dotted: &str,
) -> Option<&'a Spanned<DeValue<'i>>> {
    (dotted.split_terminator('.')).try_fold(document, |table, key| table.get_ref().get(key))
}

/// Such a table would be passed over, and the run would go ahead without its settings.
fn refuse_misspelt_table(document: &Spanned<DeValue>, tables: &[&str]) -> Result<(), Mistake> {
    for parent in LIKELY_PARENTS {
        let table = table_at(document, parent).and_then(|table| table.get_ref().as_table());
        for key in table.into_iter().flat_map(DeTable::keys) {
            let written = format!("{parent}{}", key.get_ref());
            let letters = key.get_ref().to_lowercase().replace(['-', '_', ' '], "");
            let is_ours = strsim::damerau_levenshtein(&letters, NAME) <= 1;
            if is_ours && !tables.contains(&written.as_str()) {
                let meant = closest(&written, tables.iter().copied()).unwrap_or(tables[0]);
                return Err(Mistake {
                    offset: key.span().start,
                    message: format!("unknown table `[{written}]`; did you mean `[{meant}]`?"),
                });
            }
        }
    }
    Ok(())
}

/// Puts serde's message in the words of a TOML file, with the name that was likely meant.
fn explain(message: &str) -> String {
    let message = (message.replace("unknown field", "unknown key"))
        .replace("unknown variant", "unknown value")
        .replace("expected a sequence", "expected a list in `[` and `]`")
        .replace("expected a map", "expected a table")
        .replace("expected a boolean", "expected `true` or `false`")
        .replace("expected a nonzero u64", "expected a whole number above 0")
        .replace("expected f64", "expected a number");
    let Some((unknown, expected)) = message.split_once(", expected ") else {
        return message;
    };
    let given = unknown.split('`').nth(1).unwrap_or_default();
    match closest(given, expected.split('`').skip(1).step_by(2)) {
        _ if unknown == "unknown key `tool`" => {
            format!("{unknown}; outside pyproject.toml, leave out the `[tool.retrylint]` line")
        }
        Some(meant) if unknown.starts_with("unknown") => {
            format!("{unknown}; did you mean `{meant}`?")
        }
        _ => message,
    }
}

//! Reads the options out of a config file, or says where and how to mend it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::options::{Options, closest};
use crate::paths;

/// In the order in which they are tried in one folder.
pub(crate) const NAMES: [&str; 3] = ["retrylint.toml", "pyproject.toml", "Cargo.toml"];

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
    parse(&text, tables(path)).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let before = text.get(..offset).unwrap_or(&text);
        let line = before.matches('\n').count() + 1;
        anyhow!("{shown}:{line}: {}", explain(error.message()))
    })
}

fn parse(text: &str, tables: &[&str]) -> Result<Option<Options>, toml::de::Error> {
    if tables.is_empty() {
        return toml::from_str(text).map(Some);
    }
    // Most manifests have nothing for us, and their mistakes are not ours to report.
    if !text.contains("retrylint") {
        return Ok(None);
    }
    let document = DeTable::parse(text)?;
    let document = toml::Spanned::new(document.span(), DeValue::Table(document.into_inner()));
    let table = tables.iter().find_map(|dotted| {
        (dotted.split('.')).try_fold(&document, |table, key| table.get_ref().get(key))
    });
    table
        .map(|table| Options::deserialize(ValueDeserializer::from(table.clone())))
        .transpose()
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

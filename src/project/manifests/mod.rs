//! Reads what lock files and manifests say about libraries, and notes those that do not parse.

pub(super) mod cargo;
mod locks;
mod python;

use std::path::Path;

use toml::{Table, Value};

use super::decode::read_text;
use super::{Dependency, Problem};
pub(super) use python::{installed, script_metadata};

/// One mention of a library.
#[derive(Clone, Debug)]
pub(super) struct Declared {
    /// As [`normalise`] spells it.
    pub(super) name: String,
    pub(super) dependency: Dependency,
    /// It holds only for an extra, a group or some platforms.
    pub(super) is_conditional: bool,
}

/// What one folder's manifests, or one script's header, say in one language.
#[derive(Debug, Default)]
pub(super) struct Manifests {
    pub(super) locked: Vec<Declared>,
    /// The most telling file first.
    pub(super) declared: Vec<Declared>,
    /// The `Cargo.toml`, whose dependencies can be worked out only with those above it.
    pub(super) cargo: Table,
    pub(super) problems: Vec<Problem>,
    /// One of them names our Python package, with a version or without.
    pub(super) names_runtime: bool,
}

impl Manifests {
    pub(super) fn of_rust(folder: &Path, names: &[String]) -> Self {
        let mut found = Self::default();
        if names.iter().any(|name| name == "Cargo.toml") {
            found.cargo = found.toml(&folder.join("Cargo.toml"));
        }
        if names.iter().any(|name| name == "Cargo.lock") {
            found.read_lock(&folder.join("Cargo.lock"));
        }
        found
    }

    fn toml(&mut self, path: &Path) -> Table {
        let text = self.text(path);
        self.parse_toml(path, &text)
    }

    fn parse_toml(&mut self, path: &Path, text: &str) -> Table {
        text.parse().unwrap_or_else(|error: toml::de::Error| {
            let line = error.span().map(|span| line_at(text, span.start));
            self.note(path, line, error.message());
            Table::new()
        })
    }

    /// Empty for a file that cannot be read or trusted.
    fn text(&mut self, path: &Path) -> String {
        let text = read_text(path).unwrap_or_else(|refusal| {
            let cause = refusal.message.trim_start_matches("not checked: ");
            self.note(path, None, cause);
            String::new()
        });
        self.names_runtime |=
            text.contains("retrylint-runtime") || text.contains("retrylint_runtime");
        let mut markers = memchr::memmem::find_iter(text.as_bytes(), "<<<<<<< ");
        let Some(at) = markers.find(|&at| at == 0 || text[..at].ends_with('\n')) else {
            return text;
        };
        self.note(path, Some(line_at(&text, at)), "it holds a merge conflict");
        String::new()
    }

    fn note(&mut self, path: &Path, line: Option<usize>, cause: &str) {
        self.problems.push(Problem {
            path: path.to_owned(),
            line: line.map(|line| line as u32),
            message: format!("its library versions were not read: {}", cause.trim_end()),
            is_fatal: false,
        });
    }
}

/// One spelling for all the ways of writing a package's name.
pub(super) fn normalise(name: &str) -> String {
    let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

fn line_at(text: &str, offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() + 1
}

pub(super) fn lookup<'a>(table: &'a Table, keys: &[&str]) -> Option<&'a Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter()
        .try_fold(table.get(*first)?, |value, key| value.get(key))
}

fn values(table: Option<&Value>) -> impl Iterator<Item = &Value> {
    table
        .and_then(Value::as_table)
        .into_iter()
        .flat_map(Table::values)
}

fn version_of(value: &Value) -> Option<&str> {
    value.get("version").unwrap_or(value).as_str()
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

impl Declared {
    fn new(name: &str, requirement: &str, source: &str, is_conditional: bool) -> Self {
        let mut dependency = Dependency {
            requirement: requirement.to_owned(),
            source: source.to_owned(),
        };
        if requirement.starts_with("==") && !requirement.contains(',') && dependency.is_exact() {
            dependency.requirement = requirement.trim_start_matches('=').to_owned();
        }
        Self {
            name: normalise(name),
            dependency,
            is_conditional,
        }
    }
}

//! Says where a team's table file is wrong.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, io};

/// A table file that cannot be read, or a mistake in one.
#[derive(Debug)]
#[non_exhaustive]
pub struct TableError {
    /// The file, as it was given.
    pub path: PathBuf,
    /// The line of the mistake, from 1.
    pub line: Option<usize>,
    /// The key or table heading that the mistake is under.
    pub key: Option<String>,
    /// What is wrong.
    pub message: String,
}

/// A mistake in a text whose file is not known.
#[derive(Debug)]
pub(super) struct Mistake {
    pub(super) span: Range<usize>,
    pub(super) message: String,
}

impl TableError {
    pub(super) fn unreadable(path: &Path, error: &io::Error) -> Self {
        Self {
            path: path.to_owned(),
            line: None,
            key: None,
            message: format!("cannot read the table file: {error}"),
        }
    }

    pub(super) fn at(path: &Path, text: &str, mistake: Mistake) -> Self {
        let offset = text.floor_char_boundary(mistake.span.start);
        let line_end = text[offset..]
            .find('\n')
            .map_or(text.len(), |length| offset + length);
        Self {
            path: path.to_owned(),
            line: Some(text[..offset].matches('\n').count() + 1),
            key: text[..line_end]
                .lines()
                .rev()
                .find_map(key_of_line)
                .map(str::to_owned),
            message: mistake.message,
        }
    }
}

/// Reads the text and not the parsed tree, since a file with a syntax error has none.
fn key_of_line(line: &str) -> Option<&str> {
    let line = line.trim_start_matches('\u{feff}').trim();
    let key = match line.strip_prefix('[') {
        Some(heading) => heading.trim_start_matches('[').split(']').next()?,
        None => line.split_once('=')?.0,
    };
    let key = key.trim();
    let is_bare = key
        .chars()
        .all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
    (is_bare && !key.is_empty()).then_some(key)
}

impl fmt::Display for TableError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(out, ":{line}")?;
        }
        if let Some(key) = &self.key {
            write!(out, ": in `{key}`")?;
        }
        write!(out, ": {}", self.message)
    }
}

impl std::error::Error for TableError {}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        Self {
            span: error.span().unwrap_or_default(),
            message: error.message().to_owned(),
        }
    }
}

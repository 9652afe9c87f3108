//! A span as the user reads it.

use std::fmt;
use std::path::Path;

use crate::paths;
use crate::project::{Position, Project, Span};

#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// From the working directory, with `/`.
    pub(super) path: String,
    pub(super) start: Position,
    pub(super) end: Position,
}

impl Place {
    pub(crate) fn new(project: &Project, directory: &Path, span: Span) -> Self {
        Self {
            path: paths::relative(directory, &project.file(span.file).path),
            start: project.position(span.file, span.start),
            end: project.position(span.file, span.end),
        }
    }

    /// `app.py:12`, or `notes.ipynb:cell 3:12`.
    pub(super) fn line(&self) -> String {
        let cell = self.start.cell.map(|cell| format!(":cell {cell}"));
        format!(
            "{}{}:{}",
            printable(&self.path),
            cell.unwrap_or_default(),
            self.start.line
        )
    }

    /// The line in the file on disk. A notebook's is not known, so its findings go on the first.
    pub(super) fn file_line(&self) -> u32 {
        if self.start.cell.is_some() {
            1
        } else {
            self.start.line
        }
    }

    /// `message`, led by the cell and line where [`Place::file_line`] cannot give them.
    pub(super) fn with_cell(&self, message: &str) -> String {
        match self.start.cell {
            Some(cell) => format!("cell {cell}, line {}: {message}", self.start.line),
            None => message.to_owned(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.line(), self.start.column)
    }
}

/// Spells out the characters that would break a line, steer a terminal or reorder the text around them.
pub(crate) fn printable(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    for character in text.chars() {
        let is_layout = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || is_layout || matches!(character, '\u{fffe}' | '\u{ffff}') {
            result.extend(character.escape_default());
        } else {
            result.push(character);
        }
    }
    result
}

/// For XML and HTML. XML 1.0 has no way to write most control characters, so they are spelled out first.
pub(super) fn escape_markup(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;").replace('"', "&quot;");
    text.replace('<', "&lt;").replace('>', "&gt;")
}

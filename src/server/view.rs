//! One open document with its up-to-date analysis, and its places as the client counts them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tower_lsp_server::ls_types::{Diagnostic, Location, Range, Uri};

use super::held::Held;
use super::text::{Encoding, Lines};
use crate::analysis::{Analysis, Report};
use crate::finding::Finding;
use crate::frontend::Program;
use crate::paths;
use crate::project::{FileId, Span};

/// What the client can do.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Abilities {
    pub(super) encoding: Encoding,
    pub(super) shows_markdown: bool,
    pub(super) shows_related: bool,
    pub(super) refreshes_hints: bool,
    /// It refuses an edit that was made for an older version of a document.
    pub(super) checks_versions: bool,
}

/// An editor's buffer.
pub(super) struct Document {
    /// As the client spells it.
    pub(super) uri: Uri,
    pub(super) version: i32,
    pub(super) text: String,
    pub(super) is_edited: bool,
    /// The paths that its project is opened with.
    pub(super) anchors: Vec<PathBuf>,
    /// What the client was last told about this version.
    pub(super) published: Option<Vec<Diagnostic>>,
    /// The hints when diagnostics were last worked out, by line.
    pub(super) hints: Vec<(u32, String)>,
}

pub(super) type Documents = BTreeMap<PathBuf, Document>;

pub(super) struct View<'a> {
    pub(super) abilities: Abilities,
    pub(super) analysis: &'a Analysis,
    pub(super) report: &'a Report,
    pub(super) documents: &'a Documents,
    pub(super) held: &'a BTreeMap<PathBuf, Held>,
    /// The document with every safe fix applied, if that was asked for and there is one.
    pub(super) fixed_text: Option<String>,
    pub(super) file: FileId,
    pub(super) lines: Lines<'a>,
}

impl View<'_> {
    pub(super) fn findings(&self) -> impl Iterator<Item = &Finding> {
        let findings = self.report.findings.iter();
        findings.filter(|finding| finding.span.file == self.file)
    }

    /// For a span in any file of the project.
    pub(super) fn range(&self, span: Span) -> Range {
        let span = self.held(span.file).moved(span);
        let range = |lines: &Lines| {
            // A buffer may keep the BOM that the project's text has lost.
            let bom = lines.text.len()
                - lines
                    .text
                    .strip_prefix('\u{feff}')
                    .unwrap_or(lines.text)
                    .len();
            let position = |offset: u32| lines.position(offset as usize + bom);
            Range::new(position(span.start), position(span.end))
        };
        if span.file == self.file {
            return range(&self.lines);
        }
        let saved = self.analysis.project().file(span.file).text();
        let text = self.document(span.file).map_or(saved, |open| &open.text);
        range(&Lines::new(text, self.abilities.encoding))
    }

    /// `None` for a place in a library.
    pub(super) fn location(&self, span: Span) -> Option<Location> {
        if Program::is_model(span.file) {
            return None;
        }
        let uri = match self.document(span.file) {
            Some(open) => open.uri.clone(),
            None => Uri::from_file_path(self.path(span.file))?,
        };
        Some(Location::new(uri, self.range(span)))
    }

    /// `app/clients.py:4`, or `line 4` in this document.
    pub(super) fn place(&self, span: Span) -> String {
        let project = self.analysis.project();
        let line = self.range(span).start.line + 1;
        if span.file == self.file {
            return format!("line {line}");
        }
        format!(
            "{}:{line}",
            paths::relative(&project.root, self.path(span.file))
        )
    }

    pub(super) fn held(&self, file: FileId) -> &Held {
        self.held.get(self.path(file)).unwrap_or(Held::NOTHING)
    }

    pub(super) fn document(&self, file: FileId) -> Option<&Document> {
        self.documents.get(self.path(file))
    }

    pub(super) fn path(&self, file: FileId) -> &Path {
        &self.analysis.project().file(file).path
    }
}

/// `None` for what is not a file, such as a new buffer or an old revision.
pub(super) fn path_of(uri: &Uri) -> Option<PathBuf> {
    let is_file = uri.scheme().as_str().eq_ignore_ascii_case("file");
    let path = uri
        .to_file_path()
        .filter(|path| is_file && path.is_absolute())?;
    Some(paths::absolute(&path, Path::new("")))
}

//! Files, their text, and the library versions they use. The only stage that reads the disk.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Language {
    Python,
    Rust,
}

/// An index into [`Project::files`], stable for as long as the project is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct FileId(pub(crate) u32);

/// Byte offsets into a file's decoded text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Span {
    pub(crate) file: FileId,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    pub(crate) fn contains(self, other: Span) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }
}

/// An index into [`Project::packages`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PackageId(pub(crate) u32);

#[derive(Debug)]
pub(crate) struct SourceFile {
    /// Absolute.
    pub(crate) path: PathBuf,
    pub(crate) language: Language,
    /// Decoded, without a BOM, line ends as saved. A notebook's code cells are joined into one module.
    pub(crate) text: String,
    pub(crate) package: PackageId,
    /// Test code is never evidence of how a client is set up.
    pub(crate) is_test: bool,
    /// The run was asked to report on this file.
    pub(crate) is_reported: bool,
}

/// The files of one language under one manifest.
#[derive(Debug)]
pub(crate) struct Package {
    pub(crate) root: PathBuf,
    pub(crate) language: Language,
    /// A crate's library name, with underscores.
    pub(crate) crate_name: Option<String>,
}

/// What a project says about the version of one library.
#[derive(Clone, Debug)]
pub(crate) struct Dependency {
    /// As written: `3.77.0`, `>=1,<2`.
    pub(crate) requirement: String,
    /// The name of the file that says so.
    pub(crate) source: String,
}

impl Dependency {
    /// Whether even the newest version allowed is older than `version`.
    pub(crate) fn is_before(&self, _version: &str) -> bool {
        todo!()
    }
}

impl Package {
    pub(crate) fn dependency(&self, _name: &str) -> Option<&Dependency> {
        todo!()
    }

    /// The crate behind a name that `Cargo.toml` gives with `package = ".."`.
    pub(crate) fn renamed_crate(&self, _name: &str) -> Option<&str> {
        todo!()
    }
}

/// Something that could not be analysed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Problem {
    pub(crate) path: PathBuf,
    pub(crate) line: Option<u32>,
    pub(crate) message: String,
    /// The run is not to be trusted, with or without `--strict`.
    pub(crate) is_fatal: bool,
}

#[derive(Debug)]
pub(crate) struct Project {
    pub(crate) root: PathBuf,
    /// Sorted by path when opened; files added later go at the end.
    pub(crate) files: Vec<SourceFile>,
    pub(crate) packages: Vec<Package>,
    pub(crate) problems: Vec<Problem>,
}

/// What to read, and where to report.
pub(crate) struct Scope<'a> {
    /// Absolute paths that exist or are overlaid.
    pub(crate) paths: &'a [PathBuf],
    /// The config's and the command line's excludes. An excluded file is not reported on.
    pub(crate) is_excluded: &'a (dyn Fn(&Path) -> bool + Sync),
    /// Apply excludes, and skip tests, even for a file that is named.
    pub(crate) force_exclude: bool,
    pub(crate) include_tests: bool,
    /// Text that stands in for a file: standard input, or an editor's buffer.
    pub(crate) overlay: &'a [(PathBuf, String)],
}

/// Counted from 1, columns in characters. In a notebook the line is within the cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) cell: Option<u32>,
    pub(crate) line: u32,
    pub(crate) column: u32,
}

impl Project {
    /// The projects around the paths, usually one, in a stable order.
    pub(crate) fn open(_scope: &Scope) -> anyhow::Result<Vec<Project>> {
        todo!()
    }

    /// Replaces a file's text, or adds the file. `None` if it is not Python or Rust.
    pub(crate) fn set_text(&mut self, _path: &Path, _text: String) -> Option<FileId> {
        todo!()
    }

    pub(crate) fn position(&self, _file: FileId, _offset: u32) -> Position {
        todo!()
    }

    pub(crate) fn file(&self, id: FileId) -> &SourceFile {
        &self.files[id.0 as usize]
    }

    pub(crate) fn find(&self, _path: &Path) -> Option<FileId> {
        todo!()
    }
}

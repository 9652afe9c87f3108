//! One source file: its text, and positions in it.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use xxhash_rust::xxh3::xxh3_128;

use super::decode::{self, Refusal, Saved};
use super::notebook::{self, Cell};
use super::{Language, PackageId, Position, Problem, manifests};

#[derive(Debug)]
pub(crate) struct SourceFile {
    /// Absolute.
    pub(crate) path: PathBuf,
    pub(crate) language: Language,
    /// Unset once it is released. It is then read again when it is first needed, and stays.
    text: OnceLock<String>,
    /// The length of the text as it was first read.
    pub(crate) size: usize,
    /// A hash of the text.
    pub(crate) digest: u128,
    /// The text came from the file as it is.
    is_from_disk: bool,
    has_changed: AtomicBool,
    pub(crate) package: PackageId,
    /// Test code is never evidence of how a client is set up.
    pub(crate) is_test: bool,
    /// The run was asked to report on this file.
    pub(crate) is_reported: bool,
    /// The TOML in which a script lists its own dependencies.
    pub(super) metadata: Option<String>,
    /// `None` where the text does not lead back to the file's bytes.
    saved: Option<Saved>,
    cells: Vec<Cell>,
    line_starts: OnceLock<Vec<u32>>,
}

impl SourceFile {
    pub(super) fn empty(
        path: PathBuf,
        language: Language,
        is_test: bool,
        is_reported: bool,
    ) -> Self {
        Self {
            path,
            language,
            text: String::new().into(),
            size: 0,
            digest: 0,
            is_from_disk: false,
            has_changed: AtomicBool::new(false),
            package: PackageId(0),
            is_test,
            is_reported,
            metadata: None,
            saved: Some(Saved::PLAIN),
            cells: Vec::new(),
            line_starts: OnceLock::new(),
        }
    }

    /// Decoded, without a BOM, line ends as saved. A notebook's code cells are joined into one module.
    pub(crate) fn text(&self) -> &str {
        self.text.get_or_init(|| {
            // No offset into the released text was kept, so other text cannot misplace anything.
            let mut again = Self::empty(self.path.clone(), self.language, false, false);
            let is_same = again.read(false).is_ok() && again.digest == self.digest;
            self.has_changed.store(!is_same, Ordering::Relaxed);
            again.take_text()
        })
    }

    /// Frees the text, if it can be read again.
    pub(super) fn release(&mut self) {
        if self.is_from_disk && self.saved.is_some() {
            self.text.take();
        }
    }

    pub(super) fn take_text(&mut self) -> String {
        self.text();
        self.text.take().unwrap_or_default()
    }

    /// Whether the file was no longer the same when its released text was needed.
    pub(crate) fn has_changed(&self) -> bool {
        self.has_changed.load(Ordering::Relaxed)
    }

    pub(super) fn read(&mut self, is_regular: bool) -> Result<(), Refusal> {
        let bytes = decode::read(&self.path, is_regular)?;
        let (text, saved) = decode::decode(bytes, self.language)?;
        self.saved = saved;
        self.set_text(text)?;
        self.is_from_disk = true;
        Ok(())
    }

    pub(super) fn set_text(&mut self, mut text: String) -> Result<(), Refusal> {
        (self.text, self.is_from_disk) = (String::new().into(), false);
        self.digest = xxh3_128(text.as_bytes());
        self.cells.clear();
        self.line_starts.take();
        decode::check_size(&self.path, text.len() as u64)?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if self.is_notebook() {
            self.saved = None;
            (text, self.cells) = notebook::join_cells(&text)?;
        } else if self.has_lone_returns(&text) {
            // Python ends a line at a lone carriage return, but its parser here does not.
            self.saved = None;
            text = decode::with_line_feeds(&text);
        }
        if self.language == Language::Python {
            self.metadata = manifests::script_metadata(&text);
        }
        (self.size, self.text) = (text.len(), text.into());
        Ok(())
    }

    /// What is wrong with text that is checked even so.
    pub(super) fn flaw(&self) -> Option<Problem> {
        let at = broken_line(self.text(), self.language)?;
        let message = match self.language {
            Language::Python => {
                "this import has a non-breaking space, which Python rejects, so it was not followed"
            }
            Language::Rust => {
                "this item has a non-breaking space, which Rust rejects, so it was not read"
            }
        };
        Some(Problem {
            path: self.path.clone(),
            line: Some(self.position(at as u32).line),
            message: message.to_owned(),
            is_fatal: false,
        })
    }

    /// To Rust a lone carriage return is a space, unless the file has no other line end.
    fn has_lone_returns(&self, text: &str) -> bool {
        let mut returns = memchr::memchr_iter(b'\r', text.as_bytes());
        returns.any(|at| !text[at..].starts_with("\r\n"))
            && (self.language == Language::Python || !text.contains('\n'))
    }

    /// What the file holds now, for [`super::Project::set_text`]. `None` if it cannot be read.
    pub(crate) fn text_on_disk(&self) -> Option<String> {
        let bytes = decode::read(&self.path, false).ok()?;
        Some(decode::decode(bytes, self.language).ok()?.0)
    }

    pub(crate) fn is_notebook(&self) -> bool {
        decode::is_notebook(&self.path)
    }

    /// The bytes that save `text` as this file was saved: same encoding, same BOM. `None` where that
    /// would lose something, as for a notebook or a character that the encoding lacks.
    pub(crate) fn encode(&self, text: &str) -> Option<Vec<u8>> {
        self.saved?.encode(text)
    }

    pub(super) fn position(&self, offset: u32) -> Position {
        let text = self.text();
        let starts = self.line_starts.get_or_init(|| {
            let ends = memchr::memchr_iter(b'\n', text.as_bytes());
            [0].into_iter()
                .chain(ends.map(|end| end as u32 + 1))
                .collect()
        });
        let offset = text.floor_char_boundary(offset as usize);
        let line_of = |offset: u32| starts.partition_point(|start| *start <= offset) - 1;
        let line = line_of(offset as u32);
        let cells = self
            .cells
            .partition_point(|cell| cell.start as usize <= offset);
        let cell = self.cells[..cells].last();
        Position {
            cell: cell.map(|cell| cell.number),
            line: (line - cell.map_or(0, |cell| line_of(cell.start)) + 1) as u32,
            column: text[starts[line] as usize..offset].chars().count() as u32 + 1,
        }
    }
}

/// Where the first import or Rust item with a non-breaking space starts, as when it is pasted from a web page.
fn broken_line(text: &str, language: Language) -> Option<usize> {
    const SPACE: &str = "\u{a0}";
    let mut start = 0;
    loop {
        let at = start + memchr::memmem::find(&text.as_bytes()[start..], SPACE.as_bytes())?;
        start = text[..at].rfind('\n').map_or(0, |end| end + 1);
        let line = text[start..].split_inclusive('\n').next()?;
        let code = line.split(['#', '/', '"']).next()?;
        let words: Vec<_> = code.split_whitespace().take(4).collect();
        let is_declaration = match (language, &words[..]) {
            (
                Language::Python,
                ["from", _, "import", ..] | ["import", _] | ["import", _, "as", _],
            ) => true,
            (Language::Python, ["import", first, ..]) => first.ends_with(','),
            (Language::Rust, ["pub" | "pub(crate)" | "async" | "fn" | "impl" | "use", ..]) => {
                code.contains(['(', '{', ';'])
            }
            _ => false,
        };
        if is_declaration && code.contains(SPACE) {
            return Some(start);
        }
        start += line.len();
    }
}

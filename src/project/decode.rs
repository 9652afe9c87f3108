//! From a file's bytes to its text, and back the same way.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::{Language, Problem};

pub(super) const MAX_SOURCE_BYTES: u64 = 32 << 20;
/// Notebooks carry their plots.
const MAX_NOTEBOOK_BYTES: u64 = 512 << 20;
/// How far into a file a NUL byte is looked for, as Git does.
const BINARY_PROBE_BYTES: usize = 8000;

/// How a file was saved.
#[derive(Clone, Copy, Debug)]
pub(super) struct Saved {
    encoding: &'static Encoding,
    has_bom: bool,
}

/// Why a file has no text.
#[derive(Debug, PartialEq)]
pub(super) struct Refusal {
    pub(super) message: String,
    pub(super) line: Option<u32>,
}

/// The text, and the way back to the same bytes if there is one.
pub(super) fn decode(
    mut bytes: Vec<u8>,
    language: Language,
) -> Result<(String, Option<Saved>), Refusal> {
    let bom = Encoding::for_bom(&bytes);
    let encoding = match bom {
        Some((encoding, length)) => {
            bytes.drain(..length);
            encoding
        }
        None if memchr::memchr(0, &bytes[..bytes.len().min(BINARY_PROBE_BYTES)]).is_some() => {
            return Err(Refusal::new("not checked: this is a binary file"));
        }
        None if language == Language::Python => declared_encoding(&bytes)?,
        None => UTF_8,
    };
    let saved = Saved {
        encoding,
        has_bom: bom.is_some(),
    };
    if encoding == UTF_8 {
        let text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            Refusal::new("not checked: this is not valid UTF-8, and declares no other encoding")
                .on_line(memchr::memchr_iter(b'\n', valid).count() + 1)
        })?;
        return Ok((text, Some(saved)));
    }
    let text = encoding
        .decode_without_bom_handling_and_without_replacement(&bytes)
        .ok_or_else(|| {
            Refusal::new(format!(
                "not checked: this is not valid {}",
                encoding.name()
            ))
        })?;
    // Some East Asian encodings spell one character in two ways.
    let is_reversible = saved
        .encode(&text)
        .is_some_and(|again| again.ends_with(&bytes));
    Ok((text.into_owned(), is_reversible.then_some(saved)))
}

/// The encoding that a comment on one of the first two lines names (PEP 263).
fn declared_encoding(bytes: &[u8]) -> Result<&'static Encoding, Refusal> {
    let first_end = memchr::memchr2(b'\n', b'\r', bytes).map(|at| &bytes[at..]);
    let is_lone_return = matches!(first_end, Some([b'\r', next, ..]) if *next != b'\n');
    let line_end = if is_lone_return { b'\r' } else { b'\n' };
    let lines = bytes.split(|byte| *byte == line_end).take(2);
    let comments = lines
        .map(<[u8]>::trim_ascii_start)
        .take_while(|line| matches!(line.first(), None | Some(b'#')));
    for (index, line) in comments.enumerate() {
        let line = String::from_utf8_lossy(line);
        let mut rests = line.split("coding").skip(1);
        let Some(rest) = rests.find_map(|rest| rest.strip_prefix([':', '='])) else {
            continue;
        };
        let is_outside_name = |c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c);
        let name = rest.trim_start().split(is_outside_name).next();
        let Some(name) = name.filter(|name| !name.is_empty()) else {
            continue;
        };
        return match python_codec(name) {
            Some(encoding) => Ok(encoding),
            None if bytes.is_ascii() => Ok(UTF_8),
            None => Err(Refusal::new(format!(
                "not checked: the encoding `{name}` is not supported; save the file as UTF-8"
            ))
            .on_line(index + 1)),
        };
    }
    Ok(UTF_8)
}

fn python_codec(name: &str) -> Option<&'static Encoding> {
    let name = name.to_ascii_lowercase().replace('_', "-");
    let label = match name.as_str() {
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        "cp874" => "windows-874",
        "mac-roman" => "macintosh",
        name if name.starts_with("utf-8") => "utf-8",
        name if name.starts_with("latin-1-") => "latin1",
        name => name,
    };
    let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    let encoding = find(label).or_else(|| find(&label.replace('-', "")))?;
    // The comment was readable as ASCII, so the file is not UTF-16 whatever it says.
    Some(encoding.output_encoding())
}

impl Saved {
    pub(super) const PLAIN: Self = Self {
        encoding: &encoding_rs::UTF_8_INIT,
        has_bom: false,
    };

    pub(super) fn encode(self, text: &str) -> Option<Vec<u8>> {
        let marked = format!("{}{text}", if self.has_bom { "\u{feff}" } else { "" });
        // encoding_rs only reads UTF-16.
        if self.encoding == UTF_16LE {
            return Some(marked.encode_utf16().flat_map(u16::to_le_bytes).collect());
        }
        if self.encoding == UTF_16BE {
            return Some(marked.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        let (bytes, _, is_lossy) = self.encoding.encode(&marked);
        (!is_lossy).then(|| bytes.into_owned())
    }
}

/// A file's bytes. `is_regular` says that it is known not to be a pipe, which would block on opening.
pub(super) fn read(path: &Path, is_regular: bool) -> Result<Vec<u8>, Refusal> {
    if !is_regular && !fs::metadata(path).is_ok_and(|target| target.is_file()) {
        return Err(Refusal::new(
            "not checked: this is not a regular file, nor a link to one",
        ));
    }
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    check_size(path, size)?;
    let mut bytes = Vec::with_capacity(size as usize);
    // Stopping at the known size saves the second read that finds the end.
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn check_size(path: &Path, size: u64) -> Result<(), Refusal> {
    let limit = if size > MAX_SOURCE_BYTES && is_notebook(path) {
        MAX_NOTEBOOK_BYTES
    } else {
        MAX_SOURCE_BYTES
    };
    if size <= limit {
        return Ok(());
    }
    Err(Refusal::new(format!(
        "not checked: this is larger than the limit of {} MiB",
        limit >> 20
    )))
}

/// The text of a manifest or an ignore file.
pub(super) fn read_text(path: &Path) -> Result<String, Refusal> {
    Ok(with_line_feeds(&UTF_8.decode(&read(path, false)?).0))
}

pub(super) fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

pub(super) fn is_notebook(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"))
}

pub(super) fn has_python_shebang(path: &Path) -> bool {
    let text = path.extension().is_none().then(|| read_text(path).ok());
    let first = text.as_ref().and_then(|text| text.as_ref()?.lines().next());
    first.is_some_and(|line| {
        line.starts_with("#!") && (line.contains("python") || line.contains("uv run"))
    })
}

impl Refusal {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            line: None,
        }
    }

    fn on_line(self, line: usize) -> Self {
        Self {
            line: Some(line as u32),
            ..self
        }
    }

    pub(super) fn at(self, path: &Path) -> Problem {
        Problem {
            path: path.to_owned(),
            line: self.line,
            message: self.message,
            is_fatal: false,
        }
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::new(format!("cannot be read: {error}"))
    }
}

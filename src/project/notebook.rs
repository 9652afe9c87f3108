//! A Jupyter notebook's code cells as one Python module.

use serde::Deserialize;

use super::decode::Refusal;

#[derive(Debug)]
pub(super) struct Cell {
    /// Counted from 1 over cells of every kind, as a reader would.
    pub(super) number: u32,
    /// Where its code starts in the module.
    pub(super) start: u32,
}

/// The module's text and its cells. A notebook in another language is an empty module.
pub(super) fn join_cells(json: &str) -> Result<(String, Vec<Cell>), Refusal> {
    let (mut module, mut cells) = (String::new(), Vec::new());
    if json.trim().is_empty() {
        return Ok((module, cells));
    }
    let notebook: Notebook = serde_json::from_str(json).map_err(|error| {
        Refusal::new(format!(
            "not checked: this is not a version 4 notebook: {error}"
        ))
    })?;
    let metadata = &notebook.metadata;
    let language = (metadata["language_info"]["name"].as_str())
        .or_else(|| metadata["kernelspec"]["language"].as_str());
    if language.is_some_and(|name| !name.to_ascii_lowercase().contains("python")) {
        return Ok((module, cells));
    }
    for (cell, number) in notebook.cells.into_iter().zip(1..) {
        if cell.cell_type != "code" {
            continue;
        }
        let source = match cell.source {
            Source::Text(text) => text,
            Source::Lines(lines) => lines.concat(),
        };
        let start = module.len() as u32;
        cells.push(Cell { number, start });
        push_python(&source, &mut module);
        module.push('\n');
    }
    Ok((module, cells))
}

#[derive(Deserialize)]
struct Notebook {
    cells: Vec<SavedCell>,
    #[serde(default)]
    metadata: serde_json::Value,
}

#[derive(Deserialize)]
struct SavedCell {
    cell_type: String,
    source: Source,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Source {
    Text(String),
    Lines(Vec<String>),
}

/// The cell magics whose body is Python.
const PYTHON_MAGICS: [&str; 6] = ["time", "timeit", "capture", "prun", "debug", "px"];

/// Appends a cell with what only IPython understands blanked out, byte for byte.
fn push_python(source: &str, module: &mut String) {
    let magic = source.trim_start().strip_prefix("%%");
    let magic = magic.and_then(|rest| rest.split_whitespace().next());
    let is_foreign = magic.is_some_and(|name| !PYTHON_MAGICS.contains(&name));
    let mut nesting = Nesting::default();
    let mut command_goes_on = false;
    for line in source.split_inclusive('\n') {
        let code = line.trim_end_matches(['\n', '\r']);
        let command = if is_foreign || command_goes_on {
            Some(0)
        } else {
            nesting.is_closed().then(|| command_start(code)).flatten()
        };
        let Some(start) = command else {
            nesting.read(code);
            module.push_str(line);
            continue;
        };
        // A block or an assignment still needs something in the command's place.
        let filler = if start > 0 { "_" } else { "" };
        module.push_str(&code[..start]);
        module.push_str(filler);
        module.push_str(&" ".repeat(code.len() - start - filler.len()));
        module.push_str(&line[code.len()..]);
        command_goes_on = code.ends_with('\\');
    }
}

/// Where a magic, a shell command or a request for help starts in a line.
fn command_start(line: &str) -> Option<usize> {
    let code = line.trim_start();
    let is_name = |c: char| c.is_alphanumeric() || "_.".contains(c);
    let asks_for_help = code.ends_with('?') && code.trim_end_matches('?').chars().all(is_name);
    let installs = code.starts_with("pip install ") || code.starts_with("conda install ");
    if code.starts_with(['%', '!', '?']) || asks_for_help || installs {
        return Some(line.len() - code.len());
    }
    let (target, value) = code.split_once('=')?;
    let value = value.trim_start();
    let is_captured =
        value.starts_with(['%', '!']) && target.chars().all(|c| is_name(c) || ", ".contains(c));
    is_captured.then_some(line.len() - value.len())
}

/// What is open at the end of a line. Inside a bracket or string, a leading `%` or `!` is Python.
#[derive(Default)]
struct Nesting {
    brackets: usize,
    quote: Option<&'static str>,
    is_continued: bool,
}

impl Nesting {
    fn is_closed(&self) -> bool {
        self.brackets == 0 && self.quote.is_none() && !self.is_continued
    }

    fn read(&mut self, line: &str) {
        let mut rest = line.as_bytes();
        while let Some(&byte) = rest.first() {
            let is_next = |quote: &&str| rest.starts_with(quote.as_bytes());
            let mut length = 1;
            match (self.quote, byte) {
                (Some(_), b'\\') => length = 2,
                (Some(quote), _) if is_next(&quote) => (self.quote, length) = (None, quote.len()),
                (None, b'#') => break,
                (None, b'(' | b'[' | b'{') => self.brackets += 1,
                (None, b')' | b']' | b'}') => self.brackets = self.brackets.saturating_sub(1),
                (None, b'"' | b'\'') => {
                    self.quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(is_next);
                    length = self.quote.map_or(1, str::len);
                }
                _ => {}
            }
            rest = rest.get(length..).unwrap_or_default();
        }
        self.is_continued = rest.is_empty() && line.ends_with('\\');
        self.quote = self
            .quote
            .filter(|quote| quote.len() == 3 || self.is_continued);
    }
}

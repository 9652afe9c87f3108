//! Between the protocol's positions and byte offsets.

use tower_lsp_server::ls_types::{Position, Range, TextDocumentContentChangeEvent};

/// What a position's `character` counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Encoding {
    Utf8,
    #[default]
    Utf16,
}

impl Encoding {
    fn width(self, character: char) -> usize {
        match self {
            Self::Utf8 => character.len_utf8(),
            Self::Utf16 => character.len_utf16(),
        }
    }
}

/// A text's lines. To the protocol, each of `\n`, `\r\n` and `\r` ends one.
pub(super) struct Lines<'a> {
    pub(super) text: &'a str,
    starts: Vec<usize>,
    encoding: Encoding,
}

impl<'a> Lines<'a> {
    pub(super) fn new(text: &'a str, encoding: Encoding) -> Self {
        let bytes = text.as_bytes();
        let ends = memchr::memchr2_iter(b'\n', b'\r', bytes)
            .filter(|&at| !bytes[at..].starts_with(b"\r\n"));
        Self {
            text,
            starts: [0].into_iter().chain(ends.map(|end| end + 1)).collect(),
            encoding,
        }
    }

    /// A position past the end of its line, or of the text, means that end.
    pub(super) fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.starts.get(position.line as usize) else {
            return self.text.len();
        };
        let line = self.line(position.line);
        let mut width = 0;
        let mut characters = line.char_indices();
        let found = characters.find(|(_, character)| {
            width += self.encoding.width(*character);
            width > position.character as usize
        });
        start + found.map_or(line.len(), |(at, _)| at)
    }

    pub(super) fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.starts.partition_point(|start| *start <= offset) - 1;
        let before = self.text[self.starts[line]..offset].chars();
        let width: usize = before.map(|character| self.encoding.width(character)).sum();
        Position::new(line as u32, width as u32)
    }

    pub(super) fn end_of(&self, line: u32) -> Position {
        self.position(self.offset(Position::new(line, u32::MAX)))
    }

    /// Without its line end.
    pub(super) fn line(&self, line: u32) -> &'a str {
        let start = |line: usize| self.starts.get(line).copied().unwrap_or(self.text.len());
        self.text[start(line as usize)..start(line as usize + 1)].trim_end_matches(['\n', '\r'])
    }
}

pub(super) fn apply(text: &mut String, change: TextDocumentContentChangeEvent, encoding: Encoding) {
    let Some(Range { start, end }) = change.range else {
        *text = change.text;
        return;
    };
    let lines = Lines::new(text, encoding);
    let (start, end) = (lines.offset(start), lines.offset(end));
    text.replace_range(start.min(end)..start.max(end), &change.text);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_and_positions_agree_on_any_text() {
        let mut random = fastrand::Rng::with_seed(5);
        let pieces = ["a", "é", "🙂", "\n", "\r\n", "\r", "\t", "\u{2028}"];
        for encoding in [Encoding::Utf8, Encoding::Utf16] {
            let text: String = (0..400).filter_map(|_| random.choice(pieces)).collect();
            let lines = Lines::new(&text, encoding);
            let offsets = text.char_indices().map(|(at, _)| at);
            for at in
                offsets.filter(|&at| !(text[..at].ends_with('\r') && text[at..].starts_with('\n')))
            {
                assert_eq!(lines.offset(lines.position(at)), at);
            }
        }
    }

    #[test]
    fn a_position_out_of_range_is_clamped() {
        let lines = Lines::new("a🙂\r\nb", Encoding::Utf16);
        let offsets =
            [(0, 2), (0, 3), (0, 99), (9, 0)].map(|(l, c)| lines.offset(Position::new(l, c)));
        assert_eq!(offsets, [1, 5, 5, 8]);
    }
}

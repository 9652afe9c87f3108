//! A definition's text in one standard layout, for the questions that are asked of its words.
//!
//! Comments and docstrings are left out, each statement is one line without indentation, and a run
//! of spaces is one space. So neither a remark nor a formatter can change an answer.

use super::prose::{Prose, prose_at};
use crate::project::Language;

#[derive(Debug, Default)]
pub(crate) struct Code {
    text: String,
    /// Where each stretch that was copied whole starts, in the source and in `text`.
    stretches: Vec<(u32, u32)>,
}

impl Code {
    pub(super) fn new(source: &str, language: Language) -> Self {
        let bytes = source.as_bytes();
        let mut code = Self::default();
        code.text.reserve(source.len());
        let mut open = Vec::new();
        let (mut at, mut gap) = (0, Gap::None);
        while let Some(&byte) = bytes.get(at) {
            let rest = &bytes[at..];
            let starts_statement = gap == Gap::Line && open.is_empty();
            let prose = prose_at(rest, language);
            let length = prose.map_or_else(|| plain_length(rest), |(_, length)| length);
            match (prose, byte) {
                (Some((Prose::LongText, _)), _) if starts_statement => {}
                (Some((Prose::Comment, _)), _) | (None, b' ' | b'\t' | b'\r' | b'\x0c') => {
                    gap = gap.max(Gap::Space)
                }
                (None, b'\\') => gap = gap.max(Gap::Space),
                (None, b'\n') if language == Language::Python && open.is_empty() => gap = Gap::Line,
                (None, b'\n') => gap = gap.max(Gap::Space),
                _ => {
                    code.push(&source[at..at + length], at, gap);

                    match byte {
                        b'(' | b'[' | b'{' => open.push(byte),
                        b')' | b']' | b'}' => drop(open.pop()),
                        _ => {}
                    }
                    let is_in_block =
                        language == Language::Rust && matches!(open.last(), None | Some(b'{'));
                    gap = if is_in_block && b"{},;".contains(&byte) {
                        Gap::Line
                    } else {
                        Gap::None
                    };
                }
            }
            at += length;
        }
        code.text.shrink_to_fit();
        code.stretches.shrink_to_fit();
        code
    }

    pub(super) fn whole(&self) -> &str {
        &self.text
    }

    /// The text before, between and after two offsets in the source.
    pub(super) fn split(&self, start: u32, end: u32) -> [&str; 3] {
        let start = self.place(start, |copied| copied <= start);
        let end = self.place(end, |copied| copied < end).max(start);
        [
            &self.text[..start],
            self.text[start..end].trim_end(),
            &self.text[end..],
        ]
    }

    fn place(&self, offset: u32, is_before: impl Fn(u32) -> bool) -> usize {
        let next = self.stretches.partition_point(|(from, _)| is_before(*from));
        let place = (self.stretches[..next].last()).map_or(0, |(from, to)| to + (offset - from));
        let limit = self.stretches.get(next).map_or(u32::MAX, |(_, to)| *to);
        self.text.floor_char_boundary(place.min(limit) as usize)
    }

    fn push(&mut self, token: &str, at: usize, gap: Gap) {
        match gap {
            Gap::None => {}
            _ if self.text.is_empty() => {}
            Gap::Line => self.text.push('\n'),
            Gap::Space
                if self.text.ends_with(['(', '['])
                    || token.starts_with([')', ']', '.', '?', ',']) => {}
            Gap::Space => self.text.push(' '),
        }
        let stretch = (at as u32, self.text.len() as u32);
        let shift = |(from, to): &(u32, u32)| from.wrapping_sub(*to);
        if self.stretches.last().map(shift) != Some(shift(&stretch)) {
            self.stretches.push(stretch);
        }
        self.text.push_str(token);
    }
}

/// What stands between two tokens.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    None,
    Space,
    Line,
}

/// The length of the name, the run of spaces or the single mark that starts here.
fn plain_length(rest: &[u8]) -> usize {
    match rest[0] {
        b' ' => rest.iter().take_while(|byte| **byte == b' ').count(),
        byte if is_name(byte) => rest.iter().take_while(|byte| is_name(**byte)).count(),
        _ => 1,
    }
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_code_is_left() {
        let source = "def f(\n    a,  # it's\n):\n    \"\"\"Doc.\"\"\"\n\n    x = g(\n'#'\n) + 1\n";
        let at = |text| source.find(text).unwrap() as u32;
        assert_eq!(
            Code::new(source, Language::Python).split(at("g("), at(" + 1")),
            ["def f(a,):\nx = ", "g('#')", " + 1"]
        );
        let source = "fn f()\n{ /* a /* b */ */ g()\n    .await; // c\n}";
        let code = Code::new(source, Language::Rust);
        assert_eq!(code.split(0, 99)[1], "fn f() {\ng().await;\n}");
    }
}

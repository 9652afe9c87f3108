//! Prepares code for the parser.
//!
//! The parser sees the code without comments, the contents of plain strings, the spelling of names, type
//! parameters and line breaks inside brackets. That is faster, and avoids the valid code that its
//! grammar rejects.

use std::ops::Range;

use super::scan;
use super::syntax::error;
use crate::frontend::outline::SyntaxError;

/// Python's own limit.
const MAX_BRACKETS: usize = 200;

/// The code that the parser sees, with the offset in the file of each byte.
pub(super) struct Compact {
    pub(super) bytes: Vec<u8>,
    origins: Vec<u32>,
}

impl Compact {
    pub(super) fn new(text: &str, mut at: usize) -> Result<Self, SyntaxError> {
        let source = text.as_bytes();
        let size = source.len() - at + 1;
        let mut code = Self {
            bytes: Vec::with_capacity(size),
            origins: Vec::with_capacity(size),
        };
        let mut brackets = Vec::new();
        while let Some(&byte) = source.get(at) {
            at = match byte {
                b'#' => scan::line_end(source, at),
                b'"' | b'\'' => code.string(text, at)?,
                b'\\' if scan::line_break_len(&source[at + 1..]) > 0 => {
                    code.push(b' ', at);
                    at + 1 + scan::line_break_len(&source[at + 1..])
                }
                b'\n' => {
                    let (next, indent) = scan::next_code(source, at).unwrap_or((source.len(), 0));
                    code.push(if brackets.is_empty() { b'\n' } else { b' ' }, at);
                    if brackets.is_empty() {
                        (0..indent).for_each(|_| code.push(b' ', at));
                    }
                    next
                }
                _ if scan::is_name_byte(byte) => code.word(text, at),
                _ => {
                    match byte {
                        b'(' | b'[' | b'{' => brackets.push(at),
                        b')' | b']' | b'}' => _ = brackets.pop(),
                        b'*' => code.star(text, at),
                        _ => {}
                    }
                    if brackets.len() > MAX_BRACKETS {
                        return Err(error(
                            at,
                            &format!("brackets are nested more than {MAX_BRACKETS} levels deep"),
                        ));
                    }
                    code.push(byte, at);
                    at + 1
                }
            };
        }
        if let Some(&open) = brackets.last() {
            return Err(error(open, "this bracket is never closed"));
        }
        code.push(b'\n', source.len().saturating_sub(1));
        Ok(code)
    }

    fn word(&mut self, text: &str, at: usize) -> usize {
        let (word, rest) = scan::split_word(&text[at..]);
        let end = at + word.len();
        match word {
            // The grammar takes these names for the keywords of other statements.
            "print" | "exec" | "type" if word != "type" || rest.starts_with(['(', '[']) => {
                (at..end).for_each(|offset| self.push(b'_', offset));
                return end;
            }
            "def" | "class" | "type" => {
                let generics = scan::split_word(rest).1;
                if let Some((inner, _)) = scan::bracketed(generics, '[')
                    && !text[end..scan::offset_in(text, generics)].contains('\n')
                    && !matches!(
                        scan::split_word(rest).0,
                        "in" | "is" | "or" | "and" | "if" | "else"
                    )
                {
                    let open = scan::offset_in(text, generics);
                    self.copy(text.as_bytes(), at..open);
                    return open + inner.len() + 2;
                }
            }
            // Names are read from the file, so the parser needs only their two ends.
            _ if is_plain_name(word, &text.as_bytes()[..at]) => {
                self.push(b'_', at);
                self.push(b'_', end - 1);
                return end;
            }
            _ => {}
        }
        self.copy(text.as_bytes(), at..end);
        end
    }

    fn string(&mut self, text: &str, quote: usize) -> Result<usize, SyntaxError> {
        let source = text.as_bytes();
        let end = scan::string_end(source, quote)
            .ok_or_else(|| error(quote, "this string is never closed"))?;
        self.push(b'"', quote);
        self.push(b' ', quote);
        if scan::is_formatted(source, quote) {
            self.fields(&text[..end], quote);
        }
        self.push(b'"', end - 1);
        Ok(end)
    }

    /// The replacement fields of an f-string, without their format specifications.
    fn fields(&mut self, text: &str, quote: usize) {
        let source = text.as_bytes();
        let is_raw = matches!(source[..quote], [.., b'r' | b'R'] | [.., b'r' | b'R', _]);
        let mut at = quote;
        while let Some(offset) = source
            .get(at..)
            .and_then(|rest| memchr::memchr2(b'{', b'\\', rest))
        {
            at += offset;
            at = match source[at..] {
                [b'\\', b'N', b'{', ..] if !is_raw => at + 3,
                [b'\\', b'\\', ..] | [b'{', b'{', ..] => at + 2,
                [b'\\', ..] => at + 1,
                _ => {
                    let end = scan::field_end(source, at, 0).unwrap_or(source.len());
                    let inside = text.get(at + 1..end - 1).unwrap_or_default();
                    let colon = scan::top_level(inside).find(|&(_, byte)| byte == b':');
                    self.copy(
                        source,
                        at..colon.map_or(end - 1, |(colon, _)| at + 1 + colon),
                    );
                    self.push(b'}', end - 1);
                    end
                }
            };
        }
    }

    /// In a bare tuple or a subscript, the grammar knows `*` only before a name. It is given the product
    /// `_*(..)` instead, which still starts with the star in the file.
    fn star(&mut self, text: &str, at: usize) {
        let before = self.bytes.trim_ascii_end();
        let keyword = before
            .rsplit(|&byte| !scan::is_name_byte(byte))
            .next()
            .unwrap_or_default();
        let is_prefix = matches!(before.last(), Some(b',' | b'=' | b'['))
            || matches!(keyword, b"return" | b"yield" | b"in");
        if is_prefix && scan::trim_start(&text[at + 1..]).starts_with(['(', '[', '{', '"', '\'']) {
            self.push(b' ', at);
            self.push(b'_', at);
        }
    }

    fn push(&mut self, byte: u8, origin: usize) {
        self.bytes.push(byte);
        self.origins.push(origin as u32);
    }

    fn copy(&mut self, source: &[u8], range: Range<usize>) {
        self.origins.extend(range.start as u32..range.end as u32);
        self.bytes.extend_from_slice(&source[range]);
    }

    pub(super) fn origin(&self, offset: usize) -> u32 {
        self.origins[offset.min(self.origins.len() - 1)]
    }
}

/// Whether a word is too long for a string's prefix, and is neither a keyword nor part of a number.
fn is_plain_name(word: &str, before: &[u8]) -> bool {
    const KEYWORDS: [&str; 33] = [
        "False", "None", "True", "and", "assert", "async", "await", "break", "case", "class",
        "continue", "def", "del", "elif", "else", "except", "finally", "for", "from", "global",
        "import", "lambda", "match", "nonlocal", "not", "pass", "raise", "return", "try", "type",
        "while", "with", "yield",
    ];
    word.len() > 2
        && !word.as_bytes()[0].is_ascii_digit()
        && !matches!(before, [.., b'0'..=b'9', b'.'])
        && !KEYWORDS.contains(&word)
}

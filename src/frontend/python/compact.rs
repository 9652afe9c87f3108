//! Prepares code for the parser.
//!
//! The parser sees the code without comments, the contents of plain strings, the spelling of names, type
//! parameters and line breaks inside brackets. That is faster, and avoids the valid code that its
//! grammar rejects. Its time goes by tokens, so what [`fold`] finds is shown to it as one name.

use std::ops::Range;

use super::syntax::{Node, error};
use super::{fold, scan};
use crate::frontend::outline::SyntaxError;

/// Python's own limit.
const MAX_BRACKETS: usize = 200;

/// The code that the parser sees, with the offset in the file of each byte.
pub(super) struct Compact {
    pub(super) bytes: Vec<u8>,
    origins: Vec<u32>,
    /// The nodes that a name stands for, each with that name's offset in `bytes`, in order.
    pub(super) folded: Vec<(usize, Node)>,
    /// Each bracket that is open, with its offset in the file.
    brackets: Vec<(usize, Bracket)>,
    /// Whether the line is a `case`, where names and calls are patterns.
    is_pattern: bool,
    /// Whether the line is a `def` whose parameters are still to come.
    awaits_parameters: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Bracket {
    Arguments,
    Parameters,
    Other,
}

impl Compact {
    pub(super) fn new(text: &str, mut at: usize) -> Result<Self, SyntaxError> {
        let source = text.as_bytes();
        let size = source.len() - at + 1;
        let mut code = Self {
            bytes: Vec::with_capacity(size),
            origins: Vec::with_capacity(size),
            folded: Vec::new(),
            brackets: Vec::new(),
            is_pattern: false,
            awaits_parameters: false,
        };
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
                    if code.brackets.is_empty() {
                        code.push(b'\n', at);
                        (0..indent).for_each(|_| code.push(b' ', at));
                        (code.is_pattern, code.awaits_parameters) = (false, false);
                    } else {
                        code.push(b' ', at);
                    }
                    next
                }
                _ if scan::is_name_byte(byte) => code.word(text, at),
                _ => code.mark(text, at)?,
            };
        }
        if let Some(&(open, _)) = code.brackets.last() {
            return Err(error(open, "this bracket is never closed"));
        }
        code.push(b'\n', source.len().saturating_sub(1));
        Ok(code)
    }

    fn mark(&mut self, text: &str, at: usize) -> Result<usize, SyntaxError> {
        let byte = text.as_bytes()[at];
        let is_display = byte == b'{'
            && !self.bytes.last().is_some_and(|it| scan::is_name_byte(*it))
            || byte == b'[' && self.bytes.trim_ascii_end().ends_with(b"=");
        if is_display && let Some(end) = self.fold(text, at) {
            return Ok(end);
        }
        match byte {
            b'(' | b'[' | b'{' => self.open(byte, at)?,
            b')' | b']' | b'}' => _ = self.brackets.pop(),
            b'*' => self.star(text, at),
            _ => {}
        }
        let follows_dash = self.bytes.ends_with(b"-");
        self.push(byte, at);
        Ok(match (byte, self.brackets.last()) {
            (b'(' | b',', Some((_, Bracket::Arguments))) => self.arguments(text, at + 1),
            (b':', Some((_, Bracket::Parameters))) => self.annotation(text, at + 1, b",=)"),
            (b'>', None) if follows_dash => self.annotation(text, at + 1, b":"),
            (b':', None) if self.has_only_target() => self.annotation(text, at + 1, b"="),
            _ => at + 1,
        })
    }

    fn open(&mut self, byte: u8, at: usize) -> Result<(), SyntaxError> {
        if self.brackets.len() == MAX_BRACKETS {
            let message = format!("brackets are nested more than {MAX_BRACKETS} levels deep");
            return Err(error(at, &message));
        }
        let bracket = match (byte, self.bytes.last()) {
            (b'(', _) if std::mem::take(&mut self.awaits_parameters) => Bracket::Parameters,
            (b'(', Some(b'_')) if !self.is_pattern => Bracket::Arguments,
            _ => Bracket::Other,
        };
        self.brackets.push((at, bracket));
        Ok(())
    }

    /// Whether the line so far is one name and a colon.
    fn has_only_target(&self) -> bool {
        (self.bytes.strip_suffix(b"__:")).is_some_and(Self::ends_in_indentation)
    }

    fn ends_in_indentation(bytes: &[u8]) -> bool {
        matches!(
            bytes.iter().rfind(|byte| **byte != b' '),
            None | Some(b'\n')
        )
    }

    fn arguments(&mut self, text: &str, mut at: usize) -> usize {
        let (offset, mut start) = (self.bytes.len(), None);
        let mut next = Some(at);
        while let Some((argument, following)) =
            next.and_then(|at| fold::whole_argument(text, at, self.levels()))
        {
            start.get_or_insert(argument.start as usize);
            (at, next) = (argument.end as usize, following);
            self.folded.push((offset, argument));
        }
        start.map_or(at, |start| self.name(start..at))
    }

    /// Shows the plain value at `at` as one name, if it has parts.
    fn fold(&mut self, text: &str, at: usize) -> Option<usize> {
        let value = (!self.is_pattern).then(|| fold::value(text, at, self.levels()))?;
        let value = value.filter(|it| !it.children.is_empty())?;
        let end = value.end as usize;
        self.folded.push((self.bytes.len(), value));
        Some(self.name(at..end))
    }

    fn levels(&self) -> usize {
        fold::MOST_LEVELS.min(MAX_BRACKETS - self.brackets.len())
    }

    /// An annotation is read from the file, so the parser needs only its extent.
    fn annotation(&mut self, text: &str, at: usize, ends: &[u8]) -> usize {
        fold::annotation(text, at, ends).map_or(at, |range| self.name(range))
    }

    /// Names are read from the file, so the parser needs only their two ends.
    fn name(&mut self, range: Range<usize>) -> usize {
        self.push(b'_', range.start);
        self.push(b'_', range.end - 1);
        range.end
    }

    fn word(&mut self, text: &str, at: usize) -> usize {
        let (word, rest) = scan::split_word(&text[at..]);
        let end = at + word.len();
        match (word, self.brackets.last_mut()) {
            // The commas and colons that follow are no longer the bracket's own.
            ("lambda" | "for", Some((_, bracket))) => *bracket = Bracket::Other,
            ("case", None) => self.is_pattern |= Self::ends_in_indentation(&self.bytes),
            ("def", None) => self.awaits_parameters = true,
            _ => {}
        }
        let before = self.bytes.trim_ascii_end();
        let is_declared =
            self.awaits_parameters || before.ends_with(b"class") || before.ends_with(b"type");
        let is_value =
            !is_declared && !before.ends_with(b".") && (word != "match" || rest.starts_with('.'));
        if is_value
            && text[end..].starts_with(['.', '(', '['])
            && let Some(end) = self.fold(text, at)
        {
            return end;
        }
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
            _ if is_plain_name(word, &text.as_bytes()[..at]) => return self.name(at..end),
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
    word.len() > 2
        && !word.as_bytes()[0].is_ascii_digit()
        && !matches!(before, [.., b'0'..=b'9', b'.'])
        && !fold::is_keyword(word)
        && !matches!(word, "case" | "match" | "type")
}

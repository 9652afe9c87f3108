//! Finds the ends of strings, logical lines and blocks without making tokens.

use memchr::{memchr, memchr2, memchr3};

/// Python refuses f-strings that nest deeper than this.
const MAX_FORMAT_DEPTH: u32 = 150;

/// Reads a file one logical line at a time.
pub(super) struct Lines<'a> {
    text: &'a str,
    /// Where the next physical line starts.
    at: usize,
    /// A bracket is known to stay open up to here, so indentation alone ends a line.
    unclosed_until: usize,
    /// Whether a less indented definition ends a triple-quoted string.
    distrusts_strings: bool,
    pub(super) saw_unclosed_string: bool,
}

/// A logical line, without its indentation and its last comment.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) indent: usize,
    pub(super) has_semicolon: bool,
}

impl Iterator for Lines<'_> {
    type Item = Line;

    fn next(&mut self) -> Option<Line> {
        let (start, indent) = next_code(self.text.as_bytes(), self.at)?;
        Some(self.read_line(start, indent))
    }
}

impl<'a> Lines<'a> {
    pub(super) fn new(text: &'a str, distrusts_strings: bool) -> Self {
        Self {
            text,
            at: 0,
            unclosed_until: 0,
            distrusts_strings,
            saw_unclosed_string: false,
        }
    }

    /// Skips the lines that are indented by more than `indent`, and gives the end of the last.
    pub(super) fn skip_block(&mut self, indent: usize) -> Option<usize> {
        let (bytes, first) = (self.text.as_bytes(), self.at);
        let mut end = None;
        // Brackets need no counting if the block stops at a definition, which none can hold.
        let mut special = 0;
        loop {
            let Some((mut at, inner)) = next_code(bytes, self.at) else {
                return end;
            };
            if inner <= indent {
                if starts_definition(&bytes[at..]) {
                    return end;
                }
                break;
            }
            let mut newline = line_end(bytes, at);
            loop {
                if special < at {
                    special =
                        memchr3(b'"', b'\'', b'#', &bytes[at..]).map_or(bytes.len(), |n| at + n);
                }
                if special >= newline || bytes[special] == b'#' {
                    break;
                }
                at = self.skip_string(special, inner);
                if at > newline {
                    newline = line_end(bytes, at);
                }
            }
            end = Some(trim_end(bytes, newline));
            self.at = newline + 1;
        }
        (self.at, end) = (first, None);
        while let Some((start, inner)) = next_code(bytes, self.at).filter(|next| next.1 > indent) {
            end = Some(self.read_line(start, inner).end);
        }
        end
    }

    fn read_line(&mut self, start: usize, indent: usize) -> Line {
        let bytes = self.text.as_bytes();
        let (mut at, mut depth, mut has_semicolon) = (start, 0_u32, false);
        let mut comment = None;
        loop {
            at += bytes[at..]
                .iter()
                .position(|&byte| MATTERS[usize::from(byte)])
                .unwrap_or(bytes.len() - at);
            match bytes.get(at) {
                Some(b'(' | b'[' | b'{') => depth += 1,
                Some(b')' | b']' | b'}') => depth = depth.saturating_sub(1),
                Some(b';') => has_semicolon = true,
                Some(b'\\') => at += line_break_len(&bytes[at + 1..]),
                Some(b'"' | b'\'') => at = self.skip_string(at, indent) - 1,
                Some(b'#') => {
                    comment = Some(at);
                    at = line_end(bytes, at) - 1;
                }
                _ if depth == 0 => break,
                _ => match next_code(bytes, at + 1) {
                    Some((next, inner)) if !ends_brackets(&bytes[next..], inner <= indent) => {
                        let is_closer = matches!(bytes[next], b')' | b']' | b'}');
                        if at < self.unclosed_until && inner <= indent && !is_closer {
                            break;
                        }
                        (at, comment) = (next - 1, None);
                    }
                    _ if at < self.unclosed_until => break,
                    _ => {
                        self.unclosed_until = at + 1;
                        return self.read_line(start, indent);
                    }
                },
            }
            at += 1;
        }
        self.at = at + 1;
        let end = trim_end(bytes, comment.unwrap_or(at)).max(start);
        Line {
            start,
            end,
            indent,
            has_semicolon,
        }
    }

    fn skip_string(&mut self, quote: usize, indent: usize) -> usize {
        let bytes = self.text.as_bytes();
        let end = string_end(bytes, quote);
        if !is_triple(bytes, quote) || (end.is_some() && !self.distrusts_strings) {
            return end.unwrap_or_else(|| line_end(bytes, quote));
        }
        self.saw_unclosed_string |= end.is_none();
        let limit = end.unwrap_or(bytes.len());
        let outside = indent + usize::from(end.is_none());
        memchr::memchr_iter(b'\n', &bytes[quote..limit])
            .map(|offset| quote + offset)
            .find(|newline| {
                let (next, inner) = indentation(bytes, newline + 1);
                inner < outside && starts_definition(&bytes[next..])
            })
            .unwrap_or(limit)
    }
}

const MATTERS: [bool; 256] = {
    let (mut table, bytes, mut index) = ([false; 256], b"()[]{};\\\"'#\n", 0);
    while index < bytes.len() {
        table[bytes[index] as usize] = true;
        index += 1;
    }
    table
};

/// The start and indentation of the first line from `at` that is not blank or a comment.
pub(super) fn next_code(bytes: &[u8], mut at: usize) -> Option<(usize, usize)> {
    loop {
        let (start, indent) = indentation(bytes, at);
        at = match bytes.get(start)? {
            b'\n' | b'\r' => start + 1,
            b'#' => line_end(bytes, start) + 1,
            _ => return Some((start, indent)),
        };
    }
}

fn indentation(bytes: &[u8], mut at: usize) -> (usize, usize) {
    let mut indent = 0;
    while bytes.get(at..at + 4) == Some(b"    ") {
        (at, indent) = (at + 4, indent + 4);
    }
    loop {
        indent = match bytes.get(at) {
            Some(b' ') => indent + 1,
            Some(b'\t') => indent / 8 * 8 + 8,
            Some(b'\x0c') => 0,
            _ => return (at, indent),
        };
        at += 1;
    }
}

fn starts_definition(line: &[u8]) -> bool {
    ends_brackets(line, true)
}

/// Whether a line cannot be inside brackets. An indented `@` may be a matrix product.
fn ends_brackets(line: &[u8], is_outdented: bool) -> bool {
    match line {
        [b'@', next, ..] => is_outdented && is_name_byte(*next),
        [b'd', b'e', b'f', b' ' | b'\t', ..] | [b'c', b'l', b'a', b's', b's', b' ' | b'\t', ..] => {
            true
        }
        _ => line.starts_with(b"async def "),
    }
}

pub(super) fn line_end(bytes: &[u8], at: usize) -> usize {
    memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |offset| at + offset)
}

pub(super) fn line_break_len(bytes: &[u8]) -> usize {
    match bytes {
        [b'\r', b'\n', ..] => 2,
        [b'\n', ..] => 1,
        _ => 0,
    }
}

fn trim_end(bytes: &[u8], end: usize) -> usize {
    bytes[..end].trim_ascii_end().len()
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// Splits off the name that `text` starts with, and drops the space after it.
pub(super) fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_at(text.bytes().take_while(|&byte| is_name_byte(byte)).count());
    (word, trim_start(rest))
}

/// Drops leading space, comments and line continuations.
pub(super) fn trim_start(mut text: &str) -> &str {
    loop {
        text = text.trim_ascii_start();
        text = match text.as_bytes().first() {
            Some(b'\\') => &text[1..],
            Some(b'#') => &text[line_end(text.as_bytes(), 0)..],
            _ => return text,
        };
    }
}

pub(super) fn is_triple(bytes: &[u8], quote: usize) -> bool {
    bytes.get(quote..quote + 3) == Some(&[bytes[quote]; 3])
}

/// Whether the string that opens at `quote` is an f-string or a t-string.
pub(super) fn is_formatted(bytes: &[u8], quote: usize) -> bool {
    let letters = bytes[..quote]
        .iter()
        .rev()
        .take(3)
        .take_while(|&&byte| is_name_byte(byte))
        .count();
    match bytes[quote - letters..quote] {
        [letter] | [letter, b'r' | b'R'] | [b'r' | b'R', letter] => {
            matches!(letter, b'f' | b'F' | b't' | b'T')
        }
        _ => false,
    }
}

/// The offset after the string that opens at `quote`, if it is closed.
pub(super) fn string_end(bytes: &[u8], quote: usize) -> Option<usize> {
    nested_string_end(bytes, quote, 0)
}

fn nested_string_end(bytes: &[u8], quote: usize, depth: u32) -> Option<usize> {
    let (mark, triple) = (bytes[quote], is_triple(bytes, quote));
    let formatted = is_formatted(bytes, quote);
    let width = if triple { 3 } else { 1 };
    let mut at = quote + width;
    loop {
        let rest = bytes.get(at..)?;
        at += match (formatted, triple) {
            (true, _) => rest
                .iter()
                .position(|&byte| byte == mark || matches!(byte, b'\\' | b'{' | b'\n')),
            (false, true) => memchr2(mark, b'\\', rest),
            (false, false) => memchr3(mark, b'\\', b'\n', rest),
        }?;
        at += match bytes[at..] {
            [b'\\', b'{', ..] => 1,
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', ..] | [b'{', b'{', ..] => 2,
            [b'{', ..] => field_end(bytes, at, depth + 1)? - at,
            [b'\n', ..] if !triple => return None,
            [b'\n', ..] => 1,
            _ if !triple || is_triple(bytes, at) => return Some(at + width),
            _ => 1,
        };
    }
}

/// The offset after the replacement field of an f-string that opens at `open`.
pub(super) fn field_end(bytes: &[u8], open: usize, depth: u32) -> Option<usize> {
    if depth > MAX_FORMAT_DEPTH {
        return None;
    }
    let (mut at, mut brackets, mut in_format) = (open + 1, 0_u32, false);
    loop {
        match *bytes.get(at)? {
            b'}' if brackets == 0 => return Some(at + 1),
            b'{' if in_format => at = field_end(bytes, at, depth + 1)? - 1,
            b'\n' if ends_brackets(&bytes[indentation(bytes, at + 1).0..], false) => return None,
            _ if in_format => {}
            b':' if brackets == 0 => in_format = true,
            b'(' | b'[' | b'{' => brackets += 1,
            b')' | b']' | b'}' => brackets = brackets.checked_sub(1)?,
            b'"' | b'\'' => at = nested_string_end(bytes, at, depth)? - 1,
            b'#' => at = line_end(bytes, at) - 1,
            _ => {}
        }
        at += 1;
    }
}

/// The bytes of `text` outside strings, comments and brackets. The outermost brackets are included.
pub(super) fn top_level(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let bytes = text.as_bytes();
    let (mut next, mut depth) = (0, 0_u32);
    std::iter::from_fn(move || {
        loop {
            let (at, byte) = (next, *bytes.get(next)?);
            next += 1;
            let was_outside = depth == 0;
            match byte {
                b'"' | b'\'' => next = string_end(bytes, at)?,
                b'#' => next = line_end(bytes, at),
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if was_outside || depth == 0 {
                return Some((at, byte));
            }
        }
    })
}

/// The parts of `text` between top-level separators, without leading space or comments.
pub(super) fn split(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut start = 0;
    top_level(text)
        .filter_map(move |(at, byte)| (byte == separator).then_some(at))
        .chain([text.len()])
        .map(move |end| {
            trim_start(&text[std::mem::replace(&mut start, end + 1)..end]).trim_ascii_end()
        })
        .filter(|part| !part.is_empty())
}

/// What is inside the bracket that `text` starts with, and what follows it.
pub(super) fn bracketed(text: &str, open: char) -> Option<(&str, &str)> {
    text.strip_prefix(open)?;
    let (close, _) = top_level(text).nth(1)?;
    Some((&text[1..close], trim_start(&text[close + 1..])))
}

/// Where `part`, which is a slice of `text`, starts.
pub(super) fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

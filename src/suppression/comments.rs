//! Tells line comments from text in a string literal that looks like one.

use std::ops::Range;

use crate::project::Language;

pub(super) fn marker(language: Language) -> &'static str {
    match language {
        Language::Python => "#",
        Language::Rust => "//",
    }
}

/// Each line comment from its marker to the end of its line. Rust's doc comments are left out.
pub(super) fn line_comments(text: &str, language: Language) -> Vec<Range<usize>> {
    let (bytes, marker) = (text.as_bytes(), marker(language).as_bytes());
    let mut comments = Vec::new();
    let mut at = 0;
    while at < bytes.len() {
        let rest = &bytes[at..];
        if !rest.starts_with(marker) {
            at += match language {
                Language::Python => python_token(rest),
                Language::Rust => rust_token(rest),
            };
            continue;
        }
        let end = at + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        if !rest.starts_with(b"///") && !rest.starts_with(b"//!") {
            comments.push(at..end);
        }
        at = end;
    }
    comments
}

/// The length of the string literal that starts here, else 1.
fn python_token(rest: &[u8]) -> usize {
    match rest {
        [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => quoted(rest, 3, true),
        [b'"' | b'\'', ..] => quoted(rest, 1, false),
        _ => 1,
    }
}

/// The length of the literal or block comment that starts here, else 1.
fn rust_token(rest: &[u8]) -> usize {
    match rest {
        [b'"', ..] => quoted(rest, 1, true),
        [b'\'', b'\\', ..] => quoted(rest, 1, false),
        // A quote that does not close at once starts a lifetime, or a character that is not ASCII.
        [b'\'', _, b'\'', ..] => 3,
        [b'r', b'"' | b'#', ..] => raw_string(rest),
        [b'/', b'*', ..] => block_comment(rest),
        _ => 1,
    }
}

fn quoted(rest: &[u8], quotes: usize, spans_lines: bool) -> usize {
    let mut at = quotes;
    while at < rest.len() {
        match &rest[at..] {
            [b'\\', b'\r', b'\n', ..] => at += 3,
            [b'\\', ..] => at += 2,
            [b'\n', ..] if !spans_lines => return at,
            inside if inside.starts_with(&rest[..quotes]) => return at + quotes,
            _ => at += 1,
        }
    }
    rest.len()
}

fn raw_string(rest: &[u8]) -> usize {
    let hashes = rest[1..].iter().take_while(|&&byte| byte == b'#').count();
    let Some(inside) = rest[1 + hashes..].strip_prefix(b"\"") else {
        return 1 + hashes;
    };
    let close = [b"\"", &rest[1..=hashes]].concat();
    memchr::memmem::find(inside, &close).map_or(rest.len(), |at| 2 + hashes + at + close.len())
}

fn block_comment(rest: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1);
    while at < rest.len() && depth > 0 {
        (at, depth) = match &rest[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

//! Finds keywords and the extent of statements in code that has not been parsed.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::frontend::prose::bytes_of_code;
use crate::frontend::words::is_whole_word;
use crate::project::Language;

static TRIPLE_QUOTES: [Keyword; 2] = [
    Keyword::new(|| Finder::new("\"\"\"")),
    Keyword::new(|| Finder::new("'''")),
];

pub type Keyword = LazyLock<Finder<'static>>;

/// The header and the whole text of the statement that starts at `at`.
pub fn statement(source: &str, at: usize, language: Language) -> Option<(&str, &str)> {
    let rest = &source[at..];
    if language == Language::Python {
        let whole = indented_block(rest, indentation(source, at)?);
        let bytes = whole.as_bytes();
        let colons = || memchr::memchr_iter(b':', bytes);
        let end = colons()
            .find(|at| {
                whole[at + 1..]
                    .trim_start_matches([' ', '\t'])
                    .starts_with(['\n', '\r', '#'])
            })
            .or_else(|| colons().next())?;
        return Some((&whole[..end], whole));
    }
    let mut braces = bytes_of_code(rest, language).filter(|(_, byte)| b"{}".contains(byte));
    let ((open, _), mut depth) = (braces.find(|(_, byte)| *byte == b'{')?, 1);
    let closes = |(_, byte): &(usize, u8)| {
        depth += if *byte == b'{' { 1 } else { -1 };
        depth == 0
    };
    // A brace in the header makes the body look shorter than it is.
    let end = braces.find(closes).map(|(end, _)| end).filter(|end| {
        !rest[end + 1..]
            .trim_start()
            .starts_with(['=', ')', '{', '.'])
    });
    Some((&rest[..open], &rest[..end.unwrap_or(rest.len())]))
}

/// The indentation of the Python statement whose keyword is at `at`, if one starts there.
pub fn indentation(source: &str, at: usize) -> Option<usize> {
    let is_space = |byte: &&u8| matches!(byte, b' ' | b'\t' | b'\x0c');
    let spaces = |bytes: &[u8]| bytes.iter().rev().take_while(is_space).count();
    let before = &source.as_bytes()[..at];
    let before = (before[..at - spaces(before)].strip_suffix(b"async")).unwrap_or(before);
    let indent = spaces(before);
    matches!(before[..before.len() - indent], [] | [.., b'\n']).then_some(indent)
}

/// A Python statement with the lines indented beneath it.
pub fn indented_block(from: &str, indent: usize) -> &str {
    let bytes = from.as_bytes();
    let outside = memchr::memchr_iter(b'\n', bytes)
        .map(|at| at + 1)
        .filter(|&start| {
            let mut line = bytes[start..].iter().take(indent + 1);
            line.position(|byte| !matches!(byte, b' ' | b'\t'))
                .is_some_and(|spaces| {
                    let code = &from[start + spaces..];
                    code.starts_with(|c: char| c.is_alphabetic() || c == '_')
                        && !code.starts_with("else")
                        // Inside brackets, a line may have any indentation.
                        && !from[..start].trim_end().ends_with(['(', '[', ',', '\\'])
                })
        });
    up_to_code(from, outside)
}

/// The text up to the first of `ends` that is not inside a string, which may hold any lines.
pub fn up_to_code(text: &str, mut ends: impl Iterator<Item = usize>) -> &str {
    let (mut counted, mut is_open) = (0, [false; 2]);
    let end = ends.find(|&end| {
        let piece = &text.as_bytes()[std::mem::replace(&mut counted, end)..end];
        for (is_open, quotes) in is_open.iter_mut().zip(&TRIPLE_QUOTES) {
            *is_open ^= quotes.find_iter(piece).count() % 2 == 1;
        }
        is_open == [false; 2]
    });
    &text[..end.unwrap_or(text.len())]
}

pub fn keywords<'a>(
    source: &'a str,
    keyword: &'static Keyword,
) -> impl Iterator<Item = usize> + 'a {
    let length = keyword.needle().len();
    (keyword.find_iter(source.as_bytes())).filter(move |&at| is_whole_word(source, at, length))
}

//! Finds the stretches of code that are too plain to need the parser: annotations, and the names, calls,
//! subscripts and displays that hold no operator.
//!
//! Whatever is in doubt is left to the parser.

use std::ops::Range;

use super::scan;
use super::syntax::{Kind, Node};

/// The parser takes the rest of a longer chain, and checks its depth.
const MOST_SEGMENTS: usize = 8;
const LONGEST_ANNOTATION: usize = 200;

/// The parser takes the outer levels of deeper brackets. A level that is not plain is read once for each above it.
pub(super) const MOST_LEVELS: usize = 6;

/// The plain value at `at`, as far as it goes within `levels` of brackets.
pub(super) fn value(text: &str, at: usize, levels: usize) -> Option<Node> {
    let word = word_at(text, at);
    let kind = match (word, text.as_bytes().get(at)?) {
        (_, b'"' | b'\'') => {
            return Some(leaf(
                Kind::String,
                at..scan::string_end(text.as_bytes(), at)?,
            ));
        }
        (_, b'[') => return brackets(text, at, levels, Kind::List, value),
        (_, b'{') => return brackets(text, at, levels, Kind::Dictionary, entry),
        ("None", _) => Kind::None,
        ("True", _) => Kind::True,
        ("False", _) => Kind::False,
        _ if !word.is_empty() && word.bytes().all(|it| it.is_ascii_digit()) => Kind::Integer,
        _ => return chain(text, at, levels),
    };
    Some(leaf(kind, at..at + word.len()))
}

/// The plain argument after `at`, and where the one after it would start.
pub(super) fn whole_argument(
    text: &str,
    at: usize,
    levels: usize,
) -> Option<(Node, Option<usize>)> {
    let argument = argument(text, skip_space(text, at), levels)?;
    let after = skip_space(text, argument.end as usize);
    match text.as_bytes().get(after)? {
        b',' => Some((argument, Some(after + 1))),
        b')' => Some((argument, None)),
        _ => None,
    }
}

/// The annotation that follows `at` on its line and stops at one of `ends`.
pub(super) fn annotation(text: &str, at: usize, ends: &[u8]) -> Option<Range<usize>> {
    let rest = &text[at..text.floor_char_boundary(at + LONGEST_ANNOTATION)];
    let rest = rest[..scan::line_end(rest.as_bytes(), 0)].trim_ascii_start();
    let is_inside = |byte| scan::is_name_byte(byte) || b" .|[]".contains(&byte);
    let (length, end) = scan::top_level(rest).find(|(_, byte)| !is_inside(*byte))?;
    let (annotation, start) = (rest[..length].trim_end(), scan::offset_in(text, rest));
    let is_whole = ends.contains(&end) && !annotation.ends_with(['.', '|']);
    (is_whole && name(annotation, 0).is_some()).then(|| start..start + annotation.len())
}

/// The words that can never be names.
pub(super) fn is_keyword(word: &str) -> bool {
    #[rustfmt::skip]
    let is_keyword = matches!(
        word,
        "False" | "None" | "True" | "and" | "as" | "assert" | "async" | "await" | "break" | "class"
            | "continue" | "def" | "del" | "elif" | "else" | "except" | "finally" | "for" | "from"
            | "global" | "if" | "import" | "in" | "is" | "lambda" | "nonlocal" | "not" | "or"
            | "pass" | "raise" | "return" | "try" | "while" | "with" | "yield"
    );
    is_keyword
}

/// A name with the attributes, calls and subscripts that follow it.
fn chain(text: &str, at: usize, levels: usize) -> Option<Node> {
    let mut chain = name(text, at)?;
    for _ in 1..MOST_SEGMENTS {
        let end = chain.end as usize;
        let link = match text.as_bytes().get(end) {
            Some(b'.') => name(text, end + 1).map(|it| (Kind::Attribute, it.end, it)),
            Some(b'(') => brackets(text, end, levels, Kind::Arguments, argument)
                .map(|it| (Kind::Call, it.end, it)),
            Some(b'[') => levels.checked_sub(1).and_then(|levels| {
                let index = value(text, end + 1, levels)?;
                let is_closed = text[index.end as usize..].starts_with(']');
                is_closed.then_some((Kind::Subscript, index.end + 1, index))
            }),
            _ => None,
        };
        let Some((kind, end, link)) = link else {
            break;
        };
        chain = Node {
            end,
            ..pair(kind, chain, link)
        };
    }
    Some(chain)
}

/// The bracket that opens at `open`, if `item` can read all that it holds.
fn brackets(
    text: &str,
    open: usize,
    levels: usize,
    kind: Kind,
    item: fn(&str, usize, usize) -> Option<Node>,
) -> Option<Node> {
    let close = match text.as_bytes()[open] {
        b'(' => ')',
        b'[' => ']',
        _ => '}',
    };
    let (levels, mut children) = (levels.checked_sub(1)?, Vec::new());
    let mut at = skip_space(text, open + 1);
    while !text[at..].starts_with(close) {
        let child = item(text, at, levels)?;
        at = skip_space(text, child.end as usize);
        children.push(child);
        if !text[at..].starts_with(close) {
            text[at..].strip_prefix(',')?;
            at = skip_space(text, at + 1);
        }
    }
    Some(Node {
        children,
        ..leaf(kind, open..at + 1)
    })
}

fn argument(text: &str, at: usize, levels: usize) -> Option<Node> {
    if text[at..].starts_with("**") {
        let keywords = value(text, at + 2, levels)?;
        let splat = leaf(Kind::DoubleSplat, at..keywords.end as usize);
        return Some(Node {
            children: vec![keywords],
            ..splat
        });
    }
    let first = value(text, at, levels)?;
    let after = skip_space(text, first.end as usize);
    if first.kind != Kind::Identifier || !text[after..].starts_with('=') {
        return Some(first);
    }
    Some(pair(
        Kind::Keyword,
        first,
        value(text, skip_space(text, after + 1), levels)?,
    ))
}

fn entry(text: &str, at: usize, levels: usize) -> Option<Node> {
    let key = value(text, at, levels)?;
    let colon = key.end as usize;
    text[colon..].strip_prefix(':')?;
    Some(pair(
        Kind::Pair,
        key,
        value(text, skip_space(text, colon + 1), levels)?,
    ))
}

fn name(text: &str, at: usize) -> Option<Node> {
    let word = word_at(text, at);
    let is_name = word.starts_with(|it: char| !it.is_ascii_digit()) && !is_keyword(word);
    is_name.then(|| leaf(Kind::Identifier, at..at + word.len()))
}

fn word_at(text: &str, at: usize) -> &str {
    let bytes = text[at..].bytes();
    &text[at..at + bytes.take_while(|&byte| scan::is_name_byte(byte)).count()]
}

/// It is used only inside brackets, where line breaks and comments count as space.
fn skip_space(text: &str, at: usize) -> usize {
    text.len() - scan::trim_start(&text[at..]).len()
}

fn leaf(kind: Kind, range: Range<usize>) -> Node {
    Node {
        kind,
        start: range.start as u32,
        end: range.end as u32,
        children: Vec::new(),
    }
}

fn pair(kind: Kind, first: Node, second: Node) -> Node {
    Node {
        kind,
        start: first.start,
        end: second.end,
        children: vec![first, second],
    }
}

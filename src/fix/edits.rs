//! Puts edits in order, applies them, and checks that what they leave still parses.

use std::ops::Range;

use super::syntax::Tree;
use crate::finding::Edit;
use crate::frontend::Program;
use crate::project::{FileId, Language, Span};
use crate::text::{line_end, line_start};

/// An edit that writes the file's own line ends.
pub(super) fn new(program: &Program, file: FileId, range: Range<usize>, text: &str) -> Edit {
    let source = program.text(file);
    let text = match source[..line_end(source, 0)].ends_with("\r\n") {
        true => text.replace("\r\n", "\n").replace('\n', "\r\n"),
        false => text.to_owned(),
    };
    let (start, end) = (range.start as u32, range.end as u32);
    let span = Span { file, start, end };
    Edit { span, text }
}

/// The edits in order. `None` if two of them overlap.
pub(super) fn merge(mut edits: Vec<Edit>) -> Option<Vec<Edit>> {
    edits.retain(|edit| edit.span.start < edit.span.end || !edit.text.is_empty());
    edits.sort_by_key(|edit| edit.span);
    edits.dedup();
    // Editors differ on the order of edits that touch, so those become one.
    let mut merged: Vec<Edit> = Vec::new();
    for edit in edits {
        match merged
            .last_mut()
            .filter(|it| it.span.file == edit.span.file)
        {
            Some(last) if edit.span.start < last.span.end => return None,
            Some(last) if edit.span.start == last.span.end => {
                last.span.end = edit.span.end;
                last.text += &edit.text;
            }
            _ => merged.push(edit),
        }
    }
    Some(merged)
}

/// A part of a file's text after the edits in it, which are in order.
pub(super) fn apply(text: &str, part: Range<usize>, edits: &[Edit]) -> String {
    let (mut result, mut done) = (String::with_capacity(part.len()), part.start);
    for edit in edits {
        result += &text[done..edit.span.start as usize];
        result += &edit.text;
        done = edit.span.end as usize;
    }
    result + &text[done..part.end]
}

/// Whether each definition that merged edits land in is still whole.
pub(super) fn keep_syntax(program: &Program, edits: &[Edit]) -> bool {
    let def_of = |Edit { span, .. }: &Edit| {
        (program.def_at(span.file, span.start)).or_else(|| program.def_at(span.file, span.end))
    };
    edits.chunk_by(|a, b| def_of(a) == def_of(b)).all(|edits| {
        let Some(Span { file, start, end }) = def_of(&edits[0]).map(|def| program.span(def)) else {
            return true;
        };
        let (text, language) = (program.text(file), program.language(file));
        let start = start.min(edits[0].span.start) as usize;
        let start = match language {
            Language::Python => line_start(text, start),
            Language::Rust => start,
        };
        let end = end.max(edits[edits.len() - 1].span.end) as usize;
        let edited = apply(text, start..end, edits);
        let (start, end) = (0, edited.len() as u32);
        Tree::parse(&edited, language, Span { file, start, end }).is_some()
    })
}

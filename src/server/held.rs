//! Holds back the edits that do not parse, so that findings neither flicker nor come of half-typed code.
//!
//! The analysis keeps those lines as they last were, and its places are moved to where the buffer has them.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::analysis::Change;
use crate::frontend::broken_definitions;
use crate::frontend::prose::bytes_of_code;
use crate::project::{Language, Span};
use crate::text::{line_end, line_start};

/// After this, the lines that are left count as one difference.
const DIFF_TIME: Duration = Duration::from_millis(50);

/// Some whole lines of one text, and those that another has in their place.
pub(super) type Hunk = (Range<usize>, Range<usize>);

/// The differences between the text that is analysed and the buffer, from the last to the first.
#[derive(Default)]
pub(super) struct Held(Vec<Change>);

impl Held {
    pub(super) const NOTHING: &Self = &Self(Vec::new());

    /// The text to analyse in place of `known`, and what that leaves out of the buffer.
    pub(super) fn split(known: &str, buffer: &str, language: Language) -> (String, Self) {
        // The project's text has other line ends than such a buffer, so no line would be the same.
        let mut returns = memchr::memchr_iter(b'\r', buffer.as_bytes());
        if returns.any(|at| !buffer[at..].starts_with("\r\n")) || !breaks(known, buffer, language) {
            return (buffer.to_owned(), Self::default());
        }
        let (mut text, all) = (known.to_owned(), hunks(known, buffer));
        for (old, new) in all.iter().rev().filter(|_| all.len() > 1) {
            let edited = [&text[..old.start], &buffer[new.clone()], &text[old.end..]].concat();
            if !breaks(&text, &edited, language) {
                text = edited;
            }
        }
        let changes = hunks(&text, buffer).into_iter().rev().map(|(old, new)| {
            let within = Change::between(&text[old.clone()], &buffer[new]);
            let [start, old_end, new_end] =
                [within.start, within.old_end, within.new_end].map(|it| it + old.start as u32);
            Change {
                start,
                old_end,
                new_end,
            }
        });
        let held = Self(changes.collect());
        (text, held)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Where the buffer has a span of the analysed text.
    pub(super) fn moved(&self, mut span: Span) -> Span {
        self.0.iter().for_each(|it| it.shift(span.file, &mut span));
        span
    }

    pub(super) fn touches(&self, span: Span) -> bool {
        self.0
            .iter()
            .any(|it| it.start <= span.end && span.start <= it.old_end)
    }
}

pub(super) fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let (in_old, in_new) = changed_lines(old, new);
    let lines =
        [&old[in_old.clone()], &new[in_new]].map(|it| Vec::from_iter(it.split_inclusive('\n')));
    let starts = lines.each_ref().map(|lines| {
        let mut starts = vec![in_old.start];
        lines
            .iter()
            .for_each(|it| starts.push(starts[starts.len() - 1] + it.len()));
        starts
    });
    let bytes =
        |side: usize, lines: Range<usize>| starts[side][lines.start]..starts[side][lines.end];
    let deadline = Some(Instant::now() + DIFF_TIME);
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &lines[0], &lines[1], deadline);
    (steps.iter().filter(|step| step.tag() != DiffTag::Equal))
        .map(|step| (bytes(0, step.old_range()), bytes(1, step.new_range())))
        .collect()
}

/// From the first line that differs to the last.
fn changed_lines(old: &str, new: &str) -> Hunk {
    let change = Change::between(old, new);
    let start = line_start(old, change.start as usize);
    let rest = old.len() - line_end(old, old.ceil_char_boundary(change.old_end as usize));
    (start..old.len() - rest, start..new.len() - rest)
}

/// Whether an edit leaves a bracket open, or more definitions that do not parse.
fn breaks(old: &str, new: &str, language: Language) -> bool {
    let (in_old, in_new) = changed_lines(old, new);
    let broken =
        |text, it: Range<usize>| broken_definitions(text, language, it.start as u32..it.end as u32);
    let is_balanced = |text| {
        let depth = |(_, byte)| match byte {
            b'(' | b'[' | b'{' => 1,
            b')' | b']' | b'}' => -1,
            _ => 0,
        };
        bytes_of_code(text, language).map(depth).sum::<i64>() == 0
    };
    if !is_balanced(new) && is_balanced(old) {
        return true;
    }
    let now = broken(new, in_new);
    now > 0 && now > broken(old, in_old)
}

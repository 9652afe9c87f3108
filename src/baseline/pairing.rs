//! Says which entry belongs to which finding.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::Entry;

/// What an entry and a finding of one rule may have in common, the most telling first.
#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    Place,
    /// The same function, in a file of the same name in another folder.
    Names,
    /// The same code, under any name in any file.
    Shape,
    /// The last two are all that a version 1 entry, which has no shape, can go by.
    Function,
    File,
}

/// The index of each finding's entry. An entry goes to another place only if its function `is_gone`.
pub(super) fn pair(
    entries: &[Entry],
    findings: &[Entry],
    is_gone: &dyn Fn(&Entry) -> bool,
) -> Vec<Option<usize>> {
    use Likeness::{File, Function, Names, Place, Shape};
    let fits: [fn(&Entry, &Entry) -> bool; 4] = [
        |entry, finding| entry.shape == finding.shape && entry.requests == finding.requests,
        |entry, finding| entry.requests == finding.requests,
        Entry::allows,
        |_, _| true,
    ];
    // The largest count chooses first, so that a new and smaller finding cannot take its entry.
    let mut waiting: Vec<_> = (0..findings.len()).collect();
    waiting.sort_by_key(|&index| Reverse(findings[index].requests));
    let mut pairs = vec![None; findings.len()];
    let mut is_taken = vec![false; entries.len()];
    for likeness in [Place, Names, Shape, Function, File] {
        let mut free = FxHashMap::<_, Vec<usize>>::default();
        for (at, entry) in entries.iter().enumerate().filter(|(at, _)| !is_taken[*at]) {
            if entry.shape.is_none() || !matches!(likeness, Function | File) {
                free.entry(likeness.key(entry)).or_default().push(at);
            }
        }
        for fit in fits {
            waiting.retain(|&index| {
                let finding = &findings[index];
                let Some(alike) = free.get_mut(&likeness.key(finding)) else {
                    return true;
                };
                let is_its = |&at: &usize| {
                    fit(&entries[at], finding) && (likeness == Place || is_gone(&entries[at]))
                };
                let Some(found) = alike.iter().position(is_its) else {
                    return true;
                };
                let at = alike.remove(found);
                (pairs[index], is_taken[at]) = (Some(at), true);
                false
            });
        }
    }
    pairs
}

impl Likeness {
    fn key(self, entry: &Entry) -> [&str; 3] {
        let Entry {
            path,
            function,
            rule,
            shape,
            ..
        } = entry;
        match self {
            Self::Place => [rule, path, function],
            Self::Shape => [rule, shape.as_deref().unwrap_or_default(), ""],
            Self::Names => [rule, path.rsplit('/').next().unwrap_or(path), function],
            Self::Function => [rule, "", function],
            Self::File => [rule, path, ""],
        }
    }
}

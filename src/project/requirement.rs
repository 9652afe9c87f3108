//! The versions that a requirement allows, in the spellings of pip, Poetry and Cargo.
//!
//! The tables are keyed by release numbers, so only a range's two ends matter, and `1.0rc1` counts as `1.0`.

/// What a project says about the version of one library.
#[derive(Clone, Debug)]
pub(crate) struct Dependency {
    /// As written: `3.77.0`, `>=1,<2`.
    pub(crate) requirement: String,
    /// The name of the file that says so.
    pub(crate) source: String,
}

impl Dependency {
    /// Whether even the newest version allowed is older than `version`.
    pub(crate) fn is_before(&self, version: &str) -> bool {
        self.range().end <= release(version)
    }

    /// Whether it names a version older than `version` as one that will do.
    pub(crate) fn may_be_before(&self, version: &str) -> bool {
        let least = self.range().start;
        self.is_before(version) || least != ANY.start && least < release(version)
    }

    /// Whether it allows one version only.
    pub(crate) fn is_exact(&self) -> bool {
        let range = self.range();
        range.end == successor(range.start, PARTS - 1)
    }

    pub(super) fn range(&self) -> Range {
        let is_cargo = self.source == "Cargo.toml";
        let alternatives = self.requirement.split('|').filter(|it| !it.is_empty());
        let alternatives = alternatives.map(|alternative| {
            let clauses = clauses(alternative).map(|text| clause(text, is_cargo));
            clauses.fold(ANY, |a, b| a.start.max(b.start)..a.end.min(b.end))
        });
        alternatives
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
            .unwrap_or(ANY)
    }
}

const PARTS: usize = 4;
pub(super) type Release = [u64; PARTS];
pub(super) type Range = std::ops::Range<Release>;
const ANY: Range = [0; PARTS]..[u64::MAX; PARTS];

const OPERATORS: [char; 6] = ['<', '>', '=', '!', '~', '^'];

/// Poetry lets a space stand for the comma, so the next operator also ends a clause.
fn clauses(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches([',', ' ']);
        let version = text.trim_start_matches(OPERATORS);
        let end = version.find(|c| c == ',' || OPERATORS.contains(&c));
        let clause;
        (clause, text) =
            text.split_at(end.map_or(text.len(), |end| text.len() - version.len() + end));
        Some(clause).filter(|clause| !clause.is_empty())
    })
}

fn clause(text: &str, is_cargo: bool) -> Range {
    let text = text.trim();
    let version = text.trim_start_matches(OPERATORS);
    let operator = &text[..text.len() - version.len()];
    let Some(last) = numbers(version).count().checked_sub(1) else {
        return ANY;
    };
    let given = release(version);
    // To Cargo `=1.2` means any 1.2.x, and to pip only 1.2.0.
    let is_prefix = version.ends_with('*') || is_cargo && last < 2;
    let after = successor(given, if is_prefix { last } else { PARTS - 1 });
    let is_caret = operator == "^" || operator.is_empty() && is_cargo && !version.ends_with('*');
    if is_caret {
        let first_nonzero = given.iter().position(|part| *part != 0);
        return given..successor(given, first_nonzero.unwrap_or(last));
    }
    match operator {
        "" | "=" | "==" | "===" => given..after,
        "~" => given..successor(given, last.min(1)),
        "~=" => given..successor(given, last.saturating_sub(1)),
        "<" => ANY.start..given,
        "<=" => ANY.start..after,
        ">" => after..ANY.end,
        ">=" => given..ANY.end,
        _ => ANY,
    }
}

pub(super) fn release(version: &str) -> Release {
    let mut numbers = numbers(version);
    std::array::from_fn(|_| numbers.next().unwrap_or(0))
}

fn numbers(version: &str) -> impl Iterator<Item = u64> {
    let version = version.trim().trim_start_matches('v');
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.');
    let parts = version[..end.unwrap_or(version.len())].split('.');
    parts.map_while(|part| part.parse().ok()).take(PARTS)
}

/// The first release that differs from this one at `part` or before.
fn successor(mut release: Release, part: usize) -> Release {
    release[part] = release[part].saturating_add(1);
    release[part + 1..].fill(0);
    release
}

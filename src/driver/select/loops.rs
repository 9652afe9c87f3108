//! Which loops may be retries.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::handling::survives_failure;
use crate::driver::select::skim::{Keyword, keywords, statement};
use crate::frontend::words::occurrences;
use crate::project::Language;
use crate::retry::vocabulary::{Words, vocabulary};

/// A `for` over counts or pauses has one of these in its header.
static COUNTING: LazyLock<Words> = LazyLock::new(|| {
    Words::new(&[
        "range(", "..", "count(", "chain(", "repeat(", "islice(", "attempt", "delay", "backoff",
        "retries", "retry", "tries", "wait", "sleep", "pause", "interval", "schedule",
    ])
});
/// A loop with one of these in its header walks through data.
static WALKING: LazyLock<Words> = LazyLock::new(|| {
    Words::new(&[
        "len(",
        ".next()",
        ".pop",
        ".recv(",
        ".peek",
        ".read",
        "is_empty(",
        ".shape",
        ".size(",
    ])
});

pub static FOR: Keyword = Keyword::new(|| Finder::new("for"));
static WHILE: Keyword = Keyword::new(|| Finder::new("while"));
static LOOP: Keyword = Keyword::new(|| Finder::new("loop"));

/// Where the loops that may be retries start.
pub fn retry_loops(source: &str, language: Language) -> impl Iterator<Item = usize> {
    let endless = (language == Language::Rust).then_some(&LOOP);
    ([&FOR, &WHILE].into_iter().chain(endless))
        .flat_map(|keyword| keywords(source, keyword))
        .filter(move |&at| {
            statement(source, at, language).is_some_and(|(header, whole)| may_retry(header, whole))
        })
}

/// Whether a loop's text allows it to be a retry.
pub fn may_retry(header: &str, whole: &str) -> bool {
    let is_named = || vocabulary().retry.is_in(whole) || calls_sleep(whole);
    if !header.starts_with("for") && !header.starts_with("async") {
        return is_named()
            || ((!WALKING.is_in(header) || header.contains("err") || header.contains("fail"))
                && (survives_failure(whole) || header.contains("None")));
    }
    let (names, items) = header.split_once(" in ").unwrap_or((header, ""));
    let is_listed = items
        .trim_start_matches(['(', '[', '&', ' '])
        .starts_with(|c: char| c.is_ascii_digit())
        || items.contains("True")
        || items.contains("False");
    let can_leave = || {
        ["return", "break", "yield"]
            .iter()
            .any(|word| whole.contains(word))
            || vocabulary().retry.is_in(header)
    };
    let is_counted = COUNTING.is_in(header)
        || is_listed
        || whole.contains("sleep")
            && (whole.split("sleep(").skip(1).any(|pause| {
                pause.split([')', ' ']).next().is_some_and(|name| {
                    !name.is_empty() && occurrences(names, name).next().is_some()
                })
            }) || items.contains(char::is_uppercase));
    is_counted
        && can_leave()
        && (is_named()
            || (!WALKING.is_in(header) && (survives_failure(whole) || names.ends_with('_'))))
}

/// A keyword or a variable that is named for sleeping is no pause.
fn calls_sleep(source: &str) -> bool {
    source.split("sleep").skip(1).any(|rest| {
        rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_')
            .starts_with('(')
    })
}

//! One file for each rule that has a fix.

mod blocking_sleep;
mod missed_overload;
mod missing_jitter;
mod missing_timeout;
mod nested_retry;
mod pause;
mod sleep_after_last_attempt;
mod unbounded_retry;
mod uncapped_backoff;

use super::draft::Draft;

/// In the order of application: removing a layer makes its other fixes needless, and a ceiling
/// belongs under the jitter.
pub(super) const FIXERS: &[Fixer] = &[
    nested_retry::FIXER,
    unbounded_retry::FIXER,
    missed_overload::FIXER,
    missing_timeout::FIXER,
    blocking_sleep::FIXER,
    sleep_after_last_attempt::FIXER,
    uncapped_backoff::FIXER,
    missing_jitter::FIXER,
];

pub(super) struct Fixer {
    rule: &'static str,
    /// If not, a run that wants only safe fixes does not ask it.
    pub(super) may_be_safe: bool,
    pub(super) write: for<'a> fn(&mut Draft<'a>) -> Option<()>,
}

/// Where a rule's fixer stands in [`FIXERS`].
pub(super) fn position(rule: &str) -> Option<usize> {
    FIXERS.iter().position(|fixer| fixer.rule == rule)
}

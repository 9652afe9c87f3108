//! Our own runtime as a cure, in the rule docs and in the help of a project that depends on it.

use crate::finding::Finding;
use crate::layer::subject::Subject;
use crate::project::{Language, Project};

/// Each rule that the runtime cures, with what it does about it.
const CURES: [(&str, &str); 17] = [
    ("nested-retry", "covers what an SDK's own retries do"),
    (
        "unbounded-retry",
        "stops after `max_attempts` or at its deadline",
    ),
    ("retry-on-spend-cap", "gives up at once on a spend cap"),
    ("retry-on-daily-quota", "gives up at once on a daily quota"),
    (
        "retry-on-permanent-error",
        "retries only what clears by waiting",
    ),
    ("missing-backoff", BACKOFF),
    ("constant-backoff", BACKOFF),
    ("uncapped-backoff", BACKOFF),
    ("backoff-overflow", BACKOFF),
    ("missing-jitter", BACKOFF),
    ("ignored-retry-after", SERVER_WAIT),
    ("shortened-retry-after", SERVER_WAIT),
    ("fragile-header-parse", SERVER_WAIT),
    (
        "sleep-after-last-attempt",
        "does not pause after the last attempt",
    ),
    ("missed-overload", "retries every provider's overload"),
    ("missing-deadline", "starts no attempt after its deadline"),
    (
        "stream-replay",
        "retries a stream only before its first item",
    ),
];

/// Ends the help where the layer is the runtime already.
pub(super) const ALREADY_HERE: &str = "since retrylint covers them";

const BACKOFF: &str = "backs off with jitter, up to a ceiling";
const SERVER_WAIT: &str = "reads every form of `Retry-After`, and never waits less";

fn cure(rule: &str) -> Option<&'static str> {
    let (_, cure) = CURES.iter().find(|(name, _)| *name == rule)?;
    Some(cure)
}

/// Whether the layer is the runtime, which is the one to keep where layers are nested.
pub(super) fn is_ours(subject: Subject) -> bool {
    subject
        .library()
        .is_some_and(|library| library.title == "retrylint")
}

/// The paragraph that follows a rule's cure by hand.
pub(super) fn paragraph(rule: &str) -> Option<String> {
    Some(format!(
        "Or replace the layer with [retrylint's runtime](runtime.md), which {}:\n\
         `@retrylint.retry()` in Python, or `.with(Retry::default())` on a `reqwest-middleware` client in Rust.\n\
         Turn the SDK's own retries off beneath it.",
        cure(rule)?
    ))
}

/// Adds the runtime to a finding's help, if its package depends on it.
pub(crate) fn name_runtime(finding: &mut Finding, project: &Project) {
    let Some(cure) = cure(finding.rule) else {
        return;
    };
    let package = &project.packages[project.file(finding.span.file).package.0 as usize];
    let layer = match package.language {
        Language::Python => "@retrylint.retry()",
        Language::Rust => "retrylint::runtime::Retry",
    };
    if package.has_runtime() && !finding.help.ends_with(ALREADY_HERE) {
        finding.help += &format!("; or use `{layer}` as the one layer, which {cure}");
    }
}

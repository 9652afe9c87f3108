use super::growth::last_uncapped_pause;
use super::report::Report;
use super::scope::Also;
use super::subject::Subject;
use super::{Check, Rule, Survey};
use crate::finding::Severity;
use crate::layer::Hazard;
use crate::project::Language;

pub(super) static RULE: Rule = Rule {
    name: "backoff-overflow",
    severity: Severity::Error,
    is_default: true,
    summary: "The arithmetic of a pause overflows before any ceiling applies",
    check: Check::Layer(&[Also::Reconnect, Also::UnknownTarget], check),
};

/// Nobody waits through a pause this long to see what comes after it.
const OUT_OF_REACH: f64 = 86_400.0;

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let overflows = subject.retried().flat_map(|behaviour| {
        behaviour
            .hazards
            .iter()
            .filter_map(move |hazard| match hazard {
                Hazard::Overflow { site, attempt } => Some((behaviour, *site, *attempt)),
                _ => None,
            })
    });
    let (behaviour, site, attempt) = overflows
        .filter(|(behaviour, _, attempt)| {
            last_uncapped_pause(behaviour, *attempt).is_none_or(|pause| pause < OUT_OF_REACH)
        })
        .min_by_key(|(_, _, attempt)| *attempt)?;

    let (outcome, help) = match subject.layer.language {
        Language::Python => (
            "raises `OverflowError`",
            "clamp the exponent, as in `2 ** min(attempt, 10)`",
        ),
        Language::Rust => (
            "panics, or wraps to a short pause in a release build",
            "clamp the exponent, or use `saturating_pow` and `saturating_mul` under the ceiling",
        ),
    };
    let message = format!("the pause overflows on try {attempt} and {outcome}");
    Some(Report::on(behaviour, message, help).related(site, "overflows here"))
}

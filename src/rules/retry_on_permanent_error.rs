use super::report::Report;
use super::subject::Subject;
use super::{Check, Rule, Survey, words};
use crate::budget::worst;
use crate::finding::Severity;
use crate::layer::Behaviour;

pub(super) static RULE: Rule = Rule {
    name: "retry-on-permanent-error",
    severity: Severity::Warning,
    is_default: true,
    summary: "A 400, 401 or 403 is retried, though it will fail the same way",
    check: Check::Layer(&[], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let permanent = subject
        .surely_retried()
        .filter(|b| matches!(b.failure.status(), Some(400 | 401 | 403)) && b.failure.is_permanent())
        .filter(|b| !is_repaired(subject, b));
    let behaviour = worst(permanent.clone())?;

    let statuses = words::failures(subject, permanent);
    let message = format!("retries {statuses}, which will fail the same way every time");
    let (help, place) = if behaviour.is_named {
        (format!("stop retrying {statuses}"), "picked out here")
    } else {
        (
            format!(
                "give up at once on {statuses}, and keep retrying 408, 429, 5xx and network errors"
            ),
            "caught here with the rest",
        )
    };
    Some(Report::on(behaviour, message, help).related(behaviour.handler, place))
}

/// A status that is singled out and sent again at once, unlike any transient failure, has had
/// its cause seen to.
fn is_repaired(subject: Subject, behaviour: &Behaviour) -> bool {
    let is_treated_alike = |other: &Behaviour| {
        other.handler == behaviour.handler
            && other.attempts == behaviour.attempts
            && !other.has_pause()
    };
    behaviour.is_named
        && !behaviour.has_pause()
        && subject.transient().next().is_some()
        && !subject.transient().any(is_treated_alike)
}

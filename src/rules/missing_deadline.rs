use super::report::Report;
use super::subject::Subject;
use super::{Check, Rule, Survey, words};
use crate::budget::worst;
use crate::finding::Severity;
use crate::layer::{Behaviour, Count, Deadline, ServerWait};

pub(super) static RULE: Rule = Rule {
    name: "missing-deadline",
    severity: Severity::Warning,
    is_default: false,
    summary: "Attempts are capped, but the total time is not",
    check: Check::Layer(&[], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    endless_wait(subject)
        .or_else(|| overrun(subject))
        .or_else(|| no_deadline(subject))
}

fn endless_wait(subject: Subject) -> Option<Report> {
    let asked = ServerWait::Long.seconds()?;
    let behaviour = subject
        .retried()
        .filter(|b| b.server_wait == ServerWait::Long && b.deadline != Deadline::Kept)
        .find(|b| b.real_pauses().any(|pause| pause.longest() >= Some(asked)))?;
    let message = "the server's wait is obeyed however long it is, even a whole day";
    let help = "give up or defer the work when the wait would pass a deadline; do not shorten it";
    Some(Report::on(behaviour, message, help).related(behaviour.pause_site(), "has no limit"))
}

fn overrun(subject: Subject) -> Option<Report> {
    let behaviour = subject
        .retried()
        .find(|b| b.deadline == Deadline::Overrun)?;
    let help = "give up before a pause that would end after the deadline";
    let report = Report::on(behaviour, "a pause can run past the deadline", help);
    Some(report.related(behaviour.pause_site(), "does not look at the time left"))
}

fn no_deadline(subject: Subject) -> Option<Report> {
    // An endless layer is `unbounded-retry`'s to report.
    let is_only_counted = |b: &Behaviour| {
        b.deadline == Deadline::None && matches!(b.attempts, Count::Exactly(_) | Count::Unknown)
    };
    if !subject.retried().all(is_only_counted) {
        return None;
    }
    let behaviour = worst(subject.plain().filter(|b| b.is_retried()))?;
    let mut message = "the tries are capped, but the total time is not".to_owned();
    if let Some(seconds) = behaviour.seconds.filter(|seconds| seconds.is_finite()) {
        message = format!("{message}: one call can take {}", words::duration(seconds));
    }
    let help = "put a deadline around the whole call, since a timeout bounds only one attempt";
    Some(Report::on(behaviour, message, help))
}

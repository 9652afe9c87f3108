use super::report::Report;
use super::scope::Also;
use super::subject::Subject;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::{Behaviour, Count, Deadline, Failure, ServerWait};

pub(super) static RULE: Rule = Rule {
    name: "unbounded-retry",
    severity: Severity::Error,
    is_default: true,
    summary: "A failure can be retried for ever",
    check: Check::Layer(&[Also::Reask, Also::UnknownTarget], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let is_endless = |b: &Behaviour| b.attempts == Count::Unbounded && b.deadline == Deadline::None;
    let capped = subject.retried().find(|b| !is_endless(b));
    // A cap that only a broken stream escapes is being reset because more data arrived.
    let endless: Vec<&Behaviour> = subject
        .retried()
        .filter(|b| is_endless(b) && (b.failure != Failure::CutStream || capped.is_none()))
        .collect();
    let behaviour = *endless.first()?;

    let failures = words::failures(subject, endless.iter().copied());
    let needs_wait = endless.iter().all(|b| b.server_wait != ServerWait::Absent);
    let cause = match capped {
        _ if needs_wait => " while the server keeps naming a wait",
        Some(_) => ": the cap on other failures does not apply",
        None => ": there is no cap on attempts and no deadline",
    };
    let knob = subject.library().and_then(|library| library.knob.as_ref());
    let help = match (capped, knob) {
        (Some(_), _) => "count every failed try against the cap, on every branch".to_owned(),
        (None, Some(knob)) => {
            format!("set a limit with `{knob}`, and let the last error reach the caller")
        }
        (None, None) => {
            "stop after a few tries or at a deadline, and let the last error reach the caller"
                .to_owned()
        }
    };
    let report = Report::on(
        behaviour,
        format!("retries {failures} for ever{cause}"),
        help,
    );
    Some(
        report
            .related(behaviour.handler, "goes round from here")
            .requests(Count::Unbounded),
    )
}

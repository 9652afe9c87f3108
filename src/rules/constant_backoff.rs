use super::report::Report;
use super::subject::Subject;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;

pub(super) static RULE: Rule = Rule {
    name: "constant-backoff",
    severity: Severity::Warning,
    is_default: false,
    summary: "The pause does not grow between attempts",
    check: Check::Layer(&[], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let (behaviour, length) = subject.transient().find_map(|behaviour| {
        let lengths = behaviour.own_schedule()?;
        let first = *lengths.first()?;
        lengths
            .iter()
            .all(|length| *length <= first)
            .then_some((behaviour, first))
    })?;
    let message = format!(
        "the pause never grows past {}, however long the trouble lasts",
        words::duration(length)
    );
    let help = "double the pause after each failure, up to a ceiling";
    Some(Report::on(behaviour, message, help).related(behaviour.pause_site(), "does not grow"))
}

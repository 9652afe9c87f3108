use super::report::Report;
use super::scope::Also;
use super::subject::Subject;
use super::{Check, Rule, Survey, words};
use crate::budget::worst;
use crate::finding::Severity;
use crate::layer::{Behaviour, Defect};

pub(super) static RULE: Rule = Rule {
    name: "missing-backoff",
    severity: Severity::Error,
    is_default: true,
    summary: "A transient failure is retried with no pause",
    check: Check::Layer(&[Also::Reconnect], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    // The author did write a pause, and `ineffective-retry` says why it is lost.
    if matches!(subject.usage.defect, Some(Defect::SleepNotAwaited(_))) {
        return None;
    }
    let hasty = subject.transient().filter(|b| is_hasty(b));
    let behaviour = worst(hasty.clone())?;
    let message = format!(
        "retries {} {} with no pause",
        words::failures(subject, hasty),
        words::retries(behaviour.attempts),
    );
    let help = match subject.library() {
        Some(library) => format!("give {} a pause that grows with each try", library.title),
        None => "sleep before each further try, doubling the pause up to a ceiling and adding a random part".to_owned(),
    };
    Some(Report::on(behaviour, message, help).related(behaviour.handler, "goes round at once"))
}

fn is_hasty(behaviour: &Behaviour) -> bool {
    behaviour.attempts.is_at_least(3)
        && !behaviour.has_pause()
        && !behaviour.is_rate_limited
        && !behaviour.has_hidden_inner
        && !behaviour.inner.iter().any(|inner| inner.pauses)
}

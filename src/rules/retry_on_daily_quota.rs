use super::report::Report;
use super::subject::Subject;
use super::{Check, Rule, Survey};
use crate::classify::Class;
use crate::finding::Severity;
use crate::layer::Failure;

pub(super) static RULE: Rule = Rule {
    name: "retry-on-daily-quota",
    severity: Severity::Warning,
    is_default: false,
    summary: "A 429 for a daily quota, or one marked `x-should-retry: false`, is retried",
    check: Check::Layer(&[], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let behaviour = subject.surely_retried().find(|b| is_hopeless(&b.failure))?;
    let (message, help) = if behaviour.failure.class() == Some(Class::DailyQuota) {
        (
            "retries a 429 for a daily quota, which outlasts any backoff",
            "tell a daily quota from an ordinary 429 by its body, then defer the work or fall back to another model",
        )
    } else {
        (
            "retries a 429 that is marked `x-should-retry: false`",
            "give up at once when the server says not to retry",
        )
    };
    Some(Report::on(behaviour, message, help).related(behaviour.handler, "caught here too"))
}

fn is_hopeless(failure: &Failure) -> bool {
    // The common spend caps have a rule of their own.
    failure.sample().is_some_and(|sample| {
        sample.status == 429
            && !sample.common
            && (sample.class == Class::DailyQuota || failure.is_refused_a_retry())
    })
}

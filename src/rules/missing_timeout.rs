use super::report::Report;
use super::subject::Subject;
use super::{Check, Rule, Survey};
use crate::finding::Severity;
use crate::layer::Timeout;

pub(super) static RULE: Rule = Rule {
    name: "missing-timeout",
    severity: Severity::Warning,
    is_default: true,
    summary: "An attempt has no timeout, so it can hang instead of being retried",
    check: Check::Layer(&[], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let request = &subject.usage.request;
    // A policy that no visible request goes through says nothing about their timeouts.
    let is_seen = !(subject.is_transport() && request.site == subject.layer.origin.site);
    if request.timeout != Timeout::Missing || !is_seen {
        return None;
    }
    let behaviour = subject.retried().next()?;
    let message = "an attempt has no timeout, so it can hang for ever and never be retried";
    let help = "give the request a timeout that allows for its slowest good answer";
    let version = request
        .library
        .as_ref()
        .map(|library| format!(" ({})", library.version));
    Some(
        Report::on(behaviour, message, help)
            .related(request.site, "can wait for ever")
            .related(
                request.client,
                format!("sets no timeout{}", version.unwrap_or_default()),
            ),
    )
}

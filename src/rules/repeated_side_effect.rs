use super::report::Report;
use super::subject::Subject;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::{Failure, Hazard};

pub(super) static RULE: Rule = Rule {
    name: "repeated-side-effect",
    severity: Severity::Warning,
    is_default: false,
    summary: "A retry repeats a write, a tool call or a POST with no stable idempotency key",
    check: Check::Layer(&[], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    repeated_write(subject).or_else(|| repeated_post(subject))
}

fn repeated_write(subject: Subject) -> Option<Report> {
    let (behaviour, site) = subject.hazard_site(|hazard| match hazard {
        Hazard::RepeatedEffect(site) => Some(*site),
        _ => None,
    })?;
    let message = "a step that already succeeded is done again on every try";
    let help =
        "retry only the request that failed, and keep writes and tool calls outside the retry";
    Some(Report::on(behaviour, message, help).related(site, "repeated"))
}

fn repeated_post(subject: Subject) -> Option<Report> {
    // Asking a model again costs tokens but changes nothing.
    let request = &subject.usage.request;
    if request.method.as_deref() != Some("POST")
        || request.has_stable_key
        || request.target.is_llm()
    {
        return None;
    }
    // A refused connection or a 429 shows that the server did nothing.
    let unsure = subject.plain().filter(|b| {
        b.is_retried() && (b.failure == Failure::Timeout || b.failure.is_server_error())
    });
    let behaviour = unsure.clone().next()?;
    let message = format!(
        "a POST with no stable idempotency key is sent again after {}, when it may have taken effect",
        words::failures(subject, unsure),
    );
    let help = "make one idempotency key before the first try, and send it with every try";
    Some(Report::on(behaviour, message, help).related(request.site, "may take effect twice"))
}

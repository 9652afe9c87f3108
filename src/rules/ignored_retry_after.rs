use super::report::Report;
use super::subject::Subject;
use super::{Check, Rule, Survey, words};
use crate::classify::Class;
use crate::finding::Severity;
use crate::layer::{Behaviour, ServerWait};
use crate::tables::providers::Target;

pub(super) static RULE: Rule = Rule {
    name: "ignored-retry-after",
    severity: Severity::Warning,
    is_default: true,
    summary: "A 429 is retried without regard to the server's `Retry-After`",
    check: Check::Layer(&[], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let client = subject.usage.request.library.as_deref();
    let is_readable = client
        .into_iter()
        .chain(subject.library())
        .all(|library| library.passes_server_wait);
    if subject.target() == Target::Gemini || !is_readable {
        return None;
    }
    let behaviour = subject
        .surely_retried()
        .find(|b| b.failure.status() == Some(429) && b.failure.class() == Some(Class::RateLimit))?;
    // Nothing shows that an unknown client hands over the response, unless the code reads its status.
    let is_expected = behaviour.is_named || (subject.target().is_llm() && client.is_some());
    let lengths = behaviour.pause_lengths()?;
    if !is_expected
        || lengths.is_empty()
        || subject
            .variants(&behaviour.failure)
            .any(|variant| may_heed(variant, behaviour))
    {
        return None;
    }

    let message = format!(
        "retries 429 after {}, whatever `Retry-After` asks for",
        words::schedule(&lengths)
    );
    let help = "sleep at least as long as `Retry-After` says, give up if that is too long, and keep this pause for when it is missing";
    Some(
        Report::on(behaviour, message, help)
            .related(behaviour.pause_site(), "the server's wait never gets here")
            .related(subject.usage.request.site, "the request"),
    )
}

fn may_heed(variant: &Behaviour, plain: &Behaviour) -> bool {
    let is_changed = variant.server_wait == ServerWait::Short
        && variant.pause_lengths() != plain.pause_lengths();
    is_changed
        || variant.sleeps_server_wait()
        || variant.has_hidden_inner
        || variant.neighbours().any(|other| other.obeys_server_wait)
}

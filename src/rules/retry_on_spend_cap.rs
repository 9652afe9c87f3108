use super::report::Report;
use super::subject::Subject;
use super::{Check, Rule, Survey, words};
use crate::budget::worst;
use crate::classify::Class;
use crate::finding::Severity;
use crate::tables::providers::Sample;

pub(super) static RULE: Rule = Rule {
    name: "retry-on-spend-cap",
    severity: Severity::Error,
    is_default: true,
    summary: "A billing failure that no wait can cure is retried",
    check: Check::Layer(&[], check),
};

fn check(subject: Subject, survey: &Survey) -> Option<Report> {
    if !subject.target().is_llm() {
        return None;
    }
    let caps = subject
        .surely_retried()
        .filter(|b| b.failure.class() == Some(Class::SpendCap));
    let behaviour = worst(
        caps.clone()
            .filter(|b| b.failure.sample().is_some_and(|sample| sample.common)),
    )?;
    let samples: Vec<&Sample> = caps.filter_map(|b| b.failure.sample()).collect();

    let names = words::list(samples.iter().map(|sample| words::coded(sample)));
    let message = format!("retries spend caps, which no wait can cure: {names}");
    let help = format!(
        "give up at once {}; `retrylint rule retry-on-spend-cap` has a test to paste",
        telltale(subject, behaviour.failure.sample()?),
    );
    let codes = survey
        .context
        .tables
        .providers
        .spend_cap_codes(&subject.usage.request.provider);
    let codes = words::list(codes.iter().map(|code| format!("`{code}`")));
    let note = (!codes.is_empty()).then(|| format!("this provider's spend-cap codes are {codes}"));
    Some(
        Report::on(behaviour, message, help)
            .related(behaviour.handler, "spend caps are caught here too")
            .related(subject.usage.request.site, "the request")
            .note(note),
    )
}

/// What tells this spend cap from every failure that is worth retrying.
fn telltale(subject: Subject, cap: &Sample) -> String {
    let transient = subject.plain().filter(|b| b.failure.is_transient());
    let alike: Vec<&Sample> = transient
        .filter_map(|b| b.failure.sample())
        .filter(|sample| sample.status == cap.status)
        .collect();
    let is_telling = |field: fn(&Sample) -> &str| {
        !field(cap).is_empty() && alike.iter().all(|sample| field(sample) != field(cap))
    };
    if alike.is_empty() {
        format!("on status {}", cap.status)
    } else if is_telling(|sample| &sample.kind) {
        format!(
            "when the error's type is `{}` or its code is a spend cap's",
            cap.kind
        )
    } else if is_telling(|sample| &sample.code) {
        "when the error's code is a spend cap's".to_owned()
    } else {
        "when the error's message names a spend cap".to_owned()
    }
}

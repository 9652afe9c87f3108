use super::report::Report;
use super::subject::Subject;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::tables::providers::Target;

pub(super) static RULE: Rule = Rule {
    name: "missed-overload",
    severity: Severity::Warning,
    is_default: true,
    summary: "Some 5xx are retried, but not Anthropic's 529",
    check: Check::Layer(&[], check),
};

const OVERLOADED: Option<u16> = Some(529);

fn check(subject: Subject, survey: &Survey) -> Option<Report> {
    if subject.target() != Target::Anthropic {
        return None;
    }
    let overload = subject.plain().find(|b| b.failure.status() == OVERLOADED)?;
    let may_be_retried =
        overload.is_doubtful || overload.has_hidden_inner || overload.neighbours().next().is_some();
    let retried = subject
        .surely_retried()
        .filter(|b| b.failure.is_server_error());
    let behaviour = retried.clone().next()?;
    if overload.is_retried() || may_be_retried || is_retried_above(subject, survey) {
        return None;
    }

    let message = format!(
        "retries {} but not 529, which Anthropic sends when it is overloaded",
        words::failures(subject, retried)
    );
    let help = "retry every status from 500 up, or add 529";
    let client = subject.usage.request.library.as_ref();
    let version = client
        .map(|library| format!(" ({})", library.version))
        .unwrap_or_default();
    Some(
        Report::on(behaviour, message, help)
            .related(behaviour.handler, "529 is not retried here")
            .related(
                subject.usage.request.site,
                format!("can fail with 529{version}"),
            ),
    )
}

fn is_retried_above(subject: Subject, survey: &Survey) -> bool {
    let is_over_it = |other: &Subject| {
        let mut beneath = other.plain().flat_map(|b| &b.inner);
        other.usage.request.site == subject.usage.request.site
            && beneath.any(|inner| inner.origin.site == subject.layer.origin.site)
    };
    let mut others = survey.subjects.iter();
    others
        .any(|other| is_over_it(other) && other.retried().any(|b| b.failure.status() == OVERLOADED))
}

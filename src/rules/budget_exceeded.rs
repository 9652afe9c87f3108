use super::report::Report;
use super::subject::Subject;
use super::{Check, Context, Rule, Survey, words};
use crate::budget::{call_paths, worst};
use crate::finding::{Finding, Severity};
use crate::layer::{Behaviour, Role};

pub(super) static RULE: Rule = Rule {
    name: "budget-exceeded",
    severity: Severity::Error,
    is_default: true,
    summary: "A call path's worst case passes the project's `max-requests` or `max-seconds`",
    check: Check::Project(check),
};

fn check(survey: &Survey) -> Vec<Finding> {
    let context = survey.context;
    if context.max_requests.is_none() && context.max_seconds.is_none() {
        return Vec::new();
    }
    call_paths(survey.facts)
        .into_iter()
        .map(|path| Subject {
            layer: path.layer,
            usage: path.usage,
        })
        .filter(|subject| subject.layer.role == Role::Bare || super::scope::applies(&[], *subject))
        .filter_map(|subject| {
            let (behaviour, report) =
                too_many(subject, context).or_else(|| too_slow(subject, context))?;
            let report = behaviour.neighbours().fold(report, |report, other| {
                report.related(other.origin.site, words::tries(other.attempts))
            });
            let report = report.related(subject.usage.request.site, "the request");
            Some(report.requests(behaviour.requests).place(&RULE, subject))
        })
        .collect()
}

fn too_many<'a>(subject: Subject<'a>, context: &Context) -> Option<(&'a Behaviour, Report)> {
    let limit = context.max_requests?;
    let behaviour = worst(
        subject
            .plain()
            .filter(|b| b.requests.is_at_least(limit.saturating_add(1))),
    )?;
    let message = format!(
        "one call can send {} requests on {}, and `max-requests` is {limit}",
        words::count(behaviour.requests),
        words::failures(subject, [behaviour]),
    );
    let help = "allow fewer tries; `retrylint budget` shows what each layer adds";
    Some((behaviour, Report::on(behaviour, message, help)))
}

fn too_slow<'a>(subject: Subject<'a>, context: &Context) -> Option<(&'a Behaviour, Report)> {
    let limit = context.max_seconds?;
    let (behaviour, seconds) = subject
        .plain()
        .filter_map(|b| Some((b, b.seconds.filter(|seconds| *seconds > limit)?)))
        .min_by(|a, b| b.1.total_cmp(&a.1))?;
    let time = if seconds.is_finite() {
        words::duration(seconds)
    } else {
        "for ever".to_owned()
    };
    let failure = words::failures(subject, [behaviour]);
    let message = format!("one call can take {time} on {failure}, and `max-seconds` is {limit}");
    let help = "put a deadline around the whole call, since a timeout bounds only one attempt";
    Some((behaviour, Report::on(behaviour, message, help)))
}

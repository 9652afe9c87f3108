use super::report::Report;
use super::subject::Subject;
use super::{Check, Rule, Survey};
use crate::finding::Severity;
use crate::layer::Hazard;

pub(super) static RULE: Rule = Rule {
    name: "stream-replay",
    severity: Severity::Error,
    is_default: true,
    summary: "A retry repeats chunks of a stream that were already passed on",
    check: Check::Layer(&[], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let (behaviour, site) = subject.hazard_site(|hazard| match hazard {
        Hazard::Replay(site) => Some(*site),
        _ => None,
    })?;
    let message = "a stream that breaks is started again, so its first chunks are passed on twice";
    let help = "retry only until the first chunk arrives, or collect each try in a fresh buffer and pass it on when it is whole";
    Some(
        Report::on(behaviour, message, help)
            .related(site, "chunks leave the attempt here")
            .related(subject.usage.request.site, "the stream starts from the top"),
    )
}

use super::report::Report;
use super::subject::Subject;
use super::{Check, Rule, Survey};
use crate::finding::Severity;
use crate::layer::Hazard;

pub(super) static RULE: Rule = Rule {
    name: "consumed-body",
    severity: Severity::Error,
    is_default: true,
    summary: "A retry sends a file or iterator that the first try used up",
    check: Check::Layer(&[], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let (behaviour, site) = subject.hazard_site(|hazard| match hazard {
        Hazard::SpentBody(site) => Some(*site),
        _ => None,
    })?;
    let message = "the first try uses up the body, so a retry uploads nothing or a fragment";
    let help = "open or rewind the body inside each try, or read it into bytes first";
    Some(
        Report::on(behaviour, message, help)
            .related(subject.usage.request.site, "sent again from where it ended")
            .related(site, "made once, outside the attempt"),
    )
}

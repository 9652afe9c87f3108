use super::report::Report;
use super::subject::Subject;
use super::{Check, Rule, Survey};
use crate::classify::Class;
use crate::finding::Severity;
use crate::layer::Hazard;
use crate::tables::providers::Target;

pub(super) static RULE: Rule = Rule {
    name: "futile-workaround",
    severity: Severity::Warning,
    is_default: false,
    summary: "A failure is answered by a change that cannot cure it",
    check: Check::Layer(&[], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let is_anthropic = subject.target() == Target::Anthropic;
    subject.retried().find_map(|behaviour| {
        let status = behaviour.failure.status()?;
        let is_limit = is_anthropic && behaviour.failure.class() == Some(Class::RateLimit);
        let (change, reason) = behaviour.hazards.iter().find_map(|hazard| match hazard {
            Hazard::SwitchesKey if matches!(status, 503 | 529) => {
                Some(("switches API key", "an overload hits every key alike"))
            }
            Hazard::SwitchesKey if is_limit => Some((
                "switches API key",
                "Anthropic's limits belong to the organisation",
            )),
            Hazard::LowersMaxTokens if is_limit => Some((
                "lowers `max_tokens`",
                "Anthropic's limits count only the tokens produced",
            )),
            _ => None,
        })?;
        let message = format!("{change} after a {status}, but {reason}");
        let help = "back off and send the same request, or fall back to another model";
        Some(Report::on(behaviour, message, help).related(behaviour.handler, "handled here"))
    })
}

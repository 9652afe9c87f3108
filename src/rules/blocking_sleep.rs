use super::report::Report;
use super::scope::Also;
use super::subject::Subject;
use super::{Check, Rule, Survey};
use crate::finding::Severity;
use crate::project::Language;

pub(super) static RULE: Rule = Rule {
    name: "blocking-sleep",
    severity: Severity::Warning,
    is_default: true,
    summary: "An async retry sleeps its thread, which stalls every other task",
    check: Check::Layer(&[Also::Reconnect, Also::UnknownTarget], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    // A blocking client's transport is not an async retry, whoever calls it.
    if subject.is_transport() {
        return None;
    }
    let (behaviour, pause) = subject.retried().find_map(|behaviour| {
        let mut pauses = behaviour.pauses.iter().chain(&behaviour.last_pause);
        Some((
            behaviour,
            pauses.find(|pause| pause.is_real() && pause.blocks_executor)?,
        ))
    })?;
    let help = match subject.layer.language {
        Language::Python => {
            "pause with `await asyncio.sleep(...)`, making any helper on the way async"
        }
        Language::Rust => "await the runtime's own sleep, such as `tokio::time::sleep`",
    };
    let message = "the pause blocks the thread in async code, so no other task on it can run";
    Some(Report::on(behaviour, message, help).related(pause.site, "blocks the thread"))
}

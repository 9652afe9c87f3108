use super::report::Report;
use super::scope::Also;
use super::subject::Subject;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::Count;

pub(super) static RULE: Rule = Rule {
    name: "sleep-after-last-attempt",
    severity: Severity::Warning,
    is_default: true,
    summary: "The final failure is followed by a pause, though no attempt follows",
    check: Check::Layer(&[Also::UnknownTarget], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    // Under a deadline no try is known to be the last. `missing-deadline` covers an overrun.
    let (behaviour, pause) = subject
        .retried()
        .filter(|b| matches!(b.attempts, Count::Exactly(_) | Count::Unknown))
        .filter_map(|b| Some((b, b.last_pause.as_ref().filter(|pause| pause.is_real())?)))
        .min_by_key(|(b, _)| b.server_wait)?;

    let is_known = behaviour.attempts != Count::Unknown && !pause.is_from_server;
    let length = match pause.seconds.filter(|_| is_known) {
        Some((least, most)) if least < most => format!(" up to {}", words::duration(most)),
        Some((_, most)) => format!(" {}", words::duration(most)),
        None => String::new(),
    };
    let message = format!("sleeps{length} after the last try, only to give up");
    let help = "check whether a try is left before sleeping";
    Some(Report::on(behaviour, message, help).related(pause.site, "runs after the last try too"))
}

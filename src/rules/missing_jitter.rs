use super::report::Report;
use super::subject::Subject;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::{Behaviour, Failure};

pub(super) static RULE: Rule = Rule {
    name: "missing-jitter",
    severity: Severity::Warning,
    is_default: true,
    summary: "Pauses have no random part, so all clients return together",
    check: Check::Layer(&[], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    if subject
        .library()
        .is_some_and(|library| !library.offers_jitter)
    {
        return None;
    }
    let (behaviour, lengths) = subject
        .plain()
        .filter(|b| b.failure.is_transient() || b.failure == Failure::CutStream)
        .filter(|b| !b.real_pauses().any(|pause| pause.is_random))
        .find_map(|b| Some((b, b.own_schedule()?)))?;

    let message = format!(
        "every client returns after the same {}",
        words::schedule(&lengths)
    );
    let mut help = match subject.library() {
        Some(library) => format!("turn on the jitter that {} offers", library.title),
        None => "add a random part to each pause".to_owned(),
    };
    if subject.retried().any(Behaviour::sleeps_server_wait) {
        help.push_str(", only ever adding to a wait that the server asks for");
    }
    Some(Report::on(behaviour, message, help).related(behaviour.pause_site(), "no random part"))
}

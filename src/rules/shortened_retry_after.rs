use super::report::Report;
use super::scope::Also;
use super::subject::Subject;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::{Behaviour, Pause, ServerWait};

pub(super) static RULE: Rule = Rule {
    name: "shortened-retry-after",
    severity: Severity::Warning,
    is_default: true,
    summary: "The server's wait is read, but the retry can come sooner",
    check: Check::Layer(&[Also::Reconnect], check),
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let (behaviour, asked, pause, slept) = subject
        .retried()
        .filter(|b| !b.is_doubtful && b.failure.is_transient())
        // Transports come with a ceiling on very long waits, which is not their user's doing.
        .filter(|b| !(subject.is_transport() && b.server_wait == ServerWait::Long))
        .filter(|b| {
            subject
                .variants(&b.failure)
                .any(Behaviour::sleeps_server_wait)
        })
        .find_map(|b| {
            let asked = b.server_wait.seconds()?;
            let (pause, slept) = shortest_pause(b)?;
            (slept < asked - ROUNDING).then_some((b, asked, pause, slept))
        })?;

    let (message, help) = if pause.is_random && behaviour.server_wait == ServerWait::Short {
        (
            format!(
                "jitter can cut a `Retry-After` of {} to {}",
                words::duration(asked),
                words::duration(slept)
            ),
            "add the random part on top of the server's wait",
        )
    } else {
        (
            format!(
                "a longer `Retry-After` is cut to {}, so the retry is refused again",
                words::duration(slept)
            ),
            "sleep the whole wait, and give up or defer the work when it is too long",
        )
    };
    Some(Report::on(behaviour, message, help).related(pause.site, "can sleep less than was asked"))
}

const ROUNDING: f64 = 0.001;

/// The pause that can be shortest, if all are known. A range that is not random comes from a
/// condition that could not be decided, so it gets the benefit of the doubt.
fn shortest_pause(behaviour: &Behaviour) -> Option<(&Pause, f64)> {
    let pauses = behaviour.real_pauses().map(|pause| {
        let (least, most) = pause.seconds?;
        Some((pause, if pause.is_random { least } else { most }))
    });
    let pauses: Vec<_> = pauses.collect::<Option<_>>()?;
    pauses.into_iter().min_by(|a, b| a.1.total_cmp(&b.1))
}

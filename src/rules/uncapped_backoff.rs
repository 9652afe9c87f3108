use super::growth::last_uncapped_pause;
use super::report::Report;
use super::scope::Also;
use super::subject::Subject;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::Count;

pub(super) static RULE: Rule = Rule {
    name: "uncapped-backoff",
    severity: Severity::Warning,
    is_default: true,
    summary: "An exponential pause has no ceiling and can pass ten minutes",
    check: Check::Layer(&[Also::UnknownTarget], check),
};

const TOO_LONG: f64 = 600.0;

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let (behaviour, longest) = subject.plain().find_map(|behaviour| {
        let tries = match behaviour.attempts {
            Count::Exactly(tries) | Count::About(tries) => tries,
            Count::Unbounded => u64::MAX,
            Count::Unknown => return None,
        };
        let longest = last_uncapped_pause(behaviour, tries)?;
        (longest > TOO_LONG).then_some((behaviour, longest))
    })?;

    let message = match behaviour.attempts {
        Count::Unbounded => "the pause has no ceiling and grows without end".to_owned(),
        _ => format!(
            "the pause has no ceiling and can grow to {}",
            words::duration(longest)
        ),
    };
    let help = "cap the pause at a minute or so, before the random part is added";
    let schedule = words::schedule(&behaviour.pause_lengths()?);
    Some(
        Report::on(behaviour, message, help)
            .related(behaviour.pause_site(), format!("sleeps {schedule}")),
    )
}

use super::docs::{Docs, Example};
use super::report::Report;
use super::scope::Also;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::subject::Subject;
use crate::layer::{Behaviour, Count, Deadline, Failure, Form, Role, ServerWait};

pub(super) static RULE: Rule = Rule {
    name: "unbounded-retry",
    severity: Severity::Error,
    is_default: true,
    summary: "A failure can be retried for ever",
    check: Check::Layer(&[Also::ByDefault, Also::Reask, Also::UnknownTarget], check),
    docs: DOCS,
};

fn check(subject: Subject, survey: &Survey) -> Option<Report> {
    let is_endless = |b: &Behaviour| b.attempts == Count::Unbounded && b.deadline == Deadline::None;
    let capped = subject.retried().find(|b| !is_endless(b));
    // A cap that only a broken stream escapes is being reset because more data arrived.
    let endless: Vec<&Behaviour> = subject
        .retried()
        .filter(|b| is_endless(b) && (b.failure != Failure::CutStream || capped.is_none()))
        // The unread test that allows a repair may well know when nothing is left to repair.
        .filter(|b| !(b.is_doubtful && subject.layer.role == Role::Reask))
        .collect();
    let behaviour = *endless.first()?;

    let failures = words::failures(subject, endless.iter().copied());
    let needs_wait = endless.iter().all(|b| b.server_wait != ServerWait::Absent);
    let cause = match capped {
        _ if needs_wait => " while the server keeps naming a wait",
        Some(other) if !other.is_doubtful => ": the cap on other failures does not apply",
        _ => ": there is no cap on attempts and no deadline",
    };
    let knob = subject.library().and_then(|library| library.knob.as_ref());
    let help = match (capped, knob) {
        (Some(_), _) => "count every failed try against the cap, on every branch".to_owned(),
        (None, Some(knob)) => {
            let sample = survey.as_in(subject, subject.library(), |fixes| &fixes.limit, 60);
            format!("set a limit with `{knob}`{sample}, and let the last error reach the caller")
        }
        (None, None) => {
            let sample = match subject.layer.origin.form {
                Form::Loop => subject.in_language(
                    ", as in `for attempt in range(5):`",
                    ", as in `for attempt in 0..5`",
                ),
                Form::Recursion => ", by passing `attempt + 1` on and testing it",
                Form::Library(_) => " or at a deadline",
            };
            format!("stop after a few tries{sample}, and let the last error reach the caller")
        }
    };
    let report = Report::on(
        behaviour,
        format!("retries {failures} for ever{cause}"),
        help,
    );
    Some(
        report
            .related(behaviour.handler, "goes round from here")
            .requests(Count::Unbounded),
    )
}

const DOCS: Docs = Docs {
    what: "\
A failure that can go round for ever: no cap on attempts and no deadline, a counter that
one branch skips or resets, recursion with no count, or a library's endless default,
such as tenacity's `@retry` with no `stop`.

It is silent when a cap or a deadline bounds every retried path, or when the counter is
reset only because more data arrived.",
    why: "\
Some failures last for hours, and some never end. The caller then hangs with no error,
holds its worker, and keeps adding load to a server that is trying to recover.",
    cure: "\
Cap the attempts, count every failed try, and let the last error reach the caller. Add a
deadline for the whole task when someone is waiting for it.

Work that must survive a long outage belongs in a bounded queue behind a circuit
breaker, where it can be seen, limited and resumed.",
    from_tables: None,
    limits: "\
A loop is reported only when no exit that it tests can ever change. A limit whose value
cannot be seen counts as a limit. A reconnect loop, which also goes on after success, is
endless on purpose and is not reported.",
    python: Example {
        bad: r"
import requests
import tenacity


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(requests.ConnectionError),
    wait=tenacity.wait_random_exponential(max=30),
)
def fetch(url):
    return requests.get(url, timeout=10)
",
        good: r"
import requests
import tenacity


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(requests.ConnectionError),
    stop=tenacity.stop_after_attempt(5),
    wait=tenacity.wait_random_exponential(max=30),
)
def fetch(url):
    return requests.get(url, timeout=10)
",
    },
    rust: Example {
        bad: r"
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Client, Response};

pub async fn fetch(url: &str) -> reqwest::Result<Response> {
    let client = Client::builder().timeout(Duration::from_secs(10)).build()?;
    (|| async { client.get(url).send().await?.error_for_status() })
        .retry(ExponentialBuilder::default().with_jitter().without_max_times())
        .when(|error| error.status().is_none_or(|status| status.is_server_error()))
        .await
}
",
        good: r"
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Client, Response};

pub async fn fetch(url: &str) -> reqwest::Result<Response> {
    let client = Client::builder().timeout(Duration::from_secs(10)).build()?;
    (|| async { client.get(url).send().await?.error_for_status() })
        .retry(ExponentialBuilder::default().with_jitter().with_max_times(4))
        .when(|error| error.status().is_none_or(|status| status.is_server_error()))
        .await
}
",
    },
};

use super::docs::{Docs, Example};
use super::report::Report;
use super::scope::Also;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::Defect;
use crate::layer::subject::Subject;
use crate::project::Language;

pub(super) static RULE: Rule = Rule {
    name: "ineffective-retry",
    severity: Severity::Error,
    is_default: true,
    summary: "A retry cannot fire for the failure that it is meant for",
    check: Check::Layer(
        &[Also::Reask, Also::UnknownTarget, Also::NeverFiring],
        check,
    ),
    docs: DOCS,
};

fn check(subject: Subject, survey: &Survey) -> Option<Report> {
    let defect = subject.usage.defect.as_ref()?;
    let request = subject.usage.request.site;
    let (why, help, place) = match defect {
        // This is the helper's own fault, the same at every use.
        Defect::SleepNotAwaited(sleep) => {
            let message = "this retry never pauses: its sleep is not awaited";
            let report = Report::new("goes round at once", message, subject.in_language("put `await` before the sleep", "put `.await` after the sleep"));
            return Some(report.related(*sleep, "dropped before it starts"));
        }
        _ if !matches!(defect, Defect::Refuses(_)) && works_on_another_request(subject, survey) => return None,
        Defect::RunsLater => (
            "the function returns before its request is sent".to_owned(),
            "retry a function that sends the request and waits for the response before it returns",
            (request, "runs only after the retry has ended"),
        ),
        Defect::Intercepted(handler) => (
            "the error is swallowed or replaced before it gets here".to_owned(),
            subject.in_language(
                "end that handler with a bare `raise`, or move its `try` outside the retried function",
                "return that error as the `Err` that it is, and handle it outside the retry",
            ),
            (*handler, "the error stops here"),
        ),
        Defect::NeverRaised(classes) => (
            format!(
                "the call never raises {}",
                words::list(classes.iter().map(|class| format!("`{class}`")))
            ),
            "name the errors that this client raises for transient failures",
            (request, "raises other errors"),
        ),
        Defect::StatusNotRaised => (
            "a bad status comes back as a response, and nothing makes it an error".to_owned(),
            match subject.layer.language {
                Language::Python => {
                    "call `raise_for_status()` inside the retried code, and retry only 429 and 5xx"
                }
                Language::Rust => {
                    "call `error_for_status()` inside the retried code, and retry only 429 and 5xx"
                }
            },
            (request, "returns normally on 429 and 5xx"),
        ),
        Defect::LeavesFirst(site) => (
            "a bad status is already an error, and `?` returns it before the status is tested"
                .to_owned(),
            "test the status before it is made an error, or match on the error in place of `?`",
            (*site, "leaves the loop on 429 and 5xx"),
        ),
        Defect::Stated(text) | Defect::Refuses(text) => {
            let (why, cure) = text.split_once("; ").unwrap_or((text, "mend that, or remove the policy"));
            (why.to_owned(), cure, (request, "the request"))
        }
    };

    let still = words::failures(subject, subject.retried());
    let report = if still.is_empty() {
        Report::new(
            "never fires",
            format!("this retry never fires: {why}"),
            help,
        )
    } else {
        Report::new(
            "misses its failure",
            format!("this retry fires only on {still}: {why}"),
            help,
        )
    };
    let is_covered = subject.plain().any(|b| !b.inner.is_empty());
    let note = is_covered.then(|| {
        "a layer beneath already retries this call, so removing this one is the safer cure"
            .to_owned()
    });
    let report = report.related(place.0, place.1).note(note);
    Some(if subject.is_transport() {
        report
    } else {
        report.at_use()
    })
}

/// A layer may be meant for just one of the requests under it. A transport is judged on all
/// that go through it.
fn works_on_another_request(subject: Subject, survey: &Survey) -> bool {
    survey.uses_of(subject.layer).iter().any(|other| {
        (subject.is_transport() || other.applied_at() == subject.applied_at())
            && other.usage.defect.is_none()
            && other.retried().next().is_some()
    })
}

const DOCS: Docs = Docs {
    what: "\
A retry that cannot fire for the failure that it is meant for:

- The wrapped function swallows the error, or raises another in its place.
- The client never raises the class that is named.
- The try only makes a generator, which fails after the retry has returned.
- Every way through the loop returns or raises, so there is no second try.
- A bad status comes back as a response and is never raised.
- The policy does not cover the method or scheme that is sent.
- The sleep is never awaited.

A layer that can never fire gets no other finding.",
    why: "\
The code reads as protected, so nobody looks again, and the first transient failure goes
straight to the user.",
    cure: "\
Let the failure reach the layer in the form that it tests for. Then prove it with a test
in which the request fails once. If the client already retries, remove the dead layer
instead: mending it would multiply requests.",
    from_tables: None,
    limits: "\
A layer that works for one of the requests under it is not reported for the others.
Error classes are known only for the libraries in the tables and for your own code.",
    python: Example {
        bad: r"
import requests
import tenacity


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(requests.ConnectionError),
    stop=tenacity.stop_after_attempt(4),
    wait=tenacity.wait_random_exponential(max=30),
)
def fetch(url):
    try:
        return requests.get(url, timeout=10)
    except requests.RequestException:
        return None
",
        good: r"
import requests
import tenacity


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(requests.ConnectionError),
    stop=tenacity.stop_after_attempt(4),
    wait=tenacity.wait_random_exponential(max=30),
)
def fetch(url):
    return requests.get(url, timeout=10)
",
    },
    rust: Example {
        bad: r"
use std::time::Duration;

use reqwest::{Client, Response};

pub async fn fetch(url: &str) -> reqwest::Result<Response> {
    let client = Client::builder().timeout(Duration::from_secs(10)).build()?;
    let mut attempt = 0;
    loop {
        match client.get(url).send().await {
            Err(_) if attempt < 3 => attempt += 1,
            result => return result,
        }
        let pause = Duration::from_millis((500 << attempt) + fastrand::u64(..500));
        tokio::time::sleep(pause);
    }
}
",
        good: r"
use std::time::Duration;

use reqwest::{Client, Response};

pub async fn fetch(url: &str) -> reqwest::Result<Response> {
    let client = Client::builder().timeout(Duration::from_secs(10)).build()?;
    let mut attempt = 0;
    loop {
        match client.get(url).send().await {
            Err(_) if attempt < 3 => attempt += 1,
            result => return result,
        }
        let pause = Duration::from_millis((500 << attempt) + fastrand::u64(..500));
        tokio::time::sleep(pause).await;
    }
}
",
    },
};

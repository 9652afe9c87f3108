use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::subject::Subject;
use crate::layer::{Behaviour, worst};

pub(super) static RULE: Rule = Rule {
    name: "retry-on-permanent-error",
    severity: Severity::Warning,
    is_default: true,
    summary: "A 400, 401 or 403 is retried, though it will fail the same way",
    check: Check::Layer(&[], check),
    docs: DOCS,
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let permanent = subject
        .surely_retried()
        .filter(|b| matches!(b.failure.status(), Some(400 | 401 | 403)) && b.failure.is_permanent())
        .filter(|b| !is_repaired(subject, b));
    let behaviour = worst(permanent.clone())?;

    let statuses = words::failures(subject, permanent);
    let message = format!("retries {statuses}, which will fail the same way every time");
    let (help, place) = if behaviour.is_named {
        (format!("stop retrying {statuses}"), "picked out here")
    } else {
        (
            format!(
                "give up at once on {statuses}, and keep retrying 408, 429, 5xx and network errors"
            ),
            "caught here with the rest",
        )
    };
    Some(
        Report::on(behaviour, message, help)
            .related(behaviour.handler, place)
            .related(
                subject.usage.request.site,
                format!("can fail with {statuses}"),
            ),
    )
}

/// A status that is singled out and sent again at once, unlike any transient failure, has had
/// its cause seen to.
fn is_repaired(subject: Subject, behaviour: &Behaviour) -> bool {
    let is_treated_alike = |other: &Behaviour| {
        other.handler == behaviour.handler
            && other.attempts == behaviour.attempts
            && !other.has_pause()
    };
    behaviour.is_named
        && !behaviour.has_pause()
        && subject.transient().next().is_some()
        && !subject.transient().any(is_treated_alike)
}

const DOCS: Docs = Docs {
    what: "\
A 400, 401 or 403 that is retried, because it is listed or because a wide handler
catches it.

It is silent when no such status can reach the handler, when the code singles one out on
further evidence, such as a 403 whose headers say rate limit, and when it repairs the
request first.",
    why: "\
A bad request or a bad key fails the same way every time. The retries delay the error
that explains it, and repeated failed logins can get a client blocked.",
    cure: "\
Name what is worth retrying: 408, 429, 5xx and network errors. Mind the base classes:
`openai.APIError`, `httpx.HTTPError` and `requests.RequestException` all take in 400 and
401.",
    from_tables: None,
    limits: "\
It is silent when the test on the error cannot be read. A status that has its own branch
and goes round with no pause is taken to have been repaired.",
    python: Example {
        bad: r"
import random
import time

import requests


def fetch(url):
    for attempt in range(4):
        try:
            response = requests.get(url, timeout=10)
            response.raise_for_status()
            return response
        except requests.HTTPError:
            if attempt == 3:
                raise
            time.sleep(2**attempt + random.random())
",
        good: r"
import random
import time

import requests


def fetch(url):
    for attempt in range(4):
        try:
            response = requests.get(url, timeout=10)
            response.raise_for_status()
            return response
        except requests.HTTPError:
            if attempt == 3 or response.status_code < 500:
                raise
            time.sleep(2**attempt + random.random())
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
        .retry(ExponentialBuilder::default().with_jitter())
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
        .retry(ExponentialBuilder::default().with_jitter())
        .when(|error| error.status().is_none_or(|status| status.is_server_error()))
        .await
}
",
    },
};

use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::subject::Subject;
use crate::layer::{Behaviour, Failure};

pub(super) static RULE: Rule = Rule {
    name: "missing-jitter",
    severity: Severity::Warning,
    is_default: true,
    summary: "Pauses have no random part, so all clients return together",
    check: Check::Layer(&[], check),
    docs: DOCS,
};

fn check(subject: Subject, survey: &Survey) -> Option<Report> {
    if subject
        .library()
        .is_some_and(|library| !library.offers_jitter)
    {
        return None;
    }
    // A layer that retries no transient failure takes the status that it picks out to be one.
    let has_transient = subject.transient().next().is_some();
    let others = subject.plain().filter(|b| {
        b.failure == Failure::CutStream
            || (!has_transient
                && b.is_named
                && b.failure
                    .status()
                    .is_some_and(|it| !matches!(it, 404 | 409)))
    });
    let (behaviour, lengths) = subject
        .transient()
        .chain(others)
        .filter(|b| !b.real_pauses().any(|pause| pause.is_random))
        .find_map(|b| Some((b, b.own_schedule()?)))?;

    let message = format!(
        "every client returns after the same {}",
        words::schedule(&lengths)
    );
    let mut help = match subject.library() {
        Some(library) => {
            let sample = survey.as_in(subject, Some(library), |fixes| &fixes.jitter, 1);
            format!("turn on the jitter that {} offers{sample}", library.title)
        }
        None => format!(
            "add a random part to each pause, as in `{}`",
            subject.in_language(
                "pause + random.uniform(0, 1)",
                "pause + Duration::from_millis(fastrand::u64(..1000))"
            ),
        ),
    };
    if subject.retried().any(Behaviour::sleeps_server_wait) {
        help.push_str(", only ever adding to a wait that the server asks for");
    }
    Some(Report::on(behaviour, message, help).related(behaviour.pause_site(), "no random part"))
}

const DOCS: Docs = Docs {
    what: "\
Two or more pauses, fixed, linear or exponential, with no random part. A clock or hash
that differs between clients counts as one. A constant named `jitter` does not.

It is silent when there is one retry at most, when the only pause is the server's own
value, and when the library offers no jitter.",
    why: "\
Calls that failed together return together, and trip the same limit again. Backoff alone
only spaces out the bursts.",
    cure: "\
Draw each pause from a range, or add a random part to it. When the server names a wait,
only ever add to that.

After an outage or a cold start, also raise traffic gradually. Providers limit how fast
it grows, not only how much there is.",
    from_tables: None,
    limits: "\
It is silent when the length of a pause or the number of tries cannot be seen. It does
not know that a program runs as a single copy, where jitter matters little.",
    python: Example {
        bad: r"
import time

import requests


def fetch(url):
    for attempt in range(4):
        try:
            return requests.get(url, timeout=10)
        except requests.ConnectionError:
            if attempt == 3:
                raise
            time.sleep(2**attempt)
",
        good: r"
import random
import time

import requests


def fetch(url):
    for attempt in range(4):
        try:
            return requests.get(url, timeout=10)
        except requests.ConnectionError:
            if attempt == 3:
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
        .retry(ExponentialBuilder::default())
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
        .retry(ExponentialBuilder::default().with_jitter())
        .when(|error| error.status().is_none_or(|status| status.is_server_error()))
        .await
}
",
    },
};

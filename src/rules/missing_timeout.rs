use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey};
use crate::finding::Severity;
use crate::layer::Timeout;
use crate::layer::subject::Subject;

pub(super) static RULE: Rule = Rule {
    name: "missing-timeout",
    severity: Severity::Warning,
    is_default: true,
    summary: "An attempt has no timeout, so it can hang instead of being retried",
    check: Check::Request(check),
    docs: DOCS,
};

fn check(subject: Subject, survey: &Survey) -> Option<Report> {
    let request = &subject.usage.request;
    // A policy that no visible request goes through says nothing about their timeouts.
    let is_seen = !(subject.is_transport() && request.site == subject.layer.origin.site);
    if request.timeout != Timeout::Missing || !is_seen {
        return None;
    }
    let behaviour = subject.retried().next()?;
    let message = "an attempt has no timeout, so it can hang for ever and never be retried";
    let seconds = if request.target.is_llm() { 600 } else { 30 };
    let sample = survey.as_in(
        subject,
        request.library.as_deref(),
        |fixes| &fixes.timeout,
        seconds,
    );
    let help =
        format!("give the request a timeout that allows for its slowest good answer{sample}");
    let version = request
        .library
        .as_ref()
        .map(|library| format!(" ({})", library.version));
    Some(
        Report::on(behaviour, message, help)
            .related(request.site, "can wait for ever")
            .related(
                request.client,
                format!("sets no timeout{}", version.unwrap_or_default()),
            ),
    )
}

const DOCS: Docs = Docs {
    what: "\
An attempt inside a retry layer that has no timeout. `requests`, `urllib`, async
`reqwest` and LangChain's chat models have none by default. A connect timeout alone is
not one.

It is silent when the call, its client or an enclosing scope sets one.",
    why: "\
A server that accepts the connection and never answers raises no error, so the retry
never starts and the call hangs for ever.",
    cure: "\
Set a timeout that allows for the slowest good answer, which for a long completion can
be minutes. It bounds one attempt, not the call: `retrylint budget` shows the total.",
    from_tables: None,
    limits: "\
It is silent when the client comes from outside the project or is not in the tables.
Requests outside a retry layer are not checked.",
    python: Example {
        bad: r"
import random
import time

import requests


def fetch(url):
    for attempt in range(4):
        try:
            return requests.get(url)
        except requests.ConnectionError:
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
            return requests.get(url, timeout=10)
        except requests.ConnectionError:
            if attempt == 3:
                raise
            time.sleep(2**attempt + random.random())
",
    },
    rust: Example {
        bad: r"
use backon::{ExponentialBuilder, Retryable};
use reqwest::{Client, Response};

pub async fn fetch(url: &str) -> reqwest::Result<Response> {
    let client = Client::new();
    (|| async { client.get(url).send().await?.error_for_status() })
        .retry(ExponentialBuilder::default().with_jitter())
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

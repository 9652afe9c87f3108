use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::subject::Subject;

pub(super) static RULE: Rule = Rule {
    name: "constant-backoff",
    severity: Severity::Warning,
    is_default: false,
    summary: "The pause does not grow between attempts",
    check: Check::Layer(&[], check),
    docs: DOCS,
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let (behaviour, length) = subject.transient().find_map(|behaviour| {
        let lengths = behaviour.own_schedule()?;
        let first = *lengths.first()?;
        lengths
            .iter()
            .all(|length| *length <= first)
            .then_some((behaviour, first))
    })?;
    let message = format!(
        "the pause never grows past {}, however long the trouble lasts",
        words::duration(length)
    );
    let help = match subject.library() {
        Some(library) => format!("give {} an exponential pause with a ceiling", library.title),
        None => format!(
            "double the pause after each failure, up to a ceiling, as in `{}`",
            subject.in_language(
                "min(2**attempt, 30)",
                "Duration::from_secs(1 << attempt.min(5))"
            ),
        ),
    };
    Some(Report::on(behaviour, message, help).related(behaviour.pause_site(), "does not grow"))
}

const DOCS: Docs = Docs {
    what: "\
A pause that does not grow between attempts, random or not.",
    why: "\
A short fixed pause spends every try early in an outage, and keeps the load up while it
lasts. A long one makes each brief failure slow.",
    cure: "\
Start short, and double the pause up to a ceiling.",
    from_tables: None,
    limits: "\
It needs two pauses of known length. A fixed pause is right for a limit with a known
window, which is why the rule is off by default.",
    python: Example {
        bad: r"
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
            time.sleep(1 + random.random())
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

use backon::{ConstantBuilder, Retryable};
use reqwest::{Client, Response};

pub async fn fetch(url: &str) -> reqwest::Result<Response> {
    let client = Client::builder().timeout(Duration::from_secs(10)).build()?;
    (|| async { client.get(url).send().await?.error_for_status() })
        .retry(ConstantBuilder::default().with_jitter())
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

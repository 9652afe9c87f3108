use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Context, Rule, Survey, words};
use crate::budget::call_paths;
use crate::finding::{Finding, Severity};
use crate::layer::subject::Subject;
use crate::layer::{Behaviour, Role, worst};

pub(super) static RULE: Rule = Rule {
    name: "budget-exceeded",
    severity: Severity::Error,
    is_default: true,
    summary: "A call path's worst case passes the project's `max-requests` or `max-seconds`",
    check: Check::Project(check),
    docs: DOCS,
};

fn check(survey: &Survey) -> Vec<Finding> {
    let context = survey.context;
    if context.max_requests.is_none() && context.max_seconds.is_none() {
        return Vec::new();
    }
    call_paths(survey.facts, &|_| true)
        .into_iter()
        .map(|path| Subject {
            layer: path.layer,
            usage: path.usage,
        })
        .filter(|subject| subject.layer.role == Role::Bare || super::scope::applies(&[], *subject))
        .filter_map(|subject| {
            let (behaviour, report) =
                too_many(subject, context).or_else(|| too_slow(subject, context))?;
            let report = behaviour.neighbours().fold(report, |report, other| {
                report.related(other.origin.site, words::tries(other.attempts))
            });
            let report = report.related(subject.usage.request.site, "the request");
            Some(report.requests(behaviour.requests).place(&RULE, subject))
        })
        .collect()
}

fn too_many<'a>(subject: Subject<'a>, context: &Context) -> Option<(&'a Behaviour, Report)> {
    let limit = context.max_requests?;
    let behaviour = worst(
        subject
            .plain()
            .filter(|b| b.requests.is_at_least(limit.saturating_add(1))),
    )?;
    let message = format!(
        "one call can send {} requests on {}, and `max-requests` is {limit}",
        words::count(behaviour.requests),
        words::failures(subject, [behaviour]),
    );
    let help = "allow fewer tries; `retrylint budget` shows what each layer adds";
    Some((behaviour, Report::on(behaviour, message, help)))
}

fn too_slow<'a>(subject: Subject<'a>, context: &Context) -> Option<(&'a Behaviour, Report)> {
    let limit = context.max_seconds?;
    let (behaviour, seconds) = subject
        .plain()
        .filter_map(|b| Some((b, b.seconds.filter(|seconds| *seconds > limit)?)))
        .min_by(|a, b| b.1.total_cmp(&a.1))?;
    let time = if seconds.is_finite() {
        words::duration(seconds)
    } else {
        "for ever".to_owned()
    };
    let failure = words::failures(subject, [behaviour]);
    let message = format!("one call can take {time} on {failure}, and `max-seconds` is {limit}");
    let help = "put a deadline around the whole call, since a timeout bounds only one attempt";
    Some((behaviour, Report::on(behaviour, message, help)))
}

const DOCS: Docs = Docs {
    what: "\
A call path whose worst case passes the project's own `max-requests` or `max-seconds`.
It is silent until one of them is set. The examples assume this `retrylint.toml`:

```toml
max-requests = 5
```",
    why: "\
The worst case of a call is spread over several files: a count here, a client's default
there, a timeout somewhere else. A limit makes the change that raises it fail in review,
not in an outage.",
    cure: "\
Run `retrylint budget` to see what each layer adds. Remove a layer or lower its count.
For time, shorten the timeout or put a deadline around the whole task.",
    from_tables: None,
    limits: "\
A path with an unknown count or time passes. The time leaves out waits that the server
asks for.",
    python: Example {
        bad: r"
import random
import time

import requests


def fetch(url):
    for attempt in range(8):
        try:
            return requests.get(url, timeout=10)
        except requests.ConnectionError:
            if attempt == 7:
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
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Client, Response};

pub async fn fetch(url: &str) -> reqwest::Result<Response> {
    let client = Client::builder().timeout(Duration::from_secs(10)).build()?;
    (|| async { client.get(url).send().await?.error_for_status() })
        .retry(ExponentialBuilder::default().with_jitter().with_max_times(7))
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

use super::docs::{Docs, Example};
use super::report::Report;
use super::scope::Also;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::subject::Subject;
use crate::layer::{Behaviour, Defect, Failure, Role, Timeout, worst};

pub(super) static RULE: Rule = Rule {
    name: "missing-backoff",
    severity: Severity::Error,
    is_default: true,
    summary: "A transient failure is retried with no pause",
    check: Check::Layer(&[Also::Reconnect], check),
    docs: DOCS,
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    // The author did write a pause, and `ineffective-retry` says why it is lost.
    if matches!(subject.usage.defect, Some(Defect::SleepNotAwaited(_))) {
        return None;
    }
    // A listener whose read times out has only been idle.
    let can_time_out =
        subject.usage.request.timeout != Timeout::Missing && subject.layer.role != Role::Reconnect;
    let hasty = subject
        .transient()
        .filter(|b| !b.is_doubtful || !subject.target().is_llm())
        .filter(|b| is_hasty(b) && (can_time_out || b.failure != Failure::Timeout));
    let behaviour = worst(hasty.clone())?;
    let message = format!(
        "retries {} {} with no pause",
        words::failures(subject, hasty),
        words::retries(behaviour.attempts),
    );
    let help = match subject.library() {
        Some(library) => format!(
            "give {} a pause that doubles from about 1 s up to 30 s, with jitter",
            library.title
        ),
        None => format!(
            "before each further try, sleep for `{}`",
            subject.in_language(
                "min(2**attempt, 30) + random.uniform(0, 1)",
                "Duration::from_millis((1000 << attempt.min(5)) + fastrand::u64(..1000))",
            ),
        ),
    };
    Some(Report::on(behaviour, message, help).related(behaviour.handler, "goes round at once"))
}

fn is_hasty(behaviour: &Behaviour) -> bool {
    behaviour.attempts.is_at_least(3)
        && !behaviour.has_pause()
 // A pause until a set time is over once a try has timed out.
 && (behaviour.failure != Failure::Timeout || behaviour.pauses.iter().all(|pause| pause.site.is_none()))
        && !behaviour.is_rate_limited
        && !behaviour.has_hidden_inner
        && !behaviour.inner.iter().any(|inner| inner.pauses)
}

const DOCS: Docs = Docs {
    what: "\
A transient remote failure that is tried again twice or more with no pause at all.
Several libraries do this by default, among them tenacity and urllib3's `Retry`.

It is silent when a layer beneath pauses on that failure, or when each attempt waits on
a rate limiter.",
    why: "\
All the tries are spent within milliseconds, long before a rate limit resets or a server
restarts. The call fails anyway, and the struggling server gets several times the load.",
    cure: "\
Pause before each further try. Start near a second, double up to a ceiling, and add a
random part. If the failures come from your own traffic, bound it with a semaphore
first: a retry policy does not lower demand.",
    from_tables: None,
    limits: "\
It is silent when the number of tries cannot be seen, or when the call goes through a
library that may pause on its own.",
    python: Example {
        bad: r"
import requests


def fetch(url):
    for attempt in range(4):
        try:
            return requests.get(url, timeout=10)
        except requests.ConnectionError:
            if attempt == 3:
                raise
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

use reqwest::{Client, Response};

pub async fn fetch(url: &str) -> reqwest::Result<Response> {
    let client = Client::builder().timeout(Duration::from_secs(10)).build()?;
    let mut attempt = 0;
    loop {
        match client.get(url).send().await {
            Err(_) if attempt < 3 => attempt += 1,
            result => return result,
        }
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

use super::docs::{Docs, Example};
use super::growth::last_uncapped_pause;
use super::report::Report;
use super::scope::Also;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::Count;
use crate::layer::subject::Subject;

pub(super) static RULE: Rule = Rule {
    name: "uncapped-backoff",
    severity: Severity::Warning,
    is_default: true,
    summary: "An exponential pause has no ceiling and can pass ten minutes",
    check: Check::Layer(&[Also::UnknownTarget], check),
    docs: DOCS,
};

const TOO_LONG: f64 = 600.0;

fn check(subject: Subject, survey: &Survey) -> Option<Report> {
    let (behaviour, longest) = subject.plain().find_map(|behaviour| {
        let tries = match behaviour.attempts {
            Count::Exactly(tries) | Count::About(tries) => tries,
            Count::Unbounded => u64::MAX,
            Count::Unknown => return None,
        };
        let longest = last_uncapped_pause(behaviour, tries)?;

        // A long fixed part is no growth.
        let first = *behaviour.pause_lengths()?.first()?;
        (longest > TOO_LONG.max(2.0 * first)).then_some((behaviour, longest))
    })?;

    let message = match behaviour.attempts {
        Count::Unbounded => "the pause has no ceiling and grows without end".to_owned(),
        _ => format!(
            "the pause has no ceiling and can grow to {}",
            words::duration(longest)
        ),
    };
    let sample = match subject.library() {
        None => subject
            .in_language(
                ", as in `min(pause, 60)`",
                ", as in `pause.min(Duration::from_secs(60))`",
            )
            .to_owned(),
        library => survey.as_in(subject, library, |fixes| &fixes.ceiling, 60),
    };
    let help = format!(
        "cap the pause before the random part is added{sample}; add tries if it must outlast as long an outage"
    );
    let schedule = words::schedule(&behaviour.pause_lengths()?);
    Some(
        Report::on(behaviour, message, help)
            .related(behaviour.pause_site(), format!("sleeps {schedule}")),
    )
}

const DOCS: Docs = Docs {
    what: "\
An exponential pause that has no ceiling and can pass ten minutes.",
    why: "\
Doubling from one second passes ten minutes at the eleventh pause and a day at the
eighteenth. The program then sleeps long after the server is back, and looks hung. In
tokio-retry the argument of `ExponentialBackoff::from_millis` is also the multiplier, so
100 gives 0.1, 10 and 1000 seconds.",
    cure: "\
Cap the pause at about a minute, and add the random part after the cap. To sit out a
long outage, use a circuit breaker or a bounded queue that probes at a steady pace.",
    from_tables: None,
    limits: "\
Any ceiling silences it, however high. It is silent when the number of tries or the
length of a pause cannot be seen.",
    python: Example {
        bad: r"
import random
import time

import requests


def fetch(url):
    for attempt in range(15):
        try:
            return requests.get(url, timeout=10)
        except requests.ConnectionError:
            if attempt == 14:
                raise
            time.sleep(2**attempt + random.random())
",
        good: r"
import random
import time

import requests


def fetch(url):
    for attempt in range(15):
        try:
            return requests.get(url, timeout=10)
        except requests.ConnectionError:
            if attempt == 14:
                raise
            time.sleep(min(2**attempt, 60) + random.random())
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
            Err(_) if attempt < 14 => attempt += 1,
            result => return result,
        }
        let pause = Duration::from_millis((500 << attempt) + fastrand::u64(..500));
        tokio::time::sleep(pause).await;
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
            Err(_) if attempt < 14 => attempt += 1,
            result => return result,
        }
        let pause = Duration::from_millis((500 << attempt.min(7)) + fastrand::u64(..500));
        tokio::time::sleep(pause).await;
    }
}
",
    },
};

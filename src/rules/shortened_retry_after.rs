use super::docs::{Docs, Example};
use super::report::Report;
use super::scope::Also;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::subject::Subject;
use crate::layer::{Behaviour, Pause, ServerWait};

pub(super) static RULE: Rule = Rule {
    name: "shortened-retry-after",
    severity: Severity::Warning,
    is_default: true,
    summary: "The server's wait is read, but the retry can come sooner",
    check: Check::Layer(&[Also::Reconnect], check),
    docs: DOCS,
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    seen_to_be_shorter(subject).or_else(|| under_unseen_ceiling(subject))
}

fn under_unseen_ceiling(subject: Subject) -> Option<Report> {
    let mut behaviours = subject.retried().filter(|b| {
        !b.is_doubtful && b.server_wait == ServerWait::Long && subject.library().is_none()
    });
    let (behaviour, pause) =
        behaviours.find_map(|b| Some((b, b.real_pauses().find(|pause| pause.is_cut)?)))?;
    let message =
        "a long wait that the server asks for is cut to a ceiling, so the retry is refused again";
    Some(Report::on(behaviour, message, SLEEP_IT_ALL).related(pause.site, SLEEPS_LESS))
}

fn seen_to_be_shorter(subject: Subject) -> Option<Report> {
    let (behaviour, asked, pause, slept) = subject
        .retried()
        .filter(|b| !b.is_doubtful && b.failure.is_transient())
        // Transports come with a ceiling on very long waits, which is not their user's doing.
        .filter(|b| !(subject.is_transport() && b.server_wait == ServerWait::Long))
        .filter(|b| {
            subject
                .variants(&b.failure)
                .any(Behaviour::sleeps_server_wait)
        })
        .find_map(|b| {
            let asked = b.server_wait.seconds()?;
            let (pause, slept) = shortest_pause(b)?;
            (slept < asked - ROUNDING).then_some((b, asked, pause, slept))
        })?;

    let (message, help) = if pause.is_random && behaviour.server_wait == ServerWait::Short {
        (
            format!(
                "jitter can cut a `Retry-After` of {} to {}",
                words::duration(asked),
                words::duration(slept)
            ),
            "add the random part on top of the server's wait: `wait + jitter`, not `wait * jitter`",
        )
    } else {
        (
            format!(
                "a longer `Retry-After` is cut to {}, so the retry is refused again",
                words::duration(slept)
            ),
            SLEEP_IT_ALL,
        )
    };
    Some(Report::on(behaviour, message, help).related(pause.site, SLEEPS_LESS))
}

const SLEEP_IT_ALL: &str = "take the ceiling off the server's wait and sleep all of it, and give up or defer the work when `wait > limit`";
const SLEEPS_LESS: &str = "can sleep less than was asked";
const ROUNDING: f64 = 0.001;

/// The pause that can be shortest, if all are known. A range that is not random comes from a
/// condition that could not be decided, so it gets the benefit of the doubt.
fn shortest_pause(behaviour: &Behaviour) -> Option<(&Pause, f64)> {
    let pauses = behaviour.real_pauses().map(|pause| {
        let (least, most) = pause.seconds?;
        Some((pause, if pause.is_random { least } else { most }))
    });
    let pauses: Vec<_> = pauses.collect::<Option<_>>()?;
    pauses.into_iter().min_by(|a, b| a.1.total_cmp(&b.1))
}

const DOCS: Docs = Docs {
    what: "\
A layer that reads the server's wait and can sleep less: it takes the smaller of the
wait and a ceiling, or multiplies the wait by a jitter factor below 1.

It is silent when the layer gives up on a wait that is too long, or only adds to it.",
    why: "\
A retry that comes early is refused again. It spends a try, and can count against the
limit that it is waiting for.",
    cure: "\
Apply the ceiling and the jitter factor to your own backoff only. When the server's wait
is longer than you can afford, give up, defer the work or fall back to another model.",
    from_tables: None,
    limits: "\
The ceiling that a retrying transport such as urllib3 puts on very long waits is not
reported.",
    python: Example {
        bad: r#"
import random
import time

import requests


def fetch(url):
    for attempt in range(4):
        response = requests.get(url, timeout=10)
        if response.status_code != 429 or attempt == 3:
            return response
        header = response.headers.get("retry-after", "")
        wait = int(header) if header.isdigit() else 2**attempt
        time.sleep(min(wait, 60) + random.random())
"#,
        good: r#"
import random
import time

import requests


def fetch(url):
    for attempt in range(4):
        response = requests.get(url, timeout=10)
        if response.status_code != 429 or attempt == 3:
            return response
        header = response.headers.get("retry-after", "")
        wait = int(header) if header.isdigit() else 2**attempt
        if wait > 60:
            return response
        time.sleep(wait + random.random())
"#,
    },
    rust: Example {
        bad: r#"
use std::time::Duration;

use reqwest::{Client, Response};

pub async fn fetch(url: &str) -> reqwest::Result<Response> {
    let client = Client::builder().timeout(Duration::from_secs(10)).build()?;
    let mut attempt = 0;
    loop {
        let response = client.get(url).send().await?;
        if response.status() != 429 || attempt == 3 {
            return Ok(response);
        }
        let header = response.headers().get("retry-after");
        let wait = header.and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        let wait = wait.unwrap_or(1 << attempt);
        tokio::time::sleep(Duration::from_millis(wait.min(60) * 1000 + fastrand::u64(..500))).await;
        attempt += 1;
    }
}
"#,
        good: r#"
use std::time::Duration;

use reqwest::{Client, Response};

pub async fn fetch(url: &str) -> reqwest::Result<Response> {
    let client = Client::builder().timeout(Duration::from_secs(10)).build()?;
    let mut attempt = 0;
    loop {
        let response = client.get(url).send().await?;
        if response.status() != 429 || attempt == 3 {
            return Ok(response);
        }
        let header = response.headers().get("retry-after");
        let wait = header.and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        let wait = wait.unwrap_or(1 << attempt);
        if wait > 60 {
            return Ok(response);
        }
        tokio::time::sleep(Duration::from_millis(wait * 1000 + fastrand::u64(..500))).await;
        attempt += 1;
    }
}
"#,
    },
};

use super::docs::{Docs, Example};
use super::report::Report;
use super::scope::Also;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::Count;
use crate::layer::subject::Subject;

pub(super) static RULE: Rule = Rule {
    name: "sleep-after-last-attempt",
    severity: Severity::Warning,
    is_default: true,
    summary: "The final failure is followed by a pause, though no attempt follows",
    check: Check::Layer(&[Also::UnknownTarget], check),
    docs: DOCS,
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    // Under a deadline no try is known to be the last. `missing-deadline` covers an overrun.
    let (behaviour, pause) = subject
        .retried()
        .filter(|b| matches!(b.attempts, Count::Exactly(_) | Count::Unknown))
        .filter_map(|b| Some((b, b.last_pause.as_ref().filter(|pause| pause.is_real())?)))
        .min_by_key(|(b, _)| b.server_wait)?;

    let is_known = behaviour.attempts != Count::Unknown && !pause.is_from_server;
    let length = match pause.seconds.filter(|_| is_known) {
        Some((least, most)) if least < most => format!(" up to {}", words::duration(most)),
        Some((_, most)) => format!(" {}", words::duration(most)),
        None => String::new(),
    };
    let message = format!("sleeps{length} after the last try, only to give up");
    let help = format!(
        "sleep only if a try is left, as under `{}` where `attempt` counts from 0",
        subject.in_language("if attempt + 1 < tries:", "if attempt + 1 < tries"),
    );
    Some(Report::on(behaviour, message, help).related(pause.site, "runs after the last try too"))
}

const DOCS: Docs = Docs {
    what: "\
A pause after the final failure, when no attempt follows.",
    why: "\
Under exponential backoff the last pause is as long as all the others together. It
doubles the time until the caller hears of the failure, and gains nothing.",
    cure: "\
Check whether a try is left before sleeping, or sleep at the top of every round but the
first.",
    from_tables: None,
    limits: "\
A layer that is ended by a deadline has no try that is known to be the last, and is left
to `missing-deadline`.",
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
            time.sleep(2**attempt + random.random())
    raise ConnectionError(url)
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
        bad: r#"
use std::time::Duration;

use reqwest::Client;

pub async fn notify(url: &str) -> anyhow::Result<()> {
    let client = Client::builder().timeout(Duration::from_secs(10)).build()?;
    for attempt in 0..4 {
        if client.put(url).send().await.is_ok() {
            return Ok(());
        }
        let pause = Duration::from_millis((500 << attempt) + fastrand::u64(..500));
        tokio::time::sleep(pause).await;
    }
    anyhow::bail!("{url} cannot be reached")
}
"#,
        good: r#"
use std::time::Duration;

use reqwest::Client;

pub async fn notify(url: &str) -> anyhow::Result<()> {
    let client = Client::builder().timeout(Duration::from_secs(10)).build()?;
    for attempt in 0..4 {
        if client.put(url).send().await.is_ok() {
            return Ok(());
        }
        if attempt < 3 {
            let pause = Duration::from_millis((500 << attempt) + fastrand::u64(..500));
            tokio::time::sleep(pause).await;
        }
    }
    anyhow::bail!("{url} cannot be reached")
}
"#,
    },
};

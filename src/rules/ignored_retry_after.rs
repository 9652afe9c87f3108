use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey, words};
use crate::classify::Class;
use crate::finding::Severity;
use crate::layer::subject::Subject;
use crate::layer::{Behaviour, ServerWait};
use crate::tables::providers::Target;

pub(super) static RULE: Rule = Rule {
    name: "ignored-retry-after",
    severity: Severity::Warning,
    is_default: true,
    summary: "A 429 is retried without regard to the server's `Retry-After`",
    check: Check::Layer(&[], check),
    docs: DOCS,
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let client = subject.usage.request.library.as_deref();
    let is_readable = client
        .into_iter()
        .chain(subject.library())
        .all(|library| library.passes_server_wait);
    if subject.target() == Target::Gemini || !is_readable {
        return None;
    }
    // Which of several backends runs is a guess, so one that obeys the wait speaks for all.
    let mut siblings = subject.layer.uses.iter().filter(|usage| {
        usage.applied_at == subject.usage.applied_at && usage.request.target.is_llm()
    });
    if siblings.any(|usage| {
        usage
            .behaviours
            .iter()
            .flat_map(|b| &b.inner)
            .any(|inner| inner.obeys_server_wait)
    }) {
        return None;
    }
    let behaviour = subject
        .surely_retried()
        .find(|b| b.failure.status() == Some(429) && b.failure.class() == Some(Class::RateLimit))?;
    // Nothing shows that an unknown client hands over the response, unless the code reads its status.
    let is_expected = behaviour.is_named || (subject.target().is_llm() && client.is_some());
    let lengths = behaviour.pause_lengths()?;
    if !is_expected
        || lengths.is_empty()
        || subject
            .variants(&behaviour.failure)
            .any(|variant| may_heed(variant, behaviour))
    {
        return None;
    }

    let message = format!(
        "retries 429 after {}, whatever `Retry-After` asks for",
        words::schedule(&lengths)
    );
    let help = format!(
        "read the response's `retry-after` header as seconds, 0 if it is missing or no number; give up if that is too long, else sleep `{}`",
        subject.in_language("max(wait, pause)", "wait.max(pause)"),
    );
    Some(
        Report::on(behaviour, message, help)
            .related(behaviour.pause_site(), "the server's wait never gets here")
            .related(subject.usage.request.site, "the request"),
    )
}

fn may_heed(variant: &Behaviour, plain: &Behaviour) -> bool {
    let is_changed = variant.server_wait == ServerWait::Short
        && variant.pause_lengths() != plain.pause_lengths();
    is_changed
        || variant.has_untried_wait
        || variant.sleeps_server_wait()
        || variant.has_hidden_inner
        || variant.neighbours().any(|other| other.obeys_server_wait)
}

const DOCS: Docs = Docs {
    what: "\
A layer that pauses and retries 429, by name or from an LLM provider, where the server's
wait never reaches the pause.

It is silent when a layer beneath obeys the wait, when the client or retry library gives
no way to read it, and for Gemini, which is not known to send the header.",
    why: "\
The server knows when the limit resets. A schedule of 1, 2 and 4 seconds spends every
try inside a window of 30, and the call fails where one patient retry would have worked.",
    cure: "\
Sleep at least as long as `Retry-After` says, and fall back to backoff when it is
missing. Give up or defer the work when the wait is too long.

If 429s are routine, put a semaphore before the retry policy, cache long prompts, and
move work that can wait to a batch endpoint.",
    from_tables: None,
    limits: "\
It is silent when the length of the pause cannot be seen, since that may be the server's
wait.",
    python: Example {
        bad: r"
import random
import time

import requests


def fetch(url):
    for attempt in range(4):
        response = requests.get(url, timeout=10)
        if response.status_code != 429 or attempt == 3:
            return response
        time.sleep(2**attempt + random.random())
",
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
        bad: r"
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
        tokio::time::sleep(Duration::from_millis((1000 << attempt) + fastrand::u64(..500))).await;
        attempt += 1;
    }
}
",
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

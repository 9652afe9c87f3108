use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::subject::Subject;
use crate::tables::providers::Target;

pub(super) static RULE: Rule = Rule {
    name: "missed-overload",
    severity: Severity::Warning,
    is_default: true,
    summary: "Some 5xx are retried, but not Anthropic's 529",
    check: Check::Layer(&[], check),
    docs: DOCS,
};

const OVERLOADED: Option<u16> = Some(529);

fn check(subject: Subject, survey: &Survey) -> Option<Report> {
    if subject.target() != Target::Anthropic {
        return None;
    }
    let overload = subject.plain().find(|b| b.failure.status() == OVERLOADED)?;
    let may_be_retried =
        overload.is_doubtful || overload.has_hidden_inner || overload.neighbours().next().is_some();
    let retried = subject
        .surely_retried()
        .filter(|b| b.failure.is_server_error());
    let behaviour = retried.clone().next()?;
    if overload.is_retried() || may_be_retried || is_retried_above(subject, survey) {
        return None;
    }

    let message = format!(
        "retries {} but not 529, which Anthropic sends when it is overloaded",
        words::failures(subject, retried)
    );
    let help = subject.in_language(
        "retry when `status_code >= 500`, catching `anthropic.APIStatusError` if you use the SDK, or add 529 to the list",
        "retry when `status.is_server_error()`, or add 529 to the list",
    );
    let client = subject.usage.request.library.as_ref();
    let version = client
        .map(|library| format!(" ({})", library.version))
        .unwrap_or_default();
    Some(
        Report::on(behaviour, message, help)
            .related(behaviour.handler, "529 is not retried here")
            .related(
                subject.usage.request.site,
                format!("can fail with 529{version}"),
            ),
    )
}

fn is_retried_above(subject: Subject, survey: &Survey) -> bool {
    let mut others = survey.subjects.iter();
    others.any(|other| {
        other.is_over(subject) && other.retried().any(|b| b.failure.status() == OVERLOADED)
    })
}

const DOCS: Docs = Docs {
    what: "\
A layer around a call to Anthropic that retries some 5xx but not 529, when nothing else
retries it. The usual cause is a list of statuses, or `except InternalServerError` on an
SDK version where that class does not cover 529.",
    why: "\
Anthropic sends 529 when it is overloaded. That passes by itself, so it is the server
error most worth retrying.",
    cure: "\
Retry every status from 500 up, or add 529 to the list. If overloads last, fall back to
another model.",
    from_tables: None,
    limits: "\
The code must show that the call goes to Anthropic, by its SDK or its URL. Which classes
cover 529 depends on the SDK's version, which comes from your lock file or manifest.",
    python: Example {
        bad: r#"
import random
import time

import httpx


def ask(request, headers):
    url = "https://api.anthropic.com/v1/messages"
    for attempt in range(4):
        response = httpx.post(url, json=request, headers=headers, timeout=120)
        if response.status_code not in (500, 502, 503) or attempt == 3:
            return response
        time.sleep(2**attempt + random.random())
"#,
        good: r#"
import random
import time

import httpx


def ask(request, headers):
    url = "https://api.anthropic.com/v1/messages"
    for attempt in range(4):
        response = httpx.post(url, json=request, headers=headers, timeout=120)
        if response.status_code < 500 or attempt == 3:
            return response
        time.sleep(2**attempt + random.random())
"#,
    },
    rust: Example {
        bad: r#"
use std::time::Duration;

use reqwest::Client;

pub async fn ask(key: &str, request: String) -> reqwest::Result<String> {
    let client = Client::builder().timeout(Duration::from_secs(120)).build()?;
    let mut attempt = 0;
    loop {
        let call = client.post("https://api.anthropic.com/v1/messages").bearer_auth(key);
        let response = call.body(request.clone()).send().await?;
        let status = response.status().as_u16();
        let body = response.text().await?;
        if !matches!(status, 500 | 502 | 503) || attempt == 3 {
            return Ok(body);
        }
        attempt += 1;
        let pause = Duration::from_millis((500 << attempt) + fastrand::u64(..500));
        tokio::time::sleep(pause).await;
    }
}
"#,
        good: r#"
use std::time::Duration;

use reqwest::Client;

pub async fn ask(key: &str, request: String) -> reqwest::Result<String> {
    let client = Client::builder().timeout(Duration::from_secs(120)).build()?;
    let mut attempt = 0;
    loop {
        let call = client.post("https://api.anthropic.com/v1/messages").bearer_auth(key);
        let response = call.body(request.clone()).send().await?;
        let status = response.status().as_u16();
        let body = response.text().await?;
        if status < 500 || attempt == 3 {
            return Ok(body);
        }
        attempt += 1;
        let pause = Duration::from_millis((500 << attempt) + fastrand::u64(..500));
        tokio::time::sleep(pause).await;
    }
}
"#,
    },
};

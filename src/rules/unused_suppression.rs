use super::docs::{Docs, Example};
use super::{Check, Rule};
use crate::finding::Severity;

pub(super) static RULE: Rule = Rule {
    name: "unused-suppression",
    severity: Severity::Warning,
    is_default: true,
    summary: "A `retrylint: ignore[...]` comment silences nothing, or names no known rule",
    check: Check::Elsewhere,
    docs: DOCS,
};

const DOCS: Docs = Docs {
    what: "\
A `retrylint: ignore[...]` comment that silences nothing, or that names no known rule.",
    why: "\
A stale comment tells the reader of a fault that is gone, and hides the next real one. A
misspelt one never worked.",
    cure: "\
Remove the comment, or correct the rule's name.",
    from_tables: None,
    limits: "\
A comment for a rule that is not selected in this run cannot be judged.",
    python: Example {
        bad: r"
import random
import time

import requests


def fetch(url):
    # retrylint: ignore[missing-jitter] only one copy runs
    for attempt in range(4):
        try:
            return requests.get(url, timeout=10)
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
use std::time::Duration;

use reqwest::{Client, Response};

pub async fn fetch(url: &str) -> reqwest::Result<Response> {
    let client = Client::builder().timeout(Duration::from_secs(10)).build()?;
    let mut attempt = 0;
    // retrylint: ignore[missing-jitter] only one copy runs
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

use super::docs::{Docs, Example};
use super::report::Report;
use super::scope::Also;
use super::{Check, Rule, Survey};
use crate::finding::Severity;
use crate::layer::Swallowed;
use crate::layer::subject::Subject;
use crate::project::Language;

pub(super) static RULE: Rule = Rule {
    name: "swallowed-exhaustion",
    severity: Severity::Warning,
    is_default: true,
    summary: "After the last failure the code goes on as if the call had worked",
    check: Check::Layer(&[Also::Reask, Also::UnknownTarget], check),
    docs: DOCS,
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let (behaviour, swallowed) = subject.retried().find_map(|b| Some((b, b.swallowed?)))?;
    let (outcome, site) = match swallowed {
        Swallowed::ImplicitNone => (
            "the function falls off its end, and the error is lost",
            None,
        ),
        Swallowed::UnboundName(site) => ("a name that only success binds is read", Some(site)),
        Swallowed::ClaimsSuccess(site) => ("success is returned all the same", Some(site)),
        Swallowed::GoesOn(site) => ("the code goes on as if one had worked", Some(site)),
    };
    let help = match subject.layer.language {
        Language::Python => {
            "raise the last error when the tries run out: keep it with `last = error` in the handler, and `raise last` where the failed tries end"
        }
        Language::Rust => {
            "return the last error when the tries run out: `return Err(error)` on the final try"
        }
    };
    let message = format!("when every try fails, {outcome}");
    Some(Report::on(behaviour, message, help).related(site, "reached after the last failure"))
}

const DOCS: Docs = Docs {
    what: "\
A layer that control just falls out of after the last failure: an implicit `None`, an
unbound name, `Ok(())`, or code that goes on as if the call had worked.

It is silent when the code raises, returns a failure explicitly, checks for one, or logs
that it has given up and claims no success. A log line for each attempt is not that.",
    why: "\
The real error is lost. What shows instead is an error about `None` somewhere else, or
nothing at all while work that never happened is recorded as done.",
    cure: "\
Raise or return the last error when the tries run out. If the call is optional, say so
with an explicit return and a log line.",
    from_tables: None,
    limits: "\
A caller that checks for the implicit `None` is not always seen.",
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
            if attempt < 3:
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
    Ok(())
}
",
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

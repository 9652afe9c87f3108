use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey};
use crate::finding::Severity;
use crate::layer::subject::Subject;
use crate::layer::{Form, Instead};

pub(super) static RULE: Rule = Rule {
    name: "discarded-retry",
    severity: Severity::Error,
    is_default: true,
    summary: "A retry succeeds, and the caller does not get its answer",
    check: Check::Layer(&[], check),
    docs: DOCS,
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let lost = subject.usage.trials.lost_retry.as_ref()?;
    let instead = match lost.instead {
        Instead::FirstError => "still gets the first error",
        Instead::FailedResponse => "still gets the failed response",
        Instead::Nothing => "gets `None`",
    };
    let message = format!("when a retry succeeds, the caller {instead}");
    let help = match subject.layer.origin.form {
        Form::Recursion => "return the result of the recursive call",
        _ => "return as soon as a try succeeds, or let its result replace the failure",
    };
    Some(
        Report::new("its answer is lost", message, help)
            .related(lost.exit, "this is returned in its place")
            .related(lost.behaviour.handler, "the first failure is taken here"),
    )
}

const DOCS: Docs = Docs {
    what: "\
A layer whose first try fails and whose second succeeds, and whose function then still
raises the first error, returns the failed response, or returns `None` in place of the
answer. The usual cause is a recursive try whose result is dropped, or a `last_error` that
success does not clear.

It is silent when the result is returned or stored, and when the function has no result
and raises nothing.",
    why: "\
The second request is sent, billed and acted on, while the caller is told that the call
failed. It may then send a third.",
    cure: "\
Return the result of the try that succeeded.",
    from_tables: None,
    limits: "\
Every path after the second try must lose the answer. A function that stores the answer and
returns nothing is not followed to whoever reads it.",
    python: Example {
        bad: r"
import random
import time

import requests


def fetch(url, used=0):
    response = requests.get(url, timeout=10)
    if response.status_code == 503 and used < 3:
        time.sleep(2**used + random.random())
        fetch(url, used + 1)
    return response
",
        good: r"
import random
import time

import requests


def fetch(url, used=0):
    response = requests.get(url, timeout=10)
    if response.status_code == 503 and used < 3:
        time.sleep(2**used + random.random())
        return fetch(url, used + 1)
    return response
",
    },
    rust: Example {
        bad: r#"
use std::time::Duration;

use reqwest::blocking::{Client, Response};

pub fn fetch(url: &str, used: u32) -> reqwest::Result<Response> {
    let response = Client::new().get(url).send()?;
    if response.status() == 503 && used < 3 {
        std::thread::sleep(Duration::from_millis((500 << used) + fastrand::u64(..500)));
        fetch(url, used + 1)?;
    }
    response.error_for_status()
}

pub fn front_page() -> reqwest::Result<Response> {
    fetch("https://example.com", 0)
}
"#,
        good: r#"
use std::time::Duration;

use reqwest::blocking::{Client, Response};

pub fn fetch(url: &str, used: u32) -> reqwest::Result<Response> {
    let response = Client::new().get(url).send()?;
    if response.status() == 503 && used < 3 {
        std::thread::sleep(Duration::from_millis((500 << used) + fastrand::u64(..500)));
        return fetch(url, used + 1);
    }
    response.error_for_status()
}

pub fn front_page() -> reqwest::Result<Response> {
    fetch("https://example.com", 0)
}
"#,
    },
};

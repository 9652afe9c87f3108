use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::subject::Subject;
use crate::layer::{Behaviour, Failure};

pub(super) static RULE: Rule = Rule {
    name: "missed-transient",
    severity: Severity::Warning,
    is_default: false,
    summary: "Some passing failures are retried, but not a cut body or a gateway's 52x",
    check: Check::Request(check),
    docs: DOCS,
};

fn check(subject: Subject, survey: &Survey) -> Option<Report> {
    cut_body(subject, survey).or_else(|| gateway(subject, survey))
}

fn cut_body(subject: Subject, survey: &Survey) -> Option<Report> {
    let cut = subject.usage.trials.cut_body.as_ref()?;
    let on = |failure| subject.surely_retried().find(|it| it.failure == failure);
    let dropped = on(Failure::Connection)?;
    // The server has acted on a request whose answer is cut. A layer that repeats one which timed out accepts that.
    let may_repeat =
        on(Failure::Timeout).is_some() || subject.usage.request.method.as_deref() == Some("GET");
    let is_retried_elsewhere = |other: Subject| {
        let outcome = other.usage.trials.cut_body.as_ref();
        outcome.is_some_and(Behaviour::is_retried)
    };
    if !may_repeat
        || !is_missed(cut)
        || cut.is_named
        || survey.over_same_request(subject).any(is_retried_elsewhere)
    {
        return None;
    }
    let help = subject.in_language(
        "retry the error of a cut body too; `retrylint rule missed-transient` names it for each client",
        "read the body inside the try, and retry when that fails, which `is_connect()` and `is_timeout()` do not cover",
    );
    let message =
        "retries connection errors, but not a connection that breaks while the body is read";
    Some(
        Report::on(dropped, message, help)
            .related(subject.usage.request.site, "its body can be cut"),
    )
}

fn gateway(subject: Subject, survey: &Survey) -> Option<Report> {
    let trials = &subject.usage.trials;
    let listed = subject
        .surely_retried()
        .find(|it| it.failure.status() == Some(502))?;
    let is_retried_elsewhere = |other: Subject| {
        let mut all = other.usage.trials.gateway.iter().chain(other.plain());
        all.any(|it| it.is_retried() && matches!(it.failure.status(), Some(404 | 520..=524)))
    };
    // Statuses that are searched for in the text have their own finding, whose cure ends this fault too.
    if trials.gateway.is_empty()
        || !trials.gateway.iter().all(is_missed)
        || trials.misleading_decoy().is_some()
        || survey.over_same_request(subject).any(is_retried_elsewhere)
    {
        return None;
    }
    let missed = words::list(
        trials
            .gateway
            .iter()
            .map(|it| it.failure.label().to_owned()),
    );
    let message = format!(
        "retries 502 and 504 but not {missed}, which the provider's gateway sends for the same faults"
    );
    let help = subject.in_language(
        "retry when `status_code >= 500`, or add 520 to 524 to the list",
        "retry when `status.is_server_error()`, or add `520..=524` to the list",
    );
    Some(Report::on(listed, message, help).related(subject.usage.request.site, "can fail with 52x"))
}

/// The layer surely gives up at once, and nothing beneath it tries again.
fn is_missed(behaviour: &Behaviour) -> bool {
    !behaviour.is_retried()
        && !behaviour.is_doubtful
        && !behaviour.has_hidden_inner
        && behaviour.neighbours().next().is_none()
}

const DOCS: Docs = Docs {
    what: "\
A layer that is meant to outlast network trouble, and gives up at once on one form of it:

- It retries connection errors, but not a body that is cut while the layer reads it. That is
  `ChunkedEncodingError` in `requests`, `RemoteProtocolError` in `httpx`, `ClientPayloadError`
  in `aiohttp`, `IncompleteRead` in `urllib`, and an error from `.text()`, `.bytes()` or
  `.json()` in `reqwest`. None of them is the library's connection error.
- It retries 502 and 504 from a model's provider, but none of 520, 522 and 524, which
  Cloudflare sends for the same faults.

It is silent when another layer retries the failure, when the code excludes the error by its
name, and when chunks were already passed on. A cut body counts only for a GET, or in a
layer that also retries timeouts, since the server has already acted on the request.",
    why: "\
The longer a job runs, the surer it is to meet one of these. One cut body then ends an
import or a download that would have survived any number of refused connections.",
    cure: "\
Read the body inside the try, and retry the error that the read gives. Retry every status
from 500 up, and not a list of them.",
    from_tables: None,
    limits: "\
A body that is read after the layer has returned is not judged, so neither is a retrying
transport. Azure, Bedrock and Gemini run their own gateways, and are not tried with 52x.",
    python: Example {
        bad: r#"
import random
import time

import requests

DROPPED = (requests.ConnectionError, requests.Timeout)


def fetch(url):
    for attempt in range(4):
        try:
            return requests.get(url, timeout=10)
        except DROPPED:
            if attempt == 3:
                raise
            time.sleep(2**attempt + random.random())
"#,
        good: r#"
import random
import time

import requests

DROPPED = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


def fetch(url):
    for attempt in range(4):
        try:
            return requests.get(url, timeout=10)
        except DROPPED:
            if attempt == 3:
                raise
            time.sleep(2**attempt + random.random())
"#,
    },
    rust: Example {
        bad: r#"
use std::time::Duration;

pub fn fetch(url: &str) -> reqwest::Result<String> {
    let mut attempt = 0;
    loop {
        match reqwest::blocking::get(url) {
            Ok(response) => return response.text(),
            Err(error) if attempt == 3 => return Err(error),
            Err(_) => attempt += 1,
        }
        std::thread::sleep(Duration::from_millis((500 << attempt) + fastrand::u64(..500)));
    }
}
"#,
        good: r#"
use std::time::Duration;

pub fn fetch(url: &str) -> reqwest::Result<String> {
    let mut attempt = 0;
    loop {
        match reqwest::blocking::get(url).and_then(|response| response.text()) {
            Ok(body) => return Ok(body),
            Err(error) if attempt == 3 => return Err(error),
            Err(_) => attempt += 1,
        }
        std::thread::sleep(Duration::from_millis((500 << attempt) + fastrand::u64(..500)));
    }
}
"#,
    },
};

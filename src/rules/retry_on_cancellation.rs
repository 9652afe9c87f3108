use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey};
use crate::finding::Severity;
use crate::layer::subject::Subject;

pub(super) static RULE: Rule = Rule {
    name: "retry-on-cancellation",
    severity: Severity::Warning,
    is_default: true,
    summary: "Ctrl-C or a cancelled task leads to another try",
    check: Check::Layer(&[], check),
    docs: DOCS,
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let (class, behaviour) = subject.usage.trials.cancellation.as_ref()?;
    // A handler that is there for the interrupt alone goes round on purpose, as one that asks for a second Ctrl-C does.
    let is_meant = behaviour.is_named && subject.plain().all(|it| it.handler != behaviour.handler);
    if !behaviour.is_retried() || behaviour.is_doubtful || is_meant {
        return None;
    }
    let effect = match class.as_str() {
        "CancelledError" => "so a timeout or `cancel()` does not stop the call",
        _ => "so Ctrl-C does not stop the call",
    };
    let help = match subject.library() {
        Some(_) => {
            "retry only on `Exception` and its subclasses: a filter that says what not to retry lets `BaseException` through"
        }
        None => "catch `Exception`, which leaves out `KeyboardInterrupt` and `CancelledError`",
    };
    Some(
        Report::on(behaviour, format!("retries `{class}`, {effect}"), help)
            .related(behaviour.handler, "caught here with the rest"),
    )
}

const DOCS: Docs = Docs {
    what: "\
A layer that tries again when its request is interrupted: by `CancelledError` in async code,
or by `KeyboardInterrupt` elsewhere. The usual causes are a bare `except`, `except
BaseException`, and tenacity's negated filters such as `retry_if_not_exception_type`.

It is silent when the interrupt is raised again or excluded, and when a handler of its own
takes it.",
    why: "\
`asyncio.wait_for`, `asyncio.timeout` and a server's shutdown all work by cancelling a task.
A layer that retries the cancellation runs on past its deadline, and sends requests whose
answers nobody waits for. In a script, Ctrl-C only starts the next try.",
    cure: "\
Catch `Exception`, not everything. With tenacity, join a negated filter to
`retry_if_exception_type(Exception)` with `&`.",
    from_tables: None,
    limits: "\
Python only: Rust cancels a future by dropping it, which no retry can catch. Only an
interrupt during the request is tried, not one during the pause.",
    python: Example {
        bad: r#"
import random
import time

import requests


def fetch(url):
    for attempt in range(4):
        try:
            return requests.get(url, timeout=60)
        except:
            if attempt == 3:
                raise
            time.sleep(2**attempt + random.random())
"#,
        good: r#"
import random
import time

import requests


def fetch(url):
    for attempt in range(4):
        try:
            return requests.get(url, timeout=60)
        except requests.RequestException:
            if attempt == 3:
                raise
            time.sleep(2**attempt + random.random())
"#,
    },
    rust: Example::NONE,
};

use std::collections::BTreeMap;

use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey, words};
use crate::finding::{Finding, Severity};
use crate::layer::{Facts, HeaderFault, HeaderFaultKind, Role, ServerWait};
use crate::project::Span;

pub(super) static RULE: Rule = Rule {
    name: "fragile-header-parse",
    severity: Severity::Warning,
    is_default: true,
    summary: "A missing or validly spelled wait header raises, panics or is misread",
    check: Check::Project(check),
    docs: DOCS,
};

fn check(survey: &Survey) -> Vec<Finding> {
    // One read can break in several ways, and be reached from several definitions.
    let mut by_read: BTreeMap<Span, Vec<(&Facts, &HeaderFault)>> = BTreeMap::new();
    for facts in survey.facts {
        for fault in &facts.header_faults {
            by_read.entry(fault.read).or_default().push((facts, fault));
        }
    }
    by_read.into_values().filter_map(finding).collect()
}

fn finding(mut faults: Vec<(&Facts, &HeaderFault)>) -> Option<Finding> {
    faults.sort_by_cached_key(|(_, fault)| (fault.site, case(&fault.kind)));
    let (_, fault) = *faults.first()?;
    let header = &fault.header;
    let mut report = if let HeaderFaultKind::WrongFormat(value) = &fault.kind {
        Report::new(
            "misread",
            format!("`{header}` is read as seconds, but the provider sends a value like `{value}`"),
            "parse the provider's own format, or use `Retry-After` instead",
        )
    } else {
        let cases = words::list(faults.iter().map(|(_, fault)| case(&fault.kind)));
        Report::new(
            "fails on a valid response",
            format!("reading `{header}` fails {cases}"),
            "read it with `.get(..)`, parse it as a float with the failure handled, and fall back to the usual backoff if either step fails",
        )
    }
    .related(fault.read, "the header is read here");

    let mut extent = fault.site;
    let mut layers: Vec<_> = faults.iter().flat_map(|(facts, _)| &facts.layers).collect();
    layers.sort_by_key(|layer| layer.origin.site);
    let mut dependent = Vec::new();
    for layer in layers {
        let mut behaviours = layer.uses.iter().flat_map(|usage| &usage.behaviours);
        if layer.origin.extent.contains(fault.site) {
            extent = layer.origin.extent;
        } else if layer.role != Role::Bare
            && behaviours.any(|b| b.server_wait != ServerWait::Absent)
        {
            report = report.related(layer.origin.site, "this retry depends on it");
        } else {
            continue;
        }
        dependent.extend(&layer.uses);
    }
    report.requests = super::report::most_requests(dependent);
    Some(report.finish(&RULE, fault.site, extent, &fault.function))
}

fn case(kind: &HeaderFaultKind) -> String {
    match kind {
        HeaderFaultKind::Missing => "when it is missing".to_owned(),
        HeaderFaultKind::HttpDate => "when it is an HTTP date".to_owned(),
        HeaderFaultKind::WrongFormat(value) => format!("on a value like `{value}`"),
    }
}

const DOCS: Docs = Docs {
    what: "\
A wait header that is read in a way that a valid response breaks: indexed with no guard,
parsed as a number when it may be an HTTP date, or a reset header read in the wrong unit
or format. It need not be inside a retry.

It is silent when a failed read falls back to backoff.",
    why: "\
`Retry-After` is optional, and may be a date. A proxy or a change at the provider then
turns a passing rate limit into a crash, in code that tests rarely reach. Reset headers
differ by provider: OpenAI sends a duration such as `6m0s`, and Anthropic a timestamp.",
    cure: "\
Treat the header as a hint. Use your own backoff when it is missing or does not parse.",
    from_tables: None,
    limits: "\
The header's name must be visible in the code. A reset header is judged only where the
tables know its format.",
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
        wait = int(response.headers["retry-after"])
        if wait > 60:
            return response
        time.sleep(wait + random.random())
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
        let header = response.headers()["retry-after"].to_str().unwrap();
        let wait: u64 = header.parse().unwrap();
        if wait > 60 {
            return Ok(response);
        }
        tokio::time::sleep(Duration::from_millis(wait * 1000 + fastrand::u64(..500))).await;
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

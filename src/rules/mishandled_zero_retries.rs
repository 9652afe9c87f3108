use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey, scope};
use crate::finding::{Finding, Severity};
use crate::layer::ZeroCount;

pub(super) static RULE: Rule = Rule {
    name: "mishandled-zero-retries",
    severity: Severity::Warning,
    is_default: true,
    summary: "A count of 0 retries is replaced by a default, or sends no request at all",
    check: Check::Project(check),
    docs: DOCS,
};

fn check(survey: &Survey) -> Vec<Finding> {
    let counts = survey.facts.iter().flat_map(|facts| &facts.zero_counts);
    counts.filter_map(|count| finding(count, survey)).collect()
}

fn finding(count: &ZeroCount, survey: &Survey) -> Option<Finding> {
    match count {
        ZeroCount::Replaced {
            function,
            site,
            name,
            fallback,
        } => {
            let replacement = fallback.map_or("the fallback".to_owned(), |count| count.to_string());
            let message = format!(
                "`or` turns a `{name}` of 0 into {replacement}, so retries cannot be switched off"
            );
            let help = format!("fall back only when `{name}` is `None`");
            Some(Report::new("0 is lost here", message, help).finish(&RULE, *site, *site, function))
        }
        ZeroCount::SendsNothing { layer, given_in } => {
            let mut subjects = survey.subjects.iter().copied();
            let subject =
                subjects.find(|it| it.layer.origin.site == *layer && scope::applies(&[], *it))?;
            let report = Report::new(
                "never entered",
                "with 0 retries, no request is sent at all",
                "make one try more than the number of retries, or name the count for attempts and refuse 0",
            );
            Some(
                report
                    .related(*given_in, "the 0 comes from here")
                    .place(&RULE, subject),
            )
        }
    }
}

const DOCS: Docs = Docs {
    what: "\
A count of retries for which 0 does not mean one try:

- It passes through `or`, as in `retries or 3`, which takes 0 for a missing value.
- It serves as the number of tries, and the project gives it 0, so nothing is sent.

It is silent when the code tests `is None`, when it refuses 0, when the count is named for
attempts, and for `retries or 1`.",
    why: "\
0 is how retries are switched off, which is the cure for `nested-retry` and what tests and
health checks ask for. A caller who passes it gets the default number of retries with no
warning, or gets no request and a crash on `None`.",
    cure: "\
Write `3 if retries is None else retries`, and loop over `range(retries + 1)`.",
    from_tables: None,
    limits: "\
A count is known by its name, such as `max_retries` or `retry_count`. One that is passed
through `or` is not followed to the layer that uses it. A 0 that sends nothing must be
visible in the project.",
    python: Example {
        bad: r#"
import openai


def connect(max_retries: int | None = None):
    return openai.OpenAI(max_retries=max_retries or 3)
"#,
        good: r#"
import openai


def connect(max_retries: int | None = None):
    return openai.OpenAI(max_retries=3 if max_retries is None else max_retries)
"#,
    },
    rust: Example {
        bad: r#"
use std::time::Duration;

pub fn fetch(url: &str, retries: u32) -> anyhow::Result<reqwest::blocking::Response> {
    for attempt in 0..retries {
        if attempt > 0 {
            std::thread::sleep(Duration::from_millis(fastrand::u64(500..5000)));
        }
        if let Ok(response) = reqwest::blocking::get(url) {
            return Ok(response);
        }
    }
    anyhow::bail!("gave up on {url}")
}

pub fn front_page() -> anyhow::Result<reqwest::blocking::Response> {
    fetch("https://example.com", 0)
}
"#,
        good: r#"
use std::time::Duration;

pub fn fetch(url: &str, retries: u32) -> anyhow::Result<reqwest::blocking::Response> {
    for attempt in 0..=retries {
        if attempt > 0 {
            std::thread::sleep(Duration::from_millis(fastrand::u64(500..5000)));
        }
        if let Ok(response) = reqwest::blocking::get(url) {
            return Ok(response);
        }
    }
    anyhow::bail!("gave up on {url}")
}

pub fn front_page() -> anyhow::Result<reqwest::blocking::Response> {
    fetch("https://example.com", 0)
}
"#,
    },
};

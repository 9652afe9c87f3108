use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey};
use crate::finding::Severity;
use crate::layer::subject::Subject;

pub(super) static RULE: Rule = Rule {
    name: "fragile-error-match",
    severity: Severity::Warning,
    is_default: true,
    summary: "Whether to retry rests on a piece of text that other errors hold too",
    check: Check::Layer(&[], check),
    docs: DOCS,
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let decoy = subject.usage.trials.misleading_decoy()?;
    let (fragment, sample) = (&decoy.fragment, decoy.with_fragment.failure.sample()?);
    let outcome = match decoy.with_fragment.is_retried() {
        true => "is retried",
        false => "is not retried",
    };
    let message = format!(
        "\"{fragment}\" also matches other errors: a {} that says \"{}\" {outcome}",
        sample.status, sample.message
    );
    let help = match fragment.parse::<u16>() {
        Ok(_) => subject.in_language(
            "test the error's `status_code`, and not its text",
            "keep the status in the error and test that, and not the text",
        ),
        Err(_) => "test the error's status or code, or search for a whole phrase",
    };
    Some(
        Report::new("decides by the error's text", message, help)
            .related(decoy.search, format!("searches for \"{fragment}\"")),
    )
}

const DOCS: Docs = Docs {
    what: "\
A layer that decides whether to retry by searching the error's text for bare status digits
or for a part of a word. \"500\" is also in \"15000 tokens\", and \"rate\" in \"generate\". The
finding gives an error that the layer treats wrongly, and that it treats rightly once the
piece is taken out.

It is silent for a whole phrase, a provider's code or a pattern with word boundaries, and
when the real status decides first.",
    why: "\
Error messages quote token counts, limits, ports and request ids. A prompt that is too long
is then sent again until the tries run out, or a rate limit that mentions 4000 tokens is
taken for a 400 and ends the job.",
    cure: "\
Test the status or the error's class. Where only text is at hand, search for a whole phrase,
or put `\\b` on both sides of the digits.",
    from_tables: None,
    limits: "\
The text that is searched must hold the response's body, as an SDK's errors do. A number in
the URL of a `requests`, `httpx` or `reqwest` error is not tried. A part of a word is
reported only if one of a few common messages holds it. Only the first eight such pieces that
one request's errors are searched for are tried.",
    python: Example {
        bad: r#"
import random
import time

import openai

client = openai.OpenAI(max_retries=0)


def ask(prompt):
    for attempt in range(4):
        try:
            return client.responses.create(model="gpt-5", input=prompt)
        except openai.APIStatusError as error:
            if attempt == 3 or "500" not in str(error):
                raise
            time.sleep(2**attempt + random.random())
"#,
        good: r#"
import random
import time

import openai

client = openai.OpenAI(max_retries=0)


def ask(prompt):
    for attempt in range(4):
        try:
            return client.responses.create(model="gpt-5", input=prompt)
        except openai.APIStatusError as error:
            if attempt == 3 or error.status_code < 500:
                raise
            time.sleep(2**attempt + random.random())
"#,
    },
    rust: Example {
        bad: r#"
use std::time::Duration;

pub fn fetch(url: &str) -> anyhow::Result<String> {
    let mut attempt = 0;
    loop {
        let response = reqwest::blocking::get(url)?;
        let status = response.status();
        let body = response.text()?;
        if status.is_success() {
            return Ok(body);
        }
        let message = format!("{status}: {body}");
        if attempt == 3 || !message.contains("500") {
            anyhow::bail!(message);
        }
        attempt += 1;
        std::thread::sleep(Duration::from_millis((500 << attempt) + fastrand::u64(..500)));
    }
}
"#,
        good: r#"
use std::time::Duration;

pub fn fetch(url: &str) -> anyhow::Result<String> {
    let mut attempt = 0;
    loop {
        let response = reqwest::blocking::get(url)?;
        let status = response.status();
        let body = response.text()?;
        if status.is_success() {
            return Ok(body);
        }
        let message = format!("{status}: {body}");
        if attempt == 3 || !status.is_server_error() {
            anyhow::bail!(message);
        }
        attempt += 1;
        std::thread::sleep(Duration::from_millis((500 << attempt) + fastrand::u64(..500)));
    }
}
"#,
    },
};

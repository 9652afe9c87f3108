//! Rebuilds a response from what people have at hand: an SDK's exception, a log line or a bare body.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex_lite::Regex;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::classify::{Fault, quoted_error};

/// A traceback through many libraries is some tens of kilobytes.
const MAX_BYTES: usize = 1 << 20;

static FORMS: LazyLock<Forms> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../rules/providers/exceptions.toml"))
        .expect("the built-in exception forms are valid")
});

/// What the text shows of a failure.
pub(super) struct Pasted {
    pub(super) ending: Option<Ending>,
    /// JSON with an `error`.
    pub(super) body: String,
    /// The provider that the text points to.
    pub(super) sender: Option<&'static str>,
    /// The text had a message at most, and no code.
    pub(super) lacks_code: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub(super) enum Ending {
    Status(u16),
    Unanswered(Fault),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Forms {
    starts: Vec<String>,
    part: String,
    senders: Vec<(String, String)>,
    lost_code: Vec<LostCode>,
    names: BTreeMap<String, Ending>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LostCode {
    code: String,
    phrases: Vec<String>,
    #[serde(default)]
    unless: Vec<String>,
}

/// Where an error is told, and what the words before its message say.
#[derive(Default)]
struct Start<'a> {
    ending: Option<Ending>,
    code: Option<&'a str>,
    rest: &'a str,
}

pub(super) fn parse(text: &[u8]) -> Result<Pasted> {
    ensure!(
        text.len() <= MAX_BYTES,
        "this is over 1 MiB and has no status line: give the one error, not the whole log"
    );
    let text = String::from_utf8_lossy(text);
    let text = exception_in_record(&text).unwrap_or_else(|| text.trim().to_owned());
    let start = start(&text).unwrap_or(Start {
        rest: &text,
        ..Start::default()
    });

    let quoted = quoted_error(start.rest).and_then(|json| serde_json::from_str(&json).ok());
    let (body, lacks_code) = match quoted {
        Some(body @ Value::Object(_)) if body.get("error").is_some() => (body, false),
        Some(error) => (json!({"error": error}), false),
        None => {
            let error = error_of_words(&start, &text);
            let lacks_code = error.keys().all(|key| key == "message");
            let id = error.get("request_id");
            (json!({"error": error, "request_id": id}), lacks_code)
        }
    };
    let sender = FORMS.senders.iter().find(|(word, _)| text.contains(word));
    Ok(Pasted {
        ending: start.ending,
        body: body.to_string(),
        sender: sender.map(|(_, provider)| provider.as_str()),
        lacks_code,
    })
}

pub(super) fn is_exception(text: &[u8]) -> bool {
    text.len() <= MAX_BYTES && start(&String::from_utf8_lossy(text)).is_some()
}

/// The text of the exception in the last record of a JSON log that has one.
fn exception_in_record(text: &str) -> Option<String> {
    let records = serde_json::Deserializer::from_str(text).into_iter::<Map<String, Value>>();
    let records = records.map_while(Result::ok);
    let is_body = |record: &Map<_, _>| {
        record.contains_key("code") || record.get("error").is_some_and(Value::is_object)
    };
    let texts: Vec<_> = records
        .filter(|record| !is_body(record))
        .flat_map(Map::into_values)
        .filter_map(|value| value.as_str().map(str::to_owned))
        .collect();
    let text = texts.join("\n");
    start(&text)?.ending.is_some().then_some(text)
}

/// The last place where the text has the most telling of the known forms.
fn start(text: &str) -> Option<Start<'_>> {
    // A body's own message may quote a status.
    let opening = text.trim_start_matches(['[', ' ', '\t', '\r', '\n']);
    if opening.starts_with(['{', '<'])
        || opening.starts_with("data:")
        || opening.starts_with("event:")
    {
        return None;
    }
    FORMS.starts.iter().find_map(|form| {
        let form = pattern(form);
        let starts = form.captures_iter(text).filter_map(|found| {
            let ending = match (found.name("status"), found.name("name")) {
                (Some(status), _) => Some(Ending::Status(status.as_str().parse().ok()?)),
                (_, Some(name)) => Some(*FORMS.names.get(name.as_str())?),
                _ => None,
            };
            Some(Start {
                ending,
                code: found.name("code").map(|code| code.as_str()),
                rest: &text[found.get(0)?.end()..],
            })
        });
        starts.last()
    })
}

fn error_of_words(start: &Start<'_>, text: &str) -> Map<String, Value> {
    let mut error = Map::new();
    // Gemini lists the quotas on lines of their own.
    let mut lines = start.rest.split(['\r', '\n']);
    let first = lines.next();
    let listed = lines.take_while(|line| line.is_empty() || line.starts_with("* "));
    let message = first
        .into_iter()
        .chain(listed)
        .collect::<Vec<_>>()
        .join(" ");

    for found in pattern(&FORMS.part).captures_iter(start.rest) {
        let key = found["key"].trim_start_matches("error_");
        error.insert(key.to_owned(), found["value"].into());
    }
    let lost = FORMS.lost_code.iter().find(|lost| {
        lost.phrases.iter().any(|phrase| message.contains(phrase))
            && !lost.unless.iter().any(|word| text.contains(word))
    });
    if let Some(code) = start.code.or(lost.map(|lost| lost.code.as_str())) {
        error.entry("code").or_insert(code.into());
    }
    if !message.trim().is_empty() {
        error.insert("message".to_owned(), message.trim().into());
    }
    error
}

fn pattern(form: &str) -> Regex {
    Regex::new(form).expect("the built-in exception forms are valid")
}

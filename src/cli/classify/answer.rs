//! A verdict as it is printed, in words or as JSON.

use std::fmt;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use serde::Serialize;

use super::redact::Redactor;
use crate::classify::{Class, Reason, Unread, Verdict};
use crate::tables::Provider;

/// Holds only text that is safe to print.
#[derive(Serialize)]
pub(super) struct Answer {
    class: Class,
    retry: bool,
    wait_seconds: Option<f64>,
    reason: Reason,
    incomplete: bool,
    should_retry: Option<bool>,
    provider: String,
    #[serde(skip)]
    title: String,
    status: Option<u16>,
    unread: Option<Unread>,
    note: Option<String>,
    code: Option<String>,
    message: Option<String>,
    advice: String,
    request_id: Option<String>,
    limits: Vec<Limit>,
}

#[derive(Serialize)]
struct Limit {
    name: String,
    limit: Option<u64>,
    remaining: Option<u64>,
    reset_seconds: Option<f64>,
    window_seconds: Option<f64>,
}

impl Answer {
    pub(super) fn new(
        provider: &Provider,
        status: Option<StatusCode>,
        headers: &HeaderMap,
        verdict: &Verdict,
    ) -> Self {
        let redactor = Redactor::new(provider, headers);
        let unread = verdict.unread.filter(|_| verdict.class != Class::Ok);
        let seconds = |time: Option<Duration>| time.as_ref().map(Duration::as_secs_f64);
        let limits = verdict.limits.iter().map(|limit| Limit {
            name: redactor.id(&limit.name),
            limit: limit.limit,
            remaining: limit.remaining,
            reset_seconds: seconds(limit.reset),
            window_seconds: seconds(limit.window),
        });
        Self {
            class: verdict.class,
            retry: verdict.retry(),
            wait_seconds: seconds(verdict.wait),
            reason: verdict.reason,
            incomplete: matches!(
                verdict.reason,
                Reason::IncompleteStream | Reason::IncompleteBody
            ),
            should_retry: verdict.should_retry,
            provider: provider.name().to_owned(),
            title: provider.title().to_owned(),
            status: status.map(u16::from),
            unread: verdict.unread,
            note: unread.map(|why| format!("{why}, so it was not read and its code is not known")),
            code: verdict.code.as_deref().map(|code| redactor.message(code)),
            message: verdict
                .message
                .as_deref()
                .map(|message| redactor.message(message)),
            advice: verdict.advice().to_owned(),
            request_id: verdict.request_id.as_deref().map(|id| redactor.id(id)),
            limits: limits.collect(),
        }
    }

    pub(super) fn with_note(self, note: Option<&str>) -> Self {
        Self {
            note: note.map(str::to_owned).or(self.note),
            ..self
        }
    }

    fn headline(&self) -> String {
        let meaning = match self.class {
            Class::Ok if self.reason == Reason::IncompleteBody => {
                return "incomplete: the body was cut short".to_owned();
            }
            Class::Ok if self.incomplete => {
                return "incomplete: the stream was cut short".to_owned();
            }
            Class::Ok => "no error",
            Class::RateLimit => "too much was sent in a short time",
            Class::Acceleration => "traffic grew too fast",
            Class::UpstreamCapacity => "the provider behind the router is out of capacity",
            Class::DailyQuota => "the daily quota is used up",
            Class::SpendCap => "the credit or the spend limit is used up",
            Class::Overloaded => "the server is out of capacity",
            Class::ServerError => "the server failed",
            Class::Timeout => "the request ran out of time",
            Class::Conflict => "another request is changing the same thing",
            Class::Auth => "the credentials were refused",
            Class::InvalidRequest => "the request cannot succeed as it is",
        };
        format!("{}: {meaning}", self.class)
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.headline())?;
        let mut line =
            |label: &str, text: &dyn fmt::Display| writeln!(out, "  {label:<10}  {text}");

        let status = match self.status {
            Some(status @ 200..300) if self.class != Class::Ok => {
                format!(" {status}, then an error")
            }
            Some(status) => format!(" {status}"),
            None => ", no status".to_owned(),
        };
        let code = self
            .code
            .as_ref()
            .map(|code| format!(" ({code})"))
            .unwrap_or_default();
        line("response", &format_args!("{}{status}{code}", self.title))?;
        if let Some(message) = &self.message {
            line("message", message)?;
        }
        match (self.retry, self.wait_seconds) {
            (true, Some(wait)) => line(
                "retry",
                &format_args!("yes, after {}, as the server asks", time(wait)),
            )?,
            (true, None) => line("retry", &"yes, with backoff: the server names no wait")?,
            (false, _) => line("retry", &format_args!("no, {}", self.reason))?,
        }
        if self.reason != Reason::Succeeded {
            line("what to do", &self.advice)?;
        }
        if let Some(note) = &self.note {
            line("note", note)?;
        }
        for limit in &self.limits {
            line("limit", limit)?;
        }
        self.request_id
            .as_ref()
            .map_or(Ok(()), |id| line("request id", id))
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amount = match (self.remaining, self.limit) {
            (Some(remaining), Some(limit)) => Some(format!("{remaining} of {limit} left")),
            (Some(remaining), None) => Some(format!("{remaining} left")),
            (None, limit) => limit.map(|limit| format!("at most {limit}")),
        };
        let window = self
            .window_seconds
            .map(|window| format!("counted over {}", time(window)));
        let reset = self
            .reset_seconds
            .map(|reset| format!("resets in {}", time(reset)));
        let parts: Vec<_> = [amount, window, reset].into_iter().flatten().collect();
        write!(out, "{}: {}", self.name, parts.join(", "))
    }
}

/// Rounds up, so that a person who waits this long has waited enough.
fn time(seconds: f64) -> String {
    let (count, unit, steps) = match seconds {
        ..120.0 => (seconds, "s", 1000.0),
        ..7200.0 => (seconds / 60.0, "min", 10.0),
        _ => (seconds / 3600.0, "h", 10.0),
    };
    // The small margin keeps a binary fraction's last digit from counting as a step.
    format!("{} {unit}", (count * steps - 1e-6).ceil().abs() / steps)
}

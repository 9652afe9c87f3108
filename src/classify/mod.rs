//! Says what one HTTP response means and what to do about it.
//!
//! [`classify`] reads a response with a provider's table, and a [`Policy`] turns the verdict into a pause or a reason
//! to stop. Neither does any I/O.
//!
//! ```
//! use std::time::Duration;
//!
//! use http::{HeaderMap, HeaderValue, StatusCode};
//! use retrylint::classify::{Class, Response, classify};
//! use retrylint::tables::Tables;
//!
//! let tables = Tables::built_in();
//! let openai = tables.provider("openai").unwrap();
//! let mut headers = HeaderMap::new();
//! headers.insert("retry-after", HeaderValue::from_static("20"));
//!
//! let body = br#"{"error": {"code": "rate_limit_exceeded"}}"#;
//! let verdict = classify(openai, &Response::new(StatusCode::TOO_MANY_REQUESTS, &headers, body));
//! assert_eq!((verdict.class, verdict.retry()), (Class::RateLimit, true));
//! assert_eq!(verdict.wait, Some(Duration::from_secs(20)));
//!
//! // The same status and headers, but no wait will ever help.
//! let body = br#"{"error": {"code": "credit_balance_exhausted"}}"#;
//! let verdict = classify(openai, &Response::new(StatusCode::TOO_MANY_REQUESTS, &headers, body));
//! assert_eq!((verdict.class, verdict.retry(), verdict.wait), (Class::SpendCap, false, None));
//! ```

mod body;
mod chunks;
mod json;
mod limits;
mod literal;
mod policy;
mod stream;
mod verdict;
mod wait;

use std::cell::LazyCell;
use std::fmt;
use std::time::SystemTime;

#[cfg(any(feature = "reqwest-middleware", feature = "tower"))]
pub(crate) use body::MAX_DOCUMENT_BYTES;
use body::{ErrorObject, Reading};
pub use chunks::StreamClassifier;
use http::{HeaderMap, HeaderName, StatusCode};
use json::Json;
pub use limits::Limit;
#[cfg(feature = "cli")]
pub(crate) use literal::quoted_error;
use memchr::memmem;
pub use policy::{Decision, GiveUp, Policy};
#[cfg(feature = "cli")]
pub(crate) use stream::take_line;
pub use verdict::{Class, Fault, Reason, Unread, Verdict};
#[cfg(feature = "cli")]
pub(crate) use wait::WAIT_HEADERS;

use crate::tables::Provider;
use crate::tables::providers::{Failure, Field, Header, RELAYED, Status, Text};

static SHOULD_RETRY: HeaderName = HeaderName::from_static("x-should-retry");

/// A response names its provider early, and the rest of a long one is generated text.
const CLUE_BYTES: usize = 16 * 1024;

/// A response that has arrived.
#[derive(Clone, Copy)]
pub struct Response<'a> {
    pub(crate) status: StatusCode,
    pub(crate) headers: &'a HeaderMap,
    pub(crate) body: &'a [u8],
    now: Option<SystemTime>,
    /// The [`name_bit`] of every header. Most names that are asked for are absent, and this spares hashing them.
    present: u128,
}

impl<'a> Response<'a> {
    /// The body is what was received, decompressed. For an event stream it is every event so far.
    pub fn new(status: StatusCode, headers: &'a HeaderMap, body: &'a [u8]) -> Self {
        Self {
            status,
            headers,
            body,
            now: None,
            present: headers.keys().fold(0, |bits, name| bits | name_bit(name)),
        }
    }

    /// Counts the dates in the headers from this moment instead of the system clock's.
    #[must_use]
    pub fn received_at(self, now: SystemTime) -> Self {
        Self {
            now: Some(now),
            ..self
        }
    }

    pub(crate) fn mentions(&self, clues: &[Text]) -> bool {
        let start = &self.body[..self.body.len().min(CLUE_BYTES)];
        clues
            .iter()
            .any(|Text(clue)| memmem::find(start, clue.as_bytes()).is_some())
    }

    fn now(&self) -> SystemTime {
        self.now.unwrap_or_else(SystemTime::now)
    }

    fn header(&self, name: &HeaderName) -> Option<&'a str> {
        let value = self.may_have(name).then(|| self.headers.get(name))??;
        Some(value.to_str().ok()?.trim_ascii()).filter(|value| !value.is_empty())
    }

    pub(crate) fn content_type(&self) -> String {
        let value = self.header(&http::header::CONTENT_TYPE);
        value.unwrap_or_default().to_ascii_lowercase()
    }

    fn header_values(&self, name: &HeaderName) -> impl Iterator<Item = &'a str> + use<'a> {
        let values = self.may_have(name).then(|| self.headers.get_all(name));
        values
            .into_iter()
            .flatten()
            .filter_map(|value| Some(value.to_str().ok()?.trim_ascii()))
    }

    fn may_have(&self, name: &HeaderName) -> bool {
        self.present & name_bit(name) != 0
    }
}

/// It leaves out the headers and the body, which may hold credentials.
impl fmt::Debug for Response<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut response = out.debug_struct("Response");
        response
            .field("status", &self.status)
            .finish_non_exhaustive()
    }
}

fn name_bit(name: &HeaderName) -> u128 {
    let name = name.as_str().as_bytes();
    1 << ((name.len() + 5 * usize::from(name[name.len() / 2])) % 128)
}

/// Says what a response from this provider means. If the body cannot be read, the status decides.
///
/// A gateway passes on the errors of whoever is behind it, so every built-in spend cap and daily quota is recognised
/// under any provider.
pub fn classify(provider: &Provider, response: &Response<'_>) -> Verdict {
    judge(provider, response, &body::read(provider, response), true)
}

/// The verdict of this provider's own table.
pub(crate) fn classify_alone(provider: &Provider, response: &Response<'_>) -> Verdict {
    judge(provider, response, &body::read(provider, response), false)
}

fn judge(
    provider: &Provider,
    response: &Response<'_>,
    reading: &Reading<'_>,
    may_relay: bool,
) -> Verdict {
    let error = reading.error();
    let codes = codes(provider, response, reading, error);
    let message = error.and_then(|error| error.message(provider));

    let status = failed_status(provider, response.status, error);
    let lower_case = LazyCell::new(|| message.unwrap_or_default().to_ascii_lowercase());
    let row = status.and_then(|status| {
        let own = provider
            .failures
            .iter()
            .find(|row| matches(row, status, &codes, error, &|| lower_case.as_str()));
        // A code such as `rate_limit_error` only repeats the status, and spend caps carry it too.
        let says_more = own.is_some_and(|row| {
            row.is_teams || !row.phrases.is_empty() || row.class != Class::of_failed_status(status)
        });
        if says_more || !may_relay || status == 402 || status >= 500 {
            return own;
        }
        error
            .and_then(|error| relayed_row(response, status, error, message))
            .or(own)
    });
    let class = row
        .map(|row| row.class)
        .or(status.map(Class::of_failed_status))
        .unwrap_or(Class::Ok);

    let should_retry = response
        .header(&SHOULD_RETRY)
        .and_then(|value| value.parse().ok());
    let reason = match class {
        Class::Ok if reading.incomplete => Reason::IncompleteStream,
        Class::Ok if reading.unread == Some(Unread::CutOff) => Reason::IncompleteBody,
        Class::Ok if status.is_none() && !response.status.is_success() => Reason::NotFinal,
        Class::Ok => Reason::Succeeded,
        _ if !class.is_transient() => Reason::Permanent,
        _ if should_retry == Some(false) => Reason::ServerForbids,
        _ => Reason::Transient,
    };
    Verdict {
        class,
        reason,
        wait: (reason == Reason::Transient)
            .then(|| wait::server_wait(provider, response, error))
            .flatten(),
        should_retry,
        code: codes.iter().find_map(Code::name).map(str::to_owned),
        message: message.map(str::to_owned),
        request_id: request_id(provider, response, error).map(str::to_owned),
        limits: limits::read(provider, response, error),
        unread: reading.unread,
        advice: row.and_then(|row| row.advice.clone()),
        is_explained: row.is_some() || status != Some(response.status.as_u16()),
    }
}

/// Another provider's spend cap or daily quota, in the error itself or quoted in its message.
fn relayed_row(
    response: &Response<'_>,
    status: u16,
    error: ErrorObject<'_>,
    message: Option<&str>,
) -> Option<&'static Failure> {
    let row_of = |error: ErrorObject<'_>, message: Option<&str>| {
        let codes = body_codes(&RELAYED.code_fields, error);
        let lower_case = message.unwrap_or_default().to_ascii_lowercase();
        let (row, _) = RELAYED.rows.iter().find(|(row, clues)| {
            matches(row, status, &codes, Some(error), &|| &lower_case)
                && (clues.is_empty() || response.mentions(clues))
        })?;
        Some(row)
    };
    row_of(error, message).or_else(|| {
        let quoted = literal::quoted_error(message?)?;
        row_of(ErrorObject::of(&body::parse(quoted.as_bytes())?), message)
    })
}

/// The status that the failure goes by: 200 for an error inside a success that names none, `None` for no failure.
fn failed_status(
    provider: &Provider,
    status: StatusCode,
    error: Option<ErrorObject<'_>>,
) -> Option<u16> {
    if status.as_u16() >= 400 {
        return Some(status.as_u16());
    }
    let as_status = |value: &Json<'_>| {
        let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
        (400.0..600.0).contains(&number).then_some(number as u16)
    };
    Some(
        error?
            .find(&provider.status_fields, as_status)
            .unwrap_or(200),
    )
}

#[derive(Clone, Copy)]
enum Code<'a> {
    Name(&'a str),
    Number(f64),
}

impl<'a> Code<'a> {
    /// AWS may put a namespace and `#` before a code.
    fn named(code: &'a str) -> Self {
        Self::Name(code.rsplit_once('#').map_or(code, |(_, name)| name))
    }

    fn is(self, wanted: &str) -> bool {
        match self {
            Self::Name(name) => name.eq_ignore_ascii_case(wanted),
            Self::Number(number) => wanted.parse() == Ok(number),
        }
    }

    /// The code, if it tells a reader more than the status does.
    fn name(&self) -> Option<&'a str> {
        match *self {
            Self::Name(name)
                if name != "error" && name.parse::<u16>().is_err() && !name.is_empty() =>
            {
                Some(name)
            }
            _ => None,
        }
    }
}

/// Every code that the response carries, the most specific first.
fn codes<'a>(
    provider: &Provider,
    response: &Response<'a>,
    reading: &'a Reading<'a>,
    error: Option<ErrorObject<'a>>,
) -> Vec<Code<'a>> {
    let header = provider
        .code_header
        .as_ref()
        .and_then(|Header(name)| response.header(name));
    let outside_body = header
        .and_then(|value| value.split(':').next())
        .or(reading.frame_code.as_deref());
    let mut codes = error.map_or_else(Vec::new, |error| body_codes(&provider.code_fields, error));
    codes.splice(..0, outside_body.map(Code::named));
    codes
}

fn body_codes<'a>(fields: &[Field], error: ErrorObject<'a>) -> Vec<Code<'a>> {
    let mut codes = Vec::new();
    error.find(fields, |value| {
        let name = value.as_str().map(Code::named);
        codes.extend(name.or(value.as_f64().map(Code::Number)));
        None::<()>
    });
    codes
}

fn matches<'a>(
    row: &Failure,
    status: u16,
    codes: &[Code<'_>],
    error: Option<ErrorObject<'_>>,
    lower_case_message: &impl Fn() -> &'a str,
) -> bool {
    if !row.status.is_empty() && !row.status.contains(&Status(status)) {
        return false;
    }
    if !row.codes.is_empty()
        && !row
            .codes
            .iter()
            .any(|Text(wanted)| codes.iter().any(|code| code.is(wanted)))
    {
        return false;
    }
    let has_phrase = |text: &str| {
        row.phrases
            .iter()
            .any(|phrase| phrase.lower_case.find(text.as_bytes()).is_some())
    };
    if row.fields.is_empty() {
        return row.phrases.is_empty() || has_phrase(lower_case_message());
    }
    let fits = |value: &Json<'_>| {
        row.phrases.is_empty()
            || value
                .as_str()
                .is_some_and(|text| has_phrase(&text.to_ascii_lowercase()))
    };
    error
        .and_then(|error| error.find(&row.fields, |value| fits(value).then_some(())))
        .is_some()
}

fn request_id<'a>(
    provider: &Provider,
    response: &Response<'a>,
    error: Option<ErrorObject<'a>>,
) -> Option<&'a str> {
    let mut headers = provider
        .request_id_headers
        .iter()
        .map(|Header(name)| response.header(name));
    // The first header is the provider's own. Those after it may be a proxy's, which support cannot look up.
    let own = headers.next().flatten();
    own.or_else(|| error?.find(&provider.request_id_fields, Json::as_str))
        .or_else(|| headers.flatten().next())
}

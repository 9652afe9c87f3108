//! Finds the error object in a body.

use std::sync::LazyLock;

use http::StatusCode;
use memchr::memmem::Finder;
use serde::de::IgnoredAny;

use super::json::Json;
use super::{Response, Unread, literal, stream};
use crate::tables::Provider;
use crate::tables::providers::Field;

/// A longer JSON document or event is not parsed, since its tree takes many times its size.
pub(crate) const MAX_DOCUMENT_BYTES: usize = 8 << 20;

/// Client libraries wrap an error once or twice.
const MAX_NESTING: usize = 3;

static ERROR_WORD: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("\"error\""));

/// What a body holds.
#[derive(Default)]
pub(super) struct Reading<'a> {
    /// The JSON document or event that reports a failure.
    pub(super) document: Option<Json<'a>>,
    /// The code of a binary frame, which is outside its document.
    pub(super) frame_code: Option<String>,
    pub(super) incomplete: bool,
    pub(super) unread: Option<Unread>,
}

/// An error object with the document around it.
#[derive(Clone, Copy)]
pub(super) struct ErrorObject<'a> {
    top: &'a Json<'a>,
    error: &'a Json<'a>,
}

pub(super) fn read<'a>(provider: &Provider, response: &Response<'a>) -> Reading<'a> {
    let failed = response.status.as_u16() >= 400;
    if !failed && !response.status.is_success() {
        return Reading::default();
    }
    let body = response
        .body
        .strip_prefix(b"\xef\xbb\xbf")
        .unwrap_or(response.body);
    let mut reading = match body.trim_ascii_start().first() {
        Some(b'{' | b'[') => Reading {
            document: failed_document(provider, body, failed),
            ..Reading::default()
        },
        _ => stream::read(provider, response, body),
    };
    if reading.document.is_none() && (failed || body.trim_ascii_start().starts_with(b"{'")) {
        reading.document = quoted_document(provider, body, failed);
    }
    if reading.document.is_none() {
        reading.unread = unread(response, body.trim_ascii(), failed);
    }
    if provider.nested_errors {
        for _ in 0..MAX_NESTING {
            let message = reading.error().and_then(|error| error.message(provider));
            let message = message.filter(|message| message.trim_start().starts_with(['{', '[']));
            match message.and_then(|message| failed_document(provider, message.as_bytes(), false)) {
                Some(inner) => reading.document = Some(inner.into_owned()),
                None => break,
            }
        }
    }
    reading
}

/// The error in a body that is a Python dict, or that has words around it. The objects in a web page are no errors.
fn quoted_document(provider: &Provider, body: &[u8], failed: bool) -> Option<Json<'static>> {
    let text = str::from_utf8(body).ok()?;
    if text.len() > MAX_DOCUMENT_BYTES || text.trim_start().starts_with('<') {
        return None;
    }
    let json = literal::quoted_error(text)?;
    failed_document(provider, json.as_bytes(), failed).map(Json::into_owned)
}

/// Why a body gave no document. A success need not be JSON, but JSON that it begins must end.
fn unread(response: &Response<'_>, body: &[u8], failed: bool) -> Option<Unread> {
    if failed {
        return match body.len() {
            0 => None,
            length if length > MAX_DOCUMENT_BYTES => Some(Unread::TooLarge),
            _ if starts_as_json(body) && is_cut_off(body) => Some(Unread::CutOff),
            _ => parse(body).is_none().then_some(Unread::NotJson),
        };
    }
    let content_type = response.content_type();
    let is_declared = content_type.contains("json");
    // OpenRouter sends blanks while it waits for the answer.
    let is_padding = is_declared && body.is_empty() && !response.body.is_empty();
    let is_json = (is_declared || content_type.is_empty()) && starts_as_json(body);
    let is_whole = response.status != StatusCode::PARTIAL_CONTENT;
    (is_whole && (is_padding || is_json && is_cut_off(body))).then_some(Unread::CutOff)
}

fn starts_as_json(body: &[u8]) -> bool {
    let mut marks = body.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some(b'{'), Some(b'"') | None)
            | (
                Some(b'['),
                Some(b'{' | b'[' | b'"' | b'-' | b'0'..=b'9') | None
            )
    )
}

/// There may be one document on each line.
fn is_cut_off(body: &[u8]) -> bool {
    let mut documents = serde_json::Deserializer::from_slice(body).into_iter::<IgnoredAny>();
    // A number that is cut after its sign or point is a syntax error, not an early end.
    let ends_in_number = body.last().is_some_and(|last| b"-+.eE".contains(last));
    documents
        .find_map(Result::err)
        .is_some_and(|error| error.is_eof() || ends_in_number)
}

/// The document, if the status has `failed` or the document holds an error.
pub(super) fn failed_document<'a>(
    provider: &Provider,
    text: &'a [u8],
    failed: bool,
) -> Option<Json<'a>> {
    if !failed && !may_hold_error(text) {
        return None;
    }
    let document = match parse(text)? {
        // A stream may be sent as one array that ends in its error. Any other long array is data.
        Json::Array(mut items) if items.len() == 1 || !provider.stream_ends.is_empty() => {
            items.pop()?
        }
        document => document,
    };
    (failed || inner_error(&document).is_some() || is_error_event(&document)).then_some(document)
}

pub(super) fn parse(text: &[u8]) -> Option<Json<'_>> {
    if text.len() > MAX_DOCUMENT_BYTES {
        return None;
    }
    // One check of the whole text is quicker than one of each string in it.
    serde_json::from_str(str::from_utf8(text).ok()?).ok()
}

/// Spares most successes the parse. Generated text has its quotes escaped, so it seldom gets past this.
fn may_hold_error(text: &[u8]) -> bool {
    ERROR_WORD.find_iter(text).any(|start| {
        let after = text[start + ERROR_WORD.needle().len()..].trim_ascii_start();
        !after
            .strip_prefix(b":")
            .is_some_and(|value| value.trim_ascii_start().starts_with(b"null"))
    })
}

fn inner_error<'a>(document: &'a Json<'a>) -> Option<&'a Json<'a>> {
    fn own<'a>(holder: &'a Json<'a>) -> Option<&'a Json<'a>> {
        holder.get("error").filter(|error| {
            !matches!(error, Json::Null | Json::Bool(false)) && error.as_str() != Some("")
        })
    }
    own(document)
        .or_else(|| own(document.get("response")?))
        .or_else(|| document.get("choices")?.as_array()?.iter().find_map(own))
}

fn is_error_event(document: &Json<'_>) -> bool {
    stream::event_type(document) == Some("error")
}

impl Reading<'_> {
    pub(super) fn error(&self) -> Option<ErrorObject<'_>> {
        self.document.as_ref().map(ErrorObject::of)
    }
}

impl<'a> ErrorObject<'a> {
    pub(super) fn of(top: &'a Json<'a>) -> Self {
        Self {
            top,
            error: inner_error(top).unwrap_or(top),
        }
    }

    pub(super) fn whole(document: &'a Json<'a>) -> Self {
        Self {
            top: document,
            error: document,
        }
    }

    pub(super) fn message(self, provider: &Provider) -> Option<&'a str> {
        self.find(&provider.message_fields, Json::as_str)
            .or(self.error.as_str())
    }

    /// The first thing that `pick` makes of the values in these fields. It sees each item of a list, and no null.
    pub(super) fn find<T>(
        self,
        fields: &[Field],
        mut pick: impl FnMut(&'a Json<'a>) -> Option<T>,
    ) -> Option<T> {
        // Beside an error that is a bare string, the other fields are at the top.
        let is_bare = !matches!(self.error, Json::Object(_) | Json::Array(_));
        fields.iter().find_map(|field| {
            walk(
                if field.from_top || is_bare {
                    self.top
                } else {
                    self.error
                },
                &field.keys,
                &mut pick,
            )
        })
    }
}

fn walk<'a, T>(
    value: &'a Json<'a>,
    keys: &[String],
    pick: &mut impl FnMut(&'a Json<'a>) -> Option<T>,
) -> Option<T> {
    match (value, keys) {
        (Json::Null, _) => None,
        (Json::Array(items), _) => items.iter().find_map(|item| walk(item, keys, pick)),
        (_, []) => pick(value),
        (_, [key, rest @ ..]) => walk(value.get(key)?, rest, pick),
    }
}

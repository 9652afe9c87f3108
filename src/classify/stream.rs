//! Reads an event stream up to its first error, and notices one that was cut short.

use std::borrow::Cow;
use std::collections::VecDeque;

use super::Response;
use super::body::{self, ErrorObject, Reading};
use super::json::Json;
use crate::tables::Provider;
use crate::tables::providers::Text;

/// A few events, such as the usage, can follow the final one.
const CLOSING_EVENTS: usize = 8;

#[derive(Default)]
struct Event<'a> {
    name: &'a [u8],
    data: Cow<'a, [u8]>,
}

pub(super) fn read<'a>(
    provider: &Provider,
    response: &Response<'_>,
    body: &'a [u8],
) -> Reading<'a> {
    let content_type = response.content_type();
    if content_type.contains("amazon.eventstream") || split_frame(body).is_some() {
        return read_frames(provider, body);
    }
    let start = body.trim_ascii_start();
    let looks_like_events = ["data:", "event:", "id:", ":"]
        .iter()
        .any(|field| start.starts_with(field.as_bytes()));
    let is_declared = content_type.contains("event-stream");
    if !looks_like_events && !is_declared {
        return Reading::default();
    }
    let mut reading = read_events(provider, body);
    // A transcript or a file can start like an event, and owes no final one.
    reading.incomplete &= is_declared || content_type.is_empty();
    reading
}

pub(super) fn event_type<'a>(document: &'a Json<'_>) -> Option<&'a str> {
    document
        .get("type")
        .or_else(|| document.get("event_type"))?
        .as_str()
}

fn read_events(provider: &Provider, body: &[u8]) -> Reading<'static> {
    let mut closing = VecDeque::with_capacity(CLOSING_EVENTS);
    let mut rest = body;
    while !rest.is_empty() {
        let event = next_event(&mut rest);
        let is_error = event.name == b"error";
        let document = body::failed_document(provider, &event.data, is_error)
            .or_else(|| is_error.then(|| Json::String(String::from_utf8_lossy(&event.data))))
            .map(Json::into_owned);
        if document.is_some() {
            return Reading {
                document,
                ..Reading::default()
            };
        }
        if event.data.is_empty() {
            continue;
        }
        if closing.len() == CLOSING_EVENTS {
            closing.pop_front();
        }
        closing.push_back(event);
    }
    let has_known_end = !provider.stream_ends.is_empty() || !provider.stream_end_fields.is_empty();
    let incomplete = has_known_end && !closing.iter().rev().any(|event| is_final(provider, event));
    Reading {
        incomplete,
        ..Reading::default()
    }
}

/// Takes the lines up to the next blank one.
fn next_event<'a>(rest: &mut &'a [u8]) -> Event<'a> {
    let mut event = Event::default();
    while !rest.is_empty() {
        // Gemini can end a stream with an error that is plain JSON on several lines.
        if event.data.is_empty() && rest.starts_with(b"{") {
            let mut documents =
                serde_json::Deserializer::from_slice(rest).into_iter::<serde::de::IgnoredAny>();
            let length = if matches!(documents.next(), Some(Ok(_))) {
                documents.byte_offset()
            } else {
                rest.len()
            };
            event.data = Cow::Borrowed(&rest[..length]);
            *rest = &rest[length..];
            break;
        }
        let line = take_line(rest).unwrap_or_default();
        if line.is_empty() {
            break;
        }
        if let Some(name) = line.strip_prefix(b"event:") {
            event.name = name.trim_ascii_start();
        } else if let Some(data) = line.strip_prefix(b"data:") {
            if event.data.is_empty() {
                event.data = Cow::Borrowed(data.trim_ascii_start());
            } else {
                event.data.to_mut().push(b'\n');
                event.data.to_mut().extend_from_slice(data);
            }
        }
    }
    event
}

/// Takes a line that ends in LF, CRLF or CR, and trims it.
pub(crate) fn take_line<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = memchr::memchr2(b'\n', b'\r', rest).map_or(rest.len(), |end| {
        // CRLF that Windows has converted once more is CR CR LF.
        let endings = [&b"\r\r\n"[..], b"\r\n"];
        let ending = endings.iter().find(|it| rest[end..].starts_with(it));
        end + ending.map_or(1, |ending| ending.len())
    });
    rest.split_off(..length)
        .filter(|line| !line.is_empty())
        .map(<[u8]>::trim_ascii)
}

fn is_final(provider: &Provider, event: &Event<'_>) -> bool {
    if is_end(provider, &event.data) {
        return true;
    }
    // A final event that is itself cut short does not count. One that is too long to parse still can.
    if is_end(provider, event.name) {
        return !event.data.starts_with(b"{")
            || serde_json::from_slice::<serde::de::IgnoredAny>(&event.data).is_ok();
    }
    body::parse(&event.data).is_some_and(|document| {
        event_type(&document).is_some_and(|name| is_end(provider, name.as_bytes()))
            || ErrorObject::whole(&document)
                .find(&provider.stream_end_fields, Some)
                .is_some()
    })
}

fn is_end(provider: &Provider, name: &[u8]) -> bool {
    provider
        .stream_ends
        .iter()
        .any(|Text(end)| end.as_bytes() == name)
}

/// Reads AWS's binary event stream.
fn read_frames<'a>(provider: &Provider, mut rest: &'a [u8]) -> Reading<'a> {
    let mut ended = provider.stream_ends.is_empty();
    while let Some((headers, payload, after)) = split_frame(rest) {
        if let Some(code) = frame_header(headers, b":exception-type")
            .or_else(|| frame_header(headers, b":error-code"))
        {
            return Reading {
                document: Some(body::parse(payload).unwrap_or_default()),
                frame_code: Some(String::from_utf8_lossy(code).into_owned()),
                ..Reading::default()
            };
        }
        ended |= frame_header(headers, b":event-type").is_some_and(|name| is_end(provider, name));
        rest = after;
    }
    Reading {
        incomplete: !ended || !rest.is_empty(),
        ..Reading::default()
    }
}

/// The length of the whole frames at the start.
pub(super) fn whole_frames(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some((_, _, after)) = split_frame(rest) {
        rest = after;
    }
    bytes.len() - rest.len()
}

/// A frame is its length, its headers' length, a checksum, the headers, the payload and another checksum.
fn split_frame(bytes: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let number =
        |at: usize| usize::try_from(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?)).ok();
    let (frame, after) = bytes.split_at_checked(number(0)?)?;
    let (headers, payload) = frame
        .get(12..frame.len().checked_sub(4)?)?
        .split_at_checked(number(4)?)?;
    // The names of the protocol's own headers start with a colon, which tells a frame from other binary data.
    (headers.get(1) == Some(&b':')).then_some((headers, payload, after))
}

fn frame_header<'a>(mut headers: &'a [u8], wanted: &[u8]) -> Option<&'a [u8]> {
    const STRING: u8 = 7;
    loop {
        let (&name_length, rest) = headers.split_first()?;
        let (name, rest) = rest.split_at_checked(name_length.into())?;
        let (value_length, rest) = rest.strip_prefix(&[STRING])?.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u16::from_be_bytes(*value_length).into())?;
        if name == wanted {
            return Some(value);
        }
        headers = rest;
    }
}

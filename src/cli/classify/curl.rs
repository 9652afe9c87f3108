//! Reads a response as `curl -i` prints it.

use anyhow::{Context, Result};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use crate::classify::take_line;

/// The last response in the text: interim ones, redirects and a proxy's answer to `CONNECT` come before it.
pub(crate) fn parse(text: &[u8]) -> Result<(StatusCode, HeaderMap, &[u8])> {
    let mut rest = text;
    let mut status = std::iter::from_fn(|| take_line(&mut rest))
        .find_map(status_line)
        .context("no status line was found")?;
    loop {
        let headers = take_headers(&mut rest);
        // The text of a real answer may itself start like a response.
        let has_body = status.is_success()
            && headers.contains_key("content-type")
            && headers
                .get("content-length")
                .is_none_or(|length| length != "0");
        let mut after = rest.trim_ascii_start();
        match take_line(&mut after)
            .and_then(status_line)
            .filter(|_| !has_body)
        {
            Some(next) => (status, rest) = (next, after),
            None => return Ok((status, headers, rest)),
        }
    }
}

/// Adds a header unless it is garbage, which must not cost the answer.
pub(super) fn add_header(headers: &mut HeaderMap, name: &[u8], value: &[u8]) {
    if let (Ok(name), Ok(value)) = (
        HeaderName::from_bytes(name.trim_ascii()),
        HeaderValue::from_bytes(value.trim_ascii()),
    ) {
        // A map that is full has thousands of headers already.
        let _ = headers.try_append(name, value);
    }
}

fn take_headers(rest: &mut &[u8]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    // A pasted response may have lost the blank line before its body.
    while !rest.starts_with(b"{") && !rest.starts_with(b"[") {
        let Some(line) = take_line(rest).filter(|line| !line.is_empty()) else {
            break;
        };
        if let Some(colon) = memchr::memchr(b':', line) {
            add_header(&mut headers, &line[..colon], &line[colon + 1..]);
        }
    }
    headers
}

fn status_line(line: &[u8]) -> Option<StatusCode> {
    let mut words = line
        .split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty());
    words.next().filter(|version| {
        version
            .get(..5)
            .is_some_and(|start| start.eq_ignore_ascii_case(b"HTTP/"))
    })?;
    StatusCode::from_bytes(words.next()?).ok()
}

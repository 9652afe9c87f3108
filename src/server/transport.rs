//! Standard input and output. The protocol library stops at the first message that it cannot
//! decode, so those are answered here and never reach it.

use std::io::{self, BufRead, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tower_lsp_server::jsonrpc::{Error, Id, Request, Response};

/// Well above the largest source file that is checked, with JSON's escapes.
const MAX_MESSAGE_BYTES: u64 = 256 << 20;
const MAX_HEADER_BYTES: u64 = 1 << 16;

/// The well-formed messages of standard input.
pub(super) struct Input {
    messages: UnboundedReceiver<Vec<u8>>,
    current: io::Cursor<Vec<u8>>,
}

impl Input {
    pub(super) fn start() -> Self {
        let (sender, messages) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            let mut stdin = io::stdin().lock();
            while let Some(body) = next_body(&mut stdin) {
                let is_open = match validate(&body) {
                    Ok(body) => sender.send(frame(&body)).is_ok(),
                    Err(refusal) => serde_json::to_string(&refusal)
                        .is_ok_and(|answer| write_whole(&frame(&answer)).is_ok()),
                };
                if !is_open {
                    return;
                }
            }
        });
        Self {
            messages,
            current: io::Cursor::default(),
        }
    }
}

/// `None` at the end of the input. A body past the limit comes back empty.
fn next_body(input: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        let read = input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line);
        read.ok().filter(|count| *count > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        // What is left of a message with too short a length runs into the next one's header.
        if let Some((_, value)) = line.rsplit_once("content-length:") {
            length = value.trim().parse::<u64>().ok();
        }
        let Some(length) = length.filter(|_| line.trim().is_empty()) else {
            continue;
        };
        let (mut source, mut body) = (input.take(length), Vec::new());
        if length > MAX_MESSAGE_BYTES {
            io::copy(&mut source, &mut io::sink()).ok()?;
        }
        source.read_to_end(&mut body).ok()?;
        return Some(body);
    }
}

fn validate(body: &[u8]) -> Result<String, Response> {
    // Dropping an edit for one bad character would leave the document wrong from then on.
    let body = mend_surrogates(String::from_utf8_lossy(body).into_owned());
    if serde_json::from_str::<Request>(&body).is_ok()
        || serde_json::from_str::<Response>(&body).is_ok()
    {
        return Ok(body);
    }
    let Ok(value) = serde_json::from_str::<serde_json::Value>(&body) else {
        return Err(Response::from_error(Id::Null, Error::parse_error()));
    };
    let id = serde_json::from_value(value["id"].clone()).unwrap_or(Id::Null);
    Err(Response::from_error(id, Error::invalid_request()))
}

/// Replaces the escape of half a UTF-16 pair, which a JavaScript editor can hold and Rust cannot.
fn mend_surrogates(mut json: String) -> String {
    const ESCAPE: usize = r"\ud83d".len();
    let unit = |json: &str, at: usize| {
        u16::from_str_radix(json.get(at..at + ESCAPE)?.strip_prefix(r"\u")?, 16).ok()
    };
    let mut from = 0;
    while let Some(found) = json
        .as_bytes()
        .get(from..)
        .and_then(|rest| memchr::memchr(b'\\', rest))
    {
        let at = from + found;
        from = at + 2;
        match (unit(&json, at), unit(&json, at + ESCAPE)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => from = at + 2 * ESCAPE,
            (Some(0xD800..0xE000), _) => json.replace_range(at..at + ESCAPE, r"\ufffd"),
            _ => {}
        }
    }
    json
}

fn frame(body: &str) -> Vec<u8> {
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

fn write_whole(messages: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(messages)?;
    stdout.flush()
}

impl AsyncRead for Input {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.current.fill_buf()?.is_empty() {
            let message = ready!(self.messages.poll_recv(context));
            self.current = io::Cursor::new(message.unwrap_or_default());
        }
        Pin::new(&mut self.current).poll_read(context, buffer)
    }
}

/// Writes whole messages only, so that a refusal from the input's thread cannot land inside one.
#[derive(Default)]
pub(super) struct Output {
    pending: Vec<u8>,
}

impl AsyncWrite for Output {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.pending.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(write_whole(&std::mem::take(&mut self.pending)))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_pairs_are_mended() {
        let given = r#""\ud83d\ude00 \ud83d \\ud83d \ude00 \é""#;
        let mended = r#""\ud83d\ude00 \ufffd \\ud83d \ufffd \é""#;
        assert_eq!(mend_surrogates(given.to_owned()), mended);
    }

    #[test]
    fn reading_resumes_at_the_next_header() {
        let mut input =
            &b"noise\r\n\r\ncontent-length: 1\r\n\r\n{}Content-Length: 2\r\nX: y\r\n\r\n[]"[..];
        let bodies: Vec<_> = std::iter::from_fn(|| next_body(&mut input)).collect();
        assert_eq!(bodies, [&b"{"[..], b"[]"]);
    }
}

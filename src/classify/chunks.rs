//! Classifies a stream as its chunks arrive.

use std::fmt;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use memchr::memmem;

use super::{Class, Fault, Reason, Response, Verdict, classify, stream};
use crate::tables::Provider;

/// An event can hold an image. Past this, the stream is not read.
const MAX_PENDING_BYTES: usize = 64 << 20;

/// Finds the error in a stream, or notices that it was cut, keeping only the event that is under way.
///
/// Its verdict is to retry only while nothing has been passed on, since a retry would repeat that output.
///
/// ```
/// use http::{HeaderMap, StatusCode};
/// use retrylint::classify::{Class, StreamClassifier};
/// use retrylint::tables::Tables;
///
/// let tables = Tables::built_in();
/// let anthropic = tables.provider("anthropic").unwrap();
/// let mut stream = StreamClassifier::new(anthropic, StatusCode::OK, &HeaderMap::new());
/// assert!(stream.push(b"event: ping\ndata: {}\n\nevent: error\nda").is_none());
/// let verdict = stream.push(b"ta: {\"error\":{\"type\":\"overloaded_error\"}}\n\n").unwrap();
/// assert_eq!((verdict.class, verdict.retry()), (Class::Overloaded, false));
/// ```
pub struct StreamClassifier<'a> {
    provider: &'a Provider,
    status: StatusCode,
    headers: HeaderMap,
    pending: Vec<u8>,
    format: Option<Format>,
    has_event: bool,
    is_passed_on: bool,
    /// The verdict on the piece with the error, or else on the one with the final event.
    verdict: Option<Verdict>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Events,
    Frames,
    /// It is judged whole, at its end.
    Document,
    TooLarge,
}

impl<'a> StreamClassifier<'a> {
    /// For the response with this status and these headers.
    pub fn new(provider: &'a Provider, status: StatusCode, headers: &HeaderMap) -> Self {
        Self {
            provider,
            status,
            headers: headers.clone(),
            pending: Vec::new(),
            format: None,
            has_event: false,
            is_passed_on: false,
            verdict: None,
        }
    }

    /// Takes a chunk that you will pass on, unless this gives the verdict on an error.
    pub fn push(&mut self, chunk: &[u8]) -> Option<Verdict> {
        let verdict = self.hold(chunk);
        self.is_passed_on |= verdict.is_none() && !chunk.is_empty();
        verdict
    }

    /// The same for a chunk that you keep back, so that a retry stays possible.
    pub fn hold(&mut self, chunk: &[u8]) -> Option<Verdict> {
        if self.failure().is_none() && self.format != Some(Format::TooLarge) {
            // A blank line may have begun in the chunk before.
            let searched = self.pending.len().saturating_sub(1);
            self.pending.extend_from_slice(chunk);
            self.format = self.format.or_else(|| self.choose_format());
            let whole = match self.format {
                Some(Format::Events) => whole_events(&self.pending, searched),
                Some(Format::Frames) => stream::whole_frames(&self.pending),
                _ => 0,
            };
            if whole > 0 {
                self.read(whole);
            }
            if self.pending.len() > MAX_PENDING_BYTES {
                (self.format, self.pending) = (Some(Format::TooLarge), Vec::new());
            }
        }
        self.failure().cloned().map(|verdict| self.settle(verdict))
    }

    /// Whether a whole event with data has arrived.
    pub fn has_event(&self) -> bool {
        self.has_event
    }

    /// The verdict when no more chunks will come.
    pub fn finish(mut self) -> Verdict {
        if self.format == Some(Format::TooLarge) {
            self.headers.remove(CONTENT_TYPE);
        }
        let last = self.classify(&self.pending);
        let is_frame_cut = self.format == Some(Format::Frames) && !self.pending.is_empty();
        let verdict = match self.verdict.take() {
            Some(known) if known.class != Class::Ok || last.class == Class::Ok && !is_frame_cut => {
                known
            }
            _ => last,
        };
        self.settle(verdict)
    }

    /// Also names the format in the headers, so that every piece of the stream is read the same way.
    fn choose_format(&mut self) -> Option<Format> {
        let start = self
            .pending
            .strip_prefix(b"\xef\xbb\xbf")
            .unwrap_or(&self.pending);
        let kind = Response::new(self.status, &self.headers, &[]).content_type();
        let (format, kind) = match start.trim_ascii_start().first()? {
            0xef if start.len() < 3 => return None,
            first if !self.status.is_success() || b"{[".contains(first) => {
                return Some(Format::Document);
            }
            // A frame starts with its length, in four bytes.
            0 => (Format::Frames, "application/vnd.amazon.eventstream"),
            _ if kind.is_empty() || kind.contains("event-stream") => {
                (Format::Events, "text/event-stream")
            }
            _ => return Some(Format::Document),
        };
        self.headers
            .insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        Some(format)
    }

    fn read(&mut self, length: usize) {
        let piece = &self.pending[..length];
        self.has_event |=
            self.format == Some(Format::Frames) || memmem::find(piece, b"data:").is_some();
        let verdict = self.classify(piece);
        if verdict.class != Class::Ok || verdict.is_success() {
            self.verdict = Some(verdict);
        }
        // After a comment, JSON with no `data:` is still read as a part of the stream.
        let is_events = self.format == Some(Format::Events);
        let comment = if is_events { ":\n" } else { "" };
        self.pending.splice(..length, comment.bytes());
    }

    fn classify(&self, piece: &[u8]) -> Verdict {
        classify(
            self.provider,
            &Response::new(self.status, &self.headers, piece),
        )
    }

    fn failure(&self) -> Option<&Verdict> {
        self.verdict.as_ref().filter(|it| it.class != Class::Ok)
    }

    fn settle(&self, verdict: Verdict) -> Verdict {
        let reason = match (verdict.reason, self.is_passed_on) {
            (Reason::IncompleteStream | Reason::IncompleteBody, false) => {
                return Verdict::unanswered(Fault::Connection);
            }
            (Reason::IncompleteBody, true) => Reason::IncompleteStream,
            (Reason::Transient, true) => Reason::PassedOn,
            _ => return verdict,
        };
        Verdict {
            reason,
            wait: None,
            ..verdict
        }
    }
}

/// The length up to the last blank line, which is looked for from `from` on.
fn whole_events(bytes: &[u8], from: usize) -> usize {
    let is_blank_line = |pair: &[u8]| matches!(pair, b"\n\n" | b"\n\r" | b"\r\r");
    let last = bytes[from..].windows(2).rposition(is_blank_line);
    last.map_or(0, |start| from + start + 2)
}

impl fmt::Debug for StreamClassifier<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("StreamClassifier")
            .field("provider", &self.provider.name())
            .field("is_passed_on", &self.is_passed_on)
            .finish_non_exhaustive()
    }
}

//! Reads enough of a body for a verdict, and then hands all of it on.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::StatusCode;
use http::header::CONTENT_ENCODING;
use http_body::{Body, Frame, SizeHint};

use super::Call;
use super::retry::Attempts;
use crate::classify::{Class, Fault, MAX_DOCUMENT_BYTES, Response, StreamClassifier, Verdict};
use crate::tables::Tables;

/// A response's body, byte for byte. It holds the route's slot until it ends or is dropped.
pub struct RetryBody<B: Body> {
    read: VecDeque<Result<Frame<Bytes>, B::Error>>,
    rest: Option<Pin<Box<B>>>,
    call: Option<Call>,
}

/// Judges a response for its call. One that failed gets its [`Verdict`] as an extension.
pub(super) async fn inspect<B: Body<Data = Bytes>>(
    attempts: &mut Attempts,
    tables: &Tables,
    url: &str,
    response: http::Response<B>,
) -> http::Response<RetryBody<B>> {
    let (mut head, body) = response.into_parts();
    let mut body = RetryBody {
        read: VecDeque::new(),
        rest: Some(Box::pin(body)),
        call: None,
    };
    let response = |body| Response::new(head.status, &head.headers, body);
    let kind = response(&[]).content_type();
    let is_readable = head.status == StatusCode::OK && !head.headers.contains_key(CONTENT_ENCODING);
    let is_stream = is_readable && (kind.contains("event-stream") || kind.contains("eventstream"));

    let start = if is_stream {
        let mut stream =
            StreamClassifier::new(tables.provider_of_url(url), head.status, &head.headers);
        body.read_until(|_, chunk| stream.hold(chunk).is_some() || stream.has_event())
            .await
    } else if is_readable && kind.starts_with("application/json") {
        body.read_until(|start, _| is_json_in_parts(start)).await
    } else if head.status.as_u16() >= 400 {
        body.read_until(|_, _| false).await
    } else {
        Vec::new()
    };

    let mut verdict = tables.classify(url, &response(&start));
    let is_broken = body.read.back().is_some_and(Result::is_err);
    if verdict.class == Class::Ok && (is_broken || is_stream && body.rest.is_none()) {
        verdict = Verdict::unanswered(Fault::Connection);
    }
    if verdict.is_success() || verdict.class == Class::Ok && body.rest.is_some() {
        body.call = attempts.succeed().filter(|_| body.rest.is_some());
    } else {
        attempts.fail(Some(&verdict));
        head.extensions.insert(verdict);
    }
    http::Response::from_parts(head, body)
}

/// An array, or one document a line, may be a stream with no end in sight.
fn is_json_in_parts(start: &[u8]) -> bool {
    let mut documents =
        serde_json::Deserializer::from_slice(start).into_iter::<serde::de::IgnoredAny>();
    start.trim_ascii_start().starts_with(b"[")
        || start.ends_with(b"\n")
            && start.trim_ascii_end().ends_with(b"}")
            && matches!(documents.next(), Some(Ok(_)))
}

impl<B: Body<Data = Bytes>> RetryBody<B> {
    /// Reads until the body ends, or `is_enough` says so of all its bytes so far and of the latest.
    async fn read_until(&mut self, mut is_enough: impl FnMut(&[u8], &[u8]) -> bool) -> Vec<u8> {
        let mut start = Vec::new();
        while let Some(rest) = &mut self.rest {
            let frame = poll_fn(|context| rest.as_mut().poll_frame(context)).await;
            let data = frame.as_ref().and_then(|it| it.as_ref().ok()?.data_ref());
            let is_done = data.is_some_and(|data| {
                start.extend_from_slice(data);
                start.len() > MAX_DOCUMENT_BYTES || is_enough(&start, data)
            });
            if !matches!(frame, Some(Ok(_))) {
                self.rest = None;
            }
            self.read.extend(frame);
            if is_done {
                break;
            }
        }
        start
    }
}

impl<B: Body> Unpin for RetryBody<B> {}

impl<B: Body<Data = Bytes>> Body for RetryBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let frame = match (self.read.pop_front(), &mut self.rest) {
            (None, Some(rest)) => ready!(rest.as_mut().poll_frame(context)),
            (frame, _) => frame,
        };
        if !matches!(frame, Some(Ok(_))) {
            self.call = None;
        }
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        let data = self.read.iter().flatten().filter_map(Frame::data_ref);
        let read = SizeHint::with_exact(data.map(|data| data.len() as u64).sum());
        read + self
            .rest
            .as_ref()
            .map_or(SizeHint::with_exact(0), Body::size_hint)
    }
}

impl<B: Body> fmt::Debug for RetryBody<B> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("RetryBody").finish_non_exhaustive()
    }
}

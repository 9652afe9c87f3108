//! The stream classifier.

use http::{HeaderMap, StatusCode};
use proptest::prelude::*;
use retrylint::classify::{Class, Reason, Response, StreamClassifier, classify};
use retrylint::runtime::Retry;

const ERROR: &str = "event: error\ndata: {\"error\":{\"type\":\"overloaded_error\"}}\n\n";

const STREAMS: [(&str, &[u8]); 7] = [
    ("anthropic", b"event: ping\r\ndata: {}\r\n\r\nevent: error\r\ndata: {\"error\":{\"type\":\"overloaded_error\"}}\r\n\r\n"),
    ("anthropic", b"event: ping\rdata: {}\r\revent: message_stop\rdata: {}\r\r"),
    ("openai", b"\xef\xbb\xbfdata: {\"choices\":[]}\n\ndata: [DONE]\n\n: bye\n\n"),
    ("openrouter", b"  \n\n{\"error\":{\"code\":402}}"),
    ("gemini", b"data: {\"candidates\":[{}]}\n\n{\n \"error\": {\n  \"code\": 503\n }\n}\n"),
    ("gemini", b"[{\"candidates\":[]},\n\n{\"error\":{\"code\":429}}]"),
    ("bedrock", b"\0\0\0\x26\0\0\0\x14\0\0\0\0\x0b:event-type\x07\0\x05chunk{}\0\0\0\0\0\0\0\x26\0\0\0\x14\0\0\0\0\x0b:error-code\x07\0\x05Fatal{}\0\0\0\0"),
];

#[test]
fn a_stream_is_retried_only_before_anything_was_passed_on() {
    let retry = Retry::default();
    let provider = retry.tables().provider("anthropic").unwrap();
    for (is_passed_on, on_error, on_cut) in [
        (false, Reason::Transient, Reason::Transient),
        (true, Reason::PassedOn, Reason::IncompleteStream),
    ] {
        let started = || {
            let mut stream = StreamClassifier::new(provider, StatusCode::OK, &HeaderMap::new());
            let take = if is_passed_on {
                StreamClassifier::push
            } else {
                StreamClassifier::hold
            };
            assert_eq!(take(&mut stream, b"event: ping\ndata: {}\n\n"), None);
            stream
        };
        let failed = started().push(ERROR.as_bytes()).unwrap();
        assert_eq!((failed.class, failed.reason), (Class::Overloaded, on_error));
        assert_eq!(started().finish().reason, on_cut);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, ..super::seeded() })]

    #[test]
    fn chunks_get_the_verdict_of_the_whole(
        (provider, body) in prop::sample::select(&STREAMS[..]),
        cut in prop::option::of(any::<prop::sample::Index>()),
        size in 1..40usize,
    ) {
        let body = &body[..cut.map_or(body.len(), |cut| 1 + cut.index(body.len()))];
        let kind = if provider == "bedrock" { "application/vnd.amazon.eventstream" } else { "text/event-stream" };
        let headers = HeaderMap::from_iter([(http::header::CONTENT_TYPE, kind.parse().unwrap())]);
        let retry = Retry::default();
        let provider = retry.tables().provider(provider).unwrap();
        let mut stream = StreamClassifier::new(provider, StatusCode::OK, &headers);
        for chunk in body.chunks(size) {
            stream.push(chunk);
        }
        let (found, whole) = (stream.finish(), classify(provider, &Response::new(StatusCode::OK, &headers, body)));
        prop_assert_eq!((found.class, found.is_success()), (whole.class, whole.is_success()));
    }
}

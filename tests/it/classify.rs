//! The classifier as a library.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderName, StatusCode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use retrylint::classify::{
    Class, Decision, GiveUp, Policy, Reason, Response, Unread, Verdict, classify,
};
use retrylint::tables::Tables;

static TABLES: LazyLock<Tables> = LazyLock::new(Tables::built_in);

const ROWS: &str = include_str!("../data/provider-rows.txt");

/// 2027-01-01T00:00:00Z.
const NOW: Duration = Duration::from_secs(1_798_761_600);

fn verdict(
    provider: &str,
    status: u16,
    headers: &[(&str, &str)],
    body: impl AsRef<[u8]>,
) -> Verdict {
    let headers: HeaderMap = headers
        .iter()
        .filter_map(|(name, value)| {
            Some((name.parse::<HeaderName>().unwrap(), value.parse().ok()?))
        })
        .collect();
    let response = Response::new(
        StatusCode::from_u16(status).unwrap(),
        &headers,
        body.as_ref(),
    );
    classify(
        TABLES.provider(provider).unwrap(),
        &response.received_at(SystemTime::UNIX_EPOCH + NOW),
    )
}

fn rows() -> impl Iterator<Item = (&'static str, u16, &'static str, &'static str)> {
    ROWS.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| {
            let mut parts = line.splitn(4, ' ');
            let mut next = || parts.next().unwrap_or_default();
            (next(), next().parse().unwrap(), next(), next())
        })
}

#[test]
fn every_documented_failure_has_its_class() {
    for (provider, status, class, body) in rows() {
        assert_eq!(
            verdict(provider, status, &[], body).class.to_string(),
            class,
            "{provider} {status} {body}"
        );
    }
}

#[test]
fn a_spend_cap_is_known_behind_any_gateway() {
    let gateway = TABLES.provider_of_url("https://llm.corp.example/v1").name();
    let caps = rows().filter(|&(_, status, class, _)| class == "spend-cap" && status < 500);
    for (_, status, _, body) in caps {
        for provider in [gateway, "hosted", "litellm"] {
            let class = verdict(provider, status, &[], body).class;
            assert_eq!(class, Class::SpendCap, "{provider} {status} {body}");
        }
    }
}

#[test]
fn a_body_that_cannot_be_read_is_named() {
    for (body, unread) in [
        (&b"<html>Too many</html>"[..], Some(Unread::NotJson)),
        (b"\x1f\x8b\x08\x00\xff", Some(Unread::NotJson)),
        (br#"{"error":{"code":"insuff"#, Some(Unread::CutOff)),
        (&vec![b'x'; 9 << 20], Some(Unread::TooLarge)),
        (b"{}", None),
        (b" ", None),
    ] {
        assert_eq!(verdict("openai", 429, &[], body).unread, unread);
    }
}

#[test]
fn a_success_whose_json_is_cut_off_is_no_success() {
    let json = [("content-type", "application/json")];
    let whole = r#" {"id":"a}","data":[{"e":[-1.5e-3,true,null]}],"text":"é\u00e9\""}"#.as_bytes();
    assert!(verdict("openai", 200, &json, whole).is_success());
    for length in 1..whole.len() {
        let cut = verdict("openai", 200, &json, &whole[..length]);
        assert_eq!(cut.reason, Reason::IncompleteBody, "{length}");
    }
    assert!(!verdict("http", 200, &[], "{\"a\":1}\n{\"a\":").is_success());
    for (status, kind, body) in [
        (200, "application/json", ""),
        (200, "application/json", r#"{"score":NaN}"#),
        (200, "application/x-ndjson", "{\"a\":1}\n{\"a\":2}\n"),
        (206, "application/json", r#"{"a":"#),
        (200, "text/plain", r#"{"a":"#),
        (200, "", "[music] hello."),
    ] {
        let found = verdict("http", status, &[("content-type", kind)], body);
        assert!(found.is_success(), "{body}");
    }
}

#[test]
fn waits_come_from_the_first_usable_source() {
    let wait = |provider, headers: &[(&str, &str)], body: &str| {
        verdict(provider, 429, headers, body)
            .wait
            .map(|wait| wait.as_secs_f64())
    };
    for (value, seconds) in [
        (" 2.5 ", Some(2.5)),
        ("86400", Some(86400.0)),
        ("Fri, 01 Jan 2027 00:02:00 GMT", Some(120.0)),
        ("Mon, 01 Jan 2027 00:02:00 GMT", Some(120.0)),
        ("Friday, 01-Jan-27 00:00:30 GMT", Some(30.0)),
        ("Fri Jan  1 00:00:45 2027", Some(45.0)),
        ("Mon Jan 11 00:00:00 2027", Some(864_000.0)),
        ("Sunday, 06-Nov-94 08:49:37 GMT", Some(0.0)),
        ("Thursday, 01-Jan-71 00:00:00 GMT", Some(1_388_534_400.0)),
        ("", None),
        ("-1", None),
        ("inf", None),
        ("in a while", None),
    ] {
        assert_eq!(
            wait("http", &[("retry-after", value)], ""),
            seconds,
            "{value}"
        );
    }
    assert_eq!(
        wait(
            "http",
            &[("retry-after", "9"), ("retry-after-ms", "250")],
            ""
        ),
        Some(0.25)
    );
    assert_eq!(
        wait(
            "http",
            &[("retry-after", "9"), ("retry-after-ms", "-5")],
            ""
        ),
        Some(9.0)
    );
    assert_eq!(
        wait(
            "http",
            &[("x-amz-retry-after", "900"), ("x-ratelimit-reset", "9")],
            ""
        ),
        None
    );
    assert_eq!(
        wait(
            "gemini",
            &[("retry-after", "soon")],
            r#"{"error":{"details":[{},{"retryDelay":"1.5s"}]}}"#
        ),
        Some(1.5)
    );
    let both =
        r#"{"error":{"metadata":{"retry_after_seconds":7},"availability":{"retry_after":-1}}}"#;
    assert_eq!(wait("openrouter", &[], both), Some(7.0));
}

#[test]
fn x_should_retry_only_forbids() {
    let forbidden = verdict(
        "anthropic",
        529,
        &[("x-should-retry", "false"), ("retry-after", "5")],
        "",
    );
    assert_eq!(
        (forbidden.class, forbidden.reason, forbidden.wait),
        (Class::Overloaded, Reason::ServerForbids, None)
    );
    let invited = verdict("anthropic", 400, &[("x-should-retry", "true")], "");
    assert_eq!((invited.should_retry, invited.retry()), (Some(true), false));
}

#[test]
fn limits_are_read_in_each_providers_format() {
    let check = |provider, headers: &[(&str, &str)], body: &str, expected: &str| {
        let limits = verdict(provider, 429, headers, body).limits;
        let shown = limits.iter().map(|l| {
            format!(
                "{} {:?} {:?} {:?} {:?}",
                l.name, l.remaining, l.limit, l.reset, l.window
            )
        });
        assert_eq!(shown.collect::<Vec<_>>(), [expected]);
    };
    let headers = [
        ("x-ratelimit-limit-project-tokens", "9"),
        ("x-ratelimit-reset-project-tokens", "1h6m0s"),
    ];
    check(
        "openai",
        &headers,
        "",
        "project-tokens None Some(9) Some(3960s) None",
    );
    check(
        "openai",
        &[("x-ratelimit-reset-tokens", "17ms")],
        "",
        "tokens None None Some(17ms) None",
    );
    check(
        "groq",
        &[("x-ratelimit-reset-requests", "2m59.56s")],
        "",
        "requests None None Some(179.56s) Some(86400s)",
    );
    let headers = [
        ("x-ratelimit-remaining-tokens", "-1"),
        ("x-rate-limit-reset-tokens", "55"),
    ];
    check("azure", &headers, "", "tokens None None Some(55s) None");
    let headers = [
        ("anthropic-ratelimit-input-tokens-remaining", "0"),
        (
            "anthropic-ratelimit-input-tokens-reset",
            "2027-01-01T00:00:58Z",
        ),
    ];
    check(
        "anthropic",
        &headers,
        "",
        "input-tokens Some(0) None Some(58s) None",
    );
    let copied = r#"{"error":{"metadata":{"headers":{"X-RateLimit-Limit":"20","X-RateLimit-Reset":"1798761660000"}}}}"#;
    check(
        "openrouter",
        &[],
        copied,
        "requests None Some(20) Some(60s) None",
    );
    check(
        "http",
        &[("x-ratelimit-reset", "1798761630")],
        "",
        "requests None None Some(30s) None",
    );
    let headers = [
        ("ratelimit", "\"default\";r=0;t=50, nonsense"),
        ("ratelimit-policy", "\"default\";q=100;w=60"),
    ];
    check(
        "http",
        &headers,
        "",
        "default Some(0) Some(100) Some(50s) Some(60s)",
    );
}

#[test]
fn the_request_id_is_the_providers_own() {
    for (provider, header) in [
        ("openai", "x-request-id"),
        ("azure", "apim-request-id"),
        ("anthropic", "request-id"),
        ("openrouter", "x-generation-id"),
        ("bedrock", "x-amzn-requestid"),
    ] {
        let found = verdict(provider, 500, &[("cf-ray", "ray"), (header, "own")], "").request_id;
        assert_eq!(found.as_deref(), Some("own"), "{provider}");
    }
    let in_body = verdict(
        "anthropic",
        500,
        &[("cf-ray", "ray")],
        r#"{"error":{},"request_id":"own"}"#,
    );
    assert_eq!(in_body.request_id.as_deref(), Some("own"));
}

#[test]
fn a_stream_without_its_final_event_is_incomplete() {
    for (provider, start, end) in [
        (
            "openai",
            "data: {\"choices\":[{\"delta\":{\"content\":\"data: [DONE]\"}}]}\n\n",
            "data: [DONE]",
        ),
        (
            "openai",
            "event: response.created\r\ndata: {}\r\n\r\n",
            "data: {\"type\":\"response.completed\"}",
        ),
        (
            "anthropic",
            "event: ping\ndata: {}\n\n",
            "event: message_stop\ndata: {\"type\":\"message_stop\"}",
        ),
        (
            "gemini",
            "data: {\"candidates\":[{}]}\n\n",
            "data: {\"candidates\":[{\"finishReason\":\"STOP\"}]}",
        ),
        ("openrouter", ": {\"error\":{}}\n\n", "data:[DONE]"),
    ] {
        let reason = |body: &str| {
            verdict(
                provider,
                200,
                &[("content-type", "text/event-stream")],
                body,
            )
            .reason
        };
        let whole = format!("{start}{end}");
        assert_eq!(reason(&whole), Reason::Succeeded, "{whole}");
        for length in 0..whole.len() {
            assert_eq!(
                reason(&whole[..length]),
                Reason::IncompleteStream,
                "{}",
                &whole[..length]
            );
        }
    }
    assert!(
        verdict("http", 200, &[], "data: {}\n\n").is_success(),
        "no final event is known"
    );
}

#[test]
fn text_that_starts_like_an_event_is_complete() {
    assert!(
        verdict(
            "openai",
            200,
            &[("content-type", "text/plain")],
            "data: a transcript"
        )
        .is_success()
    );
}

#[test]
fn a_redirect_is_neither_retried_nor_a_success() {
    assert_eq!(
        verdict("http", 301, &[], r#"{"error":"moved"}"#).reason,
        Reason::NotFinal
    );
}

#[test]
fn an_event_may_span_lines() {
    let body = "event: error\r\ndata: {\"code\":\r\ndata: \"slow_down\"}\r\n\r\n";
    for body in [body.to_owned(), body.replace('\n', "")] {
        assert_eq!(verdict("openai", 200, &[], body).class, Class::Acceleration);
    }
}

#[test]
fn bedrock_has_its_code_in_a_header_or_a_frame() {
    let headers = [(
        "x-amzn-errortype",
        "com.amazon#ModelNotReadyException:http://example.com/#a",
    )];
    assert_eq!(
        verdict("bedrock", 429, &headers, "").class,
        Class::Overloaded
    );

    let frame = |name: &str, value: &str| {
        let length = |text: &str| u8::try_from(text.len()).unwrap();
        let header = [
            &[length(name)],
            name.as_bytes(),
            &[7, 0, length(value)],
            value.as_bytes(),
        ]
        .concat();
        let size = u8::try_from(header.len()).unwrap();
        [
            &[0, 0, 0, size + 18, 0, 0, 0, size, 0, 0, 0, 0],
            &header[..],
            b"{}\0\0\0\0",
        ]
        .concat()
    };
    let after_start = |last: Vec<u8>| {
        verdict(
            "bedrock",
            200,
            &[],
            [frame(":event-type", "messageStart"), last].concat(),
        )
    };
    assert_eq!(
        after_start(frame(":exception-type", "throttlingException")).class,
        Class::RateLimit
    );
    assert_eq!(
        after_start(frame(":event-type", "messageStop")).reason,
        Reason::Succeeded
    );
    assert_eq!(after_start(Vec::new()).reason, Reason::IncompleteStream);
}

#[test]
fn a_huge_or_deep_body_falls_back_to_the_status() {
    let huge = format!(
        r#"{{"error":{{"code":"insufficient_quota","message":"{}"}}}}"#,
        "x".repeat(9 << 20)
    );
    for body in [huge, "[".repeat(100_000), r#"{"error":"#.repeat(100_000)] {
        assert_eq!(verdict("openai", 429, &[], body).class, Class::RateLimit);
    }
}

#[test]
fn the_default_policy_backs_off_and_stops_without_a_pause() {
    let failure = verdict("http", 500, &[], "");
    let decide = |attempt| Policy::default().decide(&failure, attempt, Duration::ZERO);
    for (attempt, seconds) in [(1, 1.0), (2, 2.0), (3, 4.0)] {
        let Decision::Wait(pause) = decide(attempt) else {
            panic!("gave up after {attempt}")
        };
        assert!(
            (seconds * 0.75..=seconds).contains(&pause.as_secs_f64()),
            "{pause:?}"
        );
    }
    assert!((0..9).any(|_| decide(3) != decide(3)), "no jitter");
    assert_eq!(decide(4), Decision::GiveUp(GiveUp::Attempts { made: 4 }));

    let unpaid = Policy::default().decide(&verdict("http", 402, &[], ""), 1, Duration::ZERO);
    assert_eq!(
        unpaid,
        Decision::GiveUp(GiveUp::NotRetryable {
            class: Class::SpendCap,
            reason: Reason::Permanent
        })
    );
}

fn duration() -> impl Strategy<Value = Duration> {
    prop_oneof![
        6 => (0..200_000u64).prop_map(Duration::from_millis),
        1 => (0..9u64).prop_map(Duration::from_nanos),
        1 => any::<u64>().prop_map(Duration::from_secs),
        1 => Just(Duration::MAX),
    ]
}

fn header() -> impl Strategy<Value = (&'static str, String)> {
    let names = vec![
        "retry-after",
        "retry-after-ms",
        "content-type",
        "x-amzn-errortype",
        "ratelimit",
        "x-ratelimit-reset",
        "x-ratelimit-reset-tokens",
        "anthropic-ratelimit-tokens-reset",
    ];
    let value = prop_oneof![
        "\\PC{0,12}",
        "-?[0-9]{1,25}(\\.[0-9]{1,12})?(e[0-9]{1,3}|h|ms|s)?",
        "Fri, [0-3][0-9][ -]Feb[ -]-?[0-9]{2,5} [0-2][0-9]:00:[56]0 GMT",
        "[0-9]{4}-12-31T23:59:60Z",
        "\"a\";[rtqw]=[0-9]{1,22}",
        "text/event-stream|application/vnd.amazon.eventstream",
    ];
    (prop::sample::select(names), value)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_responses_never_panic(
        (provider, _, _, body) in prop::sample::select(rows().collect::<Vec<_>>()),
        status in prop_oneof![Just(200), Just(429), 100..1000u16],
        headers in prop::collection::vec(header(), 0..4),
        place in any::<prop::sample::Index>(),
        noise in prop::collection::vec(prop_oneof![Just(0), Just(b'\n'), any::<u8>()], 0..20),
        keeps_end in any::<bool>(),
    ) {
        let (start, end) = body.as_bytes().split_at(place.index(body.len() + 1));
        let body = [start, &noise, if keeps_end { end } else { &[] }].concat();
        let headers: Vec<_> = headers.iter().map(|(name, value)| (*name, value.as_str())).collect();
        let verdict = verdict(provider, status, &headers, body);
        prop_assert!(verdict.retry() || verdict.wait.is_none());
        prop_assert!(status < 400 || verdict.class != Class::Ok);
    }

    #[test]
    fn a_pause_is_never_short_of_the_servers_wait_or_past_the_deadline(
        [deadline, first_pause, max_pause, elapsed] in prop::array::uniform4(duration()),
        wait in prop::option::of(duration()),
        max_attempts in prop_oneof![0..9u32, Just(u32::MAX)],
        attempt in prop_oneof![0..9u32, any::<u32>()],
    ) {
        let mut failure = verdict("http", 429, &[], "");
        failure.wait = wait;
        let left = deadline.saturating_sub(elapsed);
        let policy = Policy { max_attempts, deadline, first_pause, max_pause };
        match policy.decide(&failure, attempt, elapsed) {
            Decision::Wait(pause) => {
                prop_assert!(attempt < max_attempts && pause < left);
                prop_assert!(wait.map_or(pause <= max_pause, |wait| pause >= wait));
            }
            Decision::GiveUp(_) => prop_assert!(attempt >= max_attempts || wait.unwrap_or(max_pause) >= left),
        }
    }
}

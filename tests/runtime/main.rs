//! Tests of the runtime, which build without the linter.

mod adapters;
mod route;
mod stream;

use http::{HeaderMap, StatusCode};
use proptest::test_runner::{Config, RngSeed};
use retrylint::classify::{Response, Verdict};
use retrylint::runtime::Retry;
use retrylint::tables::Tables;

fn verdict(status: u16, retry_after: Option<u32>) -> Verdict {
    let headers: HeaderMap = retry_after
        .map(|it| (http::header::RETRY_AFTER, it.into()))
        .into_iter()
        .collect();
    let response = Response::new(StatusCode::from_u16(status).unwrap(), &headers, b"");
    Retry::default().tables().classify("", &response)
}

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

#[test]
fn tables_load_from_a_string() {
    let table =
        "name = 'acme'\nhosts = ['acme.test']\n[[failure]]\nclass = 'spend-cap'\nstatus = [429]";
    let tables: Tables = table.parse().unwrap();
    let headers = HeaderMap::from_iter([("x-request-id".parse().unwrap(), 7.into())]);
    let response = Response::new(StatusCode::TOO_MANY_REQUESTS, &headers, b"hush");
    assert_eq!(
        tables
            .classify("https://acme.test/v1", &response)
            .to_string(),
        "spend-cap: waiting does not help (request 7)"
    );
    assert_eq!(format!("{response:?}"), "Response { status: 429, .. }");
    let error = tables
        .with_text("name = 'b'\nhots = []")
        .unwrap_err()
        .to_string();
    assert!(error.starts_with("<text>:2: in `hots`"), "{error}");
}

//! The time for one verdict beside a bare `serde_json` parse of the same body.
//!
//! `cargo bench --no-default-features --bench classify`

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::Instant;

use http::{HeaderMap, StatusCode};
use retrylint::classify::{Response, classify};
use retrylint::tables::Tables;
use serde::Deserialize;
use serde_json::Value;

const ROUNDS: usize = 200;
const CALLS: u32 = 100;

#[derive(Deserialize)]
struct Case {
    id: String,
    provider: String,
    status: u16,
    headers: BTreeMap<String, String>,
    body: String,
}

fn main() {
    let tables = Tables::built_in();
    let mut results = Vec::new();
    for line in include_str!("../tests/data/responses.jsonl").lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let body = case.body.as_bytes();
        // A body that is not JSON has no parse to compare with.
        if serde_json::from_slice::<Value>(body).is_err() {
            continue;
        }
        let provider = tables.provider(&case.provider).unwrap();
        let headers: HeaderMap = case
            .headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        let status = StatusCode::from_u16(case.status).unwrap();

        // The two alternate and the best round counts, so that a busy machine changes neither.
        let (mut verdict, mut parse) = (f64::MAX, f64::MAX);
        for _ in 0..ROUNDS {
            verdict = verdict.min(nanoseconds(|| {
                classify(
                    provider,
                    &Response::new(status, black_box(&headers), black_box(body)),
                )
            }));
            parse = parse.min(nanoseconds(|| {
                serde_json::from_slice::<Value>(black_box(body))
            }));
        }
        results.push((case.id, verdict, parse));
    }

    results.sort_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)));
    let count = f64::from(u32::try_from(results.len()).unwrap());
    let (verdicts, parses) = results.iter().fold((0.0, 0.0), |sum, result| {
        (sum.0 + result.1, sum.1 + result.2)
    });
    results.push((format!("mean of {count}"), verdicts / count, parses / count));
    println!(
        "{:<24} {:>10} {:>10} {:>6}",
        "response", "verdict ns", "parse ns", "ratio"
    );
    for (id, verdict, parse) in results {
        println!(
            "{id:<24} {verdict:>10.0} {parse:>10.0} {:>6.2}",
            verdict / parse
        );
    }
}

fn nanoseconds<T>(work: impl Fn() -> T) -> f64 {
    let start = Instant::now();
    for _ in 0..CALLS {
        black_box(work());
    }
    start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
}

//! The fixes to a layer's count and to its attempts.

use super::{LOOP, assert_refused, fixed};

const TIMEOUT: &str = "missing-timeout";
const UNBOUNDED: &str = "unbounded-retry";

const RUST: &str = r#"
use std::time::Duration;

pub async fn fetch(url: &str) -> anyhow::Result<String> {
    let client = reqwest::Client::new();
    for attempt in 0..4 {
        match client.get(url).send().await {
            Ok(answer) => return Ok(answer.text().await?),
            Err(_) => tokio::time::sleep(Duration::from_secs(1 << attempt)).await,
        }
    }
    anyhow::bail!("gave up")
}
"#;

#[test]
fn a_timeout_is_given_only_where_the_request_shows_its_length() {
    let model = LOOP.replace("get(url)", "post('https://api.openai.com/v1/responses')");
    assert!(fixed(TIMEOUT, &model).contains("timeout=600"));
    assert_refused(TIMEOUT, &LOOP.replace("get(url)", "post(url)"), "how long");
    let token = RUST.replace(
        "get(url)",
        "post(\"https://api.openai.com/oauth/token\").form(&[])",
    );
    assert!(fixed(TIMEOUT, &token).contains("from_secs(60)"));
}

#[test]
fn a_timeout_is_not_put_on_what_may_be_a_stream() {
    assert!(fixed(TIMEOUT, RUST).contains(".timeout(Duration::from_secs(60)).send()"));
    for reading in [
        "follow(answer.bytes_stream()).await",
        "follow(answer).await",
    ] {
        assert_refused(
            TIMEOUT,
            &RUST.replace("answer.text().await", reading),
            "stream",
        );
    }
    assert_refused(
        TIMEOUT,
        &LOOP.replace("get(url)", "get(url, stream=True)"),
        "stream",
    );
}

const ENDLESS: &str = "\
import time

import requests


def fetch(url, limit=None):
    while True:
        try:
            return requests.get(url, timeout=10)
        except requests.ConnectionError:
            database.roll_back()
            print('trying again')
            time.sleep(1)
";

#[test]
fn a_limit_comes_after_a_handlers_work_and_before_it_announces_a_try() {
    let text = fixed(UNBOUNDED, ENDLESS);
    let words: Vec<_> = text.split_whitespace().collect();
    let expected = "roll_back() if retries >= 4: raise retries += 1 print(";
    assert!(words.join(" ").contains(expected), "{text}");
}

#[test]
fn a_limit_that_callers_may_set_is_not_overridden() {
    let app = ENDLESS.replace(
        "while True",
        "tried = 0\n    while limit is None or tried < limit",
    );
    let app = app.replace("database.roll_back()", "tried += 1");
    assert_refused(UNBOUNDED, &app, "test of its own");
}

#[test]
fn a_spend_cap_has_no_fix() {
    let request = "post('https://api.openai.com/v1/responses', timeout=10).raise_for_status()";
    let app = ENDLESS
        .replace("get(url, timeout=10)", request)
        .replace("ConnectionError", "HTTPError");
    assert_refused("retry-on-spend-cap", &app, "this rule has no fix");
}

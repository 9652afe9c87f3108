//! Posts JSON with reqwest, retrying as the classifier and the policy say.
//!
//! `cargo run --example reqwest_retry -- URL JSON [PROVIDER]`, with any key in `API_KEY`.

use std::env;
use std::error::Error;
use std::time::{Duration, Instant};

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, StatusCode};
use retrylint::classify::{Decision, Policy, Response, classify};
use retrylint::tables::{Provider, Tables};

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(60);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut args = env::args().skip(1);
    let (url, json) = args
        .next()
        .zip(args.next())
        .ok_or("usage: reqwest_retry URL JSON [PROVIDER]")?;
    let tables = Tables::built_in();
    let provider = match args.next() {
        Some(name) => tables.provider(&name).ok_or("unknown provider")?,
        None => tables.provider_of_url(&url),
    };
    let answer = post(&Client::new(), provider, &url, &json).await?;
    println!("{}", String::from_utf8_lossy(&answer));
    Ok(())
}

async fn post(
    client: &Client,
    provider: &Provider,
    url: &str,
    json: &str,
) -> Result<Vec<u8>, Box<dyn Error>> {
    let policy = Policy::default();
    let started = Instant::now();
    let mut attempt = 0;
    loop {
        attempt += 1;
        // The policy keeps the pauses within the deadline, and this timeout keeps the attempts there.
        let timeout = ATTEMPT_TIMEOUT.min(policy.deadline.saturating_sub(started.elapsed()));
        let (decision, failure) = match send(client, url, json, timeout).await {
            Ok((status, headers, body)) => {
                let verdict = classify(provider, &Response::new(status, &headers, &body));
                if verdict.is_success() {
                    return Ok(body);
                }
                (
                    policy.decide(&verdict, attempt, started.elapsed()),
                    status.to_string(),
                )
            }
            Err(error) if error.is_builder() => return Err(error.into()),
            // The URL is left out because its query may hold a key.
            Err(error) => (
                policy.decide_unanswered(attempt, started.elapsed()),
                error.without_url().to_string(),
            ),
        };
        match decision {
            Decision::Wait(pause) => tokio::time::sleep(pause).await,
            Decision::GiveUp(why) => return Err(format!("{failure}: {why}").into()),
        }
    }
}

async fn send(
    client: &Client,
    url: &str,
    json: &str,
    timeout: Duration,
) -> reqwest::Result<(StatusCode, HeaderMap, Vec<u8>)> {
    let mut request = client
        .post(url)
        .timeout(timeout)
        .header(CONTENT_TYPE, "application/json")
        .body(json.to_owned());
    if let Ok(key) = env::var("API_KEY") {
        request = request.bearer_auth(key);
    }
    let response = request.send().await?;
    let (status, headers) = (response.status(), response.headers().clone());
    Ok((status, headers, response.bytes().await?.into()))
}

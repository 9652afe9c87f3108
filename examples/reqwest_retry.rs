//! Posts JSON with reqwest, through the retry middleware.
//!
//! `cargo run --features reqwest-middleware --example reqwest_retry -- URL JSON`, with any key in `API_KEY`.

use std::env;
use std::error::Error;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use retrylint::classify::Verdict;
use retrylint::runtime::{Retry, Route};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut args = env::args().skip(1);
    let (url, json) = args
        .next()
        .zip(args.next())
        .ok_or("usage: reqwest_retry URL JSON")?;

    let client = reqwest::Client::builder()
        .timeout(Duration::from_secs(60))
        .build()?;
    let client = reqwest_middleware::ClientBuilder::new(client)
        .with(Retry::default().with_route(Route::default()))
        .build();

    let mut request = client
        .post(url)
        .header(CONTENT_TYPE, "application/json")
        .body(json);
    if let Ok(key) = env::var("API_KEY") {
        request = request.bearer_auth(key);
    }
    let response = request.send().await?;
    if let Some(failure) = response.extensions().get::<Verdict>() {
        return Err(failure.to_string().into());
    }
    println!("{}", response.text().await?);
    Ok(())
}

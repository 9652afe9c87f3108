//! With no time to spend, backoff makes one attempt.

use std::time::Duration;

use backoff::ExponentialBackoffBuilder;

async fn entry() -> reqwest::Result<String> {
    let client = reqwest::Client::new();
    let policy = ExponentialBackoffBuilder::new()
        .with_max_elapsed_time(Some(Duration::ZERO))
        .build();
    backoff::future::retry(policy, || async { Ok(fetch(&client).await?) }).await
}

async fn fetch(client: &reqwest::Client) -> reqwest::Result<String> {
    client
        .get(url())
        .send()
        .await?
        .error_for_status()?
        .text()
        .await
}

fn url() -> String {
    std::env::var("BASE_URL").expect("BASE_URL names the test server")
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("{:?}", entry().await);
}

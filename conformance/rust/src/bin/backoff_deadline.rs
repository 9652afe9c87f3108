//! backoff gives up rather than sleep past its deadline, which leaves time for one pause.

use std::time::Duration;

use backoff::ExponentialBackoffBuilder;

async fn entry() -> reqwest::Result<String> {
    let client = reqwest::Client::new();
    let policy = ExponentialBackoffBuilder::new()
        .with_initial_interval(Duration::from_millis(400))
        .with_multiplier(2.0)
        .with_randomization_factor(0.0)
        .with_max_elapsed_time(Some(Duration::from_millis(1150)))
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

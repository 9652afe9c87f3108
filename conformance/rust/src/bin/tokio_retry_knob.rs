//! tokio-retry's `take` counts retries.

use tokio_retry::strategy::FixedInterval;
use tokio_retry::Retry;

async fn entry() -> reqwest::Result<String> {
    let client = reqwest::Client::new();
    Retry::start(FixedInterval::from_millis(1).take(2), || fetch(&client)).await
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

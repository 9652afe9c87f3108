//! tokio-retry2's `take` counts retries, and `?` makes an error transient.

use tokio_retry2::strategy::FixedInterval;
use tokio_retry2::Retry;

async fn entry() -> reqwest::Result<String> {
    let client = reqwest::Client::new();
    Retry::spawn(FixedInterval::from_millis(1).take(2), || async {
        Ok(fetch(&client).await?)
    })
    .await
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

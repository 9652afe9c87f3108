//! backon, with a count and a filter.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};

async fn entry() -> reqwest::Result<String> {
    let client = reqwest::Client::new();
    (|| fetch(&client))
        .retry(
            ConstantBuilder::default()
                .with_delay(Duration::from_millis(1))
                .with_max_times(5),
        )
        .when(|error| {
            error
                .status()
                .is_some_and(|status| status.is_server_error())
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

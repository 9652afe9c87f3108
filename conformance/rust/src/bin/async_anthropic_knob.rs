//! The statuses that async-anthropic retries, with a deadline that leaves time for one pause.

use std::time::Duration;

use async_anthropic::errors::AnthropicError;
use async_anthropic::types::CreateMessagesRequestBuilder;
use async_anthropic::Client;
use backoff::ExponentialBackoffBuilder;

async fn entry() -> Result<(), AnthropicError> {
    let policy = ExponentialBackoffBuilder::new()
        .with_initial_interval(Duration::from_millis(400))
        .with_multiplier(2.0)
        .with_randomization_factor(0.0)
        .with_max_elapsed_time(Some(Duration::from_millis(1150)))
        .build();
    let client = Client::builder()
        .base_url(url())
        .api_key("dummy")
        .backoff(policy)
        .build()
        .expect("a client");
    let request = CreateMessagesRequestBuilder::default()
        .model("claude")
        .messages(Vec::new())
        .build()
        .expect("a request");
    client.messages().create(request).await?;
    Ok(())
}

fn url() -> String {
    std::env::var("BASE_URL").expect("BASE_URL names the test server")
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("{:?}", entry().await);
}

//! The Anthropic SDK, with a count on the client.

use std::time::Duration;

use anthropic::types::messages::{MessageCreateParams, MessageParam, Model};
use anthropic::Client;

async fn entry() -> anthropic::Result<()> {
    let client = Client::builder()
        .base_url(url())
        .api_key("dummy")
        .initial_retry_delay(Duration::from_millis(1))
        .max_retries(4)
        .build()?;
    let params = MessageCreateParams::new(Model::ClaudeOpus5_6, [MessageParam::user("Hello")], 16);
    client.messages().create(params).await?;
    Ok(())
}

fn url() -> String {
    std::env::var("BASE_URL").expect("BASE_URL names the test server")
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("{:?}", entry().await);
}

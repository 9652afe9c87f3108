//! claudius's built-in retries.

use claudius::{Anthropic, KnownModel, MessageCreateParams};

async fn entry() -> claudius::Result<()> {
    let client = Anthropic::new(Some("dummy".to_string()))?.with_base_url(url());
    client
        .send(MessageCreateParams::simple(
            "Hello",
            KnownModel::ClaudeHaiku45,
        ))
        .await?;
    Ok(())
}

fn url() -> String {
    std::env::var("BASE_URL").expect("BASE_URL names the test server")
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("{:?}", entry().await);
}

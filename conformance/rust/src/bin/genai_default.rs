//! genai retries no status.

use genai::chat::ChatRequest;
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ServiceTarget};

async fn entry() -> genai::Result<()> {
    let client = Client::builder()
        .with_service_target_resolver_fn(|target: ServiceTarget| {
            Ok(ServiceTarget {
                endpoint: Endpoint::from_owned(format!("{}/", url())),
                auth: AuthData::from_single("dummy"),
                ..target
            })
        })
        .build()?;
    client
        .exec_chat("gpt-4o-mini", ChatRequest::from_user("Hello"), None)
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

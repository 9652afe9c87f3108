//! async-openai's policy for tower, with its default count.

use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use async_openai::middleware::retry::SimpleRetryPolicy;
use async_openai::middleware::ReqwestService;
use async_openai::types::chat::CreateChatCompletionRequest;
use async_openai::Client;
use tower::ServiceBuilder;

async fn entry() -> Result<String, OpenAIError> {
    let config = OpenAIConfig::new()
        .with_api_base(url())
        .with_api_key("dummy");
    let service = ServiceBuilder::new()
        .retry(SimpleRetryPolicy::default())
        .service(ReqwestService::new(reqwest::Client::new()));
    let client = Client::with_config(config).with_http_service(service);
    let answer = client
        .chat()
        .create(CreateChatCompletionRequest::default())
        .await?;
    Ok(answer.id)
}

fn url() -> String {
    std::env::var("BASE_URL").expect("BASE_URL names the test server")
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("{:?}", entry().await);
}

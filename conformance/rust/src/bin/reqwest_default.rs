//! reqwest retries no status.

async fn entry() -> reqwest::Result<String> {
    reqwest::Client::new()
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

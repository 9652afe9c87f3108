//! reqwest's own policy, with its default count.

async fn entry() -> reqwest::Result<String> {
    let policy =
        reqwest::retry::for_host("127.0.0.1").classify_fn(|outcome| match outcome.status() {
            Some(status) if status.is_server_error() => outcome.retryable(),
            _ => outcome.success(),
        });
    let client = reqwest::Client::builder().retry(policy).build()?;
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

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Client, Response};
use tokio_retry::strategy::ExponentialBackoff;
use tokio_retry::Retry;

pub async fn fetch(url: &str) -> reqwest::Result<Response> {
    let client = Client::new();
    (|| async { client.get(url).send().await })
        .retry(ExponentialBuilder::default().without_max_times())
        .await
}

pub async fn download(url: &str) -> reqwest::Result<Response> {
    let client = Client::new();
    let pauses = ExponentialBackoff::from_millis(100);
    Retry::start(pauses, || client.get(url).send()).await
}

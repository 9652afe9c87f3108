use std::time::Duration;

use reqwest::{Client, Response};

pub async fn fetch(url: &str) -> reqwest::Result<Response> {
    let client = Client::new();
    let mut last = None;
    for attempt in 0..14 {
        match client.get(url).send().await {
            Ok(response) => return Ok(response),
            Err(error) => {
                last = Some(error);
                // Give the server a moment.
                std::thread::sleep(Duration::from_secs(1 << attempt));
            }
        }
    }
    Err(last.expect("there was a try"))
}

pub async fn connect(url: &str) -> Result<Response, reqwest::Error> {
    let client = Client::new();
    loop {
        match client.get(url).send().await {
            Ok(response) => return Ok(response),
            Err(_) => tokio::time::sleep(Duration::from_millis(500)).await,
        }
    }
}

pub async fn ask(request: String) -> reqwest::Result<String> {
    let client = Client::new();
    let mut attempt = 0;
    loop {
        let response = client
            .post("https://api.anthropic.com/v1/messages")
            .body(request.clone())
            .send()
            .await?;
        let status = response.status().as_u16();
        let body = response.text().await?;
        if !matches!(status, 429 | 500 | 503) || attempt == 3 {
            return Ok(body);
        }
        attempt += 1;
        tokio::time::sleep(Duration::from_secs(attempt)).await;
    }
}

use std::time::Duration;

use reqwest::{Client, Response};

async fn publish(client: &Client, digest: &str) -> reqwest::Result<Response> {
    let mut attempt = 1;
    loop {
        let request = client.put("https://digest.example.com/today");
        match request.body(digest.to_owned()).send().await {
            Err(error) if error.is_connect() && attempt < 4 => {
                std::thread::sleep(Duration::from_secs(attempt));
                attempt += 1;
            }
            outcome => return outcome?.error_for_status(),
        }
    }
}

#[tokio::main]
async fn main() -> reqwest::Result<()> {
    let client = Client::builder().timeout(Duration::from_secs(10)).build()?;
    publish(&client, "nothing new today").await?;
    Ok(())
}

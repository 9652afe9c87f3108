//! tower goes again for as long as the policy says so.

use std::future::{ready, Ready};

use reqwest::{Error, Response};
use tower::retry::Policy;
use tower::{ServiceBuilder, ServiceExt};

async fn entry() -> reqwest::Result<String> {
    let client = reqwest::Client::new();
    let service = ServiceBuilder::new()
        .retry(Retries { left: 2 })
        .service_fn(|target: String| client.get(target).send());
    service
        .oneshot(url())
        .await?
        .error_for_status()?
        .text()
        .await
}

#[derive(Clone)]
struct Retries {
    left: u32,
}

impl Policy<String, Response, Error> for Retries {
    type Future = Ready<()>;

    fn retry(
        &mut self,
        _: &mut String,
        result: &mut Result<Response, Error>,
    ) -> Option<Self::Future> {
        let is_passing = result
            .as_ref()
            .is_ok_and(|response| response.status().is_server_error());
        if !is_passing || self.left == 0 {
            return None;
        }
        self.left -= 1;
        Some(ready(()))
    }

    fn clone_request(&mut self, target: &String) -> Option<String> {
        Some(target.clone())
    }
}

fn url() -> String {
    std::env::var("BASE_URL").expect("BASE_URL names the test server")
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("{:?}", entry().await);
}

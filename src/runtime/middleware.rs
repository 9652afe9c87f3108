//! [`Retry`] as a middleware for reqwest.

use http::Extensions;
use reqwest_middleware::reqwest::{Body, Request, Response, ResponseBuilderExt};
use reqwest_middleware::{Error, Middleware, Next, Result};

use super::Retry;
use super::body::inspect;
use super::retry::Attempts;
use crate::classify::{Fault, Verdict};

/// The last response or error comes back as it was. If the route let no attempt through, the error is a
/// [`GiveUp`](crate::classify::GiveUp). A request whose body is a stream is sent once.
#[async_trait::async_trait]
impl Middleware for Retry {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        let mut retry = self.clone();
        if request.try_clone().is_none() {
            retry.policy.max_attempts = 1;
        }
        let mut attempts = Attempts::new(&retry);
        let (mut spare, mut last) = (Some(request), None);
        while let Some(request) = spare
            && attempts.next().await
        {
            spare = request.try_clone();
            last = Some(match next.clone().run(request, extensions).await {
                Ok(response) => Ok(self.inspect(&mut attempts, response).await),
                Err(error) => {
                    attempts.fail(fault(&error).map(Verdict::unanswered).as_ref());
                    Err(error)
                }
            });
        }
        last.unwrap_or_else(|| Err(Error::middleware(attempts.why())))
    }
}

impl Retry {
    async fn inspect(&self, attempts: &mut Attempts, response: Response) -> Response {
        let url = response.url().clone();
        let response = http::Response::<Body>::from(response);
        let mut response = inspect(attempts, self.tables(), url.as_str(), response).await;
        // Only a builder can give a response its URL back.
        if let Some(with_url) = http::Response::builder().url(url).extensions_ref() {
            response.extensions_mut().extend(with_url.clone());
        }
        response.map(Body::wrap).into()
    }
}

fn fault(error: &Error) -> Option<Fault> {
    if error.is_timeout() {
        return Some(Fault::Timeout);
    }
    error.is_request().then_some(Fault::Connection)
}

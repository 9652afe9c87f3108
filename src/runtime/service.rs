//! [`Retry`] as a layer for tower.

use std::error::Error;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::Body;
use tower_layer::Layer;
use tower_service::Service;

use super::body::inspect;
use super::retry::Attempts;
use super::{Retry, RetryBody};
use crate::classify::{Fault, Verdict};

type BoxError = Box<dyn Error + Send + Sync>;

/// Retries a service that answers with HTTP responses. Any error of its calls is taken for a failed connection.
///
/// The last response or error comes back as it was. If the route let no attempt through, the error is a
/// [`GiveUp`](crate::classify::GiveUp).
#[derive(Clone, Debug)]
pub struct RetryService<S> {
    retry: Retry,
    inner: S,
}

impl<S> Layer<S> for Retry {
    type Service = RetryService<S>;

    fn layer(&self, inner: S) -> RetryService<S> {
        RetryService {
            retry: self.clone(),
            inner,
        }
    }
}

impl<S, Request, B> Service<Request> for RetryService<S>
where
    S: Service<Request, Response = http::Response<B>, Error: Into<BoxError>, Future: Send>,
    S: Clone + Send + 'static,
    Request: Clone + Send + 'static,
    B: Body<Data = Bytes, Error: Send> + Send + 'static,
{
    type Response = http::Response<RetryBody<B>>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    /// Each attempt waits for the inner service, so that a call in the route's queue reserves nothing there.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let Self { retry, mut inner } = self.clone();
        Box::pin(async move {
            let mut attempts = Attempts::new(&retry);
            let mut last = None;
            while attempts.next().await {
                poll_fn(|context| inner.poll_ready(context).map_err(Into::into)).await?;
                let sent = inner.call(request.clone()).await.map_err(Into::into);
                last = Some(match sent {
                    Ok(response) => Ok(inspect(&mut attempts, retry.tables(), "", response).await),
                    Err(error) => {
                        attempts.fail(Some(&Verdict::unanswered(Fault::Connection)));
                        Err(error)
                    }
                });
            }
            last.unwrap_or_else(|| Err(attempts.why().into()))
        })
    }
}

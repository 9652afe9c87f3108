//! Drives a call on tokio.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Poll, ready};

use tokio::time::{Instant, sleep};

use super::{Admission, Call, Route};
use crate::classify::{Decision, GiveUp, Policy, Verdict};
use crate::tables::Tables;

static BUILT_IN: LazyLock<Arc<Tables>> = LazyLock::new(Arc::default);

/// Retries by the classifier's verdicts. It is also a `reqwest_middleware::Middleware` and a `tower::Layer`.
///
/// The deadline never interrupts an attempt, so give the client a timeout.
///
/// ```
/// use retrylint::classify::{Fault, Verdict};
/// use retrylint::runtime::{Retry, Route};
///
/// # async fn ask() -> std::io::Result<u8> { Ok(7) }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let retry = Retry::default().with_route(Route::default());
/// let answer = retry.run(ask, |_| Some(Verdict::unanswered(Fault::Connection))).await;
/// assert_eq!(answer.unwrap(), 7);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Retry {
    pub(super) policy: Policy,
    route: Option<Route>,
    tables: Arc<Tables>,
}

impl Retry {
    /// Retries with the built-in tables, and shares nothing with other callers.
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            route: None,
            tables: Arc::clone(&BUILT_IN),
        }
    }

    /// Sends every attempt through this route.
    #[must_use]
    pub fn with_route(self, route: Route) -> Self {
        Self {
            route: Some(route),
            ..self
        }
    }

    /// Reads responses with a team's own tables.
    #[must_use]
    pub fn with_tables(self, tables: impl Into<Arc<Tables>>) -> Self {
        Self {
            tables: tables.into(),
            ..self
        }
    }

    /// The tables that it reads responses with.
    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    /// Runs an operation until it succeeds or must stop. An error that `judge` has no verdict on is not retried.
    ///
    /// # Errors
    ///
    /// The last error, and why no attempt followed it.
    pub async fn run<T, E, Attempt: Future<Output = Result<T, E>>>(
        &self,
        mut operation: impl FnMut() -> Attempt,
        judge: impl Fn(&E) -> Option<Verdict>,
    ) -> Result<T, Error<E>> {
        let mut attempts = Attempts::new(self);
        let mut last = None;
        while attempts.next().await {
            match operation().await {
                Ok(answer) => {
                    attempts.succeed();
                    return Ok(answer);
                }
                Err(error) => attempts.fail(judge(last.insert(error)).as_ref()),
            }
        }
        Err(Error {
            why: attempts.why(),
            last,
        })
    }
}

impl Default for Retry {
    fn default() -> Self {
        Self::new(Policy::default())
    }
}

/// A call that ended without an answer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Error<E> {
    /// Why no attempt followed.
    pub why: GiveUp,
    /// The last attempt's error. It is `None` if the route let no attempt through.
    pub last: Option<E>,
}

impl<E> fmt::Display for Error<E> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "gave up: {}", self.why)
    }
}

impl<E: std::error::Error + 'static> std::error::Error for Error<E> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.last.as_ref()?)
    }
}

/// The waits between the attempts of one call.
pub(super) struct Attempts {
    /// It is `None` once an attempt has succeeded.
    call: Option<Call>,
    decision: Option<Decision>,
}

impl Attempts {
    pub(super) fn new(retry: &Retry) -> Self {
        Self {
            call: Some(Call::new(retry.policy, retry.route.clone(), now())),
            decision: None,
        }
    }

    /// Waits until the next attempt may start, or says that none follows.
    pub(super) async fn next(&mut self) -> bool {
        match self.decision {
            Some(Decision::GiveUp(_)) => return false,
            Some(Decision::Wait(pause)) => sleep(pause).await,
            None => {}
        }
        let Some(call) = &mut self.call else {
            return false;
        };
        let mut timer = pin!(None);
        let refusal = poll_fn(|context| {
            loop {
                match call.admit(context.waker(), now()) {
                    Admission::Send => return Poll::Ready(None),
                    Admission::GiveUp(why) => return Poll::Ready(Some(why)),
                    Admission::Wait(longest) => timer.set(Some(sleep(longest))),
                }
                if let Some(timer) = timer.as_mut().as_pin_mut() {
                    ready!(timer.poll(context));
                }
            }
        });
        self.decision = refusal.await.map(Decision::GiveUp);
        self.decision.is_none()
    }

    /// Gives the call, which holds the slot, to whoever reads the rest of the answer.
    pub(super) fn succeed(&mut self) -> Option<Call> {
        let mut call = self.call.take()?;
        call.succeed(now());
        Some(call)
    }

    pub(super) fn fail(&mut self, verdict: Option<&Verdict>) {
        self.decision = Some(match self.call.as_mut().zip(verdict) {
            Some((call, verdict)) => call.fail(verdict, now()),
            None => Decision::GiveUp(GiveUp::Unknown),
        });
    }

    pub(super) fn why(&self) -> GiveUp {
        match self.decision {
            Some(Decision::GiveUp(why)) => why,
            _ => GiveUp::Unknown,
        }
    }
}

/// Tokio's clock, which a test can pause.
fn now() -> std::time::Instant {
    Instant::now().into_std()
}

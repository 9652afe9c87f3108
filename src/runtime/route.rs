//! What the callers of one route share.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::traffic::Traffic;
use crate::classify::{Class, GiveUp};

/// A concurrency limit, a retry budget and a circuit breaker for the calls to one model on one account.
///
/// Clones share them, across threads and tasks.
#[derive(Clone)]
pub struct Route {
    traffic: Arc<Mutex<Traffic>>,
    hook: Option<Hook>,
}

type Hook = Arc<dyn Fn(&Event) + Send + Sync>;

impl Route {
    /// A route that has seen no failure.
    pub fn new(limits: RouteLimits) -> Self {
        Self {
            traffic: Arc::new(Mutex::new(Traffic::new(limits))),
            hook: None,
        }
    }

    /// Reports each decision, on the thread of the call that it is about. No lock is held meanwhile.
    #[must_use]
    pub fn on_event(self, hook: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self {
            hook: Some(Arc::new(hook)),
            ..self
        }
    }

    pub(super) fn update<T>(&self, attempt: u32, change: impl FnOnce(&mut Traffic) -> T) -> T {
        let mut traffic = self.traffic.lock().unwrap_or_else(PoisonError::into_inner);
        let result = change(&mut traffic);
        let effects = traffic.take_effects(attempt, self.hook.is_some());
        drop(traffic);
        effects.to_wake.into_iter().for_each(std::task::Waker::wake);
        if let Some(hook) = &self.hook {
            effects.events.iter().for_each(hook.as_ref());
        }
        result
    }
}

impl Default for Route {
    fn default() -> Self {
        Self::new(RouteLimits::default())
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut route = out.debug_struct("Route");
        route
            .field("traffic", &self.traffic)
            .finish_non_exhaustive()
    }
}

/// The bounds of a [`Route`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RouteLimits {
    /// Where the concurrency limit starts, and the most that it climbs back to.
    pub max_concurrency: u32,
    /// A call that finds this many waiting gives up at once.
    pub max_waiting: u32,
    /// The most retries that can be saved up. Each second earns one, and so do five successes.
    pub retry_budget: u32,
}

impl Default for RouteLimits {
    fn default() -> Self {
        Self {
            max_concurrency: 1000,
            max_waiting: 10_000,
            retry_budget: 1000,
        }
    }
}

/// One decision, with the state of the route after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// What was decided.
    pub action: Action,
    /// The attempt of the call that it is about, from 1.
    pub attempt: u32,
    /// The failure that led to it.
    pub class: Option<Class>,
    /// The pause, or how long the route is held or open.
    pub wait: Option<Duration>,
    /// The concurrency limit.
    pub limit: u32,
    /// The requests under way.
    pub in_flight: u32,
    /// The calls in the queue.
    pub waiting: usize,
}

/// What an [`Event`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// The call sends a request.
    Send,
    /// The call sends the one request that an open breaker lets through.
    Probe,
    /// The call waits for its turn.
    Queue,
    /// The call pauses before another attempt.
    Retry,
    /// The call ends without an answer.
    GiveUp(GiveUp),
    /// The server's wait holds back every call.
    Hold,
    /// The breaker opens, or stays open.
    Open,
    /// The breaker closes.
    Close,
}

/// A label for logs and metrics, such as `give-up`.
impl fmt::Display for Action {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Send => "send",
            Self::Probe => "probe",
            Self::Queue => "queue",
            Self::Retry => "retry",
            Self::GiveUp(_) => "give-up",
            Self::Hold => "hold",
            Self::Open => "open",
            Self::Close => "close",
        })
    }
}

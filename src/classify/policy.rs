//! Turns a verdict into a pause, or a reason to stop.

use std::fmt;
use std::time::Duration;

use super::{Class, Reason, Verdict};

/// The share of a pause that is random.
const JITTER: f64 = 0.25;

/// When to try again. It does no I/O and reads no clock: the caller counts, sleeps and sends.
///
/// ```
/// use std::time::Duration;
///
/// use http::{HeaderMap, HeaderValue, StatusCode};
/// use retrylint::classify::{Decision, GiveUp, Policy, Response, classify};
/// use retrylint::tables::Tables;
///
/// let tables = Tables::built_in();
/// let mut headers = HeaderMap::new();
/// headers.insert("retry-after", HeaderValue::from_static("20"));
/// let response = Response::new(StatusCode::TOO_MANY_REQUESTS, &headers, b"");
/// let verdict = classify(tables.provider("http").unwrap(), &response);
///
/// let policy = Policy { deadline: Duration::from_secs(30), ..Policy::default() };
/// let Decision::Wait(pause) = policy.decide(&verdict, 1, Duration::ZERO) else { panic!() };
/// assert!(pause >= Duration::from_secs(20));
///
/// // Only 15 s are left, and a shorter wait would be refused again.
/// let late = policy.decide(&verdict, 2, Duration::from_secs(15));
/// assert!(matches!(late, Decision::GiveUp(GiveUp::Deadline { .. })));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    /// The most requests that are sent, the first one included.
    pub max_attempts: u32,
    /// The time allowed for all attempts and pauses together.
    pub deadline: Duration,
    /// The pause after the first failure. It doubles after each further one.
    pub first_pause: Duration,
    /// The ceiling of that backoff. The server's own wait may be longer.
    pub max_pause: Duration,
}

/// Four attempts within two minutes, 1, 2 and 4 s apart.
impl Default for Policy {
    fn default() -> Self {
        Self {
            max_attempts: 4,
            deadline: Duration::from_secs(120),
            first_pause: Duration::from_secs(1),
            max_pause: Duration::from_secs(30),
        }
    }
}

impl Policy {
    /// What to do now that attempt number `attempt`, counted from 1, has ended `elapsed` after the first one began.
    pub fn decide(&self, verdict: &Verdict, attempt: u32, elapsed: Duration) -> Decision {
        if !verdict.retry() {
            return Decision::GiveUp(GiveUp::NotRetryable {
                class: verdict.class,
                reason: verdict.reason,
            });
        }
        self.schedule(verdict.wait, attempt, elapsed)
    }

    /// The same for an attempt that got no response, such as a refused connection.
    pub fn decide_unanswered(&self, attempt: u32, elapsed: Duration) -> Decision {
        self.schedule(None, attempt, elapsed)
    }

    fn schedule(&self, server_wait: Option<Duration>, attempt: u32, elapsed: Duration) -> Decision {
        if attempt >= self.max_attempts {
            return Decision::GiveUp(GiveUp::Attempts { made: attempt });
        }
        // Jitter only adds to the server's wait, and only takes from the backoff, so floor and ceiling both hold.
        let (shortest, spread) = match server_wait {
            Some(wait) => (wait, self.first_pause.mul_f64(JITTER)),
            None => {
                let growth = 2u32.saturating_pow(attempt.saturating_sub(1));
                let backoff = self.first_pause.saturating_mul(growth).min(self.max_pause);
                let spread = backoff.mul_f64(JITTER);
                (backoff.saturating_sub(spread), spread)
            }
        };
        let left = self.deadline.saturating_sub(elapsed);
        if shortest >= left {
            return Decision::GiveUp(GiveUp::Deadline {
                wait: shortest,
                left,
            });
        }
        // Half of the spare time at least is kept for the attempt itself.
        let spread = spread.min((left - shortest) / 2);
        Decision::Wait(shortest + spread.mul_f64(fastrand::f64()).min(spread))
    }
}

/// A [`Policy`]'s answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Decision {
    /// Pause this long, then send the request again.
    Wait(Duration),
    /// Stop now, with no pause.
    GiveUp(GiveUp),
}

impl fmt::Display for Decision {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wait(pause) => write!(out, "retry after {pause:.1?}"),
            Self::GiveUp(why) => write!(out, "give up: {why}"),
        }
    }
}

/// Why no attempt follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GiveUp {
    /// The verdict is not to retry.
    NotRetryable {
        /// The verdict's class.
        class: Class,
        /// The verdict's reason.
        reason: Reason,
    },
    /// That was the last attempt.
    Attempts {
        /// How many were made.
        made: u32,
    },
    /// The pause would use up the time that is left.
    Deadline {
        /// The shortest pause allowed. A caller with a queue can defer the work by this much.
        wait: Duration,
        /// The time until the deadline.
        left: Duration,
    },
    /// The error is not one of a request, so it has no verdict.
    Unknown,
    /// Another call's failure has closed the route: by a spend cap, or until after the deadline.
    Held {
        /// That failure's class.
        class: Class,
        /// The time until the route sends again.
        wait: Duration,
    },
    /// The route's retry budget is spent.
    Budget,
    /// Too many calls are waiting for the route.
    QueueFull,
    /// The deadline came before the call's turn on the route.
    QueueTimeout,
}

impl fmt::Display for GiveUp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRetryable {
                class: Class::Ok,
                reason,
            } => write!(out, "{reason}"),
            Self::NotRetryable { class, reason } => write!(out, "{class}: {reason}"),
            Self::Attempts { made } => write!(out, "attempt {made} was the last one allowed"),
            Self::Deadline { wait, left } => write!(
                out,
                "a wait of {wait:.1?} does not fit in the {left:.1?} left"
            ),
            Self::Unknown => write!(out, "the error is not that of a request"),
            Self::Held { class, wait } => {
                write!(out, "{class}: the route sends nothing for {wait:.1?}")
            }
            Self::Budget => write!(out, "the route's retry budget is spent"),
            Self::QueueFull => write!(out, "too many calls are waiting for the route"),
            Self::QueueTimeout => write!(out, "the deadline came before the route had a free slot"),
        }
    }
}

impl std::error::Error for GiveUp {}

//! One call, from its first attempt to its last.

use std::task::Waker;
use std::time::{Duration, Instant};

use super::Route;
use super::traffic::Ticket;
use crate::classify::{Decision, Fault, GiveUp, Policy, Reason, Verdict};

/// The decisions for one call, for any executor. The caller tells the time, sleeps and sends.
///
/// Before each attempt, [`admit`](Self::admit) it. After it, tell the call to [`succeed`](Self::succeed) or
/// [`fail`](Self::fail). Dropping the call gives back its slot, or its place in the queue.
#[derive(Debug)]
pub struct Call {
    policy: Policy,
    route: Option<Route>,
    started: Instant,
    attempt: u32,
    queued: Option<Ticket>,
    slot: Option<Ticket>,
}

/// Whether an attempt may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Admission {
    /// Send it now.
    Send,
    /// Ask again when woken, or after this long.
    Wait(Duration),
    /// Stop.
    GiveUp(GiveUp),
}

impl Call {
    /// A call whose deadline is counted from `now`.
    pub fn new(policy: Policy, route: Option<Route>, now: Instant) -> Self {
        Self {
            policy,
            route,
            started: now,
            attempt: 1,
            queued: None,
            slot: None,
        }
    }

    /// Asks the route for a slot.
    pub fn admit(&mut self, waker: &Waker, now: Instant) -> Admission {
        let Some(route) = self.route.as_ref().filter(|_| self.slot.is_none()) else {
            return Admission::Send;
        };
        let left = self.policy.deadline.saturating_sub(now - self.started);
        route.update(self.attempt, |traffic| {
            let admission = traffic.admit(&mut self.queued, waker, left, now);
            match admission {
                Admission::Send => self.slot = self.queued.take(),
                Admission::GiveUp(_) => self.queued = None,
                Admission::Wait(_) => {}
            }
            admission
        })
    }

    /// The answer has begun to arrive. The slot is kept until the call is dropped, since a stream goes on.
    pub fn succeed(&mut self, now: Instant) {
        if let Some((route, slot)) = self.route.as_ref().zip(self.slot) {
            route.update(self.attempt, |traffic| traffic.succeed(slot, now));
        }
    }

    /// What to do after a failed attempt.
    pub fn fail(&mut self, verdict: &Verdict, now: Instant) -> Decision {
        // Nobody has had any use of half a JSON document.
        if verdict.reason == Reason::IncompleteBody {
            return self.fail(&Verdict::unanswered(Fault::Connection), now);
        }
        let mut decision = self
            .policy
            .decide(verdict, self.attempt, now - self.started);
        if let Some((route, slot)) = self.route.as_ref().zip(self.slot.take()) {
            decision = route.update(self.attempt, |traffic| {
                traffic.fail(slot, verdict, decision, now)
            });
        }
        self.attempt = self.attempt.saturating_add(1);
        decision
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let Some(route) = &self.route else { return };
        if let Some(slot) = self.slot {
            route.update(self.attempt, |traffic| traffic.release(slot));
        } else if let Some(place) = self.queued {
            route.update(self.attempt, |traffic| traffic.leave_queue(place));
        }
    }
}

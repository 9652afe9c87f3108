//! The state behind a route: who may send now, and what each outcome changes.

use std::collections::BTreeMap;
use std::mem;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::{Action, Admission, Event, RouteLimits};
use crate::classify::{Class, Decision, GiveUp, Verdict};

const SECOND: Duration = Duration::from_secs(1);

/// What a success adds to the limit soon after a refusal, which takes 1. At most one request in nine is then refused,
/// and rarer refusals, which may have nothing to do with our load, leave the limit high.
const CAUTIOUS_STEP: f64 = 0.125;

/// After this long without a refusal a success adds 1, so that slow calls need few round trips to recover.
const CAUTIOUS_TIME: Duration = Duration::from_secs(5);

const RETRIES_PER_SUCCESS: f64 = 0.2;
const FAILURES_TO_OPEN: u32 = 5;
const LONGEST_COOLDOWN: Duration = Duration::from_secs(8);

/// How long a spend cap is believed, and how long a probe that hangs is waited for.
const RECHECK: Duration = Duration::from_secs(30);

/// Azure has asked for a day when its limit was for a minute.
const LONGEST_HOLD: Duration = Duration::from_secs(300);

/// A call's place in the queue, and then its slot.
pub(super) type Ticket = u64;

#[derive(Debug)]
pub(super) struct Traffic {
    limits: RouteLimits,
    limit: f64,
    in_flight: u32,
    budget: f64,
    failures_in_a_row: u32,
    updated: Option<Instant>,
    refused: Option<Instant>,
    hold: Option<(Instant, Class)>,
    breaker: Option<Open>,
    queue: BTreeMap<Ticket, Waiter>,
    last_ticket: Ticket,
    effects: Effects,
    decisions: Vec<(Action, Option<Class>, Option<Duration>)>,
}

/// What runs the program's own code, and so waits until the lock is released.
#[derive(Debug, Default)]
pub(super) struct Effects {
    pub(super) to_wake: Vec<Waker>,
    pub(super) events: Vec<Event>,
    to_drop: Vec<Waker>,
}

#[derive(Clone, Copy, Debug)]
struct Open {
    class: Class,
    /// When the next probe may go.
    until: Instant,
    cooldown: Duration,
    /// The probe under way, and when it went.
    probe: Option<(Ticket, Instant)>,
}

#[derive(Debug)]
struct Waiter {
    waker: Option<Waker>,
    deadline: Option<Instant>,
}

impl Traffic {
    pub(super) fn new(limits: RouteLimits) -> Self {
        Self {
            limits,
            limit: limits.max_concurrency.max(1).into(),
            in_flight: 0,
            budget: limits.retry_budget.into(),
            failures_in_a_row: 0,
            updated: None,
            refused: None,
            hold: None,
            breaker: None,
            queue: BTreeMap::new(),
            last_ticket: 0,
            effects: Effects::default(),
            decisions: Vec::new(),
        }
    }

    /// Gives a slot to a call that has `left` until its deadline, or keeps its place in the queue.
    pub(super) fn admit(
        &mut self,
        ticket: &mut Option<Ticket>,
        waker: &Waker,
        left: Duration,
        now: Instant,
    ) -> Admission {
        self.advance(now);
        let is_new = ticket.is_none();
        let own = *ticket.get_or_insert_with(|| {
            self.last_ticket += 1;
            self.last_ticket
        });
        let free = self.free_slots(now);
        let ahead = self.queue.range(..own).take(free + 1).count();
        if ahead < free {
            self.leave_queue(own);
            self.send(own, now);
            return Admission::Send;
        }

        let closed = self.closed_for(now);
        let is_full = is_new && self.queue.len() >= self.limits.max_waiting as usize;
        let refusal = match closed {
            Some((wait, class)) if wait >= left || !class.is_transient() => {
                Some(GiveUp::Held { class, wait })
            }
            _ if left.is_zero() => Some(GiveUp::QueueTimeout),
            _ => is_full.then_some(GiveUp::QueueFull),
        };
        let (wait, class) = closed.unzip();
        if let Some(why) = refusal {
            self.leave_queue(own);
            self.decisions.push((Action::GiveUp(why), class, wait));
            return Admission::GiveUp(why);
        }
        if is_new {
            self.decisions.push((Action::Queue, class, wait));
        }
        let waiter = Waiter {
            waker: Some(waker.clone()),
            deadline: now.checked_add(left),
        };
        let earlier = self.queue.insert(own, waiter);
        self.effects.to_drop.extend(earlier.and_then(|it| it.waker));
        // The first in line watches the clock for the rest.
        let patience = if ahead == 0 {
            wait.unwrap_or(SECOND)
        } else {
            RECHECK
        };
        Admission::Wait(patience.min(left))
    }

    /// Takes a call out of the queue, if it is there.
    pub(super) fn leave_queue(&mut self, ticket: Ticket) {
        if let Some(waiter) = self.queue.remove(&ticket) {
            self.effects.to_drop.extend(waiter.waker);
            self.wake_next();
        }
    }

    /// Frees a slot. A probe that ends with no verdict is replaced at once.
    pub(super) fn release(&mut self, ticket: Ticket) {
        self.in_flight -= 1;
        if let Some(open) = &mut self.breaker
            && let Some((_, sent)) = open.probe.take_if(|(probe, _)| *probe == ticket)
        {
            open.until = sent;
        }
        self.wake_next();
    }

    pub(super) fn succeed(&mut self, ticket: Ticket, now: Instant) {
        self.advance(now);
        let is_cautious = self.refused.is_some_and(|then| now - then < CAUTIOUS_TIME);
        self.earn(
            if is_cautious { CAUTIOUS_STEP } else { 1.0 },
            RETRIES_PER_SUCCESS,
        );
        self.note_health(ticket);
        self.wake_next();
    }

    /// Learns from a failure and frees its slot. The policy's decision stands unless the budget is spent.
    pub(super) fn fail(
        &mut self,
        ticket: Ticket,
        verdict: &Verdict,
        mut decision: Decision,
        now: Instant,
    ) -> Decision {
        self.advance(now);
        let class = verdict.class;
        if let Some(wait) = verdict.wait.filter(|wait| !wait.is_zero()) {
            let wait = wait.min(LONGEST_HOLD);
            if self.hold.is_none_or(|(until, _)| until < now + wait) {
                self.hold = Some((now + wait, class));
                self.decisions.push((Action::Hold, Some(class), Some(wait)));
            }
        }
        match class {
            Class::RateLimit
            | Class::Acceleration
            | Class::UpstreamCapacity
            | Class::Overloaded => {
                // Refusals come back quickly, so those still in flight are about what the server accepts.
                self.limit = (self.limit.min(self.in_flight.into()) - 1.0).max(1.0);
                self.refused = Some(now);
                self.note_failure(ticket, class, now);
            }
            Class::ServerError | Class::Timeout => self.note_failure(ticket, class, now),
            Class::SpendCap | Class::DailyQuota => self.open(class, RECHECK, now),
            // The fault is that one request's.
            Class::Ok | Class::Conflict | Class::Auth | Class::InvalidRequest => {
                self.note_health(ticket)
            }
        }
        self.release(ticket);

        if let Decision::Wait(_) = decision {
            if self.budget >= 1.0 {
                self.budget -= 1.0;
            } else {
                decision = Decision::GiveUp(GiveUp::Budget);
            }
        }
        self.decisions.push(match decision {
            Decision::Wait(pause) => (Action::Retry, Some(class), Some(pause)),
            Decision::GiveUp(why) => (Action::GiveUp(why), Some(class), None),
        });
        decision
    }

    /// Whom to wake and what to report, since this was last called.
    pub(super) fn take_effects(&mut self, attempt: u32, is_heard: bool) -> Effects {
        let decisions = self.decisions.drain(..).filter(|_| is_heard);
        let events = decisions.map(|(action, class, wait)| Event {
            action,
            attempt,
            class,
            wait,
            limit: self.limit as u32,
            in_flight: self.in_flight,
            waiting: self.queue.len(),
        });
        self.effects.events.extend(events);
        mem::take(&mut self.effects)
    }

    fn advance(&mut self, now: Instant) {
        let then = self.updated.unwrap_or(now);
        self.updated = Some(then.max(now));
        // A hold shows nothing about the limit.
        let unheld = self.hold.map_or(then, |(until, _)| until.max(then));
        self.earn((now - unheld).as_secs_f64(), (now - then).as_secs_f64());
        self.hold.take_if(|(until, _)| *until <= now);
        // A task whose event loop has stopped never leaves by itself.
        while let Some((&ticket, first)) = self.queue.first_key_value()
            && first.deadline.is_some_and(|deadline| deadline < now)
        {
            self.leave_queue(ticket);
        }
    }

    fn earn(&mut self, slots: f64, retries: f64) {
        self.limit = (self.limit + slots).min(self.limits.max_concurrency.max(1).into());
        self.budget = (self.budget + retries).min(self.limits.retry_budget.into());
    }

    fn free_slots(&self, now: Instant) -> usize {
        let free = (self.limit as u32).saturating_sub(self.in_flight) as usize;
        match self.breaker {
            _ if self.hold.is_some() => 0,
            Some(open) => free.min(usize::from(open.until <= now)),
            None => free,
        }
    }

    /// How long nothing will be sent, and why. A probe under way can end that at any time.
    fn closed_for(&self, now: Instant) -> Option<(Duration, Class)> {
        let open = self
            .breaker
            .filter(|open| open.probe.is_none() && open.until > now);
        let causes = self
            .hold
            .into_iter()
            .chain(open.map(|open| (open.until, open.class)));
        let (until, class) = causes.max_by_key(|&(until, class)| (!class.is_transient(), until))?;
        Some((until - now, class))
    }

    fn send(&mut self, ticket: Ticket, now: Instant) {
        self.in_flight += 1;
        let mut action = Action::Send;
        if let Some(open) = &mut self.breaker {
            (open.probe, open.until) = (Some((ticket, now)), now + RECHECK);
            action = Action::Probe;
        }
        self.decisions.push((action, None, None));
    }

    fn wake_next(&mut self) {
        let free = self.updated.map_or(0, |now| self.free_slots(now));
        let next = self.queue.values_mut().take(free.max(1));
        self.effects
            .to_wake
            .extend(next.filter_map(|waiter| waiter.waker.take()));
    }

    fn note_failure(&mut self, ticket: Ticket, class: Class, now: Instant) {
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        match self.breaker {
            Some(open) if open.is_probed_by(ticket) => {
                self.open(class, (open.cooldown * 2).min(LONGEST_COOLDOWN), now);
            }
            None if self.failures_in_a_row >= FAILURES_TO_OPEN => self.open(class, SECOND, now),
            _ => {}
        }
    }

    fn note_health(&mut self, ticket: Ticket) {
        self.failures_in_a_row = 0;
        // An answer to a request from before a spend cap does not show that it is over.
        let is_over = |open: &mut Open| open.class.is_transient() || open.is_probed_by(ticket);
        if self.breaker.take_if(is_over).is_some() {
            self.decisions.push((Action::Close, None, None));
        }
    }

    fn open(&mut self, class: Class, cooldown: Duration, now: Instant) {
        self.breaker = Some(Open {
            class,
            until: now + cooldown,
            cooldown,
            probe: None,
        });
        self.decisions
            .push((Action::Open, Some(class), Some(cooldown)));
    }
}

impl Open {
    fn is_probed_by(&self, ticket: Ticket) -> bool {
        self.probe.is_some_and(|(probe, _)| probe == ticket)
    }
}

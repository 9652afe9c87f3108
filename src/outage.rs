//! Replays a call path's tries and pauses for many workers, in virtual time.

use std::sync::Arc;

use rayon::prelude::*;

use crate::analysis::on_workers;
use crate::budget::{CallPath, Length, Level, Schedule};
use crate::classify::{Class, Policy};
use crate::layer::{Behaviour, Failure, ServerWait, Timeout};
use crate::tables::providers::Target;

/// Once a replay has sent this many requests for each second of the outage, the workers so far stand
/// for the rest. The rate is then right to within a few percent.
const SAMPLE_PER_SECOND: u64 = 3_000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Outage {
    pub(crate) workers: u64,
    pub(crate) seconds: f64,
    pub(crate) seed: u64,
    /// How long a request takes to be refused.
    pub(crate) latency: f64,
}

/// What the workers on one call path do during the outage.
#[derive(Debug)]
pub(crate) struct Load {
    /// The requests in each second.
    pub(crate) rate: Vec<u64>,
    pub(crate) calls_failed: u64,
    /// The longest outage that an average call outlasts. Infinite if it never gives up.
    pub(crate) patience: f64,
}

/// One call path, as it is written and as it is recommended.
pub(crate) struct Comparison {
    /// An error says what cannot be seen.
    pub(crate) written: Result<Arc<Load>, String>,
    pub(crate) recommended: Arc<Load>,
}

/// A schedule, and how long each of its requests takes to fail.
type Plan = (Schedule, f64);

/// The path on its provider's overload, or on a refused connection where there is no such response.
/// One that was seen on neither has no part in the outage.
pub(crate) fn on_overload(path: CallPath<'_>) -> Option<CallPath<'_>> {
    let plain = (path.usage.behaviours.iter()).filter(|it| it.server_wait == ServerWait::Absent);
    let overloads = plain
        .clone()
        .filter(|it| it.failure.class() == Some(Class::Overloaded));
    let status = |behaviour: &&Behaviour| behaviour.failure.status();
    // A status of a provider's own lies above the standard ones. One that is not named may have none.
    let overload = match path.usage.request.target {
        Target::Llm => overloads.min_by_key(status),
        _ => overloads.max_by_key(status),
    };
    let on = |failure| plain.clone().find(|it| it.failure == failure);
    let behaviour = overload.or_else(|| on(Failure::Connection))?;
    Some(CallPath { behaviour, ..path })
}

impl Outage {
    /// Paths that retry alike share one replay.
    pub(crate) fn compare<'a>(&self, paths: impl Iterator<Item = CallPath<'a>>) -> Vec<Comparison> {
        let mut plans: Vec<Plan> = Vec::new();
        let mut index_of = |plan: Plan| {
            plans
                .iter()
                .position(|known| *known == plan)
                .unwrap_or_else(|| {
                    plans.push(plan);
                    plans.len() - 1
                })
        };
        let indexes: Vec<_> = paths
            .map(|path| {
                (
                    self.written(path).map(&mut index_of),
                    index_of(self.recommended(path)),
                )
            })
            .collect();
        let loads: Vec<_> = on_workers(|| {
            plans
                .par_iter()
                .map(|it| Arc::new(self.replay(it)))
                .collect()
        });
        let compared = indexes
            .into_iter()
            .map(|(written, recommended)| Comparison {
                written: written.map(|index| Arc::clone(&loads[index])),
                recommended: Arc::clone(&loads[recommended]),
            });
        compared.collect()
    }

    fn written(&self, path: CallPath) -> Result<Plan, String> {
        let seconds = self
            .attempt_seconds(path)
            .ok_or("its timeout cannot be seen")?;
        Ok((Schedule::of(path)?, seconds))
    }

    fn recommended(&self, path: CallPath) -> Plan {
        let deadline = Policy::default().deadline.as_secs_f64();
        let seconds = self
            .attempt_seconds(path)
            .map_or(deadline, |it| it.min(deadline));
        (
            Schedule::recommended(path.behaviour.failure.is_transient(), seconds),
            seconds,
        )
    }

    fn attempt_seconds(&self, path: CallPath) -> Option<f64> {
        match (&path.behaviour.failure, path.usage.request.timeout) {
            (Failure::Timeout, Timeout::Seconds(limit)) => Some(limit.max(self.latency)),
            (Failure::Timeout, Timeout::Missing) => Some(f64::INFINITY),
            (Failure::Timeout, Timeout::Unknown) => None,
            _ => Some(self.latency),
        }
    }

    fn replay(&self, (schedule, attempt_seconds): &Plan) -> Load {
        let mut worker = Worker {
            end: self.seconds,
            attempt_seconds: *attempt_seconds,
            random: fastrand::Rng::with_seed(self.seed),
            rate: vec![0; self.seconds.ceil() as usize],
            now: 0.0,
            requests_left: 0,
        };
        let (mut replayed, mut calls_failed) = (0, 0);
        // Without a random pause, every worker does the same.
        let enough = SAMPLE_PER_SECOND * worker.rate.len() as u64 * u64::from(schedule.is_random());
        let mut sent = 0;
        while replayed < self.workers && sent <= enough {
            worker.now = 0.0;
            while worker.now < worker.end {
                worker.requests_left = schedule.requests;
                worker.run(&schedule.levels);
                sent += schedule.requests - worker.requests_left;
                calls_failed += u64::from(worker.requests_left == 0 && attempt_seconds.is_finite());
            }
            replayed += 1;
        }
        let for_all = |count: u64| (count * self.workers + replayed / 2) / replayed;
        Load {
            rate: worker.rate.into_iter().map(for_all).collect(),
            calls_failed: for_all(calls_failed),
            patience: schedule.patience(*attempt_seconds),
        }
    }
}

/// Plays one worker after another, and counts the requests of them all.
struct Worker {
    end: f64,
    attempt_seconds: f64,
    random: fastrand::Rng,
    rate: Vec<u64>,
    now: f64,
    /// Of the current call.
    requests_left: u64,
}

impl Worker {
    /// Runs the outermost of `levels` until it gives up, the call is cut short or the outage ends.
    fn run(&mut self, levels: &[Level]) {
        let Some((level, inner)) = levels.split_first() else {
            if self.now < self.end {
                self.rate[self.now as usize] += 1;
                self.requests_left -= 1;
                self.now += self.attempt_seconds;
            }
            return;
        };
        for earlier in 0..level.attempts {
            self.run(inner);
            if earlier + 1 == level.attempts {
                self.sleep(level.last_pause);
            } else if self.requests_left == 0 || self.now >= self.end {
                return;
            } else {
                self.sleep(level.pause(earlier));
            }
        }
    }

    fn sleep(&mut self, (least, most): Length) {
        let drawn = if least < most {
            least + (most - least) * self.random.f64()
        } else {
            most
        };
        self.now += drawn.max(0.0);
    }
}

impl Load {
    pub(crate) fn requests(&self) -> u64 {
        self.rate.iter().sum()
    }

    pub(crate) fn peak(&self) -> u64 {
        self.rate.iter().copied().max().unwrap_or_default()
    }
}

//! Every try and pause of one call whose requests all fail.

use super::CallPath;
use super::steps::{Length, Pauses, Step};
use crate::classify::Policy;
use crate::layer::Count;
use crate::rules::words;

/// Pauses are added up one by one this far. The rest are taken to be as long as the last of them.
const SUMMED: u64 = 10_000;
/// A trend is not judged on fewer pauses.
const SETTLED: usize = 8;
/// The part of a [`Policy`]'s pause that is random.
const POLICY_JITTER: f64 = 0.25;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Schedule {
    /// Outermost first.
    pub(crate) levels: Vec<Level>,
    /// A deadline can end a call before its levels have run out. `u64::MAX` for no end.
    pub(crate) requests: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Level {
    /// `u64::MAX` for no end.
    pub(crate) attempts: u64,
    pub(crate) last_pause: Length,
    /// The first pauses. The others follow their trend.
    first: Vec<Length>,
    ceiling: f64,
}

impl Schedule {
    /// An error says what cannot be seen.
    pub(crate) fn of(path: CallPath) -> Result<Self, String> {
        if path.behaviour.has_hidden_inner {
            return Err("the client's own retries cannot be seen".to_owned());
        }
        let levels = path
            .steps()
            .into_iter()
            .map(Level::of)
            .collect::<Result<Vec<_>, _>>()?;
        let most = (levels.iter()).fold(1, |product, it| it.attempts.saturating_mul(product));
        match number(path.behaviour.requests) {
            Some(requests @ 1..) if requests <= most => Ok(Self { levels, requests }),
            Some(_) => Err("some of its requests belong to no layer".to_owned()),
            None => Err("the number of requests cannot be seen".to_owned()),
        }
    }

    /// The default [`Policy`] as the only layer, on requests that each take `attempt_seconds` to fail.
    pub(crate) fn recommended(is_transient: bool, attempt_seconds: f64) -> Self {
        let policy = Policy::default();
        let (mut first, mut elapsed) = (Vec::new(), 0.0);
        for retried in 0..policy.max_attempts - 1 {
            let most = (policy.first_pause * 2u32.pow(retried)).min(policy.max_pause);
            let least = most.as_secs_f64() * (1.0 - POLICY_JITTER);
            elapsed += attempt_seconds + least;
            if !is_transient || elapsed >= policy.deadline.as_secs_f64() {
                break;
            }
            first.push((least, most.as_secs_f64()));
        }
        let attempts = first.len() as u64 + 1;
        let level = Level {
            attempts,
            last_pause: (0.0, 0.0),
            first,
            ceiling: f64::INFINITY,
        };
        Self {
            levels: vec![level],
            requests: attempts,
        }
    }

    pub(crate) fn is_random(&self) -> bool {
        let mut pauses =
            (self.levels.iter()).flat_map(|it| it.first.iter().chain([&it.last_pause]));
        pauses.any(|(least, most)| least != most)
    }

    /// All the pauses of the call, at their longest.
    pub(crate) fn longest_pauses(&self) -> f64 {
        let last = self.levels.iter().map(|level| level.last_pause.1);
        self.until_last_request(0.0, |length| length.1) + last.sum::<f64>()
    }

    /// The longest outage that a call with average pauses outlasts, if they start together.
    pub(crate) fn patience(&self, attempt_seconds: f64) -> f64 {
        self.until_last_request(attempt_seconds, |(least, most)| least.midpoint(most))
    }

    fn until_last_request(&self, attempt_seconds: f64, pick: fn(Length) -> f64) -> f64 {
        if self.requests == u64::MAX {
            return f64::INFINITY;
        }
        // Zero tries of an endless time take none.
        let times = |count: u64, seconds: f64| {
            if count == 0 {
                0.0
            } else {
                count as f64 * seconds
            }
        };
        // Each level's digit of this number is how many of its tries are over by then.
        let mut earlier = self.requests - 1;
        let (mut one_try, mut total) = (attempt_seconds, 0.0);
        for level in self.levels.iter().rev() {
            let time_for = |tries| times(tries, one_try) + level.sum(tries, pick);
            total += time_for(earlier % level.attempts);
            earlier /= level.attempts;
            one_try += time_for(level.attempts - 1) + pick(level.last_pause);
        }
        total
    }
}

impl Level {
    fn of(step: Step) -> Result<Self, String> {
        let unseen = |what| format!("the {what} of {} cannot be seen", words::layer(step.origin));
        let attempts = number(step.attempts).ok_or_else(|| unseen("count"))?.max(1);
        let Pauses {
            mut between,
            last,
            has_ceiling,
        } = step.pauses.ok_or_else(|| unseen("pauses"))?;
        let longest = between.iter().map(|it| it.1).reduce(f64::max);
        let ceiling = longest.filter(|_| has_ceiling).unwrap_or(f64::INFINITY);
        if between.len() as u64 + 1 < attempts {
            // Where the simulation skipped along a long trend, the list jumps ahead of it.
            let jumps = |&at: &usize| between[at].1 > extend(&between[..at], 1.5, |it| it.1) + 1e-6;
            let jump = (SETTLED..between.len()).find(jumps);
            between.truncate(jump.unwrap_or(between.len()));
        }
        Ok(Self {
            attempts,
            last_pause: last.unwrap_or_default(),
            first: between,
            ceiling,
        })
    }

    /// The pause after this many earlier ones.
    pub(crate) fn pause(&self, earlier: u64) -> Length {
        if let Some(listed) = self.first.get(earlier as usize) {
            return *listed;
        }
        let steps = (earlier + 1 - self.first.len() as u64) as f64;
        let most = extend(&self.first, steps, |it| it.1).min(self.ceiling);
        (extend(&self.first, steps, |it| it.0).min(most), most)
    }

    fn sum(&self, count: u64, pick: fn(Length) -> f64) -> f64 {
        let summed: f64 = (0..count.min(SUMMED)).map(|at| pick(self.pause(at))).sum();
        match count.checked_sub(SUMMED) {
            Some(rest @ 1..) => summed + rest as f64 * pick(self.pause(SUMMED)),
            _ => summed,
        }
    }
}

/// The length `steps` after the last of `known`, whose rises grow by a constant factor or amount.
fn extend(known: &[Length], steps: f64, pick: fn(Length) -> f64) -> f64 {
    let last = known.last().copied().map_or(0.0, pick);
    let mut rises = known
        .windows(2)
        .rev()
        .map(|pair| pick(pair[1]) - pick(pair[0]));
    let (Some(rise @ 1e-9..), Some(before @ 1e-9..)) = (rises.next(), rises.next()) else {
        return last;
    };
    let (factor, gain) = (rise / before, rise - before);
    let is_near = |a: f64, b: f64| (a - b).abs() <= 1e-6 * rise;
    if is_near(gain, 0.0) {
        return last + rise * steps;
    }
    if gain > 0.0 && rises.next().is_some_and(|it| is_near(before - it, gain)) {
        return last + rise * steps + gain * steps * (steps + 1.0) / 2.0;
    }
    last + rise * factor * (factor.powf(steps) - 1.0) / (factor - 1.0)
}

fn number(count: Count) -> Option<u64> {
    (count == Count::Unbounded)
        .then_some(u64::MAX)
        .or(count.number())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::classify::Decision;

    #[test]
    fn the_recommended_schedule_is_that_of_the_default_policy() {
        let level = &Schedule::recommended(true, 0.0).levels[0];
        for attempt in 1..=level.attempts {
            let draws = (0..200).filter_map(|_| {
                match Policy::default().decide_unanswered(attempt as u32, Duration::ZERO) {
                    Decision::Wait(pause) => Some(pause.as_secs_f64()),
                    Decision::GiveUp(_) => None,
                }
            });
            fastrand::seed(1);
            let (least, most) = level.pause(attempt - 1);
            let shortest = draws
                .inspect(|it| assert!((least..=most).contains(it)))
                .reduce(f64::min);
            assert_eq!(
                shortest.is_some_and(|it| it < least * 1.02),
                attempt < level.attempts
            );
        }
    }
}

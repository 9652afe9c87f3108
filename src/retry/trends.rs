//! Skips the rounds of a layer whose numbers move steadily.

use super::rounds::Progress;
use crate::interp::state::{Heap, State};
use crate::interp::value::Value;

/// Rounds to run before skipping along a steady trend, and along a growing one.
const STEADY_ROUNDS: u32 = 6;
const GROWING_ROUNDS: u32 = 16;

/// Moves a path on by `rounds` without running them, if its numbers allow, and says by how many it did.
pub(super) fn skip<'p>(
    progress: &mut Progress,
    rounds: f64,
    [older, old]: &[Heap<'p>; 2],
    state: &mut State<'p>,
) -> f64 {
    let now = state.trace.tally;
    let seconds = now.seconds - progress.tally.seconds;
    let seconds_before = std::mem::replace(&mut progress.seconds_per_round, seconds);
    let is_steady = match &progress.pauses[..] {
        _ if seconds.is_finite() => (seconds - seconds_before).abs() <= 1e-6 * seconds,
        [.., earlier, later] => earlier.seconds == later.seconds,
        _ => true,
    };
    if rounds < 3.0
        || progress.rounds
            < if is_steady {
                STEADY_ROUNDS
            } else {
                GROWING_ROUNDS
            }
    {
        return 0.0;
    }
    for (object, content) in state.heap.clone().changed() {
        for (index, value) in content.items.iter().enumerate() {
            if let (Value::Number(first), Value::Number(second), Value::Number(third)) =
                (older.item(object, index), old.item(object, index), value)
                && second.high != third.high
            {
                let mut moved = *third;
                moved.low = extend([first.low, second.low, third.low], rounds);
                moved.high = extend([first.high, second.high, third.high], rounds);
                state.heap.write(object).items[index] = Value::Number(moved);
            }
        }
    }
    let lengths: Vec<f64> = progress
        .pauses
        .iter()
        .rev()
        .take(3)
        .filter_map(|pause| Some(pause.seconds?.1))
        .collect();
    let growth = match lengths[..] {
        [third, second, first] if !is_steady => {
            let last = extend([first, second, third], rounds + 1.0);
            let is_linear = ((third - second) - (second - first)).abs() < 1e-9;
            let sum = if is_linear {
                (last + third) / 2.0 * rounds
            } else {
                (last - third) / (1.0 - second / third)
            };
            sum - third * rounds
        }
        _ => 0.0,
    };
    let tally = &mut state.trace.tally;
    tally.requests += (now.requests - progress.tally.requests) * rounds;
    tally.clock += (now.clock - progress.tally.clock) * rounds + growth;
    tally.seconds += if now.seconds.is_finite() {
        seconds * rounds + growth
    } else {
        0.0
    };
    for (gauge, step) in &mut progress.gauges {
        gauge.gap += step.unwrap_or(0.0) * rounds;
    }
    progress.tries += rounds;
    rounds
}

/// The value `steps` further along a trend that adds, or that multiplies.
fn extend([first, second, third]: [f64; 3], steps: f64) -> f64 {
    let step = third - second;
    if (step - (second - first)).abs() <= 1e-6 * step.abs() || second <= 0.0 {
        return third + step * steps;
    }
    third * (third / second).powf(steps)
}

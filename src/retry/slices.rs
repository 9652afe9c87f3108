//! A pause that is slept in short slices, so that it can be interrupted or counted down.

use super::trace::{Event, Gauge, Trace};
use crate::interp::Machine;
use crate::interp::state::State;
use crate::interp::value::Taint;
use crate::layer::Pause;
use crate::project::Span;

/// The slices that are run before the rest are taken to be like them.
const SLICES_RUN: f64 = 2.0;

impl<'p> Machine<'p> {
    /// Sleeps the remaining slices at once, if a loop has slept one in the round since `before`.
    /// `test` holds the comparison that ends it.
    pub fn pause_in_slices(
        &mut self,
        test: Span,
        rounds: f64,
        before: &State<'p>,
        state: &mut State<'p>,
    ) -> bool {
        if rounds != SLICES_RUN
            || !state.trace.is_failing
            || !state.trace.is_in_step_with(&before.trace)
        {
            return false;
        }
        let since = before.trace.events.newest();
        let slice = state
            .trace
            .events
            .since(since)
            .find_map(|(_, event)| match event {
                Event::Paused(slice) => Some(slice.clone()),
                _ => None,
            });
        let (Some(slice), Some(now), Some(then)) = (
            slice,
            last_gauge(&state.trace, test),
            last_gauge(&before.trace, test),
        ) else {
            return false;
        };
        // A gauge is taken before its round, so one of these slices has been slept already.
        let left = now.gap / (then.gap - now.gap) - 1.0;
        if !left.is_finite() || left <= 0.0 {
            return false;
        }
        let seconds = slice
            .seconds
            .map(|(least, most)| (least * left, most * left));
        let tally = &mut state.trace.tally;
        tally.clock += seconds.map_or(left, |(least, most)| least.midpoint(most));
        let is_from_server = slice.is_from_server || now.taint.has(Taint::SERVER);
        if !is_from_server {
            tally.seconds += seconds.map_or(f64::NAN, |(_, most)| most);
        }
        self.record(
            Event::Paused(Pause {
                seconds,
                is_random: slice.is_random || now.taint.has(Taint::RANDOM),
                is_from_server,
                has_ceiling: now.taint.has(Taint::CEILING),
                ..slice
            }),
            state,
        );
        true
    }
}

fn last_gauge(trace: &Trace, test: Span) -> Option<Gauge> {
    let mut gauges = trace.gauges.since(0).map(|(_, gauge)| *gauge);
    gauges.find(|gauge| test.contains(gauge.span))
}

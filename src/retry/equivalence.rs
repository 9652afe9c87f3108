//! Follows only one of the failures that a layer treats alike.
//!
//! A dozen failures usually take two or three courses through a handler. Those that have taken the same
//! course in the first round, to the same pause, are taken to go on alike.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::layers::{Active, Observation};
use crate::interp::Machine;
use crate::interp::state::State;
use crate::layer::Behaviour;
use crate::project::Span;
use crate::tables::libraries::LibraryKind;

#[derive(Default)]
pub struct Equivalents {
    /// The scenario that is followed for each layer and course.
    followed: Vec<(u64, u16)>,
    /// A layer, a scenario that was dropped, and the one that stands for it.
    dropped: Vec<(Span, u16, u16)>,
}

impl<'p> Machine<'p> {
    pub fn note_branch(&mut self, truth: Option<bool>, state: &mut State<'p>) {
        // A client only builds the error, and what its own layer does is compared apart.
        if !self.frame().is_some_and(|frame| {
            matches!(
                frame.library,
                Some(LibraryKind::Client | LibraryKind::Support)
            )
        }) {
            let mut hasher = FxHasher::with_seed(state.trace.course as usize);
            (truth, self.site.whole.start).hash(&mut hasher);
            state.trace.course = hasher.finish();
        }
    }

    /// Whether a path that has just ended its first try need not be followed.
    pub fn has_equivalent(&mut self, active: &Active<'p>, state: &State<'p>) -> bool {
        let (Some(index), Some(scenario), (Some(progress), ..)) = (
            state.trace.scenario,
            self.scenario(state),
            active.read(&state.trace),
        ) else {
            return false;
        };
        if progress.rounds != 1
            || self.watch.pass.is_for_extras
            || !self.is_last_layer(active)
            || self.watch.question.bare_calls
        {
            return false;
        }
        let (mut hasher, round) = (FxHasher::default(), &progress.first);
        (
            active.id,
            scenario.group,
            state.trace.course,
            state.trace.tally.requests.to_bits(),
            round.handler,
            progress.is_doubtful,
        )
            .hash(&mut hasher);
        round
            .after
            .as_ref()
            .map(|pause| pause.seconds.map(|(_, most)| most.to_bits()))
            .hash(&mut hasher);
        round
            .inner
            .iter()
            .for_each(|inner| (inner.origin.site, inner.obeys_server_wait).hash(&mut hasher));
        progress
            .gauges
            .iter()
            .for_each(|(gauge, _)| gauge.gap.to_bits().hash(&mut hasher));
        let (course, equivalents) = (hasher.finish(), &mut self.watch.run.equivalents);
        match equivalents
            .followed
            .iter()
            .find(|(known, _)| *known == course)
        {
            Some((_, twin)) => equivalents.dropped.push((active.origin.site, index, *twin)),
            None => equivalents.followed.push((course, index)),
        }
        equivalents
            .dropped
            .last()
            .is_some_and(|(site, dropped, _)| (*site, *dropped) == (active.origin.site, index))
    }

    /// Gives each dropped scenario what was seen of its twin.
    pub(super) fn restore_equivalents(&mut self) {
        let run = &mut self.watch.run;
        for &(site, dropped, twin) in &run.equivalents.dropped {
            run.observations
                .retain(|seen| (seen.origin.site, seen.scenario) != (site, dropped));
            let seen = run
                .observations
                .iter()
                .rfind(|seen| (seen.origin.site, seen.scenario) == (site, twin));
            let copy = seen.map(|seen| Observation {
                scenario: dropped,
                behaviour: Behaviour {
                    failure: run.scenarios[usize::from(dropped)].failure.clone(),
                    ..seen.behaviour.clone()
                },
                ..seen.clone()
            });
            run.observations.extend(copy);
        }
        run.observations.sort_by_key(|seen| seen.scenario);
    }
}

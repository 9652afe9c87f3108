//! The two limits on a run, both in statements: one for a call, and one for the whole.

use super::Machine;
use super::state::State;
use crate::frontend::ir::Call;

/// What a call may spend on code that is not known to matter, and what a value computed aside may cost.
pub const CALL_BUDGET: u32 = 2_000;

/// What one run of a candidate may spend.
pub const RUN_BUDGET: u32 = 50_000;

#[derive(Default)]
pub struct Budget {
    /// The project's statements that have run with no failure in hand, and with one.
    spent: [u32; 2],
    /// For each of those, the count at which the outermost running call has had its share.
    pub(super) limits: Limits,
    /// The count of steps when a failure was last charged.
    charged_at: u32,
    /// A run has been cut short, so the later ones keep to the candidate's own code.
    pub is_exhausted: bool,
}

pub(super) type Limits = [Option<u32>; 2];

/// How far down the ladder a call has to start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Room {
    None,
    /// Only for what is known to send or pause.
    Little,
    Ample,
}

impl<'p> Machine<'p> {
    /// Each thing that a layer itself waits for may be its operation, however much the ones before it took.
    pub(super) fn renew_search(&mut self, call: &Call, state: &State<'p>) {
        let is_own = call.is_awaited() && self.watch.subject.contains(call.name_span);
        if is_own
            && self.is_surely_layer()
            && self.watch.is_in_subject()
            && state.trace.scenario.is_none()
        {
            self.start_search();
        }
    }

    fn is_surely_layer(&self) -> bool {
        self.watch.learnt.has_gone_round || self.watch.focus.backs_off
    }

    pub(super) fn charge(&mut self, state: &State<'p>) {
        self.budget.spent[usize::from(state.trace.is_failing)] += 1;
        if self.watch.is_aside() {
            self.aside_steps += 1;
        } else if state.trace.scenario.is_none() {
            self.search_steps += 1;
        }
    }

    /// Code that neither pauses nor is shaped like a retry gets less, until it has been seen to go round.
    pub fn run_budget(&self) -> u32 {
        let watch = &self.watch;
        if self.is_surely_layer() && watch.is_narrowed() {
            // Only the handling of its failures is left to pay for.
            4 * RUN_BUDGET
        } else if self.is_surely_layer() || watch.question.bare_calls {
            RUN_BUDGET
        } else if watch.focus.is_meant {
            RUN_BUDGET / 3
        } else {
            RUN_BUDGET / 8
        }
    }

    /// Charges a path's failure with the statements since the last charge. One failure may not starve the others.
    pub(super) fn has_run_away(&mut self, state: &State<'p>) -> bool {
        if self.watch.is_aside() {
            return false;
        }
        let spent = self.steps - std::mem::replace(&mut self.budget.charged_at, self.steps);
        let most = self.run_budget().max(RUN_BUDGET) / 5;
        self.charge_scenario(state, spent) > most
    }

    /// A run or a layer begins, with a search for its requests.
    pub fn start_search(&mut self) {
        (self.search_steps, self.aside_steps) = (0, 0);
    }

    /// Whether a value is worth working out only to see which way a test of it goes.
    pub(super) fn may_explore(&self, state: &State<'p>) -> bool {
        self.watch.is_aside() || (self.is_promising() && self.aside_steps < self.share(state) / 2)
    }

    /// Until then, values that only decide a test or fill an instance are left unknown, so that every way is taken.
    pub(super) fn is_promising(&self) -> bool {
        self.watch.focus.is_meant || self.is_surely_layer()
    }

    /// Starts a call's share, unless the call runs within another's.
    pub(super) fn start_share(&mut self, state: &State<'p>) {
        let phase = usize::from(state.trace.is_failing);
        let limit = self.budget.spent[phase] + self.share(state);
        self.budget.limits[phase].get_or_insert(limit);
    }

    /// The running call has led to a request, so it was no detour.
    pub fn renew_share(&mut self, state: &State<'p>) {
        if self.budget.limits[0].take().is_some() {
            self.start_share(state);
        }
    }

    pub(super) fn room(&self, state: &State<'p>) -> Room {
        let phase = usize::from(state.trace.is_failing);
        let excess = self.budget.limits[phase]
            .map_or(0, |limit| self.budget.spent[phase].saturating_sub(limit));
        // The search for a layer's requests may take a few calls' shares, and leaves half of a run to their failures.
        let searched = self.search_steps + self.aside_steps / 2;
        let has_searched_enough = state.trace.scenario.is_none()
            && (searched > 3 * self.share(state) || self.fuel < self.run_budget() / 2);
        match excess {
            _ if self.watch.is_aside() => Room::Ample,
            _ if (self.budget.is_exhausted && !state.trace.is_failing) || has_searched_enough => {
                Room::None
            }
            0 => Room::Ample,
            _ if excess <= self.share(state) => Room::Little,
            _ => Room::None,
        }
    }

    /// A handler runs once for each failure, and a plain caller leaves deep requests to the functions that make them.
    fn share(&self, state: &State<'p>) -> u32 {
        match &self.watch.focus {
            focus
                if state.trace.is_failing
                    || focus.seeks_own_requests
                    || self.watch.has_stand_in() =>
            {
                CALL_BUDGET / 16
            }
            // What is done with a model's answer holds no further request of the layer's.
            _ if state.trace.tally.answers > state.trace.answers_before_round
                && self.has_model_answered(state) =>
            {
                CALL_BUDGET / 10
            }
            _ if self.is_surely_layer() => CALL_BUDGET,

            focus if focus.is_meant => CALL_BUDGET / 2,
            _ => CALL_BUDGET / 6,
        }
    }
}

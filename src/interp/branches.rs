//! Splits a path at a test that cannot be decided.

use super::merge::is_telling;
use super::state::{Flow, Paths, State};
use super::value::{Taint, Value};
use super::{Frame, Machine};
use crate::frontend::ir::{Computed, LogicOp};
use crate::project::Span;
use std::rc::Rc;

impl<'p> Machine<'p> {
    /// The path on which the test holds, and the one on which it does not.
    pub fn split(
        &mut self,
        test: &Value<'p>,
        span: Span,
        mut state: State<'p>,
    ) -> (Option<State<'p>>, Option<State<'p>>) {
        let truth = self.truth(test, span, &mut state);
        self.branch(truth, test.taint(), state)
    }

    pub fn branch(
        &mut self,
        truth: Option<bool>,
        taint: Taint,
        mut state: State<'p>,
    ) -> (Option<State<'p>>, Option<State<'p>>) {
        if state.trace.is_failing {
            self.note_branch(truth, &mut state);
        }
        if truth.is_some() || taint.has(Taint::FAILURE) {
            self.note_check(&mut state);
        }
        match truth {
            Some(true) => (Some(state), None),
            Some(false) => (None, Some(state)),
            None => {
                state.trace.guess(taint);
                (Some(state.clone()), Some(state))
            }
        }
    }

    pub(super) fn run_logic(
        &mut self,
        op: LogicOp,
        left: Value<'p>,
        right: &'p Computed,
        span: Span,
        mut state: State<'p>,
        frame: &Rc<Frame<'p>>,
    ) -> Paths<'p> {
        match self.truth(&left, span, &mut state) {
            Some(truth) if truth == (op == LogicOp::Or) => Paths::one(state, left),
            Some(_) => self.compute(right, state, frame),
            None => {
                let mut paths = self.compute(right, state.clone(), frame);
                for (after, value) in &mut paths.done {
                    *value = self.undecided_logic(op, &left, value, span, after);
                }
                if paths
                    .done
                    .iter()
                    .all(|(after, _)| !after.trace.is_in_step_with(&state.trace))
                {
                    state.trace.guess(left.taint());
                    paths.done.push((
                        state,
                        if op == LogicOp::And {
                            Value::Bool(false)
                        } else {
                            left
                        },
                    ));
                }
                paths
            }
        }
    }

    /// `left and right` or `left or right`, where `left` may be true or false.
    pub fn undecided_logic(
        &mut self,
        op: LogicOp,
        left: &Value<'p>,
        right: &Value<'p>,
        span: Span,
        state: &mut State<'p>,
    ) -> Value<'p> {
        if left.is_thunk() && op == LogicOp::Or && matches!(right, Value::Number(_)) {
            let left = self.force(left.clone());
            return if self.truth(&left, span, state) == Some(true) {
                left
            } else {
                self.undecided_logic(op, &left, right, span, state)
            };
        }
        let taint = left.taint() | right.taint();
        match (op, self.truth(right, span, state)) {
            (LogicOp::And, Some(false)) => right.clone(),
            (LogicOp::Or, Some(true)) if matches!(right, Value::Bool(_)) => right.clone(),
            (LogicOp::Or, _) if is_telling(right, &state.heap) || right.is_vague() => {
                self.either(left, right, &state.heap)
            }
            (LogicOp::Or, _) => left.clone().tainted(taint),
            (LogicOp::And, _) => Value::unknown(taint),
        }
    }
}

/// Unknown calls succeed, so a path that raises with no failure in play is dropped if another goes on.
pub fn drop_guessed_raises<T>(paths: &mut Paths<T>) {
    let is_raise = |flow: &Flow| matches!(flow, Flow::Raise(_) | Flow::Panic);
    let mut index = 0;
    while let Some((state, flow)) = paths.left.get(index) {
        let going_on = paths
            .left
            .iter()
            .filter(|(_, flow)| !is_raise(flow))
            .map(|(state, _)| state);
        let trace = &state.trace;
        // Once a failure has been swallowed, the checks that follow are no more likely to raise than before.
        let is_unrelated = || {
            let Flow::Raise(error) = flow else {
                return false;
            };
            let is_about_failure = Taint::FAILURE | Taint::COUNTER | Taint::CLOCK;
            trace.has_guessed
                && !trace.last_guess.has(is_about_failure)
                && !state.heap.taint(error).has(Taint::FAILURE)
                && state.heap.field(error, "__context__").is_none()
        };
        let mut siblings = paths.done.iter().map(|(state, _)| state).chain(going_on);
        let is_guessed = is_raise(flow)
            && siblings.any(|other| other.trace.scenario == trace.scenario)
            && (!trace.is_failing || is_unrelated());
        if is_guessed {
            paths.left.remove(index);
        } else {
            index += 1;
        }
    }
}

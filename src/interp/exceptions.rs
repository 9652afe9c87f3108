//! Raises and handles Python exceptions.

use super::branches::drop_guessed_raises;
use super::places::set_slot;
use super::state::{Flow, Paths, State};
use super::statements::Ends;
use super::value::{Taint, Value};
use super::{Frame, Machine};
use crate::frontend::ir::{Expr, Handler, Try};
use std::rc::Rc;

impl<'p> Machine<'p> {
    /// Records what a raised error came from, as Python does.
    pub(super) fn chain(
        &mut self,
        error: &Value<'p>,
        cause: Option<&'p Expr>,
        state: &mut State<'p>,
        frame: &Rc<Frame<'p>>,
    ) {
        let handled = self
            .handling
            .last()
            .filter(|handled| !handled.is_same(error))
            .cloned();
        let cause = cause.map(|cause| self.eval(cause, state, frame));
        if let Value::Object(object) = error {
            for (name, value) in [("__context__", handled), ("__cause__", cause)] {
                if let Some(value) = value {
                    state.heap.write(object).insert(Value::literal(name), value);
                }
            }
        }
    }

    pub(super) fn run_try(
        &mut self,
        attempt: &'p Try,
        state: State<'p>,
        frame: &Rc<Frame<'p>>,
    ) -> Ends<'p> {
        let is_guard = u32::from(!attempt.handlers.is_empty());
        self.watch.guards += is_guard;
        let mut body = self.block(&attempt.body, state, frame);
        self.watch.guards -= is_guard;
        if !self.watch.is_aside() {
            drop_guessed_raises(&mut body);
        }
        let mut ends = Ends::default();
        for (state, ()) in body.done {
            self.run_block(&attempt.otherwise, state, frame, &mut ends);
        }
        for (state, flow) in body.left {
            match flow {
                Flow::Raise(error) => {
                    self.handle(&attempt.handlers, error, state, frame, &mut ends)
                }
                flow => ends.left.push((state, flow)),
            }
        }
        if attempt.finally.is_empty() {
            return ends;
        }
        self.merge(&mut ends.done);
        self.merge(&mut ends.left);
        let mut finished = Ends::default();
        for (state, ()) in ends.done {
            self.run_block(&attempt.finally, state, frame, &mut finished);
        }
        for (state, flow) in ends.left {
            finished.extend(match flow {
                Flow::Stuck => Paths::leaving(state, flow),
                _ => self
                    .block(&attempt.finally, state, frame)
                    .then(|state, ()| Paths::leaving(state, flow.clone())),
            });
        }
        finished
    }

    fn handle(
        &mut self,
        handlers: &'p [Handler],
        error: Value<'p>,
        state: State<'p>,
        frame: &Rc<Frame<'p>>,
        ends: &mut Ends<'p>,
    ) {
        let Some((handler, rest)) = handlers.split_first() else {
            return ends.left.push((state, Flow::Raise(error)));
        };
        let tested = match &handler.classes {
            Some(classes) => self.compute(classes, state, frame).done,
            None => vec![(state, Value::Unset)],
        };
        for (state, classes) in tested {
            let matches = if handler.classes.is_some() {
                self.is_instance(&error, &classes, &state)
            } else {
                Some(true)
            };
            let (caught, missed) = self.branch(matches, Taint::FAILURE, state);
            if let Some(mut state) = caught {
                self.note_handler(&mut state, handler.header);
                if let Some(dest) = handler.dest {
                    set_slot(&mut state, frame, dest, error.clone());
                }
                self.handling.push(error.clone());
                self.run_block(&handler.body, state, frame, ends);
                self.handling.pop();
            }
            if let Some(state) = missed {
                self.handle(rest, error.clone(), state, frame, ends);
            }
        }
    }
}

//! Decides which of the project's functions are worth parsing and running.

use super::Machine;
use super::calls::is_runnable;
use super::state::{Paths, State};
use super::value::{Args, Marks, Value};
use crate::frontend::Program;
use crate::frontend::outline::DefId;
use crate::simulate::vocabulary::vocabulary;

/// A getter or a small formula, which costs less to run than to judge.
const SMALL_FUNCTION: usize = 700;
const DEEPEST_CALLS: usize = 14;

impl<'p> Machine<'p> {
    pub fn call_def(
        &mut self,
        def: DefId,
        receiver: Option<&Value<'p>>,
        args: Args<'p>,
        mut state: State<'p>,
    ) -> Paths<'p> {
        if !self.is_worth_entering(def, &args, &state) {
            let marks = args
                .values()
                .fold(Marks::NONE, |marks, value| marks | state.heap.marks(value));
            return Paths::one(state, Value::unknown(marks));
        }
        let function = self.def_value(def);
        let callee = match receiver {
            Some(receiver) => self.bound(function, receiver, def, &mut state),
            None => function,
        };
        self.call(&callee, args, state)
    }

    fn is_worth_entering(&self, def: DefId, args: &Args<'p>, state: &State<'p>) -> bool {
        let span = self.program.span(def);
        if Program::is_model(def.file) || self.watch.subject.contains(span) {
            return true;
        }
        let failures = state.trace.tally.failures;
        let since_failure = self
            .stack
            .iter()
            .rev()
            .take_while(|activation| activation.tally.failures == failures);
        if since_failure
            .filter(|activation| !Program::is_model(activation.frame.scope.file))
            .count()
            > DEEPEST_CALLS
        {
            return false;
        }
        let source = self.program.source(span);
        source.len() <= SMALL_FUNCTION
            || args.values().any(|value| {
                is_runnable(value) || state.heap.marks(value).has(Marks::FAILURE | Marks::SERVER)
            })
            || vocabulary().worth_entering.is_in(source)
    }
}

//! Keeps the nested functions and the policies that the subject makes, to run them if nothing else does.

use crate::frontend::ir::Function;
use crate::frontend::outline::DefId;
use crate::interp::Machine;
use crate::interp::state::State;
use crate::interp::value::Value;
use crate::layer::{Form, Origin};
use crate::project::Span;
use crate::semantic::{facts, walk};
use crate::tables::libraries::LibraryKind;

pub(super) const MOST_CLOSURES: usize = 12;

impl<'p> Machine<'p> {
    pub(super) fn policy_origin(&self) -> Option<Origin> {
        let (policy, _) = self.watch.policies.first()?;
        let site = policy.as_object()?.site;
        Some(Origin {
            site: self.shown(site),
            extent: site.whole,
            form: Form::Library(self.library_use(self.type_of(policy)?.file)?),
        })
    }

    /// Keeps a nested function of the subject, in case nothing is seen to call it.
    pub fn note_closure(&mut self, closure: &Value<'p>, span: Span, state: &mut State<'p>) {
        if state.trace.scenario.is_some() {
            return;
        }
        if !self.watch.is_on() || !self.watch.subject.contains(span) {
            return self.note_closure_of_caller(closure, state);
        }
        let has_layer = |function: &Function| facts::loops(function).next().is_some();
        if matches!(closure, Value::Closure(made) if has_layer(made.function)) {
            self.forget_shared_stamps(span, state);
        }
        let uses_library = self.watch.focus.uses_library;
        let closures = &mut self.watch.run.closures;
        match closure {
            Value::Closure(made) if made.function.header == span => {
                if !made.function.name.is_empty()
                    || has_layer(made.function)
                    || (uses_library && made.function.has_closures)
                {
                    // Only the newest are ever run, and each holds on to a whole state.
                    closures.drain(..closures.len().saturating_sub(MOST_CLOSURES));
                    closures.push((made.function.extent, closure.clone(), state.clone()));
                }
            }
            // A decorator's result takes the place of the function that follows it.
            _ => {
                if let Some(last) = closures
                    .iter_mut()
                    .rev()
                    .find(|(extent, ..)| extent.end > span.end)
                {
                    (last.1, last.2) = (closure.clone(), state.clone());
                }
            }
        }
    }

    /// Keeps a caller's closure that leads on to the subject, since whatever it is handed to will run it.
    fn note_closure_of_caller(&mut self, closure: &Value<'p>, state: &State<'p>) {
        let (watch, program) = (&self.watch, self.program);
        let Value::Closure(made) = closure else {
            return;
        };
        if watch.is_on()
            || watch.is_aside()
            || !watch.route.contains(&made.scope)
            || watch.run.closures.len() >= MOST_CLOSURES
        {
            return;
        }
        let mut calls = walk::functions(made.function)
            .into_iter()
            .flat_map(|it| walk::calls(&it.body));
        if calls.any(|call| watch.is_named_on_the_way(program, call.name())) {
            self.watch
                .run
                .closures
                .push((made.function.extent, closure.clone(), state.clone()));
        }
    }

    /// Notes a policy that the subject builds, or an instance of the type that the subject is a method of.
    pub fn note_policy(&mut self, ty: DefId, instance: &Value<'p>, state: &State<'p>) {
        self.watch.learnt.is_touched |= self.program.span(ty).contains(self.watch.subject);
        let is_ours = instance.as_object().is_some_and(|object| {
            self.watch.subject.contains(object.site.whole) && object.site.whole.end > 0
        });
        let library = self.bases(ty).iter().find_map(|base| match base {
            crate::interp::types::Base::Def(base) => self.program.library(base.file),
            _ => None,
        });
        let is_policy = library.is_some_and(|library| {
            matches!(library.kind, LibraryKind::Retry | LibraryKind::Transport)
        });

        if is_ours
            && is_policy
            && self.watch.policies.len() < MOST_CLOSURES
            && ["probe", "__iter__"]
                .into_iter()
                .any(|name| self.member(ty, name).is_some())
        {
            self.watch.policies.push((instance.clone(), state.clone()));
        }
    }
}

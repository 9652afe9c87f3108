//! Goes straight to a loop that no ordinary run could follow, whatever the tests on the way would say.

use std::rc::Rc;

use super::places::set_slot;
use super::state::State;
use super::statements::Ends;
use super::value::{Taint, Value};
use super::{Frame, Machine};
use crate::frontend::ir::{LoopKind, Stmt, StmtKind};
use crate::project::Span;

impl<'p> Machine<'p> {
    /// Runs a statement of a block that holds the loop at `goal`, which is still ahead.
    pub(super) fn approach(
        &mut self,
        goal: Span,
        stmt: &'p Stmt,
        mut state: State<'p>,
        frame: &Rc<Frame<'p>>,
        ends: &mut Ends<'p>,
    ) {
        if !stmt.span.contains(goal) {
            // It may set a count or build a client, but it does not get to end the path.
            let mut passed = Ends::default();
            self.step(stmt, state.clone(), frame, &mut passed);
            return match passed.done.is_empty() {
                true => ends.done.push((state, ())),
                false => ends.done.append(&mut passed.done),
            };
        }
        let mut way = None;
        stmt.each_block(&mut |block| way = way.or(holds(block, goal).then_some(block)));
        let Some(way) = way else {
            return self.step(stmt, state, frame, ends);
        };
        match &stmt.kind {
            StmtKind::Match { value, arms } => {
                let value = self.eval(value, &mut state, frame);
                for arm in arms.iter().filter(|arm| holds(&arm.body, goal)) {
                    self.matches(&arm.pattern, &value, arm.header, &mut state, frame);
                }
            }
            StmtKind::Loop(outer) => {
                if let LoopKind::For { item, items } = &outer.kind {
                    let items = self.eval(items, &mut state, frame);
                    let first = self.items(&items, &state).items.first().cloned();
                    set_slot(
                        &mut state,
                        frame,
                        *item,
                        first.unwrap_or(Value::unknown(Taint::NONE)),
                    );
                }
                // What follows the round is another round, which adds nothing.
                self.thrown = None;
                self.block(way, state, frame);
                return;
            }
            StmtKind::If { .. } | StmtKind::Choose(_) => {}
            StmtKind::Try(attempt) if !holds(&attempt.body, goal) => {}
            _ => return self.step(stmt, state, frame, ends),
        }
        self.thrown = None;
        self.run_block(way, state, frame, ends);
    }
}

pub(super) fn holds(block: &[Stmt], place: Span) -> bool {
    block.iter().any(|stmt| stmt.span.contains(place))
}

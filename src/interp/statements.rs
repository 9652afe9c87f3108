//! Runs statements.

use super::places::set_slot;
use crate::frontend::ir::{Computed, Expr, Place, Slot, Stmt, StmtKind, Wrapper};
use std::rc::Rc;

use super::state::{Flow, Paths, State};
use super::value::{Args, Binding, Site, Taint, Value};
use super::{Frame, Machine};
use crate::frontend::Program;
use crate::project::Span;

use crate::semantic::walk;

/// The paths that come out of statements.
pub type Ends<'p> = Paths<'p, ()>;

impl<'p> Machine<'p> {
    /// Runs a block on one path and adds what comes out to `ends`.
    pub fn run_block(
        &mut self,
        block: &'p [Stmt],
        state: State<'p>,
        frame: &Rc<Frame<'p>>,
        ends: &mut Ends<'p>,
    ) {
        // The paths that are still running wait at the end of `ends`, so a block needs no list of its own.
        let first = ends.done.len();
        ends.done.push((state, ()));
        let goal = self
            .watch
            .goal
            .filter(|goal| self.watch.is_on() && super::approach::holds(block, *goal));
        for stmt in block {
            if goal.is_some_and(|goal| stmt.span.start <= goal.start) {
                ends.done.truncate(first + 1);
            }
            let before = ends.done.len() - first;
            if before > 1 {
                let mut current = ends.done.split_off(first);
                if let StmtKind::Loop(_) = stmt.kind {
                    // What success does in a loop decides how its failures are read, so it goes first.
                    current.sort_by_key(|(state, ())| state.trace.scenario.is_some());
                }
                for (state, ()) in current {
                    self.step(stmt, state, frame, ends);
                }
            } else if before == 1
                && let Some((state, ())) = ends.done.pop()
            {
                match goal.filter(|goal| stmt.span.start <= goal.start) {
                    Some(goal) => self.approach(goal, stmt, state, frame, ends),
                    None => self.step(stmt, state, frame, ends),
                }
            } else {
                break;
            }
            if ends.done.len() - first > before {
                self.merge_from(first, &mut ends.done);
            }
        }
    }

    /// Runs one statement on one path, if there is fuel for it.
    pub(super) fn step(
        &mut self,
        stmt: &'p Stmt,
        mut state: State<'p>,
        frame: &Rc<Frame<'p>>,
        ends: &mut Ends<'p>,
    ) {
        if self.fuel == 0 || self.has_run_away(&state) {
            return self.note_unfinished(&state);
        }
        if state
            .trace
            .goes_on(frame.library.is_none() && self.watch.subject.contains(stmt.span))
        {
            (self.fuel, self.steps) = (self.fuel - 1, self.steps + 1);
            if frame.library.is_none() {
                self.charge(&state);
                if self.tries_fallbacks() {
                    self.note_fallbacks(stmt, &state, frame);
                }
            }
            let known = ends.left.len();
            self.run(stmt, state, frame, ends);
            if ends.left.len() == known + 1
                && let Some((state, Flow::Property(getter))) = ends
                    .left
                    .pop_if(|(_, flow)| matches!(flow, Flow::Property(_)))
            {
                self.run_after_property(&getter, stmt, state, frame, ends);
            }
        }
    }

    /// An expression cannot split a path, so a property that may send is called ahead of its statement.
    fn run_after_property(
        &mut self,
        getter: &Value<'p>,
        stmt: &'p Stmt,
        state: State<'p>,
        frame: &Rc<Frame<'p>>,
        ends: &mut Ends<'p>,
    ) {
        let Value::Closure(closure) = getter else {
            return;
        };
        let site = self.site;
        self.site = self.user_span(stmt.span).into();
        let mut paths = self.call(getter, Args::default(), state);
        self.site = site;
        ends.left.append(&mut paths.left);
        for (state, value) in paths.done {
            self.read_properties
                .push((frame.locals.id, closure.function, value));
            self.step(stmt, state, frame, ends);
            self.read_properties.pop();
        }
    }

    pub fn block(
        &mut self,
        block: &'p [Stmt],
        state: State<'p>,
        frame: &Rc<Frame<'p>>,
    ) -> Ends<'p> {
        let mut ends = Ends::default();
        self.run_block(block, state, frame, &mut ends);
        ends
    }

    pub fn compute(
        &mut self,
        computed: &'p Computed,
        state: State<'p>,
        frame: &Rc<Frame<'p>>,
    ) -> Paths<'p> {
        self.block(&computed.setup, state, frame)
            .then(|mut state, ()| {
                let value = self.eval(&computed.value, &mut state, frame);
                self.unless_thrown(state, value)
            })
    }

    pub fn unless_thrown(&mut self, state: State<'p>, value: Value<'p>) -> Paths<'p> {
        match self.thrown.take() {
            Some(flow) => Paths::leaving(state, flow),
            None => Paths::one(state, value),
        }
    }

    /// Evaluates an expression at a point from which its statement can start again.
    pub(super) fn eval_operand(
        &mut self,
        expr: &'p Expr,
        state: &mut State<'p>,
        frame: &Rc<Frame<'p>>,
    ) -> Value<'p> {
        let outer = std::mem::replace(&mut self.evaluates_operand, true);
        let value = self.eval(expr, state, frame);
        self.evaluates_operand = outer;
        value
    }

    /// Evaluates a statement's operand, unless that ends the path.
    fn operand(
        &mut self,
        expr: &'p Expr,
        mut state: State<'p>,
        frame: &Rc<Frame<'p>>,
        ends: &mut Ends<'p>,
    ) -> Option<(State<'p>, Value<'p>)> {
        let value = self.eval_operand(expr, &mut state, frame);
        match self.thrown.take() {
            Some(flow) => ends.left.push((state, flow)),
            None => return Some((state, value)),
        }
        None
    }

    fn deciding_operand(
        &mut self,
        expr: &'p Expr,
        state: State<'p>,
        frame: &Rc<Frame<'p>>,
        ends: &mut Ends<'p>,
    ) -> Option<(State<'p>, Value<'p>)> {
        let (state, value) = self.operand(expr, state, frame, ends)?;
        let value = if state.trace.is_failing {
            self.force(value)
        } else {
            value
        };
        Some((state, value))
    }

    fn run(
        &mut self,
        stmt: &'p Stmt,
        mut state: State<'p>,
        frame: &Rc<Frame<'p>>,
        ends: &mut Ends<'p>,
    ) -> Option<()> {
        let outer_site = self.site;
        if !Program::is_model(stmt.span.file) {
            let name = if let StmtKind::Call(call) = &stmt.kind {
                call.name_span
            } else {
                stmt.span
            };
            self.site = Site {
                whole: stmt.span,
                name,
            };
        }
        match &stmt.kind {
            StmtKind::Assign(place, expr) => {
                let (mut state, value) = self.operand(expr, state, frame, ends)?;

                // A field that is set after the last failure may be how that is reported.
                if state.trace.fell_out.is_some()
                    && matches!(place, Place::Attr(..) | Place::Index(..))
                    && matches!(value, Value::Bool(_) | Value::Text(..))
                {
                    self.note_remark(&mut state);
                }
                self.assign(place, value, &mut state, frame);
                self.thrown = None;
                ends.done.push((state, ()));
            }
            StmtKind::Call(call) => {
                let paths = self.run_call(call, state, frame);
                store(paths, call.dest, frame, ends);
            }
            StmtKind::Decorate {
                dest,
                decorator,
                function,
            } => {
                let (state, decorator) = self.operand(decorator, state, frame, ends)?;
                let (state, function) = self.operand(function, state, frame, ends)?;
                let decorator = self.force(decorator);
                let paths = self.decorate(&decorator, function, stmt.span, state);
                store(paths, Some(*dest), frame, ends);
            }
            StmtKind::Await { dest, value } => {
                let (state, value) = self.operand(value, state, frame, ends)?;
                store(self.wait_for(value, state), Some(*dest), frame, ends);
            }
            StmtKind::Propagate { dest, value } => {
                match self.deciding_operand(value, state, frame, ends)? {
                    (mut state, error @ (Value::None | Value::Wrapped(Wrapper::Err, _)))
                        if self.overlooks_error(&error, &state)
                            || (self.instances.wanted.is_some() && frame.library.is_none()) =>
                    {
                        set_slot(&mut state, frame, *dest, Value::unknown(Taint::NONE));
                        ends.done.push((state, ()));
                    }
                    (state, value @ (Value::None | Value::Wrapped(Wrapper::Err, _))) => {
                        self.note_early_return(&value, stmt.span, &state);
                        ends.left
                            .push((state, Flow::Return(value, Some(stmt.span))));
                    }
                    (mut state, value) if value.is_thunk() => {
                        let inner = self.suspend(
                            super::thunks::Work::Unwrap(value.clone()),
                            value.taint(),
                            &state,
                        );
                        set_slot(&mut state, frame, *dest, inner);
                        ends.done.push((state, ()));
                    }
                    (mut state, value) => {
                        self.note_unseen_exit(&value, stmt.span, &mut state);
                        let inner = if let Value::Wrapped(_, inner) = &value {
                            Value::clone(inner)
                        } else {
                            value
                        };
                        set_slot(&mut state, frame, *dest, inner);
                        ends.done.push((state, ()));
                    }
                }
            }
            StmtKind::Logic {
                dest,
                op,
                left,
                right,
            } => {
                let (state, left) = self.operand(left, state, frame, ends)?;
                store(
                    self.run_logic(*op, left, right, stmt.span, state, frame),
                    Some(*dest),
                    frame,
                    ends,
                );
            }
            StmtKind::If {
                test,
                test_span,
                then,
                otherwise,
            } => {
                let (mut state, test) = self.operand(test, state, frame, ends)?;
                let truth = self.truth(&test, *test_span, &mut state).filter(|holds| {
                    let blocks = if *holds {
                        [then, otherwise]
                    } else {
                        [otherwise, then]
                    };
                    !self.doubts_choice(*test_span, blocks.map(Vec::as_slice), &state)
                });
                let (yes, no) = self.branch(truth, test.taint(), state);
                for (state, block) in [(yes, then), (no, otherwise)] {
                    if let Some(state) = state {
                        self.run_block(block, state, frame, ends);
                    }
                }
            }
            StmtKind::Match { value, arms } => {
                let (state, value) = self.operand(value, state, frame, ends)?;
                let value = if state.trace.is_failing || self.may_explore(&state) {
                    self.force(value)
                } else {
                    self.force_if_deciding(value, &state)
                };
                self.run_match(&value, arms, state, frame, ends);
            }
            StmtKind::Choose(blocks) => {
                // What cuts a pause short, such as a shutdown, may never come.
                let is_raced =
                    |block: &[Stmt]| walk::calls(block).any(|call| call.name() == "against_timer");
                let is_failing = state.trace.is_failing;
                let blocks: Vec<_> = blocks
                    .iter()
                    .filter(|block| !(is_failing && is_raced(block) && has_exit(block)))
                    .collect();
                if blocks.len() > 1 {
                    state.trace.guess(Taint::NONE);
                }
                for block in blocks {
                    self.run_block(block, state.clone(), frame, ends);
                }
            }
            StmtKind::Loop(body) => ends.extend(self.run_loop(body, stmt.span, state, frame)),
            StmtKind::Labelled(label, block) => {
                let mut inner = self.block(block, state, frame);
                let broke = inner.left.extract_if(
                    ..,
                    |(_, flow)| matches!(flow, Flow::Break(to) if to == label),
                );
                inner.done.extend(broke.map(|(state, _)| (state, ())));
                ends.extend(inner);
            }
            StmtKind::Try(attempt) => ends.extend(self.run_try(attempt, state, frame)),
            StmtKind::With {
                context,
                dest,
                body,
            } => {
                let (state, context) = self.operand(context, state, frame, ends)?;
                let context = if self.watch.is_on() {
                    self.force(context)
                } else {
                    context
                };
                ends.extend(self.run_with(&context, *dest, body, state, frame));
            }
            StmtKind::Return(expr) => {
                let (state, value) = match expr {
                    Some(expr) => self.operand(expr, state, frame, ends)?,
                    None => (state, self.dialect.nothing()),
                };
                ends.left
                    .push((state, Flow::Return(value, Some(stmt.span))));
            }
            StmtKind::Raise { .. } if self.instances.passes_checks && frame.library.is_none() => {
                ends.done.push((state, ()))
            }
            StmtKind::Raise { error, cause } => {
                let Some(error) = error else {
                    let error = self
                        .handling
                        .last()
                        .cloned()
                        .unwrap_or(Value::unknown(Taint::NONE));
                    ends.left.push((state, Flow::Raise(error)));
                    self.site = outer_site;
                    return None;
                };
                let (mut state, error) = self.operand(error, state, frame, ends)?;
                let mut error = if self.watch.is_on() {
                    self.force(error)
                } else {
                    error
                };
                if let Value::Type(_) = error {
                    error = self.call_now(&error, Args::default(), &mut state);
                }
                self.chain(&error, cause.as_ref(), &mut state, frame);
                self.note_raise(&mut state);
                ends.left.push((state, Flow::Raise(error)));
            }
            StmtKind::Panic => ends.left.push((state, Flow::Panic)),
            StmtKind::Break(label) => ends.left.push((state, Flow::Break(*label))),
            StmtKind::Continue(label) => ends.left.push((state, Flow::Continue(*label))),
            StmtKind::Yield(value) => {
                let (state, value) = self.operand(value, state, frame, ends)?;
                ends.extend(self.run_yield(value, state, frame));
            }
            StmtKind::Log => {
                self.note_remark(&mut state);
                ends.done.push((state, ()));
            }
        }
        self.site = outer_site;
        None
    }

    fn decorate(
        &mut self,
        decorator: &Value<'p>,
        function: Value<'p>,
        span: Span,
        state: State<'p>,
    ) -> Paths<'p> {
        if decorator.is_vague() && !matches!(decorator, Value::Either(_)) {
            let decorated = self
                .native_decorator(decorator, &function)
                .unwrap_or(function);
            return Paths::one(state, decorated);
        }
        let mut paths = self.call(decorator, Args::of([function.clone()]), state.clone());
        if paths.done.is_empty() {
            return Paths::one(state, function);
        }
        for (state, result) in &mut paths.done {
            match result {
                Value::Closure(closure) if !result_is(&function, closure.function) => {
                    Rc::make_mut(closure).applied_at =
                        Some(span).filter(|span| !Program::is_model(span.file));
                    if let Value::Closure(inner) = &function
                        && inner.binding != Binding::ContextManager
                        && closure.binding != Binding::Property
                    {
                        Rc::make_mut(closure).binding = inner.binding;
                    }
                }
                Value::Closure(_) | Value::Object(_) | Value::Either(_) => {}
                _ => *result = function.clone(),
            }
            self.note_closure(result, span, state);
        }
        paths
    }
}

fn has_exit(block: &[Stmt]) -> bool {
    walk::statements(block)
        .any(|stmt| matches!(stmt.kind, StmtKind::Return(_) | StmtKind::Break(_)))
}

fn result_is(function: &Value, result: &crate::frontend::ir::Function) -> bool {
    matches!(function, Value::Closure(closure) if std::ptr::eq(closure.function, result))
}

fn store<'p>(mut paths: Paths<'p>, dest: Option<Slot>, frame: &Frame<'p>, ends: &mut Ends<'p>) {
    for (mut state, value) in paths.done {
        if let Some(dest) = dest {
            set_slot(&mut state, frame, dest, value);
        }
        ends.done.push((state, ()));
    }
    ends.left.append(&mut paths.left);
}

//! Notices where a possible layer begins and ends, and records what it did on each failure.

use std::rc::Rc;

use super::lookalikes::{Success, Verdict};
use super::rounds::{Next, Progress};
use super::trace::{Event, GaugeKind, Precision, Tally};
use crate::frontend::Program;
use crate::frontend::ir::{Function, Loop, Wrapper};
use crate::layer::{Behaviour, Count, Deadline, Form, Hazard, Neighbour, Origin, Role, ServerWait};
use crate::project::Span;
use crate::simulate::machine::calls::is_runnable;
use crate::simulate::machine::loops::{Exits, Source};
use crate::simulate::machine::state::{Flow, Heap, Paths, State};
use crate::simulate::machine::value::{Args, Kind, Marks, Site, Value};
use crate::simulate::machine::{Frame, Machine};
use crate::tables::libraries::LibraryKind;

/// How far a path is followed after it drops out of a layer, to see what comes of that.
const AFTERMATH_STEPS: u16 = 300;

/// A loop or a function that is running, and that may turn out to be a layer.
pub struct Active<'p> {
    /// Events with a later serial happened inside it.
    pub id: u32,
    pub origin: Origin,
    /// Tells this loop from others of the same model.
    pub header: Span,
    pub function: &'p Function,
    /// The id of its frame, and the stack's height there.
    pub frame: u32,
    pub depth: usize,
    pub tally: Tally,
    round_start: u32,
    pub may_retry: bool,
    pub is_subject: bool,
    /// Its first try was made before it began.
    has_head_start: bool,
    pub success: Success,
    /// The heaps of the last two rounds of the scenario that is being followed.
    heaps: (Option<u16>, Vec<Heap<'p>>),
}

/// What the rest of the machine needs to know of a running loop.
pub struct Running {
    pub origin: Origin,
    pub id: u32,
    pub depth: usize,
    pub guards: u32,
    pub is_subject: bool,
    pub may_retry: bool,
    pub kind: Option<LibraryKind>,
    /// The marks of the collection that it runs over, and its length if that is known.
    pub size: (Marks, Option<usize>),
}

/// What one of the subject's layers did in one scenario.
#[derive(Clone)]
pub struct Observation {
    pub origin: Origin,
    pub role: Role,
    pub scenario: u16,
    pub applied_at: Option<Span>,
    pub behaviour: Behaviour,
    pub progress: Progress,
    /// It ended by raising.
    pub has_raised: bool,
    /// Where it ended by returning an `Err`.
    pub returned_error: Option<Span>,
    pub repeats_on_success: bool,
    /// Its function, with the totals at its start, while requests after it still count towards it.
    pub open_in: Option<(u32, Tally)>,
}

impl Observation {
    /// The last try is written out after the loop.
    pub fn add_written_try(&mut self) {
        let behaviour = &mut self.behaviour;
        behaviour.pauses.extend(behaviour.last_pause.take());
        if let Count::Exactly(tries) = &mut behaviour.attempts {
            *tries = self.progress.tries as u64 + 1;
        }
    }
}

impl<'p> Active<'p> {
    pub fn is_recursion(&self) -> bool {
        self.origin.form == Form::Recursion
    }

    pub fn kind(&self) -> Option<LibraryKind> {
        match &self.origin.form {
            Form::Library(library) => Some(library.kind),
            _ => None,
        }
    }

    pub fn is_retrying(&self, state: &State) -> bool {
        state
            .trace
            .events
            .since(self.id)
            .any(|(_, event)| matches!(event, Event::Rounds(id, _) if *id == self.id))
    }

    /// Keeps this round's heap, and gives those of the two rounds before.
    pub(super) fn remember(&mut self, state: &State<'p>) -> Option<[Heap<'p>; 2]> {
        if self.heaps.0 != state.trace.scenario {
            self.heaps = (state.trace.scenario, Vec::new());
        }
        let heaps = &mut self.heaps.1;
        heaps.push(state.heap.clone());
        (heaps.len() == 3).then(|| [heaps.remove(0), heaps[0].clone()])
    }
}

impl<'p> Machine<'p> {
    pub fn begin_loop(
        &mut self,
        body: &'p Loop,
        extent: Span,
        source: &Source<'p>,
        frame: &Frame<'p>,
        state: &mut State<'p>,
    ) -> Active<'p> {
        let library = frame.library;
        let may_retry = !self.watch.place.is_aside
            && library != Some(LibraryKind::Support)
            && self.may_retry(body, extent, source, library.is_some());
        let own = Origin {
            site: body.header,
            extent,
            form: Form::Loop,
        };
        let origin = match (
            library,
            frame.consumer.as_ref().and_then(|consumer| consumer.driver),
        ) {
            (Some(_), _) if may_retry => self.library_origin(frame, state).unwrap_or(own),
            // A generator of pauses only counts; the layer is the loop that uses it.
            (None, Some((driver, extent))) if !self.program.code(own.extent).contains("except") => {
                Origin {
                    site: driver.header,
                    extent,
                    ..own
                }
            }
            _ => own,
        };
        let is_subject = may_retry
            && self.watch.subject.contains(origin.site)
            && library != Some(LibraryKind::Client);
        self.watch.run.has_reached_loop |= self.watch.subject.contains(extent)
            && crate::simulate::select::may_retry(
                self.program.code(body.header),
                self.program.code(extent),
            );
        let mut active = self.active(origin, self.stack.len(), state);
        (active.header, active.may_retry, active.is_subject) = (body.header, may_retry, is_subject);
        if let Some(consumer) = frame
            .consumer
            .as_ref()
            .filter(|_| library.is_none() && active.origin.site != body.header)
        {
            // What follows the last try is written after the loop that uses the generator.
            active.frame = consumer.frame.locals.id;
        }
        if is_subject {
            self.summaries.last_subject_step = self.steps;
            self.watch.place.depth += 1;
            self.watch
                .run
                .entered
                .entry(active.origin.site)
                .or_insert(false);
        }
        let size = match source {
            Source::Listed(content) => (
                content.open.unwrap_or_default(),
                content.open.is_none().then_some(content.items.len()),
            ),
            Source::Range(range) => (
                range.end.marks(),
                crate::simulate::machine::loops::count(range).map(|count| count as usize),
            ),
            Source::Unseen(items) => (items.marks(), None),
            _ => (Marks::NONE, None),
        };
        let (origin, guards) = (active.origin.clone(), self.watch.guards);
        self.watch.place.loops.push(Running {
            origin,
            id: active.id,
            depth: active.depth,
            guards,
            is_subject,
            may_retry,
            kind: library,
            size,
        });

        let began = self
            .stack
            .last()
            .map_or_else(Tally::default, |call| call.tally);
        if may_retry
            && state.trace.is_failing
            && state.trace.tally.failures > began.failures
            && self.watch.verdicts.get(&body.header) == Some(&Verdict::SkippedBySuccess)
        {
            (active.id, active.tally, active.has_head_start) = (frame.locals.id, began, true);
            *state = self.go_round(&mut active, vec![state.clone()], false).0;
        }
        active
    }

    fn active(&mut self, origin: Origin, depth: usize, state: &State<'p>) -> Active<'p> {
        let frame = Rc::clone(&self.stack[depth - 1].frame);
        Active {
            id: self.next_serial(),
            header: origin.site,
            origin,
            function: frame.function,
            frame: frame.locals.id,
            depth,
            tally: state.trace.tally,
            round_start: state.trace.round_start,
            may_retry: true,
            is_subject: false,
            has_head_start: false,
            success: Success::default(),
            heaps: (None, Vec::new()),
        }
    }

    /// A model's loop belongs to the call that built its `self`, or else to the call into the model.
    fn library_origin(&self, frame: &Frame<'p>, state: &State<'p>) -> Option<Origin> {
        let has_self = frame
            .function
            .params
            .first()
            .is_some_and(|first| first.name == "self");
        let built = match state.heap.item(&frame.locals, 0) {
            Value::Object(object) if has_self => object.site,
            _ => {
                std::iter::successors(Some(&frame.locals), |locals| match &locals.kind {
                    Kind::Frame(parent) => parent.as_ref(),
                    _ => None,
                })
                .last()?
                .site
            }
        };
        Some(Origin {
            site: self.shown(built),
            extent: built.whole,
            form: Form::Library(self.library_use(frame.scope.file)?),
        })
    }

    /// A call that fits on a line is shown whole, and a longer one by its name.
    pub(super) fn shown(&self, site: Site) -> Span {
        if self.program.source(site.whole).contains('\n') {
            site.name
        } else {
            site.whole
        }
    }

    pub fn end_loop(&mut self, active: &mut Active<'p>, exits: &mut Exits<'p>) {
        self.watch.place.loops.pop();
        if active.may_retry {
            self.note_unstarted(active, exits);
            let verdict = self.verdict(active);
            if !matches!(verdict, Verdict::No) {
                self.end_layer(
                    active,
                    if verdict == Verdict::Reconnect {
                        Role::Reconnect
                    } else {
                        Role::Retry
                    },
                    exits,
                );
            }
        }
        self.watch.place.depth -= u32::from(active.is_subject);
        // A run with a stand-in is for its layer alone.
        let is_done = self
            .watch
            .pass
            .opaque
            .as_ref()
            .is_some_and(|call| call.layer == Some(active.origin.site) && !call.is_function);
        if is_done && self.is_last_layer(active) {
            exits.retain(|(state, _)| state.trace.scenario.is_some());
        }
    }

    /// A helper that only makes the coroutine or generator which it was given cannot see that fail.
    fn note_unstarted(&mut self, active: &Active<'p>, exits: &Exits<'p>) {
        let is_unstarted = |(state, flow): &(State<'p>, Option<Flow<'p>>)| {
            state.trace.tally.answers == active.tally.answers
                && matches!(flow, Some(Flow::Return(Value::Deferred(_), _)))
        };
        if active.is_subject
            && active.kind().is_none()
            && !self.is_rust()
            && !exits.is_empty()
            && exits.iter().all(is_unstarted)
            && self.program.code(active.origin.extent).contains("except")
            && let Some(applied_at) = self.applied_at(active)
        {
            self.watch
                .run
                .signs
                .run_later
                .push((active.origin.clone(), applied_at));
        }
    }

    /// A call of a function that is already running: another try if a request has failed since.
    pub fn recur(
        &mut self,
        function: &'p Function,
        args: &Args<'p>,
        state: &mut State<'p>,
    ) -> Option<Paths<'p>> {
        let is_same = |call: &crate::simulate::machine::Activation| {
            std::ptr::eq(call.frame.function, function)
        };
        let latest = self.stack.iter().rposition(is_same)?;
        let failures = state.trace.tally.failures;
        // A call for each of some items walks a tree.
        let is_per_item = self.watch.place.loops.last().is_some_and(|running| {
            running.depth == latest + 1
                && !running.is_subject
                && self.program.code(running.origin.site).starts_with("for")
        });
        if is_per_item
            || failures
                <= self.stack[latest]
                    .tally
                    .failures
                    .max(state.trace.round_start)
        {
            let running = self
                .stack
                .iter()
                .filter(|call| is_same(call) && (is_per_item || call.tally.failures == failures))
                .count();
            // A helper may be applied inside itself, but anything else that calls itself is just cut short.
            let allowed = if args.values().any(is_runnable) || self.stack[latest].is_supplied {
                3
            } else {
                1
            };
            return (running >= allowed)
                .then(|| Paths::one(state.clone(), Value::unknown(Marks::NONE)));
        }
        let first = self.stack.iter().position(is_same)?;
        // A function on the way round is part of the retry of the one that began it.
        let (below, above) = self.stack.split_at(first);
        if below.iter().any(|outer| {
            outer.recursed_at.is_some()
                && above
                    .iter()
                    .any(|call| std::ptr::eq(call.frame.function, outer.frame.function))
        }) {
            return None;
        }
        // A retry through a second function is shown at the call of that one.
        let between = &self.stack[first + 1..];
        let is_indirect = !function.extent.contains(self.site.whole)
            && !self.stack[first].is_supplied
            && between.iter().all(|call| !call.is_supplied);
        let site = between
            .first()
            .filter(|_| is_indirect)
            .map_or(self.site, |call| call.site);
        self.stack[first].recursed_at.get_or_insert(site);
        let mut active = self.recursion(first, state)?;
        // The path that does not call again is not at hand, so any open test may be what stops it.
        state.trace.is_escapable = state.trace.has_guessed;
        state.trace.is_doubtful = state.trace.guesses.has(Marks::FAILURE);
        let (after, next) = self.go_round(&mut active, vec![std::mem::take(state)], false);
        *state = after;
        (!matches!(next, Next::Again { .. }))
            .then(|| Paths::leaving(std::mem::take(state), Flow::Stuck))
    }

    fn recursion(&mut self, index: usize, state: &State<'p>) -> Option<Active<'p>> {
        let call = &self.stack[index];
        let origin = Origin {
            site: self.shown(call.recursed_at?),
            extent: call.frame.function.extent,
            form: Form::Recursion,
        };
        let (id, tally) = (call.frame.locals.id, call.tally);
        let is_subject =
            self.watch.subject.contains(origin.extent) && self.watch.subject.contains(origin.site);
        let active = self.active(origin, index + 1, state);
        // Its handlers run at every depth.
        Some(Active {
            id,
            tally,
            is_subject,
            depth: usize::MAX,
            round_start: tally.failures,
            ..active
        })
    }

    pub fn begin_function(&mut self, function: &'p Function) -> bool {
        self.note_predicate(function);
        let is_subject = self.watch.subject.contains(function.extent);
        if is_subject {
            self.watch.is_touched = true;
            self.watch.place.depth += 1;
            self.watch.run.ran.insert(function.extent);
        }
        is_subject
    }

    pub fn end_function(
        &mut self,
        frame: &Frame<'p>,
        is_subject: bool,
        exits: &mut Vec<(State<'p>, Flow<'p>)>,
    ) {
        let recursion = exits
            .first()
            .and_then(|(state, _)| self.recursion(self.stack.len() - 1, state));
        let is_bare = is_subject && self.watch.place.depth == 1 && self.watch.question.bare_calls;
        if recursion.is_some() || is_bare {
            let mut ended: Exits = exits
                .drain(..)
                .map(|(state, flow)| (state, Some(flow)))
                .collect();
            if let Some(active) = recursion {
                self.end_layer(&active, Role::Retry, &mut ended);
            }
            if is_bare {
                let origin = Origin {
                    site: frame.function.header,
                    extent: frame.function.extent,
                    form: Form::Loop,
                };
                let (id, tally) = (frame.locals.id, self.stack[self.stack.len() - 1].tally);
                let whole = Active {
                    id: id - 1,
                    tally,
                    is_subject,
                    ..self.active(origin, self.stack.len(), &State::default())
                };
                self.end_layer(&whole, Role::Bare, &mut ended);
            }
            exits.extend(
                ended
                    .into_iter()
                    .filter_map(|(state, flow)| Some((state, flow?))),
            );
        }
        self.watch.place.depth -= u32::from(is_subject);
        if self.watch.run.observations.is_empty() && self.watch.place.depth > 0 {
            return;
        }
        self.note_function_exits(frame, exits);
        let is_under_client = self
            .watch
            .place
            .loops
            .iter()
            .any(|running| running.kind == Some(LibraryKind::Client));
        if self.watch.place.depth == 0 && !is_under_client && self.watch.pass.forced_wait.is_none()
        {
            exits.retain(|(state, _)| state.trace.scenario.is_none());
        }
    }

    /// Whether nothing that is still to be studied lies around this layer.
    pub(super) fn is_last_layer(&self, active: &Active<'p>) -> bool {
        let is_around = |running: &Running| {
            running.id < active.id
                && running.may_retry
                && (running.is_subject || running.kind == Some(LibraryKind::Client))
        };
        active.is_subject
            && !active.is_recursion()
            && !self.watch.seeks_everywhere
            && !self.watch.place.loops.iter().any(is_around)
    }

    fn end_layer(&mut self, active: &Active<'p>, role: Role, exits: &mut Exits<'p>) {
        let mut failed: Vec<_> = exits
            .extract_if(.., |(state, _)| {
                state.trace.tally.failures > active.tally.failures
            })
            .collect();
        while let Some(scenario) = failed.first().map(|(state, _)| state.trace.scenario) {
            let mut group: Vec<_> = failed
                .extract_if(.., |(state, _)| state.trace.scenario == scenario)
                .map(|exit| Ended::new(active, exit))
                .collect();
            let precision = group
                .iter()
                .map(|ended| ended.precision)
                .max()
                .unwrap_or_default();
            // A limit that cannot be seen ends the layer in the way that its earlier exits show.
            let is_cut_short = |ended: &Ended| {
                ended.precision == Precision::Unknown && matches!(ended.flow, Some(Flow::Stuck))
            };
            if let Some(stopped) = group
                .iter()
                .position(is_cut_short)
                .filter(|_| group.len() > 1)
            {
                let stopped = group.remove(stopped).progress;
                for ended in &mut group {
                    ended.progress.is_fallback |= stopped.is_fallback;
                    ended.progress.has_guessed = true;
                }
            }
            let most = group
                .iter()
                .map(|ended| ended.progress.tries)
                .fold(0.0, f64::max);
            group.retain(|ended| ended.progress.tries == most);
            group.sort_by(|a, b| {
                b.state
                    .trace
                    .tally
                    .requests
                    .total_cmp(&a.state.trace.tally.requests)
            });
            for ended in group.iter_mut().filter(|_| most > 1.0) {
                ended.keep_to_deadline(active);
                ended.precision = precision;
                ended.state.trace.tally.precision =
                    ended.state.trace.tally.precision.max(precision);
            }
            if active.is_subject
                && self.fuel > 0
                && !group
                    .iter()
                    .all(|ended| self.has_lost_request(active, ended))
            {
                self.observe(active, role, &mut group);
            }
            for mut ended in group {
                self.collapse(active, &mut ended);
                if self.is_last_layer(active) && self.watch.pass.forced_wait.is_none() {
                    ended.state.trace.steps_left = Some(if ended.state.trace.fell_out.is_some() {
                        AFTERMATH_STEPS
                    } else {
                        0
                    });
                }
                exits.push((ended.state, ended.flow));
            }
        }
    }

    /// Whether a later try returned as if answered because its request could not be followed again.
    fn has_lost_request(&self, active: &Active<'p>, ended: &Ended<'p>) -> bool {
        let extent = active.origin.extent;
        let Some(Flow::Return(_, Some(exit))) = ended.flow else {
            return false;
        };
        let is_in_try = || {
            self.program
                .source(Span {
                    end: exit.start,
                    ..extent
                })
                .rsplit_once("try:")
                .is_some_and(|(_, body)| !body.contains("except"))
        };
        active.origin.form == Form::Loop
            && !ended.state.trace.is_failing
            && extent.contains(exit)
            && is_in_try()
    }

    /// Leaves one event in place of the layer's, for the layers around it to read.
    fn collapse(&mut self, active: &Active<'p>, ended: &mut Ended<'p>) {
        let Ended {
            state,
            progress,
            precision,
            ..
        } = ended;
        state.trace.round_start = active.round_start;
        state.trace.is_failing = true;
        if !active.is_retrying(state) {
            return;
        }
        let neighbour = Neighbour {
            origin: active.origin.clone(),
            attempts: precision.count(
                progress
                    .verdict
                    .filter(|verdict| verdict.is_infinite())
                    .unwrap_or(progress.tries),
            ),
            pauses: progress.pauses.iter().any(|pause| pause.site.is_some()),
            obeys_server_wait: progress.first.reads_wait,
        };
        let is_client = active.kind() == Some(LibraryKind::Client);
        let is_hidden = is_client
            && (neighbour.attempts == Count::Unknown
                || active.origin.site.start == active.origin.site.end);
        state.trace.events.forget_since(active.id);
        if progress.tries < 2.0 || progress.is_fallback {
            progress
                .first
                .sent
                .iter()
                .for_each(|sent| self.record(Event::Failed(Rc::clone(sent)), state));
            return;
        }
        if is_client && !is_hidden {
            let beneath = self
                .watch
                .run
                .observations
                .iter_mut()
                .filter(|seen| Some(seen.scenario) == state.trace.scenario);
            for seen in beneath.filter(|seen| {
                progress
                    .first
                    .inner
                    .iter()
                    .any(|inner| inner.origin == seen.origin)
                    && seen.behaviour.outer.is_none()
            }) {
                seen.behaviour.outer = Some(neighbour.clone());
                tally_up(&mut seen.behaviour, state.trace.tally, active.tally);
            }
        }
        self.record(
            Event::Exhausted(Rc::new(progress.clone()), (!is_hidden).then_some(neighbour)),
            state,
        );
    }

    fn observe(&mut self, active: &Active<'p>, role: Role, group: &mut [Ended<'p>]) {
        let Some(Ended {
            state,
            progress,
            precision,
            ..
        }) = group.first()
        else {
            return;
        };
        let (Some(index), Some(scenario)) = (state.trace.scenario, self.scenario(state)) else {
            return;
        };
        let request = &self.watch.run.groups[scenario.group];
        let applied_at = self.applied_at(active);
        let is_same = |seen: &Observation| {
            role == Role::Bare
                || (seen.origin.site == active.origin.site && seen.applied_at == applied_at)
        };
        let is_known = self
            .watch
            .run
            .observations
            .iter()
            .any(|seen| seen.scenario == index && is_same(seen));
        if is_known || (request.serial < active.id && !active.has_head_start) {
            return;
        }
        let tries = progress
            .verdict
            .filter(|verdict| verdict.is_infinite())
            .unwrap_or(progress.tries);
        let attempts = if progress.is_fallback || tries < 2.0 {
            Count::Exactly(1)
        } else {
            precision.count(tries)
        };
        // With a limit that cannot be seen, the last try is like any other only if no test singles it out.
        let is_end_seen = matches!(attempts, Count::Exactly(2..))
            || (attempts == Count::Unknown && !progress.has_guessed);
        let last_pause = group
            .iter()
            .map(|ended| ended.last_pause.clone())
            .reduce(|a, b| a.and(b))
            .flatten()
            .filter(|_| is_end_seen);
        let mut hazards = progress.hazards.clone();
        hazards.extend(
            progress
                .overflow
                .filter(|(_, attempt)| *attempt < tries)
                .map(|(site, attempt)| Hazard::Overflow {
                    site,
                    attempt: attempt as u64,
                }),
        );
        let mut behaviour = Behaviour {
            failure: scenario.failure.clone(),
            server_wait: scenario.wait,
            attempts,
            requests: Count::Unknown,
            seconds: None,
            is_doubtful: progress.is_doubtful || scenario.has_any_wording,
            is_named: false,
            handler: progress.first.handler,
            pauses: progress.pauses.clone(),
            last_pause,
            inner: progress.first.inner.clone(),
            outer: None,
            has_hidden_inner: progress.first.has_hidden_inner || request.has_hidden_inner,
            deadline: deadline(active, &group[0]),
            is_rate_limited: progress.last.is_throttled,
            swallowed: None,
            hazards,
        };
        tally_up(&mut behaviour, state.trace.tally, active.tally);
        let is_outermost = self
            .watch
            .place
            .loops
            .iter()
            .all(|running| !running.is_subject || running.depth != active.depth);
        let is_asked_for_totals =
            self.watch.question.bare_calls && scenario.wait == ServerWait::Absent;
        let observation = Observation {
            origin: active.origin.clone(),
            role,
            scenario: index,
            applied_at,
            behaviour,
            progress: progress.clone(),
            has_raised: group
                .iter()
                .any(|ended| matches!(ended.flow, Some(Flow::Raise(_)))),
            returned_error: group.iter().find_map(|ended| match ended.flow {
                Some(Flow::Return(Value::Wrapped(Wrapper::Err, _), site)) => site,
                _ => None,
            }),
            repeats_on_success: active.success.repeats,
            open_in: (is_outermost && is_asked_for_totals).then_some((active.frame, active.tally)),
        };
        self.watch.run.observations.push(observation);
        if is_end_seen && is_outermost && active.origin.form == Form::Loop {
            self.note_fall_out(active, group);
        }
    }

    /// Where the operation was handed to the layer, if that is not where the layer stands.
    fn applied_at(&self, active: &Active<'p>) -> Option<Span> {
        let is_ours = |span: Span| self.watch.subject.contains(span);
        let calls = &self.stack[..active.depth.min(self.stack.len())];
        let site = match active.kind() {
            Some(LibraryKind::Transport) => return None,
            Some(_) if !is_ours(calls.last()?.site.whole) => calls.last()?.site,
            _ => {
                let first_own = calls.iter().rposition(|call| !is_ours(call.site.whole))?;

                let supplied = calls[..=first_own]
                    .iter()
                    .rev()
                    .take_while(|call| call.is_supplied)
                    .last();
                supplied
                    .or(self.watch.calls_argument.then(|| &calls[first_own]))?
                    .site
            }
        };
        Some(self.shown(site)).filter(|site| {
            !is_ours(*site) && site.start != site.end && !Program::is_model(site.file)
        })
    }
}

/// A path that has left a layer after failures.
pub struct Ended<'p> {
    pub state: State<'p>,
    pub flow: Option<Flow<'p>>,
    pub progress: Progress,
    precision: Precision,
    last_pause: Option<crate::layer::Pause>,
    /// Its last try logged or called something that earlier ones did not.
    pub has_new_remark: bool,
    has_read_clock: bool,
}

impl<'p> Ended<'p> {
    /// Slow tries bring a deadline sooner, so at worst one pause and one try run past it.
    fn keep_to_deadline(&mut self, active: &Active<'p>) {
        let Some(allowed) = self.progress.time_allowed else {
            return;
        };
        let lengths = || {
            self.progress
                .pauses
                .iter()
                .filter_map(|pause| Some(pause.seconds?.1))
        };
        let tally = &mut self.state.trace.tally;
        let taken = tally.seconds - active.tally.seconds;
        if taken.is_finite() {
            let one_try = (taken - lengths().sum::<f64>()).max(0.0) / self.progress.tries;
            tally.seconds =
                active.tally.seconds + taken.min(allowed + lengths().fold(0.0, f64::max) + one_try);
        }
    }

    fn new(active: &Active<'p>, (state, flow): (State<'p>, Option<Flow<'p>>)) -> Self {
        let (earlier, round, since) = active.read(&state.trace);
        let mut progress = earlier.map(Rc::unwrap_or_clone).unwrap_or_default();
        let precision = progress.precision(&state.trace, since);
        let has_read_clock = progress.time_allowed.is_some()
            || state
                .trace
                .gauges
                .since(since)
                .any(|(_, gauge)| gauge.kind == GaugeKind::Clock);
        let is_new = |site: &Span| !progress.first.remarks.contains(site);
        let has_new_remark = round
            .remarks
            .iter()
            .chain(&progress.last.remarks)
            .any(is_new);
        let last_pause = if round.sent.is_some() {
            round.after.clone()
        } else {
            progress.pause_before(&round)
        };
        if round.sent.is_some() {
            progress.add(round);
        }
        Self {
            state,
            flow,
            progress,
            precision,
            last_pause,
            has_new_remark,
            has_read_clock,
        }
    }
}

fn deadline(active: &Active, ended: &Ended) -> Deadline {
    let trace = &ended.state.trace;
    if trace
        .timeouts
        .since(0)
        .any(|(serial, _)| serial < active.id)
    {
        return Deadline::Kept;
    }
    let allowed = ended
        .progress
        .time_allowed
        .filter(|_| !trace.looks_ahead)
        .unwrap_or(f64::INFINITY)
        + 1.0;
    match ended.has_read_clock || trace.guesses.has(Marks::CLOCK) {
        true if trace.tally.clock - active.tally.clock > allowed => Deadline::Overrun,
        true => Deadline::Kept,
        false => Deadline::None,
    }
}

pub fn tally_up(behaviour: &mut Behaviour, now: Tally, start: Tally) {
    behaviour.requests = now.precision.count(now.requests - start.requests);
    let seconds = if now.seconds.is_infinite() {
        now.seconds
    } else {
        now.seconds - start.seconds
    };
    behaviour.seconds = Some(seconds).filter(|seconds| {
        !seconds.is_nan() && (now.precision != Precision::Unknown || seconds.is_infinite())
    });
}

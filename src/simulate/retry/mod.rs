//! Watches the machine for requests, pauses and rounds, and turns what it sees into layers.
//!
//! Paths run as if all goes well until they reach a request. There they split: one goes on with an
//! answer, and one more for each way in which the request can fail. Each of those fails the same way
//! every time, and ends when it leaves the code under study.

mod aftermath;
mod concurrency;
mod defects;
mod foreign;
mod headers;
mod layers;
mod lookalikes;
mod opaque;
mod passes;
mod requests;
mod rounds;
mod streams;
mod summary;
mod trace;

use rustc_hash::{FxHashMap, FxHashSet};

pub use layers::Active;
pub use passes::Study;
pub use rounds::Next;
pub use trace::{Tally, Trace};

use super::Question;
use super::machine::Machine;
use super::machine::state::State;
use super::machine::value::{Marks, Value};
use crate::layer::Pause;
use crate::project::Span;
use trace::{Event, Gauge, GaugeKind, TimeoutScope};

pub struct Watch<'p> {
    /// The definition under study. A layer is its own if it stands inside this.
    pub subject: Span,
    pub question: &'p Question,
    /// Where the machine is now, which is set aside while it computes something off the path.
    place: Place,
    /// How many `try` bodies, and how many expressions, the running code is inside.
    pub guards: u32,
    pub inline: u32,
    /// The marks of the unseen collection last spread into a call, and of the last undecided pattern.
    pub spread: Option<Marks>,
    pub tested: Marks,
    pass: passes::Pass,
    /// What the current run from one entry has met.
    run: Run<'p>,
    /// What success does in each loop, by its header.
    verdicts: FxHashMap<Span, lookalikes::Verdict>,
    /// Policies and transports that the subject built.
    pub policies: Vec<(Value<'p>, State<'p>)>,
    /// The subject ran, or something was built that will run it.
    pub is_touched: bool,
    /// The fields in which something of the subject's is kept for later.
    pub kept_in: Vec<String>,
}

#[derive(Default)]
pub struct Place {
    is_aside: bool,
    /// How many of the subject's own functions and layers are running.
    depth: u32,
    loops: Vec<layers::Running>,
    fan_out: Option<(Span, Option<u64>)>,
}

#[derive(Default)]
struct Run<'p> {
    scenarios: Vec<requests::Scenario>,
    /// The requests that paths have split at.
    groups: Vec<requests::Group>,
    observations: Vec<layers::Observation>,
    /// The subject's loops that were entered, and whether a known request was made in each.
    entered: FxHashMap<Span, bool>,
    opaque_calls: Vec<opaque::OpaqueCall>,
    evidence: foreign::Evidence,
    signs: defects::Signs,
    headers: headers::Reads,
    fan_outs: Vec<crate::layer::FanOut>,
    has_fanned_out: bool,
    /// The subject's nested functions, with the path that made each, and those that have run.
    closures: Vec<(Span, Value<'p>, State<'p>)>,
    ran: FxHashSet<Span>,
}

impl<'p> Watch<'p> {
    pub fn new(subject: Span, question: &'p Question) -> Self {
        Self {
            subject,
            question,
            place: Place::default(),
            guards: 0,
            inline: 0,
            spread: None,
            tested: Marks::NONE,
            pass: passes::Pass::default(),
            run: Run::default(),
            verdicts: FxHashMap::default(),
            policies: Vec::new(),
            is_touched: false,
            kept_in: Vec::new(),
        }
    }

    pub fn pause(&mut self) -> Place {
        std::mem::replace(
            &mut self.place,
            Place {
                is_aside: true,
                ..Place::default()
            },
        )
    }

    pub fn resume(&mut self, place: Place) {
        self.place = place;
    }

    fn is_on(&self) -> bool {
        self.place.depth > 0 && !self.place.is_aside
    }

    /// The innermost of the subject's own loops that may be a retry.
    fn subject_loop(&self) -> Option<&layers::Running> {
        self.place
            .loops
            .iter()
            .rev()
            .find(|running| running.is_subject)
    }

    pub fn is_in_subject(&self) -> bool {
        self.subject_loop().is_some()
    }
}

impl<'p> Machine<'p> {
    fn record(&mut self, event: Event, state: &mut State<'p>) {
        if !self.watch.is_on() && state.trace.scenario.is_none() {
            return;
        }
        let serial = self.next_serial();
        if matches!(
            event,
            Event::Failed(_) | Event::Paused(_) | Event::Hazard(_) | Event::Exhausted(..)
        ) {
            state.trace.milestone = serial;
        }
        state.trace.events.push(serial, event);
    }

    pub fn pause(&mut self, length: &Value<'p>, is_blocking: bool, state: &mut State<'p>) {
        let (number, marks) = (length.unwrapped().as_number(), length.marks());
        let seconds = number.map(|number| (number.low.max(0.0), number.high.max(0.0)));
        let tally = &mut state.trace.tally;
        tally.clock += number.map_or(1.0, |number| number.middle().max(0.0));
        if !marks.has(Marks::SERVER) {
            tally.seconds += seconds.map_or(f64::NAN, |(_, most)| most);
        }
        let pause = Pause {
            site: Some(self.site.whole),
            seconds,
            is_random: marks.has(Marks::RANDOM),
            is_from_server: marks.has(Marks::SERVER),
            has_ceiling: marks.has(Marks::CEILING),
            blocks_executor: is_blocking && self.is_async_running(),
        };
        self.record(Event::Paused(pause), state);
    }

    /// Whether the layer that is pausing is itself async. A sync one is its caller's to keep off the executor.
    fn is_async_running(&self) -> bool {
        let from = self.watch.subject_loop().map(|running| running.depth);
        let from = from.or_else(|| {
            self.stack
                .iter()
                .rposition(|call| self.watch.subject.contains(call.frame.function.extent))
                .map(|at| at + 1)
        });
        let Some(from) = from else { return false };
        // A library's loop runs on behalf of the function that called it.
        let own = self.stack[..from.min(self.stack.len())]
            .iter()
            .rev()
            .find(|call| !crate::frontend::Program::is_model(call.frame.scope.file));
        own.is_some_and(|call| {
            call.frame.function.is_async && self.watch.subject.contains(call.frame.function.extent)
        })
    }

    pub fn enter_timeout(&mut self, limit: &Value<'p>, state: &mut State<'p>) {
        let limit = match limit.unwrapped() {
            Value::None => Some(f64::INFINITY),
            limit => limit.as_number().map(|limit| limit.high),
        };
        let scope = TimeoutScope {
            limit,
            seconds_before: state.trace.tally.seconds,
        };
        state.trace.timeouts.push(self.next_serial(), scope);
    }

    pub fn leave_timeout(&mut self, state: &mut State<'p>) {
        let trace = &mut state.trace;
        let Some((serial, scope)) = trace.timeouts.since(0).next() else {
            return;
        };
        if let Some(limit) = scope.limit.filter(|limit| limit.is_finite()) {
            trace.tally.seconds = trace.tally.seconds.min(scope.seconds_before + limit);
        }
        trace.timeouts.forget_since(serial - 1);
    }

    pub fn note_gap(&mut self, span: Span, gap: f64, is_clock: bool, state: &mut State<'p>) {
        self.note_gauge(
            Gauge {
                span,
                gap,
                kind: if is_clock {
                    GaugeKind::Clock
                } else {
                    GaugeKind::Count
                },
            },
            state,
        );
    }

    pub fn note_headroom(&mut self, span: Span, bits: f64, state: &mut State<'p>) {
        self.note_gauge(
            Gauge {
                span: self.user_span(span),
                gap: bits,
                kind: GaugeKind::Headroom,
            },
            state,
        );
    }

    fn note_gauge(&mut self, gauge: Gauge, state: &mut State<'p>) {
        if state.trace.scenario.is_some() && gauge.gap.is_finite() {
            state.trace.gauges.push(self.next_serial(), gauge);
        }
    }
}

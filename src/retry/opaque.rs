//! Calls that nothing describes. They succeed, but one of them may be made to stand for the request.

use super::requests::{Group, Outcome, opaque_request, sent};
use super::trace::Event;
use super::trace::Precision;
use crate::frontend::Program;
use crate::frontend::ir::{NumberKind, Wrapper};
use crate::frontend::outline::DefId;
use crate::interp::Machine;
use crate::interp::state::{Flow, Paths, State};
use crate::interp::value::{Args, Hint, Taint, Unknown, Value, is_type_name, last_segment};
use crate::project::Span;
use crate::retry::vocabulary::vocabulary;
use crate::semantic::effects::{Effects, may_have};
use crate::semantic::outside::{Methods, talks_to};
use crate::tables::providers::Target;

const MOST_CALLS: usize = 200;
const MOST_STAND_INS: usize = 3;
const HTTP_METHODS: [&str; 7] = ["get", "post", "put", "patch", "delete", "head", "request"];

/// An opaque call made inside the subject.
#[derive(Clone, Debug)]
pub struct OpaqueCall {
    pub site: Span,
    /// The subject's own call that led to it.
    pub started_by: Span,
    /// The subject's loop that it is in.
    pub layer: Option<Span>,
    /// A provider's name, `remote` or `local`.
    pub talks_to: Option<String>,
    pub package: Option<String>,
    pub is_guarded: bool,

    /// It is a function, or a method of something, that a caller supplies.
    pub is_handed_in: bool,
    /// It is a function that is held in a variable.
    pub is_function: bool,
    /// The functions that were running.
    pub route: Vec<Span>,
    /// Its result has a status, so a bad one comes back and is not raised.
    pub has_status: bool,
    pub is_awaited: bool,
    /// It is the project's own, and following it took more than a call may spend.
    pub is_over_budget: bool,
    /// It leads to a client, or into a package that is not known to stay on this machine.
    pub is_likely_remote: bool,
    /// How much it looks like the operation that is retried.
    pub score: u32,
}

impl OpaqueCall {
    /// The subject's own call that leads to a request which is too costly to follow.
    pub(super) fn leading_to(request: &Group) -> Self {
        Self {
            site: request.started_by.whole,
            started_by: request.started_by.whole,
            layer: request.layer,
            talks_to: Some(request.request.provider.clone()),
            package: None,
            is_guarded: true,
            is_handed_in: false,
            is_function: false,
            route: Vec::new(),
            has_status: false,
            is_awaited: false,
            is_over_budget: true,
            is_likely_remote: true,
            score: 100,
        }
    }
    /// Whether it is plainly work of the layer's, beside which a known request may be a side matter.
    pub fn is_operation(&self) -> bool {
        match self.talks_to.as_deref() {
            Some(kind) => kind != "local" && self.score >= 20,
            None => self.score >= if self.is_awaited { 20 } else { 40 },
        }
    }
}

impl<'p> Machine<'p> {
    /// Calls `target`, or its method.
    pub fn call_opaque(
        &mut self,
        target: &Value<'p>,
        method: Option<&'p str>,
        args: Args<'p>,
        mut state: State<'p>,
    ) -> Paths<'p> {
        let is_future = |value: &&Value| matches!(value, Value::Deferred(deferred) if !deferred.closure.function.is_generator);
        if let Some(future) = args.values().find(is_future) {
            // Whatever is handed a future will run it.
            return self.wait_for(future.clone(), state);
        }
        // What starts a thread runs its closure.
        if let Some(task @ Value::Closure(_)) = args.positional.first().filter(|_| {
            self.is_rust()
                && vocabulary()
                    .threads
                    .is_in(method.or(target.outside_path()).unwrap_or_default())
        }) {
            return self.run_value(task, state);
        }

        // And whatever is handed a Rust stream wraps it.
        if let Some(stream) = args
            .values()
            .find(|value| self.is_rust() && matches!(value, Value::Deferred(_)))
        {
            return Paths::one(state, stream.clone());
        }
        // A line that is read before anything has been sent is no reply.
        let is_prompt = method == Some("read_line")
            && !state.trace.is_failing
            && state.trace.tally.answers == state.trace.answers_before_round
            && self
                .current_call
                .is_some_and(|(call, _)| !call.is_awaited())
            && !self.watch.stands_in_at(self.site.whole);
        if is_prompt || target.outside_path().and_then(talks_to) == Some("person") {
            self.record(Event::Asked, &mut state);
            return Paths::one(state, Value::unknown(Taint::NONE));
        }
        // A setting that cannot be seen is taken to have its default.
        let default = args
            .keyword("fallback")
            .or(args.keyword("default"))
            .filter(|default| matches!(default, Value::Number(_)));
        if let Some(default) = default.filter(|_| {
            !state.trace.is_failing
                && args
                    .positional
                    .first()
                    .is_some_and(|key| key.as_text().is_some())
        }) {
            return Paths::one(state, default.clone());
        }
        let is_untyped = method.is_some()
            && target.outside_path().is_none()
            && !target.taint().is_from_response();
        if is_untyped
            && !self.is_rust()
            && self.is_watching(&state)
            && let Some(paths) = self.call_by_shape(&args, &state)
        {
            return paths;
        }
        let taint = args.values().fold(target.taint(), |taint, value| {
            taint | state.heap.taint(value)
        });
        let hint = match target {
            Value::Symbol(symbol) => Some(Hint::Outside(symbol.clone())),
            Value::Unknown(Unknown {
                hint: hint @ Some(Hint::Outside(_)),
                ..
            }) => hint.clone(),
            _ => None,
        };
        let mut result = Unknown {
            taint: self
                .taint_of_result(method.or(target.outside_path()).unwrap_or_default(), taint),
            call: u16::MAX,
            hint,
        };
        if !self.watch.is_on() || Program::is_model(self.site.whole.file) {
            // Whoever hands in the receiver may show that this is the way to the candidate.
            self.watch.learnt.is_touched |= target.taint().has(Taint::PARAM)
                && method.is_some_and(|name| self.program.def(self.watch.definition).name == name);
            return Paths::one(state, Value::Unknown(result));
        }
        let name = method
            .or_else(|| target.outside_path().map(last_segment))
            .unwrap_or_else(|| self.program.source(self.site.name));
        if state.trace.scenario.is_some() {
            let callee = target.outside_path().filter(|_| method.is_none());
            self.note_unseen_sleep(callee.unwrap_or(name), &args, &mut state);
        }
        if state.trace.scenario.is_some() && self.passes_on(target, method, name) {
            args.values()
                .for_each(|value| self.note_emit(value, &mut state));
        }
        if let Some(chosen) = self.watch.pass.opaque.as_ref().filter(|chosen| {
            let is_written_again = state.trace.fell_out.is_some()
                || (self.watch.focus.may_follow_request && chosen.layer.is_none());
            let is_last_try = is_written_again
                && self.program.code(chosen.site) == self.program.code(self.site.whole);
            is_last_try
                || (chosen.site == self.site.whole
                    && !state.trace.is_failing
                    && chosen.layer == self.watch.layer_site())
        }) {
            return self.send_opaque(&chosen.clone(), target, args, result, state);
        }
        if let (Value::Unknown(made), true) = (target, vocabulary().request_verbs.is_in(name))
            && let Some(factory) = self.opaque_call(made).filter(|call| call.is_function)
        {
            // What gives the client is not the request.
            (factory.is_function, factory.score) = (false, 2);
        }
        if state.trace.scenario.is_none()
            && !target.taint().is_from_response()
            && (!Methods::of(self.language).has(name)
                || self.current_call.is_some_and(|(call, _)| call.is_awaited()))
            && !vocabulary().harmless.iter().any(|known| known == name)
        {
            result.call = self
                .note_opaque(target, method, name, &args, &state)
                .unwrap_or(result.call);
        }
        if let Some(call) = self.model_call(name) {
            // How often such a client tries cannot be seen.
            state.trace.tally.precision = Precision::Unknown;
            return self.send_opaque(&call, target, args, result, state);
        }
        Paths::one(state, Value::Unknown(result))
    }

    /// A call of the project's own that may send and is not entered. The layer's call that led here may stand for it.
    pub fn call_unfollowed(&mut self, def: DefId, args: Args<'p>, state: State<'p>) -> Paths<'p> {
        let (name, unknown) = (&*self.program.def(def).name, Value::unknown(Taint::NONE));
        if self.watch.stands_in_at(self.site.whole) {
            return self.call_opaque(&unknown, Some(name), args, state);
        }
        let is_pause = self.is_result_dropped() && !may_have(self.program, def, Effects::SENDS);
        if self.watch.is_in_subject() && state.trace.scenario.is_none() && !is_pause {
            self.watch.run.has_spared_calls = true;
            let is_awaited = self.is_rust()
                && self
                    .calls_beneath_layer()
                    .next()
                    .is_some_and(|call| call.frame.function.is_async);
            let first = self
                .calls_beneath_layer()
                .find(|call| !call.frame.function.name.is_empty());
            let (site, outermost) = (self.site, first.map_or(self.site, |call| call.caller));
            self.site = outermost;
            let noted = self.note_opaque(&unknown, Some(name), name, &Args::default(), &state);
            self.site = site;
            if let Some(call) =
                noted.and_then(|index| self.watch.run.opaque_calls.get_mut(usize::from(index) - 1))
            {
                (call.is_over_budget, call.is_guarded, call.score) =
                    (true, true, call.score.max(45));
                call.is_likely_remote = call.is_likely_remote
                    || is_awaited
                    || may_have(self.program, def, Effects::SENDS);
            }
        }
        // Like any call that cannot be seen, it succeeds.
        let taint = args
            .values()
            .fold(Taint::NONE, |taint, arg| taint | arg.taint());
        let result = Unknown {
            taint: taint.without(Taint::PARAM),
            call: if taint.has(Taint::FAILURE) {
                0
            } else {
                u16::MAX
            },
            hint: None,
        };
        Paths::one(state, Value::Unknown(result))
    }

    /// A timer of a runtime that has no table, or a sleep that was handed in, still pauses.
    fn note_unseen_sleep(&mut self, callee: &str, args: &Args<'p>, state: &mut State<'p>) {
        let length = args
            .values()
            .find(|value| value.as_number().is_some() || value.is_vague());
        let is_timer = |length: &&Value| {
            if self.is_rust() {
                vocabulary().timers.is_in(callee)
            } else {
                state.trace.is_failing
                    && (last_segment(callee).contains("sleep")
                        || (last_segment(callee) == "wait" && length.as_number().is_some()))
            }
        };
        if let Some(length) = length.filter(is_timer) {
            let is_duration = length
                .as_number()
                .is_some_and(|number| number.kind == NumberKind::Duration || !self.is_rust());
            let unseen = Value::unknown(length.taint());
            self.pause(if is_duration { length } else { &unseen }, false, state);
        } else if state.trace.is_failing
            && (self.is_result_dropped()
                || self.current_call.is_some_and(|(call, _)| call.is_awaited()))
            && vocabulary().resting.is_in(last_segment(callee))
        {
            self.pause(&Value::unknown(Taint::NONE), false, state);
        }
    }

    fn note_opaque(
        &mut self,
        target: &Value<'p>,
        method: Option<&str>,
        name: &str,
        args: &Args<'p>,
        state: &State<'p>,
    ) -> Option<u16> {
        let site = self.site.whole;
        let layer = self.watch.layer_site();
        let calls = &self.watch.run.opaque_calls;
        if let Some(known) = calls
            .iter()
            .position(|call| call.site == site && call.layer == layer)
        {
            return Some(known as u16 + 1);
        }
        if calls.len() >= MOST_CALLS * if layer.is_some() { 2 } else { 1 } {
            return None;
        }
        let path = target.outside_path().filter(|path| path.contains('.'));
        if path.is_some_and(|path| talks_to(path) == Some("nothing")) {
            return None;
        }
        let first = if HTTP_METHODS.contains(&name) {
            self.force(args.at(0))
        } else {
            Value::None
        };
        let url = [&first].into_iter().chain(args.values()).find_map(|value| {
            value
                .as_text()
                .filter(|text| text.starts_with("http://") || text.starts_with("https://"))
        });
        // A map's `get` takes a default in second place, and a client's takes its options by name.
        let is_lookup = name == "get" && args.positional.len() == 2 && !self.is_rust();
        let source = self.program.code(site);
        let chain = source.split('(').next().unwrap_or(source);
        let is_http = HTTP_METHODS.contains(&name)
            && !is_lookup
            && (url.is_some()
                || ["url", "json=", "headers="]
                    .iter()
                    .any(|word| source.contains(word)));
        let talks_to = path
            .and_then(talks_to)
            .or_else(|| vocabulary().file_methods.is_in(name).then_some("local"))
            .or_else(|| {
                let names = self.current_call?.0.chain();
                self.libraries_by_shape(&names)
                    .first()?
                    .0
                    .provider
                    .as_deref()
            })
            .or_else(|| {
                (path.is_none() && !self.is_rust() && is_call_of_model(chain, name))
                    .then_some("llm")
            })
            .or_else(|| is_http.then(|| self.provider_for(url, None)));
        let is_handed_in =
            method.is_none() && path.is_none() && !matches!(target, Value::Symbol(_));
        let is_likely_remote = talks_to.is_none() && path.is_some_and(is_package);
        let score = match talks_to {
            _ if is_type_name(name)
                && (matches!(target, Value::Symbol(_)) || (method.is_some() && path.is_none())) =>
            {
                2
            }
            Some("local") => 30,
            Some(_) => 100,
            None if is_handed_in => 60,
            None if is_likely_remote => 20,
            None => 5,
        } + if talks_to != Some("local") && vocabulary().request_verbs.is_in(name) {
            20
        } else {
            0
        };
        let is_guarded = self
            .watch
            .subject_loop()
            .map_or(self.watch.guards > 0, |running| {
                running.kind.is_some() || self.watch.guards > running.guards
            });
        if let Some(provider) = talks_to.filter(|_| score >= 120) {
            let request = opaque_request(
                site,
                provider,
                self.program.tables.providers.target(provider),
            );
            self.note_request(&request, state);
        }
        let package = path
            .and_then(|path| path.split('.').next())
            .map(str::to_owned);
        let call = OpaqueCall {
            site,
            started_by: self.own_call().whole,
            layer,
            talks_to: talks_to.map(str::to_owned),
            package,
            is_guarded: is_guarded || self.is_rust(),

            is_handed_in: target.taint().has(Taint::PARAM),
            is_function: is_handed_in,
            route: self
                .stack
                .iter()
                .map(|call| call.frame.function.extent)
                .collect(),
            has_status: false,
            is_awaited: false,
            is_over_budget: false,
            is_likely_remote,
            score,
        };
        self.watch.run.opaque_calls.push(call);
        Some(self.watch.run.opaque_calls.len() as u16)
    }

    fn opaque_call(&mut self, result: &Unknown) -> Option<&mut OpaqueCall> {
        self.watch
            .run
            .opaque_calls
            .get_mut(usize::from(result.call).checked_sub(1)?)
    }

    pub fn note_awaited(&mut self, value: &Value<'p>) {
        let is_rust = self.is_rust();
        if let Value::Unknown(result) = value
            && let Some(call) = self.opaque_call(result)
        {
            call.is_awaited = true;
            // Little else that can fail is awaited in Rust, where what is local has a known type.
            call.is_likely_remote |= is_rust && !call.is_function;
        }
    }

    /// What the code reads from a call's result says what kind of call it is.
    pub fn note_attribute(&mut self, result: &Unknown, name: &str) {
        let is_rust = self.is_rust();
        let Some(call) = self.opaque_call(result) else {
            return;
        };
        match name {
            "status_code" | "raise_for_status" | "error_for_status" => call.has_status = true,
            "into_parts" => call.has_status |= call.talks_to.is_some(),
            "status" if is_rust || call.talks_to.is_some() => call.has_status = true,
            "is_ok" | "is_err" if call.score < 20 && !call.is_awaited => call.score += 15,
            _ => {}
        }
    }

    /// The calls that most look like the request of the subject's loop at `layer`, or of its recursion.
    pub(super) fn likely_requests(&self, layer: Option<Span>) -> Vec<OpaqueCall> {
        let all = &self.watch.run.opaque_calls;
        // A package that has several back ends is used with its local one.
        let is_overruled = |call: &OpaqueCall| {
            call.talks_to.as_deref() == Some("remote")
                && all.iter().any(|it| {
                    it.package == call.package
                        && it.is_awaited
                        && it.talks_to.as_deref() == Some("local")
                        && it.package.as_deref().and_then(talks_to) == Some("remote")
                })
        };
        let calls = all.iter().filter(|call| {
            call.layer == layer && (call.is_guarded || call.has_status) && !is_overruled(call)
        });
        // A call that shows nothing of what it does counts only in code that calls itself a retry.
        let source = self.program.code(self.watch.subject);
        let is_meant = source.contains("sleep") || vocabulary().retry.is_in(source);
        let calls = calls.filter(|call| {
            call.talks_to.is_some()
                || call.has_status
                || (call.is_function && call.is_handed_in)
                || (is_meant
                    && (call.score >= 20
                        || call.is_awaited
                        || self.watch.subject.contains(call.site)))
        });
        let weight = |call: &&OpaqueCall| {
            call.score
                + if call.is_awaited { 25 } else { 0 }
                + if call.has_status { 100 } else { 0 }
        };
        let mut likeliest: Vec<_> = calls.filter(|call| weight(call) > 2).collect();
        if likeliest.is_empty()
            && layer.is_some_and(|site| self.watch.focus.plain_retries.contains(&site))
            && is_meant
        {
            // The loop is there for something, however little shows what.
            likeliest.extend(
                all.iter()
                    .filter(|call| call.layer == layer && call.is_guarded && weight(call) > 2),
            );
        }
        likeliest.sort_by_key(|call| std::cmp::Reverse(weight(call)));
        // The first may be a side matter whose failure is swallowed, so its equals get their turn.
        let best = likeliest.first().map_or(0, weight);
        let is_local = likeliest
            .iter()
            .any(|call| call.talks_to.as_deref() == Some("local"));
        // Where none of them leads anywhere, the layer's own call stands for all that is beneath it.
        let is_crowded = likeliest.len() > MOST_STAND_INS;
        let own = (likeliest
            .iter()
            .copied()
            .find(|call| call.is_over_budget)
            .cloned())
        .or_else(|| {
            let first = likeliest
                .first()
                .filter(|it| is_crowded && it.started_by != it.site)?;
            Some(OpaqueCall {
                site: first.started_by,
                package: None,
                route: Vec::new(),
                is_over_budget: true,
                ..OpaqueCall::clone(first)
            })
        });
        let mut equals: Vec<_> = likeliest
            .into_iter()
            .take(if is_meant { MOST_STAND_INS } else { 1 })
            .filter(|call| {
                weight(call) == best
                    || (weight(call) + 25 >= best && call.talks_to.is_some())
                    || (!is_local
                        && call.is_likely_remote
                        && self.watch.subject.contains(call.site))
            })
            .collect();
        let is_likely = layer.is_some_and(|site| self.watch.focus.likely_retries.contains(&site));
        equals.extend(own.as_ref().filter(|own| {
            is_likely && !is_local && equals.iter().all(|call| call.site != own.site)
        }));
        let over_http = |call: &OpaqueCall| {
            call.has_status && call.talks_to.as_deref().is_none_or(|kind| kind == "remote")
        };
        equals
            .into_iter()
            .map(|call| OpaqueCall {
                talks_to: if over_http(call) {
                    Some("http".to_owned())
                } else {
                    call.talks_to.clone()
                },
                ..call.clone()
            })
            .collect()
    }

    fn send_opaque(
        &mut self,
        chosen: &OpaqueCall,
        target: &Value<'p>,
        mut args: Args<'p>,
        result: Unknown,
        state: State<'p>,
    ) -> Paths<'p> {
        let (provider, reaches) = match chosen.talks_to.as_deref() {
            Some("socket") => ("remote", Target::Remote),
            Some(provider) => (provider, self.program.tables.providers.target(provider)),
            None => ("http", Target::Unknown),
        };
        let request = opaque_request(chosen.site, provider, reaches);
        self.note_request(&request, &state);
        let is_probe = args
            .values()
            .filter_map(Value::as_text)
            .any(|url| self.is_probe(Some(url), None));
        let group = Group {
            // Sockets and database drivers do not pause and try again on their own.
            has_hidden_inner: !chosen.has_status
                && (provider != "remote" || chosen.package.is_none()),
            is_probe,
            is_socket: chosen.talks_to.as_deref() == Some("socket"),
            address: Some(self.program.code(chosen.site).to_owned()),
            ..self.group(request)
        };
        args.positional.push(Value::unknown(target.taint()));
        let sent = sent(group.key, &args, &state);
        let mut paths = Paths::default();
        for (state, outcome) in self.attempt(group, sent, state) {
            let is_response = chosen.has_status
                && !matches!(&outcome, Outcome::Fails(scenario) if scenario.failure.sample().is_none());
            let value = match outcome {
                _ if is_response => self.foreign_response(&outcome),
                Outcome::Answer(taint) => Value::Unknown(Unknown {
                    taint: taint | result.taint,
                    call: if reaches.is_llm() {
                        Unknown::WHOLE_ANSWER
                    } else {
                        u16::MAX
                    },
                    hint: None,
                }),
                Outcome::Fails(_) if self.is_rust() => {
                    Value::wrap(Wrapper::Err, self.foreign(true))
                }
                Outcome::Fails(_) => {
                    paths.left.push((state, Flow::Raise(self.foreign(true))));
                    continue;
                }
            };
            paths.done.push((state, value));
        }
        self.interrupt(paths)
    }
}

/// A call such as `self.llm.invoke`.
fn is_call_of_model(chain: &str, method: &str) -> bool {
    let words = vocabulary();
    words.model_holders.is_in(chain)
        && words.request_verbs.is_in(method)
        && !method.starts_with("get_")
}

/// Whether a path leads into a dependency, and is neither a type of Rust's prelude nor a name that failed to resolve.
fn is_package(path: &str) -> bool {
    path.starts_with(char::is_lowercase)
        && !["crate.", "self.", "super."]
            .iter()
            .any(|own| path.starts_with(own))
}

//! Builds what a request gives back to a model.

use super::requests::{Fate, Scenario, worded};
use crate::simulate::machine::Machine;
use crate::simulate::machine::state::State;
use crate::simulate::machine::value::{Content, Kind, Marks, Unknown, Value};
use crate::simulate::vocabulary::vocabulary;

impl<'p> Machine<'p> {
    /// The record that `sim.send` gives.
    pub(super) fn reply(&mut self, fate: &Fate) -> Value<'p> {
        let empty = || Value::literal("");
        let failed = |text: &str| Value::text(text, Marks::FAILURE);
        let (status, fault, words, text, body) = match fate {
            Fate::Answer(marks) => (
                200,
                "",
                None,
                Value::unknown(*marks),
                Value::Unknown(Unknown {
                    marks: *marks,
                    call: Unknown::WHOLE_ANSWER,
                    hint: None,
                }),
            ),
            Fate::Fails(scenario) => match scenario.failure.sample() {
                Some(sample) => {
                    let worded = |text: &str| worded(text, scenario);
                    let words = [
                        failed(&sample.code),
                        failed(&sample.kind),
                        worded(&sample.message),
                    ];
                    (
                        sample.status,
                        "",
                        Some(words),
                        worded(&sample.body),
                        self.parse_json(&worded(&sample.body)),
                    )
                }
                None => (0, scenario.failure_word(), None, failed(""), Value::None),
            },
        };
        let [code, kind, message] = words.unwrap_or_else(|| [empty(), empty(), empty()]);
        let is_ok = matches!(fate, Fate::Answer(_));
        let status = Value::integer(f64::from(status)).marked(if is_ok {
            Marks::NONE
        } else {
            Marks::FAILURE
        });
        let is_transient = matches!(fate, Fate::Fails(it) if it.failure.is_transient());
        let headers = self.response_headers(fate);
        let fields = [
            ("ok", Value::Bool(is_ok)),
            ("is_transient", Value::Bool(is_transient)),
            ("status", status),
            ("fault", Value::literal(fault)),
            ("body", body),
            ("headers", headers),
            ("text", text),
            ("code", code),
            ("kind", kind),
            ("message", message),
        ];
        self.object(Kind::Record, Content::from_iter(fields))
    }

    /// An API that no table describes may say in any field of its error whether to retry.
    pub fn may_be_in_error_body(
        &self,
        body: &Value<'p>,
        key: &Value<'p>,
        state: &State<'p>,
    ) -> bool {
        let is_generic = |it: &Scenario| self.watch.run.groups[it.group].request.provider == "http";
        !self.is_rust()
            && state.trace.is_failing
            && self.scenario(state).is_some_and(is_generic)
            && body
                .as_object()
                .is_some_and(|it| matches!(it.kind, Kind::Map))
            && key
                .as_text()
                .is_some_and(|key| vocabulary().verdict_fields.is_in(key))
            && state.heap.marks(body).has(Marks::FAILURE)
    }

    pub(super) fn response_headers(&mut self, fate: &Fate) -> Value<'p> {
        let mut content = Content::default();
        match fate {
            Fate::Answer(marks) => content.open = Some(*marks),
            Fate::Fails(scenario) => {
                for (name, value) in scenario
                    .failure
                    .sample()
                    .iter()
                    .flat_map(|sample| &sample.headers)
                {
                    content.insert(
                        Value::text(name, Marks::NONE),
                        Value::text(value, Marks::FAILURE),
                    );
                }
            }
        }
        self.object(Kind::Headers, content)
    }
}

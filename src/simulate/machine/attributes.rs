//! Reads and writes the parts of a value: attributes, items and slices.

use std::rc::Rc;

use super::Machine;
use super::later::Work;
use super::state::{Heap, State};
use super::statements::set_item;
use super::types::Base;
use super::value::{Args, Content, Hint, Kind, Marks, Number, Object, Unknown, Value};
use crate::frontend::Program;
use crate::frontend::ir::{Name, NumberKind};
use crate::frontend::outline::{DefId, Symbol};
use crate::project::Span;
use crate::simulate::vocabulary::vocabulary;

/// A longer range is only ever counted, never listed.
const LONGEST_LISTED_RANGE: f64 = 200.0;

impl<'p> Machine<'p> {
    pub fn attribute(
        &mut self,
        owner: &Value<'p>,
        name: &'p str,
        state: &mut State<'p>,
    ) -> Value<'p> {
        if let Some(value) = self.find_attribute(owner, name, state) {
            return value;
        }
        let marks = state.heap.marks(owner);
        let outside = self
            .type_of(owner)
            .and_then(|ty| self.bases(ty).iter().find_map(Base::outside));
        let marks = [Marks::FAILURE, Marks::ANSWER]
            .into_iter()
            .find(|kind| {
                marks.has(*kind)
                    && self
                        .type_of(owner)
                        .is_none_or(|ty| Program::is_model(ty.file))
            })
            .unwrap_or(
                owner.marks()
                    | if marks.has(Marks::FAILURE) {
                        Marks::FAILURE
                    } else {
                        Marks::NONE
                    },
            );
        Value::Unknown(Unknown {
            marks,
            call: 0,
            hint: outside.map(Hint::Outside),
        })
    }

    /// `None` when the value is seen to have no such attribute.
    pub fn find_attribute(
        &mut self,
        owner: &Value<'p>,
        name: &'p str,
        state: &mut State<'p>,
    ) -> Option<Value<'p>> {
        match owner {
            Value::Object(object) => match &object.kind {
                Kind::Instance(ty, _) => self.instance_attribute(owner, object, *ty, name, state),
                Kind::Foreign { is_error } => {
                    Some(self.foreign_attribute(owner, *is_error, name, state))
                }
                Kind::List => state
                    .heap
                    .read(object)
                    .items
                    .get(name.parse::<usize>().ok()?)
                    .cloned(),
                Kind::Record => state.heap.read(object).field(name).cloned(),
                // JSON that was parsed into a struct.
                _ if self.is_rust() => self.deserialized_field(&state.heap.read(object), name),
                _ => None,
            },
            Value::Type(ty) if name == "__name__" || name == "__qualname__" => {
                Some(Value::literal(&self.program.def(*ty).name))
            }
            Value::Type(ty) => {
                let def = self.member(*ty, name)?;
                let value = self.variable(def, state);
                if value.is_vague() && self.is_enum(*ty) {
                    return Some(Value::literal(name));
                }
                Some(self.bound(value, owner, def, state))
            }
            Value::Symbol(symbol) => Some(
                match (self.program.member(self.file(), symbol, name), &**symbol) {
                    (Some(found), _) => self.symbol_value(found, state),
                    (None, Symbol::External(path)) => Value::Symbol(Rc::new(Symbol::External(
                        Name::from(format!("{path}.{name}")),
                    ))),
                    (None, _) => Value::unknown(Marks::NONE),
                },
            ),
            Value::Unknown(Unknown {
                hint: Some(Hint::Type(ty)),
                marks,
                ..
            }) => {
                if marks.is_from_response() {
                    return Some(self.part_of(*marks, name));
                }
                if !self.is_rust() && !self.is_built(*ty) && !Program::is_model(ty.file) {
                    return Some(self.later(Work::Attribute(owner.clone(), name), *marks, state));
                }
                let found = match self.instance_of(*ty) {
                    instance @ Value::Object(_) if !marks.is_from_response() => {
                        self.find_attribute(&instance, name, state)
                    }
                    _ => None,
                };
                Some(found.map_or(Value::unknown(*marks), |value| value.marked(*marks)))
            }
            Value::Unknown(unknown) if owner.is_later() => {
                Some(self.later(Work::Attribute(owner.clone(), name), unknown.marks, state))
            }
            Value::Unknown(unknown) => {
                self.note_attribute(unknown, name);
                if name == "value" && !unknown.marks.is_from_response() {
                    return Some(owner.clone());
                }
                let marks = self.part_of(unknown.marks, name).marks();
                Some(Value::Unknown(Unknown {
                    marks,
                    call: 0,
                    hint: unknown.hint.clone(),
                }))
            }
            Value::Either(options) => {
                let found: Vec<_> = options
                    .iter()
                    .filter_map(|option| self.find_attribute(option, name, state))
                    .collect();
                found
                    .into_iter()
                    .reduce(|a, b| self.either(&a, &b, &state.heap))
            }
            Value::Closure(closure) if name == "__name__" => {
                Some(Value::literal(&closure.function.name))
            }
            // An enum's member, or a newtype.
            Value::Number(_) | Value::Text(..) if name == "value" || name == "0" => {
                Some(owner.clone())
            }
            Value::Number(number) if name == "seconds" => {
                Some(Value::Number(number.map(NumberKind::BigInt, f64::floor)))
            }
            Value::Range(range) if name == "start" => Some(Value::Number(range.start)),
            Value::Range(range) if name == "end" => Some(range.end.clone()),
            Value::Wrapped(_, inner) => self.find_attribute(inner, name, state),
            Value::None => {
                self.note_use_of_none(state);
                None
            }
            _ => None,
        }
    }

    fn instance_attribute(
        &mut self,
        owner: &Value<'p>,
        object: &Rc<Object<'p>>,
        ty: DefId,
        name: &'p str,
        state: &mut State<'p>,
    ) -> Option<Value<'p>> {
        let content = state.heap.read(object);
        let own = content.field(name);
        let is_blank = |value: &Value| {
            matches!(
                value,
                Value::None
                    | Value::Unknown(Unknown {
                        hint: None,
                        marks: Marks::NONE,
                        call: 0
                    })
            )
        };
        if let Some(value) = own.filter(|value| !is_blank(value)) {
            return Some(value.clone());
        }
        let mut found = own.cloned();
        if found.is_none() && !self.is_rust() {
            if name == "__class__" {
                return Some(Value::Type(ty));
            }
            if let Some(def) = self.member(ty, name) {
                let value = self.variable(def, state);
                found = Some(self.bound(value, owner, def, state));
            }
        }
        if found.as_ref().is_none_or(is_blank) {
            if let Some(value) = self.field_set_later(object, ty, name, state) {
                return Some(value);
            }
            if !matches!(found, Some(Value::None)) {
                let is_error = state.trace.is_failing && content.field("args").is_some();
                let of_failure = if is_error {
                    Marks::FAILURE
                } else {
                    Marks::NONE
                };
                found = self
                    .declared_field(ty, name, content.open.unwrap_or_default() | of_failure)
                    .or(found);
            }
        }
        if found.is_none() && matches!(name, "__cause__" | "__context__") {
            return Some(Value::None);
        }
        found
            .or_else(|| {
                self.call_special(
                    owner,
                    "__getattr__",
                    Args::of([Value::literal(name)]),
                    state,
                )
            })
            .or_else(|| content.open.map(Value::unknown))
    }

    pub fn set_attribute(
        &mut self,
        owner: &Value<'p>,
        name: Value<'p>,
        value: Value<'p>,
        state: &mut State<'p>,
    ) {
        match owner {
            Value::Object(object) => match (
                &object.kind,
                name.as_text().and_then(|name| name.parse().ok()),
            ) {
                (Kind::List, Some(index)) => set_item(state, object, index, value),
                (Kind::List, None) => {}
                _ => state.heap.write(object).put(name, value),
            },
            Value::Type(ty) => {
                if let Some(Symbol::Def(def)) = name
                    .as_text()
                    .and_then(|name| self.program.member(ty.file, &Symbol::Def(*ty), name))
                {
                    self.set_variable(def, value, state);
                }
            }
            Value::Unknown(Unknown {
                hint: Some(Hint::Type(ty)),
                ..
            }) if self.is_rust() || self.is_built(*ty) || is_setting(&name) => {
                if let instance @ Value::Object(_) = self.instance_of(*ty) {
                    self.set_attribute(&instance, name, value, state);
                }
            }
            _ if owner.is_later() && is_setting(&name) => {
                let owner = self.force(owner.clone());
                self.set_attribute(&owner, name, value, state);
            }
            Value::Either(options) => {
                for option in options.iter() {
                    self.set_attribute(option, name.clone(), value.clone(), state);
                }
            }
            _ => {}
        }
    }

    pub fn index(
        &mut self,
        owner: &Value<'p>,
        key: &Value<'p>,
        span: Span,
        state: &mut State<'p>,
    ) -> Value<'p> {
        if let Some(value) = self.wait_header(owner, key, span, state) {
            if matches!(value, Value::None) {
                self.fault("KeyError", span, state);
            }
            return value;
        }
        if owner.is_later() && !key.marks().has(Marks::COUNTER) {
            return self.later(
                Work::Index(owner.clone(), key.clone()),
                owner.marks() | key.marks(),
                state,
            );
        }
        let owner = &self.force(owner.clone());
        // What a counter picks out is another item on every round.
        let picked = if key.marks().has(Marks::COUNTER) && self.watch.is_in_subject() {
            Marks::ITEM
        } else {
            Marks::NONE
        };
        let Value::Object(object) = owner else {
            return match owner {
                // A generic alias, such as `list[int]`.
                Value::Type(_) => owner.clone(),
                Value::None if self.is_rust() => Value::None,
                _ => self.part_of(
                    owner.marks() | key.marks() | picked,
                    key.as_text().unwrap_or_default(),
                ),
            };
        };
        let content = state.heap.read(object);
        if let (Kind::List, None, Some(at), false) = (
            &object.kind,
            content.open,
            key.as_number()
                .filter(|at| at.marks.has(Marks::COUNTER) && !at.marks.has(Marks::CYCLIC)),
            self.is_rust(),
        ) && state.trace.is_failing
            && !content.items.is_empty()
        {
            // A counter that runs off the end of a list of pauses ends the layer.
            let gap = at.high - content.items.len() as f64;
            self.note_gap(span, gap, false, state);
            if gap >= 0.0 {
                self.fault("IndexError", span, state);
            }
        }
        let found = match &object.kind {
            Kind::Instance(..) => {
                return self
                    .call_special(owner, "__getitem__", Args::of([key.clone()]), state)
                    .unwrap_or_else(|| Value::unknown(state.heap.marks(owner)));
            }
            Kind::List => key.as_number().and_then(Number::exact).and_then(|index| {
                let index = if index < 0.0 {
                    index + content.items.len() as f64
                } else {
                    index
                };
                content
                    .items
                    .get(index as usize)
                    .filter(|_| index >= 0.0)
                    .cloned()
            }),
            _ => content.get(&self.key_for(object, key)).cloned(),
        };
        match found {
            Some(value) => value,
            // Indexing JSON by a key that it lacks gives null.
            None if self.is_rust() && content.open.is_none() && key.as_text().is_some() => {
                Value::None
            }
            None if key.is_vague()
                && content.items.iter().all(|item| {
                    matches!(item, Value::Type(_) | Value::Closure(_) | Value::Object(_))
                }) =>
            {
                let any = content
                    .items
                    .iter()
                    .cloned()
                    .reduce(|a, b| self.either(&a, &b, &state.heap));
                any.unwrap_or(Value::unknown(content.open.unwrap_or_default() | picked))
            }
            None => Value::unknown(content.open.unwrap_or_default() | key.marks() | picked),
        }
    }

    pub fn set_index(
        &mut self,
        owner: &Value<'p>,
        key: Value<'p>,
        value: Value<'p>,
        state: &mut State<'p>,
    ) {
        let owner = if is_setting(&key) {
            self.force(owner.clone())
        } else {
            owner.clone()
        };
        let Value::Object(object) = &owner else {
            return;
        };
        match (&object.kind, key.as_number().and_then(Number::exact)) {
            (Kind::List, Some(index))
                if (0.0..state.heap.read(object).items.len() as f64).contains(&index) =>
            {
                set_item(state, object, index as usize, value);
            }
            (Kind::Instance(..), _) => {
                _ = self.call_special(&owner, "__setitem__", Args::of([key, value]), state)
            }
            (Kind::Map | Kind::Headers, _) => {
                let key = self.key_for(object, &key);
                state.heap.write(object).put(key, value);
            }
            _ => {}
        }
    }

    pub fn key_for(&self, map: &Object<'p>, key: &Value<'p>) -> Value<'p> {
        match (&map.kind, key) {
            (Kind::Headers, Value::Text(text, marks)) => Value::text(&text.to_lowercase(), *marks),
            _ => key.clone(),
        }
    }

    pub fn slice(
        &mut self,
        owner: &Value<'p>,
        from: &Value<'p>,
        to: &Value<'p>,
        state: &State<'p>,
    ) -> Value<'p> {
        let ends = |length: usize| {
            let end = |value: &Value, default: usize| match value {
                Value::None => Some(default),
                _ => value.as_number()?.exact().map(|at| {
                    (if at < 0.0 { at + length as f64 } else { at } as usize).min(length)
                }),
            };
            end(from, 0)
                .zip(end(to, length))
                .map(|(from, to)| from.min(to)..to)
        };
        match owner {
            Value::Text(text, marks) => ends(text.len())
                .and_then(|range| text.get(range))
                .map_or(owner.clone(), |part| Value::text(part, *marks)),
            Value::Object(object)
                if matches!(object.kind, Kind::List) && state.heap.read(object).open.is_none() =>
            {
                let content = state.heap.read(object);
                match ends(content.items.len()) {
                    Some(range) => self.list(content.items[range].to_vec()),
                    None => Value::unknown(Marks::NONE),
                }
            }
            // A slice has a size of the code's own choosing.
            _ => Value::unknown(state.heap.marks(owner).without(Marks::PARAM)),
        }
    }

    /// What iterating over a value gives.
    pub fn items(&mut self, value: &Value<'p>, state: &State<'p>) -> Rc<Content<'p>> {
        let unseen = |marks| {
            Rc::new(Content {
                open: Some(marks),
                ..Content::default()
            })
        };
        match value {
            Value::Object(object) => {
                let content = state.heap.read(object);
                match object.kind {
                    Kind::List => content,
                    // The wait headers are not listed.
                    Kind::Headers if content.open.is_none() => {
                        unseen(Marks::FAILURE | Marks::SERVER)
                    }
                    Kind::Map | Kind::Headers => Rc::new(Content {
                        open: content.open,
                        ..Content::list(content.keys.clone())
                    }),
                    _ => unseen(state.heap.marks(value).without(Marks::PARAM)),
                }
            }
            Value::Range(range) => match range
                .end
                .as_number()
                .map(|end| ((end.high - range.start.low) / range.step).ceil())
            {
                Some(count) if count <= LONGEST_LISTED_RANGE => {
                    let item = |index| {
                        Value::Number(range.start.map(range.start.kind, |start| {
                            start + range.step * f64::from(index)
                        }))
                    };
                    Rc::new(Content::list(
                        (0..count.max(0.0) as u32).map(item).collect(),
                    ))
                }
                // Stepping through a collection takes it in chunks, whose number is still up to the caller.
                _ => unseen(range.end.marks()),
            },
            Value::None => Rc::default(),
            Value::Deferred(generator) => match self.yielded(generator, state) {
                list @ Value::Object(_) => self.items(&list, state),
                _ => unseen(Marks::NONE),
            },
            Value::Wrapped(_, inner)
                if inner
                    .as_object()
                    .is_some_and(|object| matches!(object.kind, Kind::List)) =>
            {
                self.items(inner, state)
            }
            Value::Wrapped(_, inner) => Rc::new(Content::list(vec![Value::clone(inner)])),
            _ => unseen(value.marks()),
        }
    }

    pub fn length(&mut self, value: &Value<'p>, state: &State<'p>) -> Value<'p> {
        let kind = if self.is_rust() {
            NumberKind::Int(0)
        } else {
            NumberKind::BigInt
        };
        if let Some(text) = value
            .as_text()
            .filter(|text| !text.contains(super::value::HOLE))
        {
            return Value::Number(Number::new(text.len() as f64, kind));
        }
        let content = self.items(value, state);
        match content.open {
            None => Value::Number(Number::new(content.items.len() as f64, kind)),
            Some(marks) => Value::unknown(marks),
        }
    }
}

fn is_setting(name: &Value) -> bool {
    name.as_text()
        .is_some_and(|name| vocabulary().settings.is_in(name))
}

impl<'p> Content<'p> {
    pub fn get(&self, key: &Value<'p>) -> Option<&Value<'p>> {
        let index = self.keys.iter().position(|known| known.is_same(key))?;
        self.items.get(index)
    }

    /// Stores under a key that may be unknown.
    pub fn put(&mut self, key: Value<'p>, value: Value<'p>) {
        if key.is_vague() && key.outside_path().is_none() {
            self.open = Some(self.open.unwrap_or_default() | key.marks() | value.marks());
        } else {
            self.insert(key, value);
        }
    }

    /// Adds the entries of another map, or of a list of pairs.
    pub fn update(&mut self, other: &Value<'p>, heap: &Heap<'p>) {
        let open = match other {
            Value::None => None,
            Value::Object(object) => {
                let theirs = heap.read(object);
                for (index, item) in theirs.items.iter().enumerate() {
                    match (theirs.keys.get(index), item) {
                        (Some(key), _) => self.put(key.clone(), item.clone()),
                        (None, Value::Object(pair)) => {
                            self.put(heap.item(pair, 0), heap.item(pair, 1))
                        }
                        (None, _) => self.put(item.clone(), Value::Unset),
                    }
                }
                theirs.open
            }
            _ => Some(other.marks()),
        };
        if let Some(marks) = open {
            self.open = Some(self.open.unwrap_or_default() | marks);
        }
    }
}

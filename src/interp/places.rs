//! Stores values in variables, fields and items.

use super::state::State;
use super::thunks::Work;
use super::value::{Kind, Object, Value};
use super::{Frame, Machine};
use crate::frontend::ir::{Local, Place, Slot};
use std::rc::Rc;

impl<'p> Machine<'p> {
    pub fn assign(
        &mut self,
        place: &'p Place,
        value: Value<'p>,
        state: &mut State<'p>,
        frame: &Rc<Frame<'p>>,
    ) {
        match place {
            Place::Local(local) => {
                if let Some(locals) = enclosing(frame, *local) {
                    set_item(state, locals, usize::from(local.slot), value);
                }
            }
            Place::Deref(local) => {
                let Some(locals) = enclosing(frame, *local) else {
                    return;
                };
                match (state.heap.item(locals, usize::from(local.slot)), &value) {
                    (Value::Borrowed(owner, index), _) => set_item(state, &owner, index, value),
                    _ => set_item(state, locals, usize::from(local.slot), value),
                }
            }
            Place::Global(path) => self.assign_global(path, value, state, frame),
            Place::Attr(owner, name) => {
                let owner = self.eval(owner, state, frame);
                self.set_attribute(&owner, Value::literal(name), value, state);
            }
            Place::Index(owner, key) => {
                let owner = self.eval(owner, state, frame);
                let key = self.eval(key, state, frame);
                self.set_index(&owner, key, value, state);
            }
            Place::Unpack(places) => {
                for (index, place) in places.iter().enumerate() {
                    let part = self.part(&value, index, places.len(), state);
                    self.assign(place, part, state, frame);
                }
            }
            Place::Discard => {}
        }
    }

    /// One of the `count` parts of a tuple.
    pub fn part(
        &mut self,
        value: &Value<'p>,
        index: usize,
        count: usize,
        state: &State<'p>,
    ) -> Value<'p> {
        match value {
            Value::Object(object) if state.heap.read(object).items.len() == count => {
                state.heap.item(object, index)
            }
            _ if value.is_thunk() => self.suspend(
                Work::Index(value.clone(), Value::integer(index as f64)),
                value.taint(),
                state,
            ),
            Value::Unknown(whole) if value.outside_path().is_some() => {
                Value::Unknown(super::value::Unknown {
                    call: 0,
                    ..whole.clone()
                })
            }
            _ => Value::unknown(state.heap.taint(value)),
        }
    }
}

pub fn set_slot<'p>(state: &mut State<'p>, frame: &Frame<'p>, slot: Slot, value: Value<'p>) {
    set_item(state, &frame.locals, usize::from(slot), value);
}

pub fn set_item<'p>(
    state: &mut State<'p>,
    object: &Rc<Object<'p>>,
    index: usize,
    value: Value<'p>,
) {
    let items = &mut state.heap.write(object).items;
    if items.len() <= index {
        items.resize(index + 1, Value::Unset);
    }
    items[index] = value;
}

/// The frame that holds a local.
pub fn enclosing<'f, 'p>(frame: &'f Frame<'p>, local: Local) -> Option<&'f Rc<Object<'p>>> {
    (0..local.up).try_fold(&frame.locals, |locals, _| match &locals.kind {
        Kind::Frame(parent) => parent.as_ref(),
        _ => None,
    })
}

//! What Python and Rust each make of the same IR.

use crate::frontend::ir::{NumberKind, Wrapper};
use crate::interp::Machine;
use crate::interp::state::{Paths, State};
use crate::interp::value::{Args, Value};
use crate::project::Language;

pub trait Dialect {
    /// What a function gives that returns nothing.
    fn nothing<'p>(&self) -> Value<'p>;

    /// What a look-up gives that has found this.
    fn found<'p>(&self, value: Value<'p>) -> Value<'p>;

    fn integer(&self) -> NumberKind;

    /// The methods that make an instance an iterator.
    fn next_methods(&self) -> &'static [&'static str];

    /// Calls a built-in function, or gives `None` if there is none of this path.
    fn function<'p>(
        &self,
        machine: &mut Machine<'p>,
        path: &str,
        args: &Args<'p>,
        state: &mut State<'p>,
    ) -> Option<Value<'p>>;

    /// Calls a method that every value has.
    fn common_method<'p>(
        &self,
        _: &mut Machine<'p>,
        _receiver: &Value<'p>,
        _name: &'p str,
        _: &Args<'p>,
        _: &mut State<'p>,
    ) -> Option<Paths<'p>> {
        None
    }

    /// Calls a method whose meaning is plain although its receiver cannot be seen.
    fn method_of_unknown<'p>(
        &self,
        _: &mut Machine<'p>,
        _receiver: &Value<'p>,
        _name: &'p str,
        _: &Args<'p>,
        _: &mut State<'p>,
    ) -> Option<Paths<'p>> {
        None
    }
}

pub fn dialect(language: Language) -> &'static dyn Dialect {
    match language {
        Language::Python => &Python,
        Language::Rust => &Rust,
    }
}

struct Python;

impl Dialect for Python {
    fn nothing<'p>(&self) -> Value<'p> {
        Value::None
    }

    fn found<'p>(&self, value: Value<'p>) -> Value<'p> {
        value
    }

    fn integer(&self) -> NumberKind {
        NumberKind::BigInt
    }

    fn next_methods(&self) -> &'static [&'static str] {
        &["__next__", "__anext__"]
    }

    fn function<'p>(
        &self,
        machine: &mut Machine<'p>,
        path: &str,
        args: &Args<'p>,
        state: &mut State<'p>,
    ) -> Option<Value<'p>> {
        machine.python_function(path, args, state)
    }
}

struct Rust;

impl Dialect for Rust {
    fn nothing<'p>(&self) -> Value<'p> {
        Value::Unit
    }

    fn found<'p>(&self, value: Value<'p>) -> Value<'p> {
        Value::wrap(Wrapper::Some, value)
    }

    fn integer(&self) -> NumberKind {
        NumberKind::Int(0)
    }

    fn next_methods(&self) -> &'static [&'static str] {
        &["next"]
    }

    fn function<'p>(
        &self,
        machine: &mut Machine<'p>,
        path: &str,
        args: &Args<'p>,
        state: &mut State<'p>,
    ) -> Option<Value<'p>> {
        machine.rust_function(path, args, state)
    }

    fn common_method<'p>(
        &self,
        machine: &mut Machine<'p>,
        receiver: &Value<'p>,
        name: &'p str,
        args: &Args<'p>,
        state: &mut State<'p>,
    ) -> Option<Paths<'p>> {
        machine.rust_method_of_any(receiver, name, args, state)
    }

    fn method_of_unknown<'p>(
        &self,
        machine: &mut Machine<'p>,
        receiver: &Value<'p>,
        name: &'p str,
        args: &Args<'p>,
        state: &mut State<'p>,
    ) -> Option<Paths<'p>> {
        machine.rust_method_of_unknown(receiver, name, args, state)
    }
}

//! Rust's `From`, which `?` applies to a failure on its way out.

use super::state::State;
use super::value::{Args, Content, Hint, Kind, Value};
use super::{Frame, Machine};
use crate::frontend::Program;
use crate::frontend::ir::{TypeRef, Wrapper};
use crate::frontend::outline::{DefId, Symbol};

impl<'p> Machine<'p> {
    /// Applies the `From` that `?` or `into` would, by the error type that the function declares.
    pub(super) fn convert_error(
        &mut self,
        value: Value<'p>,
        frame: &Frame<'p>,
        state: &mut State<'p>,
    ) -> Value<'p> {
        let (Value::Wrapped(Wrapper::Err, error), Some(returns)) =
            (&value, &frame.function.returns)
        else {
            return value;
        };
        if !state.trace.is_failing || Program::is_model(frame.scope.file) {
            return value;
        }
        match self.error_type(returns, frame.scope) {
            Some(ty) => Value::wrap(Wrapper::Err, self.convert(Value::clone(error), ty, state)),
            None => value,
        }
    }

    fn error_type(&mut self, result: &'p TypeRef, scope: DefId) -> Option<DefId> {
        let _nesting = self.nest()?;
        if let Some(error) = result.args.get(1) {
            let Hint::Type(ty) = self.declared_type(error, scope)? else {
                return None;
            };
            return Some(ty);
        }
        let Symbol::Def(alias) = *self.resolve(&result.path, scope).0 else {
            return None;
        };
        if Program::is_model(alias.file) {
            return self
                .model_item(alias.file, "Error")
                .filter(|ty| self.member(*ty, "from").is_some());
        }
        let aliased = self.type_def(alias)?.alias_of.as_ref()?;
        // `type Result<T, E = Error>` names its error by a parameter.
        self.error_type(aliased, alias)
            .or_else(|| self.model_item(alias.file, "Error"))
    }

    /// A library's error that is used as one of the project's has been through a `?` whose type was inferred.
    pub(super) fn converted_late(
        &mut self,
        value: &Value<'p>,
        to: DefId,
        state: &mut State<'p>,
    ) -> Option<Value<'p>> {
        let from = self
            .type_of(value)
            .filter(|from| Program::is_model(from.file))?;
        if !self.is_rust() || !state.trace.is_failing || Program::is_model(to.file) {
            return None;
        }
        Some(self.convert(value.clone(), to, state)).filter(|own| self.type_of(own) != Some(from))
    }

    /// The same, when all that shows it is a call of one of the project's methods.
    pub(super) fn converted_for_method(
        &mut self,
        value: &Value<'p>,
        name: &str,
        state: &mut State<'p>,
    ) -> Option<Value<'p>> {
        let (program, file) = (self.program, self.file());
        let is_error = self.type_of(value).is_some_and(|ty| {
            Program::is_model(ty.file) && program.def(ty).name.ends_with("Error")
        });
        if !is_error || Program::is_model(file) {
            return None;
        }
        let mut owners = program
            .methods_named(file, name)
            .into_iter()
            .filter_map(|method| program.owner(method));
        owners.find_map(|owner| self.converted_late(value, owner, state))
    }

    /// A Rust type may have many functions named `from`, and the argument's type picks one.
    pub(super) fn call_conversion(
        &mut self,
        def: DefId,
        args: &Args<'p>,
        state: &mut State<'p>,
    ) -> Option<Value<'p>> {
        if !self.is_rust() || Program::is_model(def.file) || self.program.def(def).name != "from" {
            return None;
        }
        let to = self.program.owner(def)?;
        Some(self.convert(args.at(0), to, state))
            .filter(|converted| self.type_of(converted) == Some(to))
    }

    pub fn convert(&mut self, value: Value<'p>, to: DefId, state: &mut State<'p>) -> Value<'p> {
        let from = self.type_of(&value);
        if from.is_some_and(|from| self.is_same_type(from, to))
            || self.type_def(to).is_none_or(|ty| ty.is_trait)
        {
            return value;
        }
        if Program::is_model(to.file) {
            let Some(convert) = self.member(to, "from") else {
                return value;
            };
            let convert = self.def_value(convert);
            return self.call_now(&convert, Args::of([value]), state);
        }

        let takes = |machine: &mut Self, ty: Option<&'p TypeRef>, scope| match (
            ty.and_then(|ty| machine.declared_type(ty, scope)),
            from,
        ) {
            (Some(Hint::Type(ty)), Some(from)) => machine.is_same_type(ty, from),
            (Some(Hint::Type(ty)), None) if matches!(value, Value::Number(_)) => {
                machine.program.def(ty).name == "StatusCode"
            }
            (Some(hint), None) => {
                value.is_foreign() && machine.is_from_failing_package(&hint, state)
            }
            (None, None) => value.as_text().is_some(),
            _ => false,
        };
        for variant in self
            .type_def(to)
            .iter()
            .flat_map(|ty| &ty.variants)
            .filter(|variant| variant.converts)
        {
            if let Some(field) = variant
                .fields
                .iter()
                .find(|field| takes(self, field.ty.as_ref(), to))
            {
                return self.object(
                    Kind::Instance(to, Some(variant.name.clone())),
                    Content::from_iter([(&*field.name, value)]),
                );
            }
        }
        for conversion in self.program.conversions(to) {
            if let Value::Closure(closure) = self.def_value(conversion)
                && takes(
                    self,
                    closure
                        .function
                        .params
                        .first()
                        .and_then(|param| param.ty.as_ref()),
                    conversion,
                )
            {
                return self.call_now(&Value::Closure(closure), Args::of([value]), state);
            }
        }
        value
    }
}

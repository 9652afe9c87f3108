//! Calls, `.await` and `?`.

use syn::Expr as Syntax;

use super::builder::{Builder, Dest, local};
use super::control::arm;
use super::expressions::{without_parentheses, wrapper_named};
use super::statements::is_plain_place;
use super::tokens::name_of;
use crate::frontend::ir::{
    Arg, ArgKind, BinaryOp, Call, Callee, Expr, Pattern, StmtKind, TypeRef, Wrapper,
};
use crate::project::Span;

/// Methods that hand on their receiver's content, so that a `let`'s type tells what that is too.
const UNWRAPPERS: [&str; 9] = [
    "unwrap",
    "expect",
    "unwrap_or",
    "unwrap_or_else",
    "unwrap_or_default",
    "ok",
    "map_err",
    "context",
    "with_context",
];

impl Builder<'_> {
    /// The value of an expression whose result is declared to be of type `expected`.
    pub(super) fn expected_value(&mut self, expr: &Syntax, expected: Option<&TypeRef>) -> Expr {
        if let Some(wrapped) = self.wrapped(expr) {
            return wrapped;
        }
        match expr {
            Syntax::Call(_) | Syntax::MethodCall(_) | Syntax::Await(_) | Syntax::Try(_) => {
                self.via_temporary(|this, dest| this.chain_into(expr, expected, dest))
            }
            _ => self.value(expr),
        }
    }

    /// Lowers a call, an `.await` or a `?`.
    pub(super) fn chain_into(&mut self, expr: &Syntax, expected: Option<&TypeRef>, dest: Dest) {
        let span = self.span_of(expr);
        if let Some(wrapped) = self.wrapped(expr) {
            return self.deliver(span, wrapped, dest);
        }
        match expr {
            Syntax::Call(it) if let Some((place, new)) = replacement(it) => {
                let old = self.via_temporary(|this, dest| this.lower_into(place, dest));
                self.assign(span, place, new);
                self.deliver(span, old, dest);
            }
            Syntax::Call(it) => self.function_call(it, span, expected, dest),
            Syntax::MethodCall(it) => self.method_call(it, span, expected, dest),
            Syntax::Await(it) => {
                let value = self.expected_value(&it.base, expected);
                self.await_into(span, value, dest);
            }
            Syntax::Try(it) => {
                let value = self.expected_value(&it.expr, expected);
                self.propagate_into(span, value, dest);
            }
            _ => self.lower_into(expr, dest),
        }
    }

    /// `Some(x)`, `Ok(x)` or `Err(x)`.
    fn wrapped(&mut self, expr: &Syntax) -> Option<Expr> {
        let Syntax::Call(call) = expr else {
            return None;
        };
        let Syntax::Path(callee) = &*call.func else {
            return None;
        };
        let content = call.args.first().filter(|_| call.args.len() == 1)?;
        let wrapper = wrapper_named(&self.path(callee.qself.as_ref(), &callee.path))?;
        Some(Expr::Wrap(wrapper, Box::new(self.value(content))))
    }

    fn function_call(
        &mut self,
        it: &syn::ExprCall,
        span: Span,
        expected: Option<&TypeRef>,
        dest: Dest,
    ) {
        let last = match &*it.func {
            Syntax::Path(callee) => callee.path.segments.last(),
            _ => None,
        };
        let turbofish = last.and_then(|last| match &last.arguments {
            syn::PathArguments::AngleBracketed(arguments) => self.turbofish(arguments),
            _ => None,
        });
        let call = Call {
            dest: None,
            callee: Callee::Value(self.value(&it.func)),
            args: it
                .args
                .iter()
                .map(|argument| self.argument(argument))
                .collect(),
            name_span: last.map_or_else(
                || self.span_of(&it.func),
                |last| self.span(last.ident.span()),
            ),
            ty: turbofish.or_else(|| expected.cloned()),
            then: crate::frontend::ir::Then::Other,
        };
        self.emit_call(span, call, dest);
    }

    fn method_call(
        &mut self,
        it: &syn::ExprMethodCall,
        span: Span,
        expected: Option<&TypeRef>,
        dest: Dest,
    ) {
        let name = name_of(&it.method);
        if name == "push_str" && it.args.len() == 1 && is_plain_place(&it.receiver) {
            self.update(span, &it.receiver, BinaryOp::Add, &it.args[0]);
            return self.deliver(span, Expr::Unit, dest);
        }
        let receiver = self.expected_value(
            &it.receiver,
            expected.filter(|_| UNWRAPPERS.contains(&name.as_str())),
        );
        let turbofish = it
            .turbofish
            .as_ref()
            .and_then(|arguments| self.turbofish(arguments));
        let call = Call {
            dest: None,
            callee: Callee::Method(receiver, name),
            args: it
                .args
                .iter()
                .map(|argument| self.argument(argument))
                .collect(),
            name_span: self.span(it.method.span()),
            ty: turbofish.or_else(|| expected.cloned()),
            then: crate::frontend::ir::Then::Other,
        };
        self.emit_call(span, call, dest);
    }

    fn argument(&mut self, expr: &Syntax) -> Arg {
        let is_lent = matches!(expr, Syntax::Reference(it)
            if it.mutability.is_some() && matches!(without_parentheses(&it.expr), Syntax::Path(_) | Syntax::Field(_)));
        // A `&mut` parameter is lent on by its bare name.
        let is_lent = is_lent
            || matches!(expr, Syntax::Path(it) if it.path.get_ident().is_some_and(|name| self.text.contains(&format!("{name}: &mut "))));
        positional(match self.value(expr) {
            place @ (Expr::Local(_) | Expr::Attr(..)) if is_lent => Expr::Borrow(Box::new(place)),
            value => value,
        })
    }

    /// Emits a call that the source only implies.
    pub(super) fn call_with(&mut self, span: Span, callee: Callee, args: Vec<Expr>, dest: Dest) {
        let args = args.into_iter().map(positional).collect();
        self.emit_call(
            span,
            Call {
                dest: None,
                callee,
                args,
                name_span: span,
                ty: None,
                then: crate::frontend::ir::Then::Other,
            },
            dest,
        );
    }

    fn emit_call(&mut self, span: Span, call: Call, dest: Dest) {
        match dest {
            Dest::Discard => self.emit(span, StmtKind::Call(Box::new(call))),
            _ => self.emit_into(span, dest, |slot| {
                StmtKind::Call(Box::new(Call {
                    dest: Some(slot),
                    ..call
                }))
            }),
        }
    }

    pub(super) fn await_into(&mut self, span: Span, value: Expr, dest: Dest) {
        self.emit_into(span, dest, |dest| StmtKind::Await { dest, value });
        if matches!(dest, Dest::Discard) {
            crate::frontend::ir::drop_awaited(&mut self.block);
        }
    }

    pub(super) fn propagate_into(&mut self, span: Span, value: Expr, dest: Dest) {
        if !self.frame.yields_results {
            return self.emit_into(span, dest, |dest| StmtKind::Propagate { dest, value });
        }
        // In `try_stream!` an error is the stream's last item.
        let slot = self.temporary();
        let bind = || Box::new(Pattern::Bind(slot, Box::new(Pattern::Any)));
        let go_on = self.collect(|this| this.deliver(span, local(slot), dest));
        let stop = self.collect(|this| {
            this.emit(
                span,
                StmtKind::Yield(Expr::Wrap(Wrapper::Err, Box::new(local(slot)))),
            );
            this.emit(span, StmtKind::Return(None));
        });
        let arms = vec![
            arm(span, Pattern::Wrapped(Wrapper::Ok, bind()), go_on),
            arm(span, Pattern::Wrapped(Wrapper::Err, bind()), stop),
        ];
        self.emit(span, StmtKind::Match { value, arms });
    }
}

pub(super) fn positional(value: Expr) -> Arg {
    Arg {
        kind: ArgKind::Positional,
        value,
    }
}

/// The place and the new value of `mem::replace(&mut place, new)`.
fn replacement(call: &syn::ExprCall) -> Option<(&Syntax, &Syntax)> {
    let (Syntax::Path(callee), Some(Syntax::Reference(lent))) = (&*call.func, call.args.first())
    else {
        return None;
    };
    let names = callee.path.segments.iter().rev().map(|it| &it.ident);
    let new = call
        .args
        .get(1)
        .filter(|_| names.take(2).eq(["replace", "mem"]))?;
    Some((&lent.expr, new))
}

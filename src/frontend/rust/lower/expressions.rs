//! Expressions. One with effects is lowered *into* a destination; one without is a *value*.

use syn::{BinOp, Expr as Syntax, Lit};

use super::builder::{Builder, Dest, local, unknown};
use super::calls::positional;
use super::tokens::name_of;
use super::types::{number_kind, number_limit, number_type};
use crate::frontend::ir::{
    BinaryOp, Callee, CompareOp, Expr, LogicOp, Name, NumberKind, Path, Record, StmtKind, Wrapper,
};
use crate::project::Span;

enum Operator {
    Arithmetic(BinaryOp),
    Update(BinaryOp),
    Compare(CompareOp),
    Logic(LogicOp),
}

impl Builder<'_> {
    pub(super) fn lower_into(&mut self, expr: &Syntax, dest: Dest) {
        let span = self.span_of(expr);
        match expr {
            Syntax::Paren(it) => self.lower_into(&it.expr, dest),
            Syntax::Call(_) | Syntax::MethodCall(_) | Syntax::Await(_) | Syntax::Try(_) => {
                self.chain_into(expr, None, dest)
            }
            Syntax::Block(it) if it.label.is_some() => self.labelled_into(it, span, dest),
            Syntax::Block(syn::ExprBlock { block, .. })
            | Syntax::Const(syn::ExprConst { block, .. })
            | Syntax::Unsafe(syn::ExprUnsafe { block, .. }) => self.block_into(block, dest),
            Syntax::Async(it) => self.async_block(it, span, dest),
            Syntax::If(it) => self.if_into(it, span, dest),
            Syntax::Let(it) => self.let_into(it, span, dest),
            Syntax::Match(it) => self.match_into(it, span, dest),
            Syntax::Loop(it) => self.loop_into(it, span, dest),
            Syntax::Macro(it) => self.macro_into(&it.mac, dest),
            Syntax::Break(it) => self.break_out(it, span),
            Syntax::Continue(it) => self.go_round(it, span),
            Syntax::Return(it) => self.return_from(it, span),
            _ => {
                let value = self.value(expr);
                self.deliver(span, value, dest);
            }
        }
    }

    pub(super) fn value(&mut self, expr: &Syntax) -> Expr {
        match expr {
            Syntax::Lit(it) => literal(&it.lit),
            Syntax::Path(it) => self.path_value(it),
            Syntax::Paren(syn::ExprParen { expr, .. })
            | Syntax::Reference(syn::ExprReference { expr, .. })
            | Syntax::RawAddr(syn::ExprRawAddr { expr, .. }) => self.value(expr),
            Syntax::Field(it) => Expr::Attr(self.boxed(&it.base), member_name(&it.member)),
            Syntax::Index(it) => self.index(it, self.span_of(expr)),
            Syntax::Unary(it) => self.unary(it, self.span_of(expr)),
            Syntax::Binary(it) => self.binary(it, self.span_of(expr)),
            Syntax::Cast(it) => match self.type_ref(&it.ty).as_ref().and_then(number_type) {
                Some(kind) => Expr::Cast(self.boxed(&it.expr), kind),
                None => self.value(&it.expr),
            },
            Syntax::Tuple(it) if it.elems.is_empty() => Expr::Unit,
            Syntax::Tuple(syn::ExprTuple { elems, .. })
            | Syntax::Array(syn::ExprArray { elems, .. }) => self.list(elems),
            Syntax::Repeat(it) => {
                let item = self.value(&it.expr);
                // Zeroes are a buffer that is about to be filled.
                if matches!(item, Expr::Number(0.0, _)) {
                    return Expr::Unknown(Vec::new());
                }
                let once = Expr::List(vec![super::calls::positional(item)]);
                Expr::Binary(
                    BinaryOp::Mul,
                    Box::new(once),
                    self.boxed(&it.len),
                    self.span_of(expr),
                )
            }
            Syntax::Range(it) => {
                let [start, end] =
                    [&it.start, &it.end].map(|limit| limit.as_ref().map(|limit| self.boxed(limit)));
                let is_closed = matches!(it.limits, syn::RangeLimits::Closed(_));
                Expr::Range(
                    start.unwrap_or_else(|| Box::new(integer(0.0))),
                    end,
                    is_closed,
                )
            }
            Syntax::Struct(it) => self.record(it, self.span_of(expr)),
            Syntax::Closure(it) => self.closure(it, self.span_of(expr)),
            Syntax::Call(_) => self.expected_value(expr, None),
            Syntax::Macro(it) => self.macro_value(&it.mac),
            Syntax::Assign(_) | Syntax::ForLoop(_) | Syntax::While(_) | Syntax::Yield(_) => {
                self.effect(expr);
                Expr::Unit
            }
            Syntax::Async(_)
            | Syntax::Await(_)
            | Syntax::Block(_)
            | Syntax::Break(_)
            | Syntax::Const(_)
            | Syntax::Continue(_)
            | Syntax::If(_)
            | Syntax::Let(_)
            | Syntax::Loop(_)
            | Syntax::Match(_)
            | Syntax::MethodCall(_)
            | Syntax::Return(_)
            | Syntax::Try(_)
            | Syntax::Unsafe(_) => self.via_temporary(|this, dest| this.lower_into(expr, dest)),
            _ => unknown(),
        }
    }

    fn boxed(&mut self, expr: &Syntax) -> Box<Expr> {
        Box::new(self.value(expr))
    }

    /// Lowers an expression whose value is always `()`.
    fn effect(&mut self, expr: &Syntax) {
        let span = self.span_of(expr);
        match expr {
            Syntax::Assign(it) => self.assign(span, &it.left, &it.right),
            Syntax::ForLoop(it) => self.for_loop(it, span),
            Syntax::While(it) => self.while_loop(it, span),
            Syntax::Yield(it) => {
                let mut item = it.expr.as_ref().map_or(Expr::Unit, |item| self.value(item));
                if self.frame.yields_results {
                    item = Expr::Wrap(Wrapper::Ok, Box::new(item));
                }
                self.emit(span, StmtKind::Yield(item));
            }
            _ => {}
        }
    }

    fn return_from(&mut self, it: &syn::ExprReturn, span: Span) {
        let value = it.expr.as_ref().map(|value| self.value(value));
        self.emit(span, StmtKind::Return(value));
    }

    pub(super) fn list<'e>(&mut self, items: impl IntoIterator<Item = &'e Syntax>) -> Expr {
        Expr::List(
            items
                .into_iter()
                .map(|item| positional(self.value(item)))
                .collect(),
        )
    }

    pub(super) fn path_value(&mut self, it: &syn::ExprPath) -> Expr {
        let span = self.span(super::spans::path_start(&it.path));
        match it.path.get_ident() {
            Some(ident) if it.qself.is_none() => self.name_value(name_of(ident), span),
            _ => {
                let path = self.path(it.qself.as_ref(), &it.path);
                // A nested function may be named with a turbofish.
                match (it.path.segments.len(), path.segments.as_slice()) {
                    (1, [name]) if it.qself.is_none() => self.name_value(name.clone(), span),
                    _ => self.global(path, span),
                }
            }
        }
    }

    pub(super) fn name_value(&mut self, name: Name, span: Span) -> Expr {
        match self.find_local(&name) {
            Some(local) => Expr::Local(local),
            None => self.global(self.expand(vec![name]), span),
        }
    }

    fn global(&mut self, path: Path, span: Span) -> Expr {
        if prelude_variant(&path) == Some("None") {
            return Expr::None;
        }
        if let Some(wrapper) = wrapper_named(&path) {
            return self.wrapping_closure(wrapper, span);
        }
        number_limit(&path).unwrap_or(Expr::Global(path))
    }

    fn index(&mut self, it: &syn::ExprIndex, span: Span) -> Expr {
        let items = self.boxed(&it.expr);
        let Syntax::Range(range) = &*it.index else {
            return Expr::Index(items, self.boxed(&it.index), span);
        };
        match self.limits(range, span) {
            (None, None) => *items,
            (start, end) => Expr::Slice(items, start, end),
        }
    }

    /// A range's start, and its end as a half-open one.
    fn limits(
        &mut self,
        it: &syn::ExprRange,
        span: Span,
    ) -> (Option<Box<Expr>>, Option<Box<Expr>>) {
        let [start, end] =
            [&it.start, &it.end].map(|limit| limit.as_ref().map(|limit| self.boxed(limit)));
        let past = |end| {
            Box::new(Expr::Binary(
                BinaryOp::Add,
                end,
                Box::new(integer(1.0)),
                span,
            ))
        };
        match it.limits {
            syn::RangeLimits::Closed(_) => (start, end.map(past)),
            syn::RangeLimits::HalfOpen(_) => (start, end),
        }
    }

    fn unary(&mut self, it: &syn::ExprUnary, span: Span) -> Expr {
        let operand = self.boxed(&it.expr);
        match it.op {
            syn::UnOp::Not(_) => Expr::Not(operand),
            syn::UnOp::Neg(_) => Expr::Binary(BinaryOp::Sub, Box::new(integer(0.0)), operand, span),
            _ => *operand,
        }
    }

    fn binary(&mut self, it: &syn::ExprBinary, span: Span) -> Expr {
        match operator(&it.op) {
            Some(Operator::Arithmetic(op)) => {
                Expr::Binary(op, self.boxed(&it.left), self.boxed(&it.right), span)
            }
            Some(Operator::Compare(op)) => {
                Expr::Compare(op, self.boxed(&it.left), self.boxed(&it.right), span)
            }
            Some(Operator::Update(op)) => {
                self.update(span, &it.left, op, &it.right);
                Expr::Unit
            }
            Some(Operator::Logic(op)) => {
                let (left, right) = (self.value(&it.left), self.computed(&it.right));
                if right.setup.is_empty() {
                    return Expr::Logic(op, Box::new(left), Box::new(right.value));
                }
                let dest = self.temporary();
                self.emit(
                    span,
                    StmtKind::Logic {
                        dest,
                        op,
                        left,
                        right,
                    },
                );
                local(dest)
            }
            None => unknown(),
        }
    }

    fn record(&mut self, it: &syn::ExprStruct, span: Span) -> Expr {
        let path = self.path(it.qself.as_ref(), &it.path);
        let mut fields = Vec::new();
        for field in &it.fields {
            if !self.is_left_out(&field.attrs) {
                fields.push((member_name(&field.member), self.value(&field.expr)));
            }
        }
        let rest = it.rest.as_ref().map(|rest| {
            if !self.is_default_call(rest) {
                return self.value(rest);
            }
            let mut default = path.clone();
            default.segments.push(Name::new_static("default"));
            let callee = Callee::Value(Expr::Global(default));
            self.via_temporary(|this, dest| {
                this.call_with(this.span_of(rest), callee, Vec::new(), dest)
            })
        });
        Expr::Record(Box::new(Record {
            span,
            path,
            fields,
            rest,
        }))
    }

    fn is_default_call(&self, expr: &Syntax) -> bool {
        let Syntax::Call(call) = expr else {
            return false;
        };
        let Syntax::Path(callee) = &*call.func else {
            return false;
        };
        let path = self.path(callee.qself.as_ref(), &callee.path);
        matches!(path.segments.as_slice(), [.., ty, name] if ty == "Default" && name == "default")
    }
}

fn operator(op: &BinOp) -> Option<Operator> {
    use Operator::{Arithmetic, Compare, Logic, Update};
    Some(match op {
        BinOp::Add(_) => Arithmetic(BinaryOp::Add),
        BinOp::Sub(_) => Arithmetic(BinaryOp::Sub),
        BinOp::Mul(_) => Arithmetic(BinaryOp::Mul),
        BinOp::Div(_) => Arithmetic(BinaryOp::Div),
        BinOp::Rem(_) => Arithmetic(BinaryOp::Rem),
        BinOp::Shl(_) => Arithmetic(BinaryOp::Shl),
        BinOp::Shr(_) => Arithmetic(BinaryOp::Shr),
        BinOp::BitAnd(_) => Arithmetic(BinaryOp::BitAnd),
        BinOp::BitOr(_) => Arithmetic(BinaryOp::BitOr),
        BinOp::BitXor(_) => Arithmetic(BinaryOp::BitXor),
        BinOp::AddAssign(_) => Update(BinaryOp::Add),
        BinOp::SubAssign(_) => Update(BinaryOp::Sub),
        BinOp::MulAssign(_) => Update(BinaryOp::Mul),
        BinOp::DivAssign(_) => Update(BinaryOp::Div),
        BinOp::RemAssign(_) => Update(BinaryOp::Rem),
        BinOp::ShlAssign(_) => Update(BinaryOp::Shl),
        BinOp::ShrAssign(_) => Update(BinaryOp::Shr),
        BinOp::BitAndAssign(_) => Update(BinaryOp::BitAnd),
        BinOp::BitOrAssign(_) => Update(BinaryOp::BitOr),
        BinOp::BitXorAssign(_) => Update(BinaryOp::BitXor),
        BinOp::Eq(_) => Compare(CompareOp::Eq),
        BinOp::Ne(_) => Compare(CompareOp::Ne),
        BinOp::Lt(_) => Compare(CompareOp::Lt),
        BinOp::Le(_) => Compare(CompareOp::Le),
        BinOp::Gt(_) => Compare(CompareOp::Gt),
        BinOp::Ge(_) => Compare(CompareOp::Ge),
        BinOp::And(_) => Logic(LogicOp::And),
        BinOp::Or(_) => Logic(LogicOp::Or),
        _ => return None,
    })
}

pub(super) fn literal(literal: &Lit) -> Expr {
    let number = |digits: &str, suffix: &str, plain: NumberKind| {
        digits.parse().map_or_else(
            |_| unknown(),
            |number| Expr::Number(number, number_kind(suffix).unwrap_or(plain)),
        )
    };
    match literal {
        Lit::Str(it) => Expr::Text(it.value().into()),
        Lit::ByteStr(it) => Expr::Text(String::from_utf8_lossy(&it.value()).into()),
        Lit::Char(it) => Expr::Text(it.value().to_string().into()),
        Lit::Byte(it) => Expr::Number(it.value().into(), NumberKind::Int(8)),
        Lit::Int(it) => number(it.base10_digits(), it.suffix(), NumberKind::Int(0)),
        Lit::Float(it) => number(it.base10_digits(), it.suffix(), NumberKind::Float),
        Lit::Bool(it) => Expr::Bool(it.value),
        _ => unknown(),
    }
}

pub(super) fn integer(number: f64) -> Expr {
    Expr::Number(number, NumberKind::Int(0))
}

pub(super) fn member_name(member: &syn::Member) -> Name {
    match member {
        syn::Member::Named(ident) => name_of(ident),
        syn::Member::Unnamed(position) => smol_str::format_smolstr!("{}", position.index),
    }
}

pub(super) fn without_parentheses(mut expr: &Syntax) -> &Syntax {
    while let Syntax::Paren(it) = expr {
        expr = &it.expr;
    }
    expr
}

pub(super) fn wrapper_named(path: &Path) -> Option<Wrapper> {
    match prelude_variant(path)? {
        "Some" => Some(Wrapper::Some),
        "Ok" => Some(Wrapper::Ok),
        "Err" => Some(Wrapper::Err),
        _ => None,
    }
}

/// The last segment, unless it belongs to some other enum than `Option` or `Result`.
fn prelude_variant(path: &Path) -> Option<&str> {
    match path.segments.as_slice() {
        [name] => Some(name),
        [.., owner, name] if matches!(owner.as_str(), "Option" | "Result" | "anyhow" | "eyre") => {
            Some(name)
        }
        _ => None,
    }
}

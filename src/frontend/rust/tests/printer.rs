//! Shows the IR on one line. A slot is its name and number; `^` marks each closure level outwards.

use crate::frontend::ir::{
    Block, Callee, Computed, Expr, Function, Local, LoopKind, Pattern, Place, Slot, StmtKind,
};

pub(super) fn show(function: &Function) -> String {
    Printer(function).block(&function.body)
}

struct Printer<'a>(&'a Function);

impl Printer<'_> {
    fn block(&self, block: &Block) -> String {
        format!(
            "{{{}}}",
            join(block, "; ", |statement| self.statement(&statement.kind))
        )
    }

    fn statement(&self, kind: &StmtKind) -> String {
        match kind {
            StmtKind::Assign(place, value) => {
                format!("{} = {}", self.place(place), self.expr(value))
            }
            StmtKind::Call(call) => {
                let dest = call.dest.map(|dest| format!("{} = ", self.slot(dest)));
                let callee = match &call.callee {
                    Callee::Method(receiver, name) => format!("{}.{name}", self.expr(receiver)),
                    Callee::Value(value) => self.expr(value),
                    Callee::Super(name) => name.to_string(),
                };
                let ty = call
                    .ty
                    .as_ref()
                    .map(|ty| format!("<{}>", ty.path.segments.join("::")));
                let args = join(&call.args, ", ", |arg| self.expr(&arg.value));
                format!(
                    "{}{callee}{}({args})",
                    dest.unwrap_or_default(),
                    ty.unwrap_or_default()
                )
            }
            StmtKind::Await { dest, value } => {
                format!("{} = await {}", self.slot(*dest), self.expr(value))
            }
            StmtKind::Propagate { dest, value } => {
                format!("{} = {}?", self.slot(*dest), self.expr(value))
            }
            StmtKind::Logic {
                dest,
                op,
                left,
                right,
            } => {
                format!(
                    "{} = {} {op:?} {}",
                    self.slot(*dest),
                    self.expr(left),
                    self.computed(right)
                )
            }
            StmtKind::If {
                test,
                then,
                otherwise,
                ..
            } => {
                format!(
                    "if {} {} else {}",
                    self.expr(test),
                    self.block(then),
                    self.block(otherwise)
                )
            }
            StmtKind::Match { value, arms } => {
                let arms = join(arms, ", ", |arm| {
                    let guard = arm
                        .guard
                        .as_ref()
                        .map(|guard| format!(" if {}", self.computed(guard)));
                    format!(
                        "{}{} {}",
                        self.pattern(&arm.pattern),
                        guard.unwrap_or_default(),
                        self.block(&arm.body)
                    )
                });
                format!("match {} [{arms}]", self.expr(value))
            }
            StmtKind::Choose(blocks) => {
                format!("choose {}", join(blocks, " ", |block| self.block(block)))
            }
            StmtKind::Loop(it) => {
                let header = match &it.kind {
                    LoopKind::Forever => "loop".to_owned(),
                    LoopKind::While(test) => format!("while {}", self.computed(test)),
                    LoopKind::For { item, items } => {
                        format!("for {} in {}", self.slot(*item), self.expr(items))
                    }
                };
                format!("{}: {header} {}", it.label, self.block(&it.body))
            }
            StmtKind::Labelled(label, body) => format!("{label}: {}", self.block(body)),
            StmtKind::Return(Some(value)) => format!("return {}", self.expr(value)),
            StmtKind::Yield(value) => format!("yield {}", self.expr(value)),
            other => format!("{other:?}"),
        }
    }

    fn computed(&self, it: &Computed) -> String {
        let setup = (!it.setup.is_empty()).then(|| self.block(&it.setup));
        setup.unwrap_or_default() + &self.expr(&it.value)
    }

    fn expr(&self, expr: &Expr) -> String {
        match expr {
            Expr::Number(number, _) => number.to_string(),
            Expr::Bool(value) => value.to_string(),
            Expr::Text(text) => format!("'{text}'"),
            Expr::Local(local) => self.local(*local),
            Expr::Global(path) => path.segments.join("::"),
            Expr::Attr(base, name) => format!("{}.{name}", self.expr(base)),
            Expr::Unknown(parts) => format!("?({})", join(parts, " ", |part| self.expr(part))),
            Expr::Format(parts) => format!("f({})", join(parts, " ", |part| self.expr(part))),
            Expr::List(items) => format!("[{}]", join(items, ", ", |item| self.expr(&item.value))),
            Expr::Map(entries) => {
                let entry = |(key, value): &(Option<Expr>, Expr)| {
                    format!(
                        "{}: {}",
                        join(key, "", |key| self.expr(key)),
                        self.expr(value)
                    )
                };
                format!("map({})", join(entries, ", ", entry))
            }
            Expr::Verbose(inner) => format!("verbose {}", self.expr(inner)),
            Expr::Borrow(inner) => format!("&mut {}", self.expr(inner)),
            Expr::Binary(op, left, right, _) => {
                format!("({} {op:?} {})", self.expr(left), self.expr(right))
            }
            Expr::Compare(op, left, right, _) => {
                format!("({} {op:?} {})", self.expr(left), self.expr(right))
            }
            Expr::Range(start, end, is_closed) => format!(
                "{}..{}{}",
                self.expr(start),
                if *is_closed { "=" } else { "" },
                join(end, "", |end| self.expr(end))
            ),
            Expr::Wrap(wrapper, inner) => format!("{wrapper:?}({})", self.expr(inner)),
            Expr::Cast(inner, kind) => format!("{} as {kind:?}", self.expr(inner)),
            Expr::Closure(function) => format!("fn{}", show(function)),
            Expr::Record(it) => format!(
                "{}(..{})",
                it.path.segments.join("::"),
                join(&it.rest, "", |rest| self.expr(rest))
            ),
            other => format!("{other:?}"),
        }
    }

    fn pattern(&self, pattern: &Pattern) -> String {
        match pattern {
            Pattern::Any => "_".to_owned(),
            Pattern::Bind(slot, _) => self.slot(*slot),
            Pattern::Equals(value) => format!("={}", self.expr(value)),
            Pattern::Wrapped(wrapper, inner) => format!("{wrapper:?}({})", self.pattern(inner)),
            Pattern::Or(cases) => join(cases, "|", |case| self.pattern(case)),
            Pattern::Tuple(parts) => format!("({})", join(parts, ", ", |part| self.pattern(part))),
            Pattern::Record(path, fields) => {
                let fields = join(fields, ", ", |(name, field)| {
                    format!("{name}: {}", self.pattern(field))
                });
                format!("{}({fields})", path.segments.join("::"))
            }
            other => format!("{other:?}"),
        }
    }

    fn place(&self, place: &Place) -> String {
        match place {
            Place::Local(local) => self.local(*local),
            Place::Deref(local) => format!("*{}", self.local(*local)),
            Place::Attr(base, name) => format!("{}.{name}", self.expr(base)),
            other => format!("{other:?}"),
        }
    }

    fn local(&self, local: Local) -> String {
        match local.up {
            0 => self.slot(local.slot),
            up => format!("{}{}", "^".repeat(up.into()), local.slot),
        }
    }

    fn slot(&self, slot: Slot) -> String {
        match self.0.slots[usize::from(slot)].as_str() {
            "" => format!("t{slot}"),
            name => format!("{name}{slot}"),
        }
    }
}

fn join<T>(
    items: impl IntoIterator<Item = T>,
    separator: &str,
    show: impl FnMut(T) -> String,
) -> String {
    items
        .into_iter()
        .map(show)
        .collect::<Vec<_>>()
        .join(separator)
}

//! Writes the IR on one line, so that a test can state all of it. `$n` is a temporary, `@a.b` a
//! global path, and each `^` one closure out.

use crate::frontend::ir::{
    Arg, ArgKind, Callee, Computed, Expr, Function, Local, LoopKind, Path, PathRoot, Pattern,
    Place, Slot, Stmt, StmtKind,
};

pub(super) fn render(function: &Function) -> String {
    Writer(function).block(&function.body)
}

struct Writer<'a>(&'a Function);

fn list<T>(items: &[T], write: impl FnMut(&T) -> String) -> String {
    items.iter().map(write).collect::<Vec<_>>().join(", ")
}

fn path(path: &Path) -> String {
    let root = match path.root {
        PathRoot::Scope => String::new(),
        PathRoot::Import(level) => format!("import{level}:"),
    };
    format!("@{root}{}", path.segments.join("."))
}

impl Writer<'_> {
    fn block(&self, block: &[Stmt]) -> String {
        block
            .iter()
            .map(|stmt| self.stmt(&stmt.kind))
            .collect::<Vec<_>>()
            .join("; ")
    }

    fn stmt(&self, kind: &StmtKind) -> String {
        let into =
            |dest: Option<Slot>| dest.map_or_else(String::new, |slot| self.slot(slot) + " = ");
        match kind {
            StmtKind::Assign(place, value) => {
                format!("{} = {}", self.place(place), self.expr(value))
            }
            StmtKind::Call(call) => {
                let callee = match &call.callee {
                    Callee::Value(value) => self.expr(value),
                    Callee::Method(receiver, name) => format!("{}.{name}", self.expr(receiver)),
                    Callee::Super(name) => format!("super.{name}"),
                };
                format!("{}{callee}({})", into(call.dest), self.args(&call.args))
            }
            StmtKind::Decorate {
                dest,
                decorator,
                function,
            } => {
                format!(
                    "{}decorate({}, {})",
                    into(Some(*dest)),
                    self.expr(decorator),
                    self.expr(function)
                )
            }
            StmtKind::Await { dest, value } => {
                format!("{}await {}", into(Some(*dest)), self.expr(value))
            }
            StmtKind::Logic {
                dest,
                op,
                left,
                right,
            } => format!(
                "{}{} {op:?} {}",
                into(Some(*dest)),
                self.expr(left),
                self.computed(right)
            ),
            StmtKind::If {
                test,
                then,
                otherwise,
                ..
            } => format!(
                "if {} {{{}}} else {{{}}}",
                self.expr(test),
                self.block(then),
                self.block(otherwise)
            ),
            StmtKind::Match { value, arms } => format!(
                "match {} {{{}}}",
                self.expr(value),
                list(arms, |arm| self.pattern(&arm.pattern))
            ),
            StmtKind::Loop(repeat) => {
                let header = match &repeat.kind {
                    LoopKind::Forever => "loop".to_owned(),
                    LoopKind::While(test) => format!("while {}", self.computed(test)),
                    LoopKind::For { item, items } => {
                        format!("for {} in {}", self.slot(*item), self.expr(items))
                    }
                };
                format!("{header} {{{}}}", self.block(&repeat.body))
            }
            StmtKind::Try(attempt) => {
                let handlers = list(&attempt.handlers, |handler| {
                    let classes = handler
                        .classes
                        .as_ref()
                        .map(|classes| self.computed(classes))
                        .unwrap_or_default();
                    format!(
                        "except {}{classes} {{{}}}",
                        into(handler.dest),
                        self.block(&handler.body)
                    )
                });
                format!("try {{{}}} {handlers}", self.block(&attempt.body))
            }
            StmtKind::With {
                context,
                dest,
                body,
            } => format!(
                "with {}{} {{{}}}",
                into(*dest),
                self.expr(context),
                self.block(body)
            ),
            StmtKind::Return(Some(value)) => format!("return {}", self.expr(value)),
            StmtKind::Yield(value) => format!("yield {}", self.expr(value)),
            other => format!("{other:?}"),
        }
    }

    fn expr(&self, expr: &Expr) -> String {
        match expr {
            Expr::Number(number, _) => number.to_string(),
            Expr::Text(text) => format!("'{}'", text.escape_debug()),
            Expr::Format(parts) => format!("format({})", list(parts, |part| self.expr(part))),
            Expr::Verbose(value) => format!("repr({})", self.expr(value)),
            Expr::Local(local) => self.local(*local),
            Expr::Global(global) => path(global),
            Expr::Attr(object, name) => format!("{}.{name}", self.expr(object)),
            Expr::Index(items, key, _) => format!("{}[{}]", self.expr(items), self.expr(key)),
            Expr::Not(value) => format!("not {}", self.expr(value)),
            Expr::Binary(op, left, right, _) => {
                format!("({} {op:?} {})", self.expr(left), self.expr(right))
            }
            Expr::Compare(op, left, right, _) => {
                format!("({} {op:?} {})", self.expr(left), self.expr(right))
            }
            Expr::Logic(op, left, right) => {
                format!("({} {op:?} {})", self.expr(left), self.expr(right))
            }
            Expr::List(items) => format!("[{}]", self.args(items)),
            Expr::Closure(function) => format!("fn {{{}}}", render(function)),
            Expr::Declared(value, ty) => format!("{} as {}", self.expr(value), path(&ty.path)),
            other => format!("{other:?}"),
        }
    }

    fn pattern(&self, pattern: &Pattern) -> String {
        match pattern {
            Pattern::Any => "_".to_owned(),
            Pattern::Bind(slot, inner) => format!("{}:{}", self.slot(*slot), self.pattern(inner)),
            Pattern::Equals(value) => self.expr(value),
            Pattern::Record(class, fields) => format!(
                "{}({})",
                path(class),
                list(fields, |(name, field)| format!(
                    "{name}={}",
                    self.pattern(field)
                ))
            ),
            Pattern::Or(options) => format!("or({})", list(options, |option| self.pattern(option))),
            Pattern::Opaque(slots) => format!("opaque({})", list(slots, |slot| self.slot(*slot))),
            other => format!("{other:?}"),
        }
    }

    fn place(&self, place: &Place) -> String {
        match place {
            Place::Local(local) => self.local(*local),
            Place::Global(global) => path(global),
            Place::Attr(object, name) => format!("{}.{name}", self.expr(object)),
            Place::Index(items, key) => format!("{}[{}]", self.expr(items), self.expr(key)),
            Place::Unpack(places) => format!("({})", list(places, |place| self.place(place))),
            other => format!("{other:?}"),
        }
    }

    fn args(&self, args: &[Arg]) -> String {
        list(args, |arg| match &arg.kind {
            ArgKind::Positional => self.expr(&arg.value),
            ArgKind::Keyword(name) => format!("{name}={}", self.expr(&arg.value)),
            ArgKind::Spread => format!("*{}", self.expr(&arg.value)),
            ArgKind::SpreadKeywords => format!("**{}", self.expr(&arg.value)),
        })
    }

    fn computed(&self, computed: &Computed) -> String {
        if computed.setup.is_empty() {
            return self.expr(&computed.value);
        }
        format!(
            "{{{}; {}}}",
            self.block(&computed.setup),
            self.expr(&computed.value)
        )
    }

    fn local(&self, local: Local) -> String {
        if local.up == 0 {
            self.slot(local.slot)
        } else {
            format!("{}{}", "^".repeat(local.up.into()), local.slot)
        }
    }

    fn slot(&self, slot: Slot) -> String {
        match self.0.slots[usize::from(slot)].as_str() {
            "" => format!("${slot}"),
            name => name.to_owned(),
        }
    }
}

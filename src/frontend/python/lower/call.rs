//! Calls and their arguments.

use super::expression::attribute;
use super::frame::here;
use super::{Lowerer, literal};
use crate::frontend::ir::{Arg, ArgKind, Call, Callee, Expr, Name, PathRoot, StmtKind};
use crate::frontend::python::names::Target;
use crate::frontend::python::syntax::{Kind, Node};

const LOG_METHODS: [&str; 11] = [
    "debug",
    "info",
    "warning",
    "warn",
    "error",
    "exception",
    "critical",
    "fatal",
    "log",
    "success",
    "trace",
];

impl Lowerer<'_> {
    pub(super) fn call(&mut self, node: &Node) -> Expr {
        let (function, list) = (node.child(0), node.child(1));
        let arguments = if list.kind == Kind::Arguments {
            &list.children
        } else {
            std::slice::from_ref(list)
        };
        if self.is_log(function) {
            self.emit(node, StmtKind::Log);
            return Expr::None;
        }
        let callee = self.callee(function);
        if let [ty, value] = arguments
            && self.is_cast(&callee)
        {
            let value = self.expr(value);
            return match self.declared_type(self.source(ty)) {
                Some(ty) => Expr::Declared(Box::new(value), ty),
                None => value,
            };
        }
        let args = self.arguments(arguments);
        if let Callee::Method(Expr::Text(template), name) = &callee
            && name == "format"
        {
            return literal::brace_format(template, args);
        }
        let dest = self.temporary();
        let name_span = self.span(if function.kind == Kind::Attribute {
            function.last()
        } else {
            function
        });
        self.emit(
            node,
            StmtKind::Call(Box::new(Call {
                dest: Some(dest),
                callee,
                args,
                name_span,
                ty: None,
                then: crate::frontend::ir::Then::Other,
            })),
        );
        Expr::Local(here(dest))
    }

    pub(super) fn arguments(&mut self, nodes: &[Node]) -> Vec<Arg> {
        let arguments = nodes.iter().map(|node| {
            let (kind, value) = match node.kind {
                Kind::Keyword => (
                    ArgKind::Keyword(Name::new(self.source(node.child(0)))),
                    node.last(),
                ),
                Kind::DoubleSplat => (ArgKind::SpreadKeywords, node.last()),
                // The grammar may bind the star of `*a.b()` to `a` alone, so the text decides.
                _ if self.source(node).starts_with('*') => (ArgKind::Spread, node),
                _ => (ArgKind::Positional, node),
            };
            Arg {
                kind,
                value: self.expr(value),
            }
        });
        arguments.collect()
    }

    fn callee(&mut self, function: &Node) -> Callee {
        if function.kind != Kind::Attribute {
            return Callee::Value(self.expr(function));
        }
        let (object, name) = (function.child(0), self.source(function.last()));
        if object.kind == Kind::Call && self.source(object.child(0)) == "super" {
            return Callee::Super(Name::new(name));
        }
        match self.expr(object) {
            path @ Expr::Global(_) => Callee::Value(attribute(path, name)),
            receiver => Callee::Method(receiver, Name::new(name)),
        }
    }

    fn is_log(&self, function: &Node) -> bool {
        if function.kind != Kind::Attribute {
            return false;
        }
        let (receiver, method) = (self.source(function.child(0)), self.source(function.last()));
        let names_logger = || {
            receiver
                .as_bytes()
                .windows(3)
                .any(|letters| letters.eq_ignore_ascii_case(b"log"))
        };
        (LOG_METHODS.contains(&method) && names_logger())
            || (receiver, method) == ("warnings", "warn")
    }

    fn is_cast(&self, callee: &Callee) -> bool {
        let Callee::Value(Expr::Global(path)) = callee else {
            return false;
        };
        if path.segments.last().is_none_or(|name| name != "cast") {
            return false;
        }
        let module = match (path.root, self.names().last(None, &path.segments[0])) {
            (PathRoot::Scope, Some(Target::Import(import))) => import.module.first(),
            _ => path.segments.first(),
        };
        module.is_some_and(|module| module == "typing" || module == "typing_extensions")
    }
}

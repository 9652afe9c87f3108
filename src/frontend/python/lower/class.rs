//! The decorators of a class, which are lowered only when a registry is being filled.

use super::Lowerer;
use crate::frontend::ir::{Expr, Function, Param, ParamKind, StmtKind};
use crate::frontend::python::scan::Lines;
use crate::frontend::python::syntax;

impl Lowerer<'_> {
    /// Code that applies each decorator to its one parameter.
    pub(super) fn class_decorators(&mut self) -> Function {
        let (start, text) = (
            self.def.start as usize,
            self.source_of(self.def.start..self.def.end),
        );
        let lines = Lines::new(text, false).take_while(|line| text[line.start..].starts_with('@'));
        let class = self.new_slot("class");
        for line in lines {
            let range = (start + line.start + 1) as u32..(start + line.end) as u32;
            for node in syntax::parse(self.text, range).unwrap_or_default() {
                let (decorator, dest) = (self.expr(node.child(0)), self.temporary());
                let function = Expr::Local(super::frame::here(class));
                self.emit(
                    &node,
                    StmtKind::Decorate {
                        dest,
                        decorator,
                        function,
                    },
                );
            }
        }
        let param = Param {
            name: "class".into(),
            kind: ParamKind::Plain,
            ty: None,
            default: None,
        };
        Function {
            params: vec![param],
            ..self.initializer(None)
        }
    }
}

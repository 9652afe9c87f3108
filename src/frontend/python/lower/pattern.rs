//! `match` statements.

use smol_str::ToSmolStr;

use super::Lowerer;
use super::expression::attribute;
use crate::frontend::ir::{Arm, Expr, Local, Name, Pattern, Place, Slot, StmtKind};
use crate::frontend::python::syntax::{Kind, Node};

impl<'a> Lowerer<'a> {
    pub(super) fn match_statement(&mut self, node: &Node) {
        let value = match &node.children[..node.children.len().saturating_sub(1)] {
            [subject] => self.expr(subject),
            subjects => Expr::List(self.arguments(subjects)),
        };
        let arms = node
            .last()
            .all(Kind::Case)
            .map(|case| self.arm(case))
            .collect();
        self.emit(node, StmtKind::Match { value, arms });
    }

    fn arm(&mut self, case: &Node) -> Arm {
        let pattern = match &case.children[..case.all(Kind::CasePattern).count()] {
            [only] => self.pattern(only),
            items => self.sequence(case, items),
        };
        let guard = case
            .find(Kind::IfClause)
            .map(|guard| self.computed(|this| this.expr(guard.child(0))));
        Arm {
            header: self.header(case),
            pattern,
            guard,
            body: self.body(case.last()),
        }
    }

    fn pattern(&mut self, node: &Node) -> Pattern {
        match node.kind {
            Kind::CasePattern | Kind::KeywordPattern
                if node.children.len() == usize::from(node.kind == Kind::KeywordPattern) =>
            {
                Pattern::Any
            }
            Kind::CasePattern | Kind::KeywordPattern => self.pattern(node.last()),
            Kind::Alias => {
                let inner = self.pattern(node.child(0));
                Pattern::Bind(self.capture(self.source(node.last())), Box::new(inner))
            }
            Kind::DottedName if node.children.len() == 1 => {
                Pattern::Bind(self.capture(self.source(node)), Box::new(Pattern::Any))
            }
            Kind::DottedName => Pattern::Equals(self.dotted(node)),
            Kind::UnionPattern => Pattern::Or(
                node.children
                    .iter()
                    .map(|option| self.pattern(option))
                    .collect(),
            ),
            Kind::TuplePattern if self.is_group(node) => self.pattern(node.child(0)),
            Kind::TuplePattern | Kind::List => self.sequence(node, &node.children),
            Kind::ClassPattern => self.class_pattern(node),
            // A pattern's minus sign has no node of its own.
            Kind::Integer | Kind::Float => match self.expr(node) {
                Expr::Number(number, kind)
                    if self.source_of(0..node.start).trim_end().ends_with('-') =>
                {
                    Pattern::Equals(Expr::Number(-number, kind))
                }
                number => Pattern::Equals(number),
            },
            Kind::String | Kind::Concatenated | Kind::True | Kind::False | Kind::None => {
                Pattern::Equals(self.expr(node))
            }
            _ => self.opaque(node),
        }
    }

    fn sequence(&mut self, node: &Node, items: &[Node]) -> Pattern {
        if items.iter().any(|item| item.child(0).kind == Kind::Splat) {
            return self.opaque(node);
        }
        Pattern::Tuple(items.iter().map(|item| self.pattern(item)).collect())
    }

    fn class_pattern(&mut self, node: &Node) -> Pattern {
        let Expr::Global(class) = self.dotted(node.child(0)) else {
            return self.opaque(node);
        };
        // `int(n)` and its kin match the subject itself.
        if let ([name], [_, only]) = (class.segments.as_slice(), node.children.as_slice())
            && matches!(
                name.as_str(),
                "int" | "float" | "str" | "bytes" | "bool" | "list" | "dict" | "tuple" | "set"
            )
        {
            return match self.pattern(only) {
                Pattern::Bind(slot, _) => {
                    Pattern::Bind(slot, Box::new(Pattern::Record(class, Vec::new())))
                }
                pattern => pattern,
            };
        }
        let fields = node
            .all(Kind::CasePattern)
            .enumerate()
            .map(|(position, field)| {
                // The grammar reads `key=p as name` as `(key=p) as name`.
                let inner = if field.child(0).kind == Kind::Alias {
                    field.child(0).child(0)
                } else {
                    field
                };
                let keyword = inner
                    .find(Kind::KeywordPattern)
                    .map(|keyword| Name::new(self.source(keyword.child(0))));
                (
                    keyword.unwrap_or_else(|| position.to_smolstr()),
                    self.pattern(field),
                )
            });
        Pattern::Record(class, fields.collect())
    }

    fn opaque(&mut self, node: &Node) -> Pattern {
        let mut names = Vec::new();
        self.captures(node, &mut names);
        Pattern::Opaque(names.into_iter().map(|name| self.capture(name)).collect())
    }

    fn dotted(&mut self, node: &Node) -> Expr {
        let root = self.load(self.source(node.child(0)));
        node.children
            .iter()
            .skip(1)
            .fold(root, |object, name| attribute(object, self.source(name)))
    }

    fn capture(&mut self, name: &str) -> Slot {
        match self.store(name) {
            Place::Local(Local { up: 0, slot }) => slot,
            _ => self.declare(name),
        }
    }

    /// The names that a pattern binds.
    pub(super) fn captures(&self, node: &Node, names: &mut Vec<&'a str>) {
        let skipped = match node.kind {
            Kind::Identifier => return names.push(self.source(node)),
            Kind::DottedName if node.children.len() > 1 => return,
            Kind::Block | Kind::IfClause => return,
            Kind::ClassPattern | Kind::KeywordPattern => 1,
            _ => 0,
        };
        node.children
            .iter()
            .skip(skipped)
            .for_each(|child| self.captures(child, names));
    }
}

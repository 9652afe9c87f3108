//! Functions, lambdas, decorators and declared types.

use super::frame::{Bound, here};
use super::{Lowerer, unknown};
use crate::frontend::ir::{Expr, Function, Name, Param, ParamKind, StmtKind, TypeRef};
use crate::frontend::python::syntax::{Kind, Node};
use crate::frontend::python::{annotation, scan};

impl Lowerer<'_> {
    /// A `def` or a lambda.
    pub(super) fn function(&mut self, node: &Node) -> Function {
        let is_lambda = node.kind == Kind::Lambda;
        let generics = if is_lambda {
            ""
        } else {
            self.source_of(node.child(0).end..node.child(1).start)
        };
        self.outer.push(std::mem::take(&mut self.frame));
        let params = node
            .find(Kind::Parameters)
            .map_or_else(Vec::new, |list| self.parameters(list, generics));
        let returns = node
            .find(Kind::Type)
            .and_then(|ty| self.signature_type(ty, generics));
        let saw_class = std::mem::take(&mut self.sees_class);
        self.declare_locals(node.last());
        let body = self.nested(|this| {
            if is_lambda {
                let value = this.expr(node.last());
                this.emit(node.last(), StmtKind::Return(Some(value)));
            } else {
                this.statements(node.last());
            }
        });
        self.sees_class = saw_class;
        let frame = std::mem::replace(&mut self.frame, self.outer.pop().unwrap_or_default());
        Function {
            name: Name::new(if is_lambda {
                ""
            } else {
                self.source(node.child(0))
            }),
            header: if is_lambda {
                self.span(node)
            } else {
                self.header(node)
            },
            extent: self.span(node),
            params,
            slots: frame.slots,
            returns,
            body,
            is_async: self.source(node).starts_with("async"),
            is_generator: frame.is_generator,
            is_abstract: !is_lambda && self.is_abstract(node.last()),
            has_closures: frame.has_closures,
        }
    }

    pub(super) fn closure(&mut self, node: &Node) -> Expr {
        self.frame.has_closures = true;
        Expr::Closure(Box::new(self.function(node)))
    }

    pub(super) fn decorated(&mut self, node: &Node) -> Expr {
        if node.last().kind != Kind::Function {
            return unknown();
        }
        let decorators = node
            .all(Kind::Decorator)
            .map(|decorator| decorator.child(0));
        let decorators: Vec<_> = decorators
            .map(|decorator| (decorator, self.expr(decorator)))
            .collect();
        let mut function = self.closure(node.last());
        let dest = self.temporary();
        for (source, decorator) in decorators.into_iter().rev() {
            self.emit(
                source,
                StmtKind::Decorate {
                    dest,
                    decorator,
                    function,
                },
            );
            function = Expr::Local(here(dest));
        }
        function
    }

    fn parameters(&mut self, list: &Node, generics: &str) -> Vec<Param> {
        let mut plain = ParamKind::Plain;
        let mut declared = Vec::new();
        for node in &list.children {
            let is_wrapped = matches!(node.kind, Kind::TypedParameter | Kind::DefaultParameter);
            let target = if is_wrapped { node.child(0) } else { node };
            let (name, kind) = match target.kind {
                Kind::Identifier => (target, plain),
                Kind::Splat => (target.child(0), ParamKind::Rest),
                Kind::DoubleSplat => (target.child(0), ParamKind::Keywords),
                Kind::KeywordSeparator => {
                    plain = ParamKind::KeywordOnly;
                    continue;
                }
                _ => continue,
            };
            if kind == ParamKind::Rest {
                plain = ParamKind::KeywordOnly;
            }
            let name = self.source(name);
            declared.push((node, name, kind, self.new_slot(name)));
        }
        // The names come into scope after the defaults, so that `lambda x=x: x` reads the outer `x`.
        let params = declared.iter().map(|&(node, name, kind, _)| Param {
            name: Name::new(name),
            kind,
            ty: node
                .find(Kind::Type)
                .and_then(|ty| self.signature_type(ty, generics)),
            default: (node.kind == Kind::DefaultParameter)
                .then(|| self.computed(|this| this.expr(node.last()))),
        });
        let params = params.collect();
        self.frame.live = 0;
        self.frame.names.extend(
            declared
                .iter()
                .map(|&(_, name, _, slot)| (Name::new(name), Bound::Slot(slot))),
        );
        params
    }

    /// A type in a signature, where a type parameter stands for its bound.
    fn signature_type(&self, node: &Node, generics: &str) -> Option<TypeRef> {
        let ty = self.declared_type(self.source(node))?;
        let generics =
            scan::bracketed(scan::trim_start(generics), '[').map_or("", |(inner, _)| inner);
        match scan::split(generics, b',')
            .map(scan::split_word)
            .find(|(name, _)| ty.path.segments == [*name])
        {
            Some((_, bound)) => self.declared_type(bound.strip_prefix(':')?),
            None => Some(ty),
        }
    }

    pub(super) fn declared_type(&self, annotation: &str) -> Option<TypeRef> {
        let mut ty = annotation::parse(annotation)?;
        let mut frames = std::iter::once(&self.frame).chain(self.outer.iter().rev());
        if let Some(Bound::Import(import)) =
            frames.find_map(|frame| frame.names.get(&ty.path.segments[0]))
        {
            ty.path.root = import.root;
            ty.path
                .segments
                .splice(..1, import.segments.iter().cloned());
        }
        Some(ty)
    }

    fn is_abstract(&self, body: &Node) -> bool {
        body.children.iter().all(|statement| match statement.kind {
            Kind::Pass => true,
            Kind::ExpressionStatement => {
                matches!(statement.child(0).kind, Kind::String | Kind::Ellipsis)
            }
            Kind::Raise => {
                scan::split_word(self.source(statement.child(0))).0 == "NotImplementedError"
            }
            _ => false,
        })
    }
}

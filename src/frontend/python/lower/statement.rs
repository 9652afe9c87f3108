//! Statements and assignment targets.

use super::expression::binary_op;
use super::frame::here;
use super::{Lowerer, unknown};
use crate::frontend::ir::{
    Arg, ArgKind, Block, Call, Callee, Expr, Handler, Local, Loop, LoopKind, Name, Path, PathRoot,
    Place, Stmt, StmtKind, Try,
};
use crate::frontend::python::outline::is_main_test;
use crate::frontend::python::syntax::{Kind, Node};
use crate::frontend::python::{imports, scan};

impl Lowerer<'_> {
    pub(super) fn statements(&mut self, block: &Node) {
        let mut rest = &block.children[..];
        while let Some((node, later)) = self.without_left_out(rest).split_first() {
            self.statement(node);
            rest = later;
        }
    }

    pub(super) fn body(&mut self, block: &Node) -> Block {
        self.nested(|this| this.statements(block))
    }

    /// The body of a statement's `else` or `finally`.
    fn clause(&mut self, node: &Node, kind: Kind) -> Block {
        node.find(kind)
            .map_or_else(Vec::new, |clause| self.body(clause.last()))
    }

    pub(super) fn statement(&mut self, node: &Node) {
        let live = self.frame.live;
        match node.kind {
            Kind::ExpressionStatement => node.children.iter().for_each(|child| self.effect(child)),
            Kind::If if self.is_top_level() && is_main_test(self.source(node.child(0))) => {
                self.statements(node.child(1))
            }
            Kind::If => self.branch(node, node.children.get(2..).unwrap_or_default()),
            // Without its other statements the loop would never end.
            Kind::While if self.is_top_level() && self.variable.is_some() => {
                self.statements(node.child(1))
            }
            Kind::While | Kind::For => self.repeat(node),
            Kind::Try => self.attempt(node),
            Kind::With => self.with(node, &with_items(node.child(0))),
            Kind::Match => self.match_statement(node),
            Kind::Return => {
                let value = node.children.first().map(|value| self.expr(value));
                self.emit(node, StmtKind::Return(value));
            }
            Kind::Raise => {
                let error = node.children.first().map(|error| self.expr(error));
                let cause = node.children.get(1).map(|cause| self.expr(cause));
                self.emit(node, StmtKind::Raise { error, cause });
            }
            Kind::Break | Kind::Continue => {
                let jump = if node.kind == Kind::Break {
                    StmtKind::Break
                } else {
                    StmtKind::Continue
                };
                if let Some(&label) = self.frame.loops.last() {
                    self.emit(node, jump(label));
                }
            }
            Kind::Delete => self.delete(node.child(0)),
            _ if self.is_top_level() => {}
            Kind::Function | Kind::Class | Kind::Decorated => self.definition(node),
            // Other assertions are taken to hold.
            Kind::Assert
                if ["status", ".ok"]
                    .iter()
                    .any(|word| self.source(node.child(0)).contains(word)) =>
            {
                self.assertion(node)
            }
            Kind::Import => {
                for import in imports::parse(self.source(node)) {
                    let place = self.store(&import.bound_name());
                    if !matches!(place, Place::Discard) {
                        self.emit(node, StmtKind::Assign(place, Expr::Global(import.path())));
                    }
                }
            }
            _ => {}
        }
        self.frame.live = live;
    }

    /// The statements from the first that has to do with the variable being lowered, if one is.
    fn without_left_out<'n>(&self, mut nodes: &'n [Node]) -> &'n [Node] {
        let Some(wanted) = self.variable.as_ref().filter(|_| self.is_top_level()) else {
            return nodes;
        };
        while let Some(first) = nodes.first() {
            match wanted.get(wanted.partition_point(|&offset| offset < first.start)) {
                Some(&offset) if offset < first.end => return nodes,
                Some(&offset) => nodes = &nodes[nodes.partition_point(|it| it.end <= offset)..],
                None => break,
            }
        }
        &[]
    }

    fn assertion(&mut self, node: &Node) {
        let (test, test_span) = (self.expr(node.child(0)), self.span(node.child(0)));
        let otherwise = self.nested(|this| {
            let class = Path {
                root: PathRoot::Scope,
                segments: vec!["AssertionError".into()],
            };
            this.emit(
                node,
                StmtKind::Raise {
                    error: Some(Expr::Global(class)),
                    cause: None,
                },
            );
        });
        self.emit(
            node,
            StmtKind::If {
                test,
                test_span,
                then: Vec::new(),
                otherwise,
            },
        );
    }

    fn definition(&mut self, node: &Node) {
        let (definition, value) = match node.kind {
            Kind::Decorated => (node.last(), self.decorated(node)),
            Kind::Function => (node, self.closure(node)),
            _ => (node, unknown()),
        };
        let place = self.place(definition.child(0));
        self.emit(node, StmtKind::Assign(place, value));
    }

    fn effect(&mut self, node: &Node) {
        match node.kind {
            Kind::String => {}
            Kind::Assignment => self.assignment(node),
            Kind::Augmented => self.augmented(node),
            _ => {
                let value = self.expr(node);
                if let Some(call) = self.call_that_gave(&value) {
                    call.dest = None;
                }
                crate::frontend::ir::drop_awaited(&mut self.block);
            }
        }
    }

    /// The call just emitted, if `value` is the temporary that holds its result.
    fn call_that_gave(&mut self, value: &Expr) -> Option<&mut Call> {
        let (&Expr::Local(Local { up: 0, slot }), StmtKind::Call(call)) =
            (value, &mut self.block.last_mut()?.kind)
        else {
            return None;
        };
        (call.dest == Some(slot) && self.frame.slots[usize::from(slot)].is_empty()).then_some(call)
    }

    fn assignment(&mut self, node: &Node) {
        if node.last().kind == Kind::Type {
            return;
        }
        let mut value = self.expr(assigned_value(node));
        if let Some(ty) = node
            .find(Kind::Type)
            .and_then(|ty| self.declared_type(self.source(ty)))
        {
            value = Expr::Declared(Box::new(value), ty);
        }
        if node.last().kind != Kind::Assignment {
            return self.assign(node, node.child(0), value);
        }
        let shared = self.spill(node, value);
        let links = std::iter::successors(Some(node), |link| Some(link.last()));
        for link in links.take_while(|link| link.kind == Kind::Assignment) {
            let place = self.place(link.child(0));
            self.emit(node, StmtKind::Assign(place, Expr::Local(shared)));
        }
    }

    pub(super) fn assign(&mut self, node: &Node, target: &Node, value: Expr) {
        let place = self.place(target);
        if let Place::Local(Local { up: 0, slot }) = place
            && let Some(call) = self.call_that_gave(&value)
        {
            call.dest = Some(slot);
            return;
        }
        self.emit(node, StmtKind::Assign(place, value));
    }

    fn augmented(&mut self, node: &Node) {
        let (target, operand) = (node.child(0), node.child(1));
        let current = self.expr(target);
        let (current, again) = self.twice(target, current);
        let right = self.expr(operand);
        let value = match binary_op(self.operator(target, operand).trim_end_matches('=')) {
            Some(op) => Expr::Binary(op, Box::new(current), Box::new(right), self.span(node)),
            None => Expr::Unknown(vec![current, right]),
        };
        let place = if target.kind == Kind::Identifier {
            self.place(target)
        } else {
            place_of(again)
        };
        self.emit(node, StmtKind::Assign(place, value));
    }

    pub(super) fn place(&mut self, target: &Node) -> Place {
        match target.kind {
            Kind::Identifier => self.store(self.source(target)),
            Kind::Attribute | Kind::Subscript => place_of(self.expr(target)),
            Kind::Parenthesized => self.place(target.child(0)),
            Kind::TuplePattern if self.is_group(target) => self.place(target.child(0)),
            Kind::List | Kind::TuplePattern => {
                // From a starred target on, positions are unknown, and so are the values.
                let fixed = target
                    .children
                    .iter()
                    .take_while(|item| item.kind != Kind::Splat)
                    .count();
                for item in &target.children[fixed..] {
                    let place = self.place(if item.kind == Kind::Splat {
                        item.child(0)
                    } else {
                        item
                    });
                    self.emit(item, StmtKind::Assign(place, unknown()));
                }
                Place::Unpack(
                    target.children[..fixed]
                        .iter()
                        .map(|item| self.place(item))
                        .collect(),
                )
            }
            _ => Place::Discard,
        }
    }

    /// Whether parentheses hold one pattern, and not a tuple of one.
    pub(super) fn is_group(&self, node: &Node) -> bool {
        node.children.len() == 1 && !self.source_of(node.last().end..node.end).contains(',')
    }

    fn delete(&mut self, target: &Node) {
        match target.kind {
            Kind::List | Kind::Parenthesized => {
                target.children.iter().for_each(|item| self.delete(item))
            }
            Kind::Subscript => {
                if let Expr::Index(items, key, _) = self.expr(target) {
                    let args = [*key, Expr::None].map(|value| Arg {
                        kind: ArgKind::Positional,
                        value,
                    });
                    self.call_method(target, *items, "pop", args.into());
                }
            }
            _ => {}
        }
    }

    pub(super) fn call_method(&mut self, node: &Node, receiver: Expr, name: &str, args: Vec<Arg>) {
        let callee = Callee::Method(receiver, Name::new(name));
        let call = Call {
            dest: None,
            callee,
            args,
            name_span: self.span(node),
            ty: None,
            then: crate::frontend::ir::Then::Other,
        };
        self.emit(node, StmtKind::Call(Box::new(call)));
    }

    /// An `if` or `elif`, with the clauses that follow it.
    fn branch(&mut self, node: &Node, rest: &[Node]) {
        let live = self.frame.live;
        let test = self.expr(node.child(0));
        self.frame.live = live;
        let then = self.body(node.child(1));
        let otherwise = match rest.split_first() {
            Some((next, rest)) if next.kind == Kind::Elif => {
                self.nested(|this| this.branch(next, rest))
            }
            Some((last, _)) => self.body(last.last()),
            None => Vec::new(),
        };
        let span = self.span_of(node.start..rest.last().unwrap_or(node).end);
        let kind = StmtKind::If {
            test,
            test_span: self.span(node.child(0)),
            then,
            otherwise,
        };
        self.block.push(Stmt { span, kind });
    }

    fn repeat(&mut self, node: &Node) {
        let first = node.child(0);
        let (kind, unpack) = if node.kind == Kind::For {
            let items = self.expr(node.child(1));
            let (item, unpack) = self.receive(first);
            (LoopKind::For { item, items }, unpack)
        } else if matches!(self.source(first.unparenthesized()), "True" | "1") {
            (LoopKind::Forever, None)
        } else {
            (
                LoopKind::While(self.computed(|this| this.expr(first))),
                None,
            )
        };
        let label = self.new_label();
        self.frame.loops.push(label);
        let body = self.nested(|this| {
            unpack
                .into_iter()
                .for_each(|unpack| this.emit(first, unpack));
            node.all(Kind::Block)
                .for_each(|block| this.statements(block));
        });
        self.frame.loops.pop();
        let otherwise = self.clause(node, Kind::Else);
        self.emit(
            node,
            StmtKind::Loop(Box::new(Loop {
                label,
                header: self.header(node),
                kind,
                body,
                otherwise,
            })),
        );
    }

    fn attempt(&mut self, node: &Node) {
        let attempt = Try {
            body: self.body(node.child(0)),
            handlers: node
                .all(Kind::Except)
                .map(|clause| self.handler(clause))
                .collect(),
            otherwise: self.clause(node, Kind::Else),
            finally: self.clause(node, Kind::Finally),
        };
        self.emit(node, StmtKind::Try(Box::new(attempt)));
    }

    fn handler(&mut self, clause: &Node) -> Handler {
        let values = &clause.children[..clause.children.len().saturating_sub(1)];
        let (values, alias) = match values {
            [_, alias] if self.has_plain_alias(clause) => (&values[..1], Some(alias)),
            _ => (values, values.last().and_then(alias_of)),
        };
        let classes = match values {
            [] => None,
            [class] => Some(self.computed(|this| this.expr(class))),
            classes => Some(self.computed(|this| Expr::List(this.arguments(classes)))),
        };
        let (dest, unpack) = alias.map(|alias| self.receive(alias)).unzip();
        let body = self.nested(|this| {
            unpack
                .flatten()
                .into_iter()
                .for_each(|unpack| this.emit(clause, unpack));
            this.statements(clause.last());
        });
        Handler {
            header: self.header(clause),
            classes,
            dest,
            body,
        }
    }

    /// Whether the grammar gave the name after `as` as a child of the `except` clause itself.
    pub(super) fn has_plain_alias(&self, clause: &Node) -> bool {
        scan::split_word(self.operator(clause.child(0), clause.child(1))).0 == "as"
    }

    fn with(&mut self, node: &Node, items: &[&Node]) {
        let Some((item, rest)) = items.split_first() else {
            return self.statements(node.last());
        };
        let context = self.expr(item);
        let (dest, unpack) = alias_of(item).map(|alias| self.receive(alias)).unzip();
        let body = self.nested(|this| {
            unpack
                .flatten()
                .into_iter()
                .for_each(|unpack| this.emit(item, unpack));
            this.with(node, rest);
        });
        self.emit(
            node,
            StmtKind::With {
                context,
                dest,
                body,
            },
        );
    }

    /// Puts a value in a temporary.
    pub(super) fn spill(&mut self, node: &Node, value: Expr) -> Local {
        let local = here(self.temporary());
        self.emit(node, StmtKind::Assign(Place::Local(local), value));
        local
    }
}

/// The last part of `a = b = value`.
pub(super) fn assigned_value(node: &Node) -> &Node {
    if matches!(node.kind, Kind::Assignment | Kind::Augmented) {
        assigned_value(node.last())
    } else {
        node
    }
}

fn place_of(expr: Expr) -> Place {
    match expr {
        Expr::Global(path) => Place::Global(path),
        Expr::Attr(object, name) => Place::Attr(object, name),
        Expr::Index(items, key, _) => Place::Index(items, key),
        _ => Place::Discard,
    }
}

/// The grammar may read the parentheses of `with (a as b, c):` as a tuple.
fn with_items(clause: &Node) -> Vec<&Node> {
    let items = clause
        .children
        .iter()
        .map(|item| item.child(0).unparenthesized());
    items
        .flat_map(|item| {
            if item.kind == Kind::List {
                item.children.as_slice()
            } else {
                std::slice::from_ref(item)
            }
        })
        .collect()
}

/// The grammar binds `as` to the last operand of `a if b else c as d`.
fn alias_of(node: &Node) -> Option<&Node> {
    match node.kind {
        Kind::Alias => Some(node.last()),
        Kind::Conditional | Kind::Boolean | Kind::Not | Kind::Lambda | Kind::Walrus => {
            alias_of(node.last())
        }
        _ => None,
    }
}

//! From syn's Rust tree to ours.

use std::ops::Range;

use proc_macro2::{TokenStream, TokenTree};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, Pat, ReturnType, Signature, Stmt};

use super::{Kind, Role, Tree};

pub(super) fn parse(tree: &mut Tree, text: &str, range: Range<usize>) -> Option<()> {
    let item = syn::parse_str::<syn::Item>(&text[range.clone()]);
    let is_valid = item.is_ok();
    let mut builder = Builder {
        tree,
        offset: range.start,
        parent: None,
    };
    if let Ok(item) = item {
        builder.node(Kind::Other, Role::None, 0..range.len(), |it| {
            it.visit_item(&item)
        });
    }
    // The parser's map of spans only grows otherwise.
    proc_macro2::extra::invalidate_current_thread_spans();
    is_valid.then_some(())
}

struct Builder<'t> {
    tree: &'t mut Tree,
    offset: usize,
    parent: Option<usize>,
}

fn range(of: &impl Spanned) -> Range<usize> {
    of.span().byte_range()
}

impl Builder<'_> {
    fn node(&mut self, kind: Kind, role: Role, at: Range<usize>, inside: impl FnOnce(&mut Self)) {
        let at = self.offset + at.start..self.offset + at.end;
        let index = self.tree.open(kind, role, at, self.parent);
        let outer = self.parent.replace(index);
        inside(self);
        self.parent = outer;
        self.tree.close(index);
    }

    fn leaf(&mut self, kind: Kind, role: Role, of: &impl Spanned) {
        self.node(kind, role, range(of), |_| ());
    }

    fn function(&mut self, signature: &Signature, body: &Block) {
        let at = range(signature).start..body.brace_token.span.close().byte_range().end;
        self.node(Kind::Function, Role::None, at, |it| {
            it.leaf(Kind::Name, Role::Name, &signature.ident);
            let parameters = signature.paren_token.span.join().byte_range();
            it.node(Kind::Other, Role::Parameters, parameters, |it| {
                signature
                    .inputs
                    .iter()
                    .for_each(|input| it.visit_fn_arg(input));
            });
            if let ReturnType::Type(_, result) = &signature.output {
                it.leaf(Kind::Other, Role::Type, result);
            }
            it.block(Role::Body, body);
        });
    }

    fn block(&mut self, role: Role, block: &Block) {
        let at = block.brace_token.span.join().byte_range();
        self.node(Kind::Block, role, at, |it| visit::visit_block(it, block));
    }

    fn pattern(&mut self, role: Role, pattern: &Pat) {
        match pattern {
            Pat::Guard(guarded) => {
                self.pattern(role, &guarded.pat);
                self.expression(Role::Condition, &guarded.guard);
            }
            Pat::Type(typed) => {
                self.pattern(role, &typed.pat);
                self.leaf(Kind::Other, Role::Type, &typed.ty);
            }
            Pat::Ident(name) if name.subpat.is_none() => self.leaf(Kind::Name, role, &name.ident),
            Pat::Wild(_) => self.leaf(Kind::Name, role, pattern),
            _ => self.node(Kind::Other, role, range(pattern), |it| {
                visit::visit_pat(it, pattern)
            }),
        }
    }

    fn expression(&mut self, role: Role, expression: &Expr) {
        match expression {
            Expr::Block(plain) if plain.label.is_none() => self.block(role, &plain.block),
            _ => self.node(kind(expression), role, range(expression), |it| {
                it.parts(expression)
            }),
        }
    }

    fn parts(&mut self, expression: &Expr) {
        match expression {
            Expr::Call(call) => {
                self.expression(Role::Callee, &call.func);
                self.arguments(&call.paren_token, &call.args);
            }
            Expr::MethodCall(call) => {
                let callee = range(&call.receiver).start..range(&call.method).end;
                self.node(Kind::Attribute, Role::Callee, callee, |it| {
                    it.expression(Role::Object, &call.receiver);
                    it.leaf(Kind::Name, Role::Name, &call.method);
                });
                self.arguments(&call.paren_token, &call.args);
            }
            Expr::Field(field) => {
                self.expression(Role::Object, &field.base);
                self.leaf(Kind::Name, Role::Name, &field.member);
            }
            Expr::If(branch) => {
                self.expression(Role::Condition, &branch.cond);
                self.block(Role::Body, &branch.then_branch);
                if let Some((_, otherwise)) = &branch.else_branch {
                    self.expression(Role::Otherwise, otherwise);
                }
            }
            Expr::Match(choice) => {
                self.expression(Role::Value, &choice.expr);
                for arm in &choice.arms {
                    let at = range(&arm.pat).start..range(&arm.body).end;
                    self.node(Kind::Handler, Role::None, at, |it| {
                        it.pattern(Role::Left, &arm.pat);
                        it.expression(Role::Body, &arm.body);
                    });
                }
            }
            Expr::ForLoop(each) => {
                self.pattern(Role::Left, &each.pat);
                self.expression(Role::Right, &each.expr);
                self.block(Role::Body, &each.body);
            }
            Expr::While(repeat) => {
                self.expression(Role::Condition, &repeat.cond);
                self.block(Role::Body, &repeat.body);
            }
            Expr::Loop(repeat) => self.block(Role::Body, &repeat.body),
            Expr::Closure(closure) => {
                (closure.inputs.iter()).for_each(|it| self.pattern(Role::Parameters, it));
                self.expression(Role::Body, &closure.body);
            }
            Expr::Let(test) => {
                self.pattern(Role::Left, &test.pat);
                self.expression(Role::Value, &test.expr);
            }
            Expr::Binary(syn::ExprBinary { left, right, .. })
            | Expr::Assign(syn::ExprAssign { left, right, .. }) => {
                self.expression(Role::Left, left);
                self.expression(Role::Right, right);
            }
            Expr::Lit(_) | Expr::Path(_) => {}
            _ => visit::visit_expr(self, expression),
        }
    }

    fn arguments<'e>(
        &mut self,
        brackets: &syn::token::Paren,
        all: impl IntoIterator<Item = &'e Expr>,
    ) {
        let at = brackets.span.join().byte_range();
        self.node(Kind::Arguments, Role::Arguments, at, |it| {
            all.into_iter().for_each(|argument| it.visit_expr(argument));
        });
    }

    /// A macro's input need not be Rust, so only its names and numbers are kept.
    fn tokens(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => self.tokens(group.stream()),
                TokenTree::Ident(name) => self.leaf(Kind::Name, Role::None, &name),
                TokenTree::Literal(literal) => self.visit_lit(&syn::Lit::new(literal)),
                TokenTree::Punct(_) => {}
            }
        }
    }
}

impl<'ast> Visit<'ast> for Builder<'_> {
    fn visit_item_fn(&mut self, function: &'ast syn::ItemFn) {
        self.function(&function.sig, &function.block);
    }

    fn visit_attribute(&mut self, _: &'ast syn::Attribute) {}

    fn visit_block(&mut self, block: &'ast Block) {
        self.block(Role::Body, block);
    }

    fn visit_stmt(&mut self, statement: &'ast Stmt) {
        let at = range(statement);
        self.node(
            Kind::Statement,
            Role::None,
            at.clone(),
            |it| match statement {
                Stmt::Local(local) => it.node(Kind::Assignment, Role::None, at, |it| {
                    it.pattern(Role::Left, &local.pat);
                    if let Some(value) = &local.init {
                        it.expression(Role::Right, &value.expr);
                        if let Some((_, otherwise)) = &value.diverge {
                            it.expression(Role::Otherwise, otherwise);
                        }
                    }
                }),
                Stmt::Macro(call) => {
                    it.node(Kind::Macro, Role::None, at, |it| it.visit_macro(&call.mac))
                }
                _ => visit::visit_stmt(it, statement),
            },
        );
    }

    fn visit_expr(&mut self, expression: &'ast Expr) {
        self.expression(Role::None, expression);
    }

    fn visit_pat(&mut self, pattern: &'ast Pat) {
        self.pattern(Role::None, pattern);
    }

    fn visit_macro(&mut self, call: &'ast syn::Macro) {
        self.tokens(call.tokens.clone());
    }

    fn visit_lit(&mut self, literal: &'ast syn::Lit) {
        if matches!(literal, syn::Lit::Int(_)) {
            self.leaf(Kind::Number, Role::None, literal);
        }
    }
}

fn kind(expression: &Expr) -> Kind {
    match expression {
        Expr::Closure(_) => Kind::Closure,
        Expr::Async(_) => Kind::AsyncBlock,
        Expr::Assign(_) => Kind::Assignment,
        Expr::Binary(it) if is_update(&it.op) => Kind::Update,
        Expr::Binary(_) => Kind::Binary,
        Expr::ForLoop(_) => Kind::For,
        Expr::While(_) | Expr::Loop(_) => Kind::While,
        Expr::If(_) => Kind::If,
        Expr::Match(_) => Kind::Match,
        Expr::Return(_) => Kind::Return,
        Expr::Break(_) => Kind::Break,
        Expr::Continue(_) => Kind::Continue,
        Expr::Call(_) | Expr::MethodCall(_) => Kind::Call,
        Expr::Field(_) => Kind::Attribute,
        Expr::Path(_) => Kind::Name,
        Expr::Lit(it) if matches!(it.lit, syn::Lit::Int(_) | syn::Lit::Float(_)) => Kind::Number,
        Expr::Array(_) => Kind::Sequence,
        Expr::Range(_) => Kind::Range,
        Expr::Paren(_) => Kind::Parenthesised,
        Expr::Await(_) => Kind::Await,
        Expr::Unary(_) | Expr::Reference(_) => Kind::Unary,
        Expr::Cast(_) => Kind::Loose,
        Expr::Let(_) => Kind::Let,
        Expr::Macro(_) => Kind::Macro,
        _ => Kind::Other,
    }
}

fn is_update(operator: &BinOp) -> bool {
    matches!(
        operator,
        BinOp::AddAssign(_)
            | BinOp::DivAssign(_)
            | BinOp::ShrAssign(_)
            | BinOp::SubAssign(_)
            | BinOp::MulAssign(_)
            | BinOp::ShlAssign(_)
    )
}

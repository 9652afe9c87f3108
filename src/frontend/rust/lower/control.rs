//! Branches, loops and jumps.

use syn::spanned::Spanned;

use super::builder::{Builder, Dest, Target, local};
use super::expressions::without_parentheses;
use super::patterns::plain_name;
use super::tokens::name_of;
use crate::frontend::ir::{Arm, Block, Expr, Label, Loop, LoopKind, Pattern, StmtKind};
use crate::project::Span;

impl Builder<'_> {
    pub(super) fn if_into(&mut self, branch: &syn::ExprIf, span: Span, dest: Dest) {
        let end = self.span(branch.then_branch.brace_token.span.close());
        self.branch(
            span,
            &branch.cond,
            |this| this.block_into(&branch.then_branch, dest),
            |this| match &branch.else_branch {
                Some((_, otherwise)) => this.lower_into(otherwise, dest),
                None => this.deliver(end, Expr::Unit, dest),
            },
        );
    }

    /// Emits an `If`, or a `Match` when the condition is a `let`. Only `then` sees what it binds.
    pub(super) fn branch(
        &mut self,
        span: Span,
        condition: &syn::Expr,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let test_span = self.span_of(condition);
        let kind = if let syn::Expr::Let(binding) = condition {
            let value = self.value(&binding.expr);
            let taken =
                self.scoped(|this| arm(test_span, this.pattern(&binding.pat), this.collect(then)));
            let arms = vec![taken, wildcard_arm(test_span, self.collect(otherwise))];
            StmtKind::Match { value, arms }
        } else {
            let (test, then) = self.scoped(|this| (this.value(condition), this.collect(then)));
            StmtKind::If {
                test,
                test_span,
                then,
                otherwise: self.collect(otherwise),
            }
        };
        self.emit(span, kind);
    }

    /// A `let` in a chain of conditions. What it binds stays in scope for the rest of the chain.
    pub(super) fn let_into(&mut self, binding: &syn::ExprLet, span: Span, dest: Dest) {
        let value = self.value(&binding.expr);
        let taken = arm(span, self.pattern(&binding.pat), Vec::new());
        self.test_into(span, value, taken, dest);
    }

    /// Whether `value` matches the arm.
    pub(super) fn test_into(&mut self, span: Span, value: Expr, taken: Arm, dest: Dest) {
        let [yes, no] = [true, false]
            .map(|answer| self.collect(|this| this.deliver(span, Expr::Bool(answer), dest)));
        let arms = vec![Arm { body: yes, ..taken }, wildcard_arm(span, no)];
        self.emit(span, StmtKind::Match { value, arms });
    }

    pub(super) fn match_into(&mut self, choice: &syn::ExprMatch, span: Span, dest: Dest) {
        let value = self.value(&choice.expr);
        let mut arms = Vec::new();
        for written in &choice.arms {
            if self.is_left_out(&written.attrs) {
                continue;
            }
            let (pattern, guard) = match &written.pat {
                syn::Pat::Guard(it) => (&*it.pat, Some(&*it.guard)),
                pattern => (pattern, None),
            };
            self.releasing_temporaries(|this| {
                arms.push(
                    this.guarded_arm(pattern, guard, |this| this.lower_into(&written.body, dest)),
                );
            });
        }
        self.emit(span, StmtKind::Match { value, arms });
    }

    pub(super) fn guarded_arm(
        &mut self,
        pattern: &syn::Pat,
        guard: Option<&syn::Expr>,
        fill: impl FnOnce(&mut Self),
    ) -> Arm {
        let start = pattern.span();
        self.scoped(|this| Arm {
            header: this.between(start, guard.map_or(start, super::spans::last)),
            pattern: this.pattern(pattern),
            guard: guard.map(|guard| this.computed(guard)),
            body: this.collect(fill),
        })
    }

    pub(super) fn loop_into(&mut self, it: &syn::ExprLoop, span: Span, dest: Dest) {
        self.repeat(span, it.label.as_ref(), &it.body, dest, |this, _| {
            this.block_into(&it.body, Dest::Discard);
            LoopKind::Forever
        });
    }

    pub(super) fn while_loop(&mut self, it: &syn::ExprWhile, span: Span) {
        self.repeat(
            span,
            it.label.as_ref(),
            &it.body,
            Dest::Discard,
            |this, label| {
                let body = |this: &mut Self| this.block_into(&it.body, Dest::Discard);
                match without_parentheses(&it.cond) {
                    syn::Expr::Let(_) => {
                        let test = this.span_of(&it.cond);
                        this.branch(span, &it.cond, body, |this| {
                            this.emit(test, StmtKind::Break(label))
                        });
                        LoopKind::Forever
                    }
                    condition => {
                        let test = this.computed(condition);
                        body(this);
                        match test.value {
                            Expr::Bool(true) if test.setup.is_empty() => LoopKind::Forever,
                            _ => LoopKind::While(test),
                        }
                    }
                }
            },
        );
    }

    pub(super) fn for_loop(&mut self, it: &syn::ExprForLoop, span: Span) {
        let items = self.value(&it.expr);
        self.repeat(
            span,
            it.label.as_ref(),
            &it.body,
            Dest::Discard,
            |this, _| {
                let item = if let Some(name) = plain_name(&it.pat) {
                    this.declare(name)
                } else {
                    let item = this.temporary();
                    this.destructure(this.span(it.pat.span()), &it.pat, local(item));
                    item
                };
                this.block_into(&it.body, Dest::Discard);
                LoopKind::For { item, items }
            },
        );
    }

    /// Emits a loop whose body is what `fill` emits.
    fn repeat(
        &mut self,
        span: Span,
        name: Option<&syn::Label>,
        written: &syn::Block,
        dest: Dest,
        fill: impl FnOnce(&mut Self, Label) -> LoopKind,
    ) {
        let header = self.before(span, written.brace_token.span.open());
        let label = self.enter(name, true, dest);
        let mut kind = LoopKind::Forever;
        let body = self.collect(|this| kind = this.scoped(|this| fill(this, label)));
        self.frame.targets.pop();
        self.emit(
            span,
            StmtKind::Loop(Box::new(Loop {
                label,
                header,
                kind,
                body,
                otherwise: Vec::new(),
            })),
        );
    }

    pub(super) fn labelled_into(&mut self, it: &syn::ExprBlock, span: Span, dest: Dest) {
        let label = self.enter(it.label.as_ref(), false, dest);
        let body = self.collect(|this| this.block_into(&it.block, dest));
        self.frame.targets.pop();
        self.emit(span, StmtKind::Labelled(label, body));
    }

    fn enter(&mut self, name: Option<&syn::Label>, is_loop: bool, dest: Dest) -> Label {
        let label = self.label();
        let name = name.map(|label| name_of(&label.name.ident));
        self.frame.targets.push(Target {
            name,
            label,
            is_loop,
            dest,
        });
        label
    }

    pub(super) fn break_out(&mut self, it: &syn::ExprBreak, span: Span) {
        let Some((label, dest)) = self.target(it.label.as_ref()) else {
            return;
        };
        match &it.expr {
            Some(value) => self.lower_into(value, dest),
            None => self.deliver(span, Expr::Unit, dest),
        }
        if dest != Dest::Return {
            self.emit(span, StmtKind::Break(label));
        }
    }

    pub(super) fn go_round(&mut self, it: &syn::ExprContinue, span: Span) {
        if let Some((label, _)) = self.target(it.label.as_ref()) {
            self.emit(span, StmtKind::Continue(label));
        }
    }

    fn target(&self, label: Option<&syn::Lifetime>) -> Option<(Label, Dest)> {
        let name = label.map(|label| name_of(&label.ident));
        let is_meant = |target: &&Target| {
            if name.is_some() {
                target.name == name
            } else {
                target.is_loop
            }
        };
        self.frame
            .targets
            .iter()
            .rfind(is_meant)
            .map(|target| (target.label, target.dest))
    }
}

pub(super) fn arm(header: Span, pattern: Pattern, body: Block) -> Arm {
    Arm {
        header,
        pattern,
        guard: None,
        body,
    }
}

pub(super) fn wildcard_arm(header: Span, body: Block) -> Arm {
    arm(header, Pattern::Any, body)
}

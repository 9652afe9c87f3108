//! Where expressions are. syn's own `span` prints the whole tree to find out, at every level.

use syn::Expr;
use syn::spanned::Spanned;

use super::builder::Builder;
use crate::project::Span;

type TokenSpan = proc_macro2::Span;

impl Builder<'_> {
    pub(super) fn span_of(&self, expr: &Expr) -> Span {
        self.between(first(expr), last(expr))
    }

    pub(super) fn span(&self, token: TokenSpan) -> Span {
        self.between(token, token)
    }

    pub(super) fn between(&self, first: TokenSpan, last: TokenSpan) -> Span {
        let start = self.extent.start + self.offset(first.start());
        let end = self.extent.start + self.offset(last.end());
        Span {
            file: self.extent.file,
            start,
            end: end.max(start),
        }
    }

    /// A token's own `byte_range` keeps a tree of every offset that it has been asked for.
    fn offset(&self, place: proc_macro2::LineColumn) -> u32 {
        let line = self
            .line_starts
            .get(place.line.saturating_sub(1))
            .map_or(0, |at| *at);
        let character = line + place.column;
        let wide = self
            .wide_characters
            .partition_point(|(index, _)| *index < character);
        (character
            + self.wide_characters[..wide]
                .last()
                .map_or(0, |(_, extra)| *extra)) as u32
    }

    /// From the start of `whole` to the last text before `token`.
    pub(super) fn before(&self, whole: Span, token: TokenSpan) -> Span {
        let length = self
            .text
            .get(..token.byte_range().start)
            .map_or(0, |text| text.trim_end().len());
        Span {
            end: whole.start.max(self.extent.start + length as u32),
            ..whole
        }
    }
}

fn first(mut expr: &Expr) -> TokenSpan {
    loop {
        expr = match expr {
            Expr::Assign(it) => &it.left,
            Expr::Await(it) => &it.base,
            Expr::Binary(it) => &it.left,
            Expr::Call(it) => &it.func,
            Expr::Cast(it) => &it.expr,
            Expr::Field(it) => &it.base,
            Expr::Index(it) => &it.expr,
            Expr::MethodCall(it) => &it.receiver,
            Expr::Try(it) => &it.expr,
            Expr::Async(it) => return it.async_token.span,
            Expr::Block(it) => return it.block.brace_token.span.open(),
            Expr::Closure(it) => {
                let keyword = it
                    .asyncness
                    .map(|word| word.span)
                    .or(it.capture.map(|word| word.span));
                return keyword.unwrap_or(it.inputs_begin.span);
            }
            Expr::ForLoop(it) => return it.for_token.span,
            Expr::If(it) => return it.if_token.span,
            Expr::Let(it) => return it.let_token.span,
            Expr::Lit(it) => return it.lit.span(),
            Expr::Loop(it) => return it.loop_token.span,
            Expr::Macro(it) => return path_start(&it.mac.path),
            Expr::Match(it) => return it.match_token.span,
            Expr::Paren(it) => return it.paren_token.span.open(),
            Expr::Path(it) if it.qself.is_none() => return path_start(&it.path),
            Expr::Reference(it) => return it.and_token.span,
            Expr::Return(it) => return it.return_token.span,
            Expr::Struct(it) => return path_start(&it.path),
            Expr::Unary(it) => return it.op.span(),
            Expr::While(it) => return it.while_token.span,
            _ => return expr.span(),
        }
    }
}

pub(super) fn last(mut expr: &Expr) -> TokenSpan {
    loop {
        expr = match expr {
            Expr::Assign(it) => &it.right,
            Expr::Binary(it) => &it.right,
            Expr::Closure(it) => &it.body,
            Expr::Let(it) => &it.expr,
            Expr::Reference(it) => &it.expr,
            Expr::Unary(it) => &it.expr,
            Expr::Return(syn::ExprReturn {
                expr: Some(value), ..
            }) => value,
            Expr::If(it) => match &it.else_branch {
                Some((_, otherwise)) => otherwise,
                None => return it.then_branch.brace_token.span.close(),
            },
            Expr::Async(syn::ExprAsync { block, .. })
            | Expr::Block(syn::ExprBlock { block, .. })
            | Expr::ForLoop(syn::ExprForLoop { body: block, .. })
            | Expr::Loop(syn::ExprLoop { body: block, .. })
            | Expr::While(syn::ExprWhile { body: block, .. }) => {
                return block.brace_token.span.close();
            }
            Expr::Await(it) => return it.await_token.span,
            Expr::Call(it) => return it.paren_token.span.close(),
            Expr::Cast(it) => return it.ty.span(),
            Expr::Field(it) => return it.member.span(),
            Expr::Index(it) => return it.bracket_token.span.close(),
            Expr::Lit(it) => return it.lit.span(),
            Expr::Macro(it) => return it.mac.delimiter.span().close(),
            Expr::Match(it) => return it.brace_token.span.close(),
            Expr::MethodCall(it) => return it.paren_token.span.close(),
            Expr::Paren(it) => return it.paren_token.span.close(),
            Expr::Path(it) => {
                return it
                    .path
                    .segments
                    .last()
                    .map_or_else(|| it.span(), |last| last.ident.span());
            }
            Expr::Struct(it) => return it.brace_token.span.close(),
            Expr::Try(it) => return it.question_token.span,
            _ => return expr.span(),
        }
    }
}

pub(super) fn path_start(path: &syn::Path) -> TokenSpan {
    match (path.leading_colon, path.segments.first()) {
        (None, Some(first)) => first.ident.span(),
        _ => path.span(),
    }
}

//! Macros that build data: format strings, `concat!` and `json!`.

use proc_macro2::{Delimiter, Spacing, TokenTree};
use syn::{Expr as Syntax, Lit};

use super::builder::{Builder, unknown};
use super::calls::positional;
use super::tokens::{is_punct, is_word, name_of, parse_tokens, split_at_commas};
use crate::frontend::ir::{Expr, Name};
use crate::project::Span;

/// An argument of a format string, with its name if it has one.
type Argument = (Option<Name>, Expr);

impl Builder<'_> {
    /// A format string and its arguments. A lone argument of another kind is itself.
    pub(super) fn format(&mut self, arguments: &[Syntax], span: Span) -> Expr {
        let Some((template, rest)) = arguments.split_first() else {
            return Expr::Format(Vec::new());
        };
        let template = self.value(template);
        let mut arguments: Vec<Argument> = rest
            .iter()
            .map(|argument| self.format_argument(argument))
            .collect();
        match template {
            Expr::Text(template) => self.fill_template(&template, &mut arguments, span),
            other if arguments.is_empty() => other,
            _ => Expr::Unknown(arguments.into_iter().map(|(_, value)| value).collect()),
        }
    }

    fn format_argument(&mut self, argument: &Syntax) -> Argument {
        if let Syntax::Assign(named) = argument
            && let Syntax::Path(name) = &*named.left
        {
            return (name.path.get_ident().map(name_of), self.value(&named.right));
        }
        (None, self.value(argument))
    }

    fn fill_template(
        &mut self,
        mut template: &str,
        arguments: &mut [Argument],
        span: Span,
    ) -> Expr {
        let (mut parts, mut text, mut next) = (Vec::new(), String::new(), 0);
        while let Some(at) = template.find(['{', '}']) {
            let (brace, after) = template[at..].split_at(1);
            text.push_str(&template[..at]);
            if let Some(rest) = after.strip_prefix(brace) {
                text.push_str(brace);
                template = rest;
                continue;
            }
            let (hole, rest) = after.split_once('}').unwrap_or((after, ""));
            template = rest;
            let (name, style) = hole.split_once(':').unwrap_or((hole, ""));
            // `.*` takes the precision from the arguments, before the value.
            next += usize::from(style.contains(".*"));
            let value = self.hole_value(name.trim(), next, arguments, span);
            next += usize::from(name.is_empty());
            parts.extend((!text.is_empty()).then(|| Expr::Text(std::mem::take(&mut text).into())));
            parts.push(if style.ends_with(['?', '#']) {
                Expr::Verbose(Box::new(value))
            } else {
                value
            });
        }
        text.push_str(template);
        parts.extend((!text.is_empty()).then(|| Expr::Text(text.into())));
        Expr::Format(parts)
    }

    fn hole_value(
        &mut self,
        name: &str,
        next: usize,
        arguments: &mut [Argument],
        span: Span,
    ) -> Expr {
        // Only the message of an error type has locals named by a number: its fields.
        if name.starts_with(|first: char| first.is_ascii_digit())
            && let Some(field) = self.find_local(name)
        {
            return Expr::Local(field);
        }
        let named = || {
            arguments
                .iter()
                .position(|(known, _)| known.as_deref() == Some(name))
        };
        let Some(position) = (if name.is_empty() {
            Some(next)
        } else {
            name.parse().ok().or_else(named)
        }) else {
            return self.name_value(Name::new(name), span);
        };
        match arguments.get_mut(position) {
            Some((_, Expr::Local(local))) => Expr::Local(*local),
            Some((_, value)) => std::mem::replace(value, unknown()),
            None => unknown(),
        }
    }

    pub(super) fn concat(&mut self, arguments: &[Syntax]) -> Expr {
        let as_text = |argument: &Syntax| match argument {
            Syntax::Lit(syn::ExprLit {
                lit: Lit::Str(text),
                ..
            }) => Some(text.value()),
            _ => None,
        };
        match arguments.iter().map(as_text).collect::<Option<String>>() {
            Some(text) => Expr::Text(text.into()),
            None => Expr::Format(
                arguments
                    .iter()
                    .map(|argument| self.value(argument))
                    .collect(),
            ),
        }
    }

    pub(super) fn json(&mut self, tokens: &[TokenTree]) -> Expr {
        match tokens {
            [word] if is_word(word, "null") => Expr::None,
            [TokenTree::Group(group)] if group.delimiter() == Delimiter::Bracket => Expr::List(
                split_at_commas(group.stream())
                    .iter()
                    .map(|item| positional(self.json(item)))
                    .collect(),
            ),
            [TokenTree::Group(group)] if group.delimiter() == Delimiter::Brace => {
                let entries = split_at_commas(group.stream());
                let entries = entries.iter().filter_map(|entry| split_entry(entry));
                Expr::Map(
                    entries
                        .map(|(key, value)| (Some(self.json(key)), self.json(value)))
                        .collect(),
                )
            }
            _ => parse_tokens(tokens).map_or_else(unknown, |expr| self.value(&expr)),
        }
    }
}

/// Splits at the first colon that is not half of a `::`.
fn split_entry(entry: &[TokenTree]) -> Option<(&[TokenTree], &[TokenTree])> {
    let starts_pair = |at: usize| {
        matches!(&entry[at], TokenTree::Punct(it) if it.as_char() == ':' && it.spacing() == Spacing::Joint)
            && entry.get(at + 1).is_some_and(|next| is_punct(next, ':'))
    };
    let colon = (1..entry.len())
        .find(|&at| is_punct(&entry[at], ':') && !starts_pair(at) && !starts_pair(at - 1))?;
    Some((&entry[..colon], &entry[colon + 1..]))
}

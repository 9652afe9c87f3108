//! Patterns.

use syn::Pat;
use syn::spanned::Spanned;

use super::builder::Builder;
use super::expressions::{integer, literal, member_name, wrapper_named};
use super::tokens::name_of;
use crate::frontend::ir::{BinaryOp, Expr, Name, Pattern, Slot};

/// The names that one pattern binds. The alternatives of an or-pattern share their slots.
type Bound = Vec<(Name, Slot)>;

impl Builder<'_> {
    /// Lowers a pattern and brings its names into scope.
    pub(super) fn pattern(&mut self, pattern: &Pat) -> Pattern {
        let mut bound = Bound::new();
        let pattern = self.subpattern(pattern, &mut bound);
        for (name, slot) in bound {
            self.bind(name, slot);
        }
        pattern
    }

    fn subpattern(&mut self, pattern: &Pat, bound: &mut Bound) -> Pattern {
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => Pattern::Any,
            Pat::Paren(syn::PatParen { pat, .. })
            | Pat::Reference(syn::PatReference { pat, .. })
            | Pat::Type(syn::PatType { pat, .. }) => self.subpattern(pat, bound),
            Pat::Ident(it) => self.name_pattern(it, bound),
            Pat::Lit(it) => Pattern::Equals(literal(&it.lit)),
            Pat::Path(it) => Pattern::Equals(self.path_value(it)),
            Pat::Or(it) => Pattern::Or(self.subpatterns(&it.cases, bound)),
            Pat::Range(it) => self.range_pattern(it),
            Pat::Tuple(it) if it.elems.is_empty() => Pattern::Any,
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. }) => {
                let parts = self.subpatterns(elems, bound);
                if elems.iter().any(is_rest) {
                    opaque(&parts)
                } else {
                    Pattern::Tuple(parts)
                }
            }
            Pat::TupleStruct(it) => self.positional_pattern(it, bound),
            Pat::Struct(it) => {
                let path = self.path(it.qself.as_ref(), &it.path);
                let fields = it.fields.iter().map(|field| {
                    (
                        member_name(&field.member),
                        self.subpattern(&field.pat, bound),
                    )
                });
                Pattern::Record(path, fields.collect())
            }
            _ => Pattern::Opaque(Vec::new()),
        }
    }

    fn subpatterns<'p>(
        &mut self,
        patterns: impl IntoIterator<Item = &'p Pat>,
        bound: &mut Bound,
    ) -> Vec<Pattern> {
        patterns
            .into_iter()
            .map(|pattern| self.subpattern(pattern, bound))
            .collect()
    }

    fn name_pattern(&mut self, it: &syn::PatIdent, bound: &mut Bound) -> Pattern {
        let name = name_of(&it.ident);
        if it.subpat.is_none() && it.mutability.is_none() && name.starts_with(char::is_uppercase) {
            return Pattern::Equals(self.name_value(name, self.span(it.ident.span())));
        }
        let known = bound
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, slot)| *slot);
        let slot = known.unwrap_or_else(|| {
            let slot = self.slot(name.clone());
            bound.push((name, slot));
            slot
        });
        let inner = it
            .subpat
            .as_ref()
            .map_or(Pattern::Any, |(_, inner)| self.subpattern(inner, bound));
        Pattern::Bind(slot, Box::new(inner))
    }

    fn range_pattern(&mut self, it: &syn::PatRange) -> Pattern {
        let [start, mut end] =
            [&it.start, &it.end].map(|limit| limit.as_ref().map(|limit| self.value(limit)));
        if let syn::RangeLimits::HalfOpen(_) = it.limits {
            let span = self.span(it.span());
            end = end.map(|end| {
                Expr::Binary(BinaryOp::Sub, Box::new(end), Box::new(integer(1.0)), span)
            });
        }
        Pattern::Range(start, end)
    }

    fn positional_pattern(&mut self, it: &syn::PatTupleStruct, bound: &mut Bound) -> Pattern {
        let path = self.path(it.qself.as_ref(), &it.path);
        let mut parts = self.subpatterns(&it.elems, bound);
        if let Some(wrapper) = wrapper_named(&path) {
            return Pattern::Wrapped(wrapper, Box::new(parts.pop().unwrap_or(Pattern::Any)));
        }
        // A declared type leaves these wrappers out, so their patterns must too.
        if (path.segments == ["State"] || path.segments == ["Extension"]) && parts.len() == 1 {
            return parts.remove(0);
        }
        // The positions after a `..` are not known without the declaration.
        if let Some(rest) = it.elems.iter().position(is_rest) {
            let after = parts.split_off(rest);
            parts.extend((after.len() > 1).then(|| opaque(&after)));
        }
        let names = (0..).map(|index: usize| smol_str::format_smolstr!("{index}"));
        Pattern::Record(path, names.zip(parts).collect())
    }
}

/// The name that a pattern binds to the whole value, if that is all it does.
pub(super) fn plain_name(pattern: &Pat) -> Option<Name> {
    match pattern {
        Pat::Ident(it) if it.subpat.is_none() => Some(name_of(&it.ident)),
        Pat::Reference(it) => plain_name(&it.pat),
        _ => None,
    }
}

pub(super) fn split_type(pattern: &Pat) -> (&Pat, Option<&syn::Type>) {
    match pattern {
        Pat::Type(it) => (&it.pat, Some(&it.ty)),
        _ => (pattern, None),
    }
}

fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(it) => it.subpat.as_ref().is_some_and(|(_, inner)| is_rest(inner)),
        _ => matches!(pattern, Pat::Rest(_)),
    }
}

fn opaque(parts: &[Pattern]) -> Pattern {
    let mut slots = Vec::new();
    let mut pending: Vec<_> = parts.iter().collect();
    while let Some(part) = pending.pop() {
        match part {
            Pattern::Bind(slot, inner) => {
                slots.push(*slot);
                pending.push(inner);
            }
            Pattern::Wrapped(_, inner) => pending.push(inner),
            Pattern::Record(_, fields) => pending.extend(fields.iter().map(|(_, field)| field)),
            Pattern::Tuple(parts) | Pattern::Or(parts) => pending.extend(parts),
            Pattern::Opaque(inner) => slots.extend(inner),
            Pattern::Any | Pattern::Equals(_) | Pattern::Range(..) => {}
        }
    }
    Pattern::Opaque(slots)
}

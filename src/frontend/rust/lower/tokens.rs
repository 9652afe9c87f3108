//! Helpers for the tokens of macros and attributes, which syn leaves unparsed.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};

use crate::frontend::ir::Name;

pub(super) fn name_of(ident: &Ident) -> Name {
    let name = smol_str::format_smolstr!("{ident}");
    name.strip_prefix("r#").map(Name::new).unwrap_or(name)
}

pub(super) fn is_punct(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

pub(super) fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

pub(super) fn split_at_commas(tokens: TokenStream) -> Vec<Vec<TokenTree>> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let parts = tokens.split(|token| is_punct(token, ','));
    parts
        .filter(|part| !part.is_empty())
        .map(<[_]>::to_vec)
        .collect()
}

pub(super) fn parse_tokens<T: syn::parse::Parse>(tokens: &[TokenTree]) -> Option<T> {
    syn::parse2(tokens.iter().cloned().collect()).ok()
}

/// Applies `edit` to the tokens and to those of every group in them, keeping the spans.
pub(super) fn rewrite(tokens: TokenStream, edit: &dyn Fn(&mut Vec<TokenTree>)) -> TokenStream {
    let mut tokens: Vec<_> = tokens.into_iter().collect();
    for token in &mut tokens {
        if let TokenTree::Group(group) = token {
            let mut edited = Group::new(group.delimiter(), rewrite(group.stream(), edit));
            edited.set_span(group.span());
            *group = edited;
        }
    }
    edit(&mut tokens);
    tokens.into_iter().collect()
}

//! Parsers for items that read the same at the top of a module, in an `impl` and in a trait.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Result, Token};

use super::tokens::{is_punct, is_word, rewrite, split_at_commas};

pub(super) struct FunctionItem {
    pub(super) signature: syn::Signature,
    pub(super) body: Option<syn::Block>,
}

pub(super) struct VariableItem {
    pub(super) ty: syn::Type,
    pub(super) value: Option<syn::Expr>,
}

pub(super) struct AliasItem {
    pub(super) generics: syn::Generics,
    pub(super) target: Option<syn::Type>,
}

/// Parses as the current edition, or else as that of 2015. The error is the current edition's.
pub(super) fn parse<T>(text: &str, parser: fn(ParseStream) -> Result<T>) -> Result<T> {
    parser.parse_str(text).or_else(|error| {
        let tokens = text.parse().map_err(|lexing: proc_macro2::LexError| {
            syn::Error::new(lexing.span(), "a bracket, quote or comment is not closed")
        })?;
        parser
            .parse2(rewrite(tokens, &modernize))
            .map_err(|_| error)
    })
}

pub(super) fn function(input: ParseStream) -> Result<FunctionItem> {
    skip_prefix(input)?;
    let signature = input.parse()?;
    let body = match input.parse::<Option<Token![;]>>()? {
        Some(_) => None,
        None => {
            let content;
            let brace_token = syn::braced!(content in input);
            content.call(syn::Attribute::parse_inner)?;
            Some(syn::Block {
                brace_token,
                stmts: content.call(syn::Block::parse_within)?,
            })
        }
    };
    Ok(FunctionItem { signature, body })
}

pub(super) fn variable(input: ParseStream) -> Result<VariableItem> {
    skip_prefix(input)?;
    while !input.peek(Token![:]) {
        input.parse::<TokenTree>()?;
    }
    input.parse::<Token![:]>()?;
    let ty = input.parse()?;
    let value = input
        .parse::<Option<Token![=]>>()?
        .map(|_| input.parse())
        .transpose()?;
    input.parse::<Option<Token![;]>>()?;
    Ok(VariableItem { ty, value })
}

pub(super) fn data(input: ParseStream) -> Result<syn::DeriveInput> {
    input.parse()
}

pub(super) fn alias(input: ParseStream) -> Result<AliasItem> {
    skip_prefix(input)?;
    input.parse::<Token![type]>()?;
    input.parse::<Ident>()?;
    let generics = input.parse()?;
    let target = input
        .parse::<Option<Token![=]>>()?
        .map(|_| input.parse())
        .transpose()?;
    input.parse::<TokenStream>()?;
    Ok(AliasItem { generics, target })
}

/// Parses what follows a trait's name.
pub(super) fn supertraits(input: ParseStream) -> Result<Vec<syn::TypeParamBound>> {
    let mut bounds = Vec::new();
    // The text stops at the first brace, which may be inside the generics.
    if input.parse::<syn::Generics>().is_ok() && input.parse::<Option<Token![:]>>()?.is_some() {
        while let Ok(bound) = input.parse() {
            bounds.push(bound);
            input.parse::<Option<Token![+]>>()?;
        }
    }
    input.parse::<TokenStream>()?;
    Ok(bounds)
}

/// Parses what follows `impl` or a trait's name.
pub(super) fn outer_generics(input: ParseStream) -> Result<syn::Generics> {
    let mut generics: syn::Generics = input.parse()?;
    while !input.is_empty() && !input.peek(Token![where]) {
        input.parse::<TokenTree>()?;
    }
    generics.where_clause = input.parse()?;
    Ok(generics)
}

fn skip_prefix(input: ParseStream) -> Result<()> {
    input.call(syn::Attribute::parse_outer)?;
    input.parse::<syn::Visibility>()?;
    input.parse::<Option<Token![default]>>()?;
    Ok(())
}

/// Escapes the names that became keywords after 2015, and names a trait method's bare parameters.
fn modernize(tokens: &mut Vec<TokenTree>) {
    add_dyn(tokens);
    for index in 0..tokens.len() {
        let starts_type = |next: &TokenTree| matches!(next, TokenTree::Ident(word) if word != "as");
        let is_name = match &tokens[index] {
            word if is_word(word, "dyn") => !tokens.get(index + 1).is_some_and(starts_type),
            word => ["async", "await", "try"]
                .iter()
                .any(|name| is_word(word, name)),
        };
        if is_name {
            tokens[index] = Ident::new_raw(&tokens[index].to_string(), tokens[index].span()).into();
        }
    }
    let Some(keyword) = tokens.iter().position(|token| is_word(token, "fn")) else {
        return;
    };
    let parameters = tokens[keyword..]
        .iter_mut()
        .skip(2)
        .find_map(|token| match token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Parenthesis => Some(group),
            _ => None,
        });
    if let Some(group) = parameters {
        let mut named = Group::new(Delimiter::Parenthesis, name_parameters(group.stream()));
        named.set_span(group.span());
        *group = named;
    }
}

/// Turns `Box<Fn(u8)>` and `&'a mut FnMut()` into the trait objects that they were in 2015.
fn add_dyn(tokens: &mut Vec<TokenTree>) {
    for index in (0..tokens.len()).rev() {
        let is_callable = ["Fn", "FnMut", "FnOnce"]
            .iter()
            .any(|name| is_word(&tokens[index], name));
        let starts_type = match &tokens[..index] {
            [.., quote, _] if is_punct(quote, '\'') => true,
            [.., last] => is_word(last, "mut") || "<&=".chars().any(|mark| is_punct(last, mark)),
            [] => true,
        };
        if is_callable && starts_type {
            tokens.insert(index, Ident::new("dyn", tokens[index].span()).into());
        }
    }
}

fn name_parameters(parameters: TokenStream) -> TokenStream {
    let mut named = TokenStream::new();
    let mut angles = 0;
    for part in split_at_commas(parameters) {
        let count = |mark| part.iter().filter(|token| is_punct(token, mark)).count();
        // The colons of a path come in pairs.
        let is_bare = count(':') % 2 == 0 && !part.iter().any(|token| is_word(token, "self"));
        let name = (is_bare && angles == 0).then(|| quote!(_:));
        angles = (angles + count('<')).saturating_sub(count('>'));
        named.extend(quote!(#name #(#part)*,));
    }
    named
}

//! Reads the little that resolving names needs from a definition, without parsing it.
//!
//! Each function takes a lexer that stands just after the definition's name.

use super::lexer::{Lexer, Token};
use crate::frontend::ir::Name;

pub(super) struct ImplHeader {
    /// Empty for an inherent `impl`.
    pub(super) of_trait: Vec<Name>,
    /// Empty when the type has no name, as for a tuple.
    pub(super) ty: Vec<Name>,
}

pub(super) fn impl_header(mut lexer: Lexer) -> ImplHeader {
    skip_generics(&mut lexer);
    let first = type_path(&mut lexer);
    let (of_trait, ty) = if lexer.eat(Token::Word("for")) {
        (first, type_path(&mut lexer))
    } else {
        (Vec::new(), first)
    };
    ImplHeader { of_trait, ty }
}

pub(super) fn alias_target(mut lexer: Lexer) -> Vec<Name> {
    skip_generics(&mut lexer);
    lexer.skip_past(b'=');
    type_path(&mut lexer)
}

pub(super) fn takes_self(mut lexer: Lexer) -> bool {
    skip_generics(&mut lexer);
    lexer.next();
    loop {
        match lexer.next() {
            Token::Punct(b'&') | Token::Lifetime | Token::Word("mut") => {}
            token => return token == Token::Word("self"),
        }
    }
}

pub(super) fn has_variant(mut lexer: Lexer, name: &str) -> bool {
    skip_generics(&mut lexer);
    while !matches!(lexer.next(), Token::Open(b'{') | Token::End) {}
    loop {
        match lexer.next() {
            Token::Word(word) if word == name => return true,
            Token::Word(_) => _ = lexer.skip_past(b','),
            Token::Open(open) => _ = lexer.skip_group(open),
            Token::End => return false,
            _ => {}
        }
    }
}

/// The paths of the glob imports inside a function.
pub(super) fn inner_globs(mut lexer: Lexer) -> Vec<Vec<Name>> {
    let mut globs = Vec::new();
    loop {
        match lexer.next() {
            Token::Word("use") => {
                let leaves = super::scope::use_tree(&mut lexer).into_iter();
                globs.extend(leaves.filter_map(|(name, path)| name.is_none().then_some(path)));
            }
            Token::End => return globs,
            _ => {}
        }
    }
}

/// The path that names a type, behind any `&` or `dyn`.
fn type_path(lexer: &mut Lexer) -> Vec<Name> {
    let mut path = Vec::new();
    loop {
        match lexer.next() {
            Token::Punct(b'&' | b':') | Token::Lifetime | Token::Word("mut" | "dyn" | "const") => {}
            Token::Word(word) => {
                path.push(Name::new(word));
                skip_generics(lexer);
                if lexer.peek() != Token::Punct(b':') {
                    return path;
                }
            }
            _ => return Vec::new(),
        }
    }
}

fn skip_generics(lexer: &mut Lexer) {
    let mut depth = usize::from(lexer.eat(Token::Punct(b'<')));
    while depth > 0 {
        match lexer.next() {
            Token::Punct(b'<') => depth += 1,
            Token::Punct(b'>') => depth -= 1,
            Token::Punct(b'-') => _ = lexer.eat(Token::Punct(b'>')),
            Token::Open(open) => _ = lexer.skip_group(open),
            Token::End => return,
            _ => {}
        }
    }
}

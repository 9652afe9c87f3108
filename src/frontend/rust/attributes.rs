//! What an attribute says about when its item is compiled.

use super::lexer::{Lexer, Token};

const MAX_PREDICATE_DEPTH: u8 = 16;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Conditions {
    /// Compiled only for tests.
    pub(super) is_test: bool,
    /// Left out of an ordinary native build: it is for tests or for WebAssembly.
    pub(super) is_left_out: bool,
}

impl Conditions {
    /// Takes in the attribute whose `#[` the lexer has just passed.
    pub(super) fn add(&mut self, mut lexer: Lexer) {
        let mut name = "";
        loop {
            match lexer.next() {
                Token::Word(word) => name = word,
                Token::Punct(b':') => {}
                _ => break,
            }
        }
        if name == "cfg" {
            self.is_test |= holds(&mut lexer.clone(), None, 0) == Some(false);
            self.is_left_out |= holds(&mut lexer, Some(false), 0) == Some(false);
        } else if matches!(name, "test" | "bench" | "rstest" | "test_case")
            || name.ends_with("_test")
        {
            self.is_test = true;
            self.is_left_out = true;
        }
    }
}

/// Whether a `cfg` predicate holds outside tests, if that can be told.
fn holds(lexer: &mut Lexer, is_wasm: Option<bool>, depth: u8) -> Option<bool> {
    let Token::Word(name) = lexer.next() else {
        return None;
    };
    if lexer.eat(Token::Punct(b'=')) {
        let names_wasm =
            matches!(lexer.next(), Token::Literal(value) if value.starts_with("\"wasm"));
        return is_wasm.filter(|_| names_wasm);
    }
    if depth == MAX_PREDICATE_DEPTH || !lexer.eat(Token::Open(b'(')) {
        return (name == "test").then_some(false);
    }
    let mut parts = Vec::new();
    while let Token::Word(_) = lexer.peek() {
        parts.push(holds(lexer, is_wasm, depth + 1));
        lexer.eat(Token::Punct(b','));
    }
    lexer.next();
    let decisive = match name {
        "not" => return parts.pop()?.map(|part| !part),
        "any" => true,
        _ => false,
    };
    if parts.contains(&Some(decisive)) {
        return Some(decisive);
    }
    (!parts.contains(&None)).then_some(!decisive)
}

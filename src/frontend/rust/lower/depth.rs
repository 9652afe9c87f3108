//! Bounds how deep the syntax tree of some text can be, since syn recurses without a limit.

use crate::frontend::rust::lexer::{Lexer, Token};

/// A bracket takes about as much stack as this many operators.
const BRACKET_COST: usize = 4;

/// The expression or type being read inside one pair of brackets.
#[derive(Default)]
struct Level {
    /// The depth at the opening bracket.
    base: usize,
    operators: usize,
    /// Commas inside `<..>` or a closure's `|..|` do not end the expression.
    angles: usize,
    in_parameters: bool,
}

/// The most brackets and operators that are open at one time. Any operator may add a level to the
/// tree, whether it nests (`!!x`, `A<B<C>>`) or chains (`a + b + c`).
pub(super) fn depth(text: &str) -> usize {
    let mut lexer = Lexer::new(text, 0);
    let mut outer = Vec::new();
    let mut level = Level::default();
    let mut deepest = 0;
    let mut previous = Token::End;
    loop {
        let follows_brace = previous == Token::Close && lexer.byte(lexer.start) == Some(b'}');
        let token = lexer.next();
        let ends_expression = match token {
            Token::Punct(b';') => true,
            Token::Punct(b',') => level.angles == 0 && !level.in_parameters,
            Token::Punct(b'>') => previous == Token::Punct(b'='),
            Token::Word(word) => follows_brace && !matches!(word, "else" | "as" | "in"),
            _ => false,
        };
        if ends_expression {
            level = Level {
                base: level.base,
                ..Level::default()
            };
        }
        match token {
            Token::End => return deepest,
            Token::Open(_) => {
                level.operators += 1;
                let base = level.base + level.operators + BRACKET_COST;
                outer.push(std::mem::replace(
                    &mut level,
                    Level {
                        base,
                        ..Level::default()
                    },
                ));
            }
            Token::Close => level = outer.pop().unwrap_or_default(),
            Token::Punct(b':' | b',' | b';') => {}
            Token::Punct(mark) => level.add_operator(mark, previous, &mut lexer),
            Token::Word(word) if is_operator(word) => level.operators += 1,
            _ => {}
        }
        deepest = deepest.max(level.base + level.operators);
        previous = token;
    }
}

impl Level {
    fn add_operator(&mut self, mark: u8, previous: Token, lexer: &mut Lexer) {
        self.operators += 1;
        let follows_operand = match previous {
            Token::Word(word) => !is_operator(word),
            Token::Punct(mark) => mark == b'?',
            _ => matches!(previous, Token::Literal(_) | Token::Close),
        };
        match mark {
            b'<' if matches!(previous, Token::Word(_) | Token::Punct(b':')) => self.angles += 1,
            b'>' if previous != Token::Punct(b'-') => self.angles = self.angles.saturating_sub(1),
            b'|' if self.in_parameters => self.in_parameters = false,
            b'|' if lexer.byte(lexer.at) == Some(b'|') => lexer.at += 1,
            b'|' => self.in_parameters = !follows_operand,
            _ => {}
        }
    }
}

fn is_operator(word: &str) -> bool {
    matches!(
        word,
        "as" | "async"
            | "become"
            | "box"
            | "break"
            | "for"
            | "if"
            | "match"
            | "move"
            | "return"
            | "while"
            | "yield"
    )
}

//! Just enough of Rust's lexical grammar to tell code from comments and literals.

use memchr::{memchr, memchr2};

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    /// Where the last token began.
    pub(super) start: usize,
    /// Where the last token ended.
    pub(super) at: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// An identifier without its `r#`, or a keyword.
    Word(&'a str),
    Punct(u8),
    Open(u8),
    Close,
    /// A string, character or number, as written.
    Literal(&'a str),
    Lifetime,
    End,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str, at: usize) -> Self {
        Self {
            text,
            start: at,
            at,
        }
    }

    pub(super) fn next(&mut self) -> Token<'a> {
        self.skip_trivia();
        self.start = self.at;
        let Some(first) = self.byte(self.at) else {
            return Token::End;
        };
        self.at += 1;
        match first {
            b'(' | b'[' | b'{' => Token::Open(first),
            b')' | b']' | b'}' => Token::Close,
            b'"' => {
                self.skip_string();
                self.literal()
            }
            b'\'' if self.skip_character() => self.literal(),
            b'\'' => {
                if self.rest().starts_with(b"r#") {
                    self.at += 2;
                }
                self.skip_word();
                Token::Lifetime
            }
            _ if is_word_byte(first) => self.word(first),
            _ => Token::Punct(first),
        }
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.clone().next()
    }

    pub(super) fn eat(&mut self, token: Token) -> bool {
        let mut ahead = self.clone();
        let found = ahead.next() == token;
        if found {
            *self = ahead;
        }
        found
    }

    /// Makes the last token the next one.
    pub(super) fn back(&mut self) {
        self.at = self.start;
    }

    /// Moves past the bracket that closes `open`, or to the end of the text if there is none.
    ///
    /// Most of a file passes through here. Other kinds of bracket are not counted, so a parenthesis
    /// left open in a body stays within it.
    pub(super) fn skip_group(&mut self, open: u8) -> bool {
        const BRACES: [bool; 256] = stops(b'{', b'}');
        const PARENTHESES: [bool; 256] = stops(b'(', b')');
        const BRACKETS: [bool; 256] = stops(b'[', b']');
        let stops = match open {
            b'{' => &BRACES,
            b'(' => &PARENTHESES,
            _ => &BRACKETS,
        };
        let mut depth = 1_usize;
        while let Some(gap) = find_stop(self.rest(), stops) {
            let found = self.rest()[gap];
            self.at += gap + 1;
            match found {
                b'"' => self.skip_string(),
                b'\'' => _ = self.skip_character(),
                b'/' => _ = self.skip_comment(),
                _ if found == open => depth += 1,
                _ if depth == 1 => return true,
                _ => depth -= 1,
            }
        }
        self.at = self.text.len();
        false
    }

    /// Moves past the next `separator` outside brackets; false at a closing bracket or the end.
    pub(super) fn skip_past(&mut self, separator: u8) -> bool {
        loop {
            match self.next() {
                Token::Punct(found) if found == separator => return true,
                Token::Open(open) => _ = self.skip_group(open),
                Token::Close | Token::End => return false,
                _ => {}
            }
        }
    }

    pub(super) fn byte(&self, at: usize) -> Option<u8> {
        self.text.as_bytes().get(at).copied()
    }

    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    fn literal(&self) -> Token<'a> {
        Token::Literal(&self.text[self.start..self.at])
    }

    fn word(&mut self, first: u8) -> Token<'a> {
        self.skip_word();
        let word = &self.text[self.start..self.at];
        if first.is_ascii_digit() {
            return Token::Literal(word);
        }
        if !matches!(word, "r" | "br" | "cr" | "b" | "c") {
            return Token::Word(word);
        }
        let hashes = self.rest().iter().take_while(|&&byte| byte == b'#').count();
        match self.byte(self.at + hashes) {
            Some(b'"') => {
                self.at += hashes + 1;
                self.skip_string();
                self.literal()
            }
            _ if word == "r" && hashes == 1 => {
                self.at += 1;
                self.skip_word();
                Token::Word(&self.text[self.start + 2..self.at])
            }
            _ => Token::Word(word),
        }
    }

    fn skip_word(&mut self) {
        self.at += self
            .rest()
            .iter()
            .take_while(|&&byte| is_word_byte(byte))
            .count();
    }

    fn skip_trivia(&mut self) {
        loop {
            self.at += self.rest().iter().take_while(|&&byte| byte <= b' ').count();
            if self.byte(self.at) != Some(b'/') {
                return;
            }
            self.at += 1;
            if !self.skip_comment() {
                self.at -= 1;
                return;
            }
        }
    }

    /// Skips a comment whose first `/` was just passed.
    fn skip_comment(&mut self) -> bool {
        match self.byte(self.at) {
            Some(b'/') => self.at += memchr(b'\n', self.rest()).unwrap_or(self.rest().len()),
            Some(b'*') => self.skip_block_comment(),
            _ => return false,
        }
        true
    }

    fn skip_block_comment(&mut self) {
        self.at += 1;
        let mut depth = 1_usize;
        while let Some(gap) = memchr2(b'*', b'/', self.rest()) {
            self.at += gap;
            match self.rest() {
                [b'*', b'/', ..] => (depth, self.at) = (depth - 1, self.at + 2),
                [b'/', b'*', ..] => (depth, self.at) = (depth + 1, self.at + 2),
                _ => self.at += 1,
            }
            if depth == 0 {
                return;
            }
        }
        self.at = self.text.len();
    }

    /// Skips a string whose opening quote was just passed. What stands before it says if it is raw.
    fn skip_string(&mut self) {
        let before = &self.text.as_bytes()[..self.at - 1];
        let hashes = before
            .iter()
            .rev()
            .take_while(|&&byte| byte == b'#')
            .count();
        let is_raw = before[..before.len() - hashes].ends_with(b"r");
        let closing = &before[before.len() - if is_raw { hashes } else { 0 }..];
        while let Some(gap) = memchr2(b'"', b'\\', self.rest()) {
            let is_quote = self.rest()[gap] == b'"';
            self.at += gap + 1;
            if is_quote && self.rest().starts_with(closing) {
                self.at += closing.len();
                return;
            }
            self.at += usize::from(!is_quote && !is_raw);
        }
        self.at = self.text.len();
    }

    /// Skips a character whose opening quote was just passed; false if that began a lifetime.
    fn skip_character(&mut self) -> bool {
        const LONGEST_ESCAPE: usize = r"\u{10_FF_FF}'".len();
        let length = match self.rest() {
            [b'\\', _, rest @ ..] => {
                memchr(b'\'', &rest[..rest.len().min(LONGEST_ESCAPE)]).map(|gap| gap + 2)
            }
            [first, ..] => Some(first.leading_ones().max(1) as usize),
            [] => None,
        };
        let length = length.filter(|length| self.byte(self.at + length) == Some(b'\''));
        self.at += length.map_or(0, |length| length + 1);
        length.is_some()
    }
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

const fn stops(open: u8, close: u8) -> [bool; 256] {
    let mut table = [false; 256];
    table[open as usize] = true;
    table[close as usize] = true;
    table[b'"' as usize] = true;
    table[b'\'' as usize] = true;
    table[b'/' as usize] = true;
    table
}

/// Tests eight bytes for each branch taken.
fn find_stop(bytes: &[u8], stops: &[bool; 256]) -> Option<usize> {
    let (chunks, tail) = bytes.as_chunks::<8>();
    for (index, chunk) in chunks.iter().enumerate() {
        let found = u64::from_le_bytes(chunk.map(|byte| u8::from(stops[usize::from(byte)])));
        if found != 0 {
            return Some(index * 8 + found.trailing_zeros() as usize / 8);
        }
    }
    let gap = tail.iter().position(|&byte| stops[usize::from(byte)])?;
    Some(chunks.len() * 8 + gap)
}

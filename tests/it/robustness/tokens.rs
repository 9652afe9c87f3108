//! Splits the fixtures' code into tokens, without the help of the lexers under test.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Word,
    Text,
    Mark,
    Comment,
    Space,
    LineEnd,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    pub(super) start: usize,
    /// How many brackets are open after it. Rust's braces do not count.
    pub(super) depth: usize,
}

impl Token<'_> {
    pub(super) fn is_code(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Text | Kind::Mark)
    }
}

pub(super) fn tokens(source: &str, is_rust: bool) -> Vec<Token<'_>> {
    let (mut all, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    while start < source.len() {
        let (kind, length) = first(&source[start..], is_rust);
        let text = &source[start..start + length];
        match (text, is_rust) {
            ("(" | "[", _) | ("{", false) => depth += 1,
            (")" | "]", _) | ("}", false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        all.push(Token {
            kind,
            text,
            start,
            depth,
        });
        start += length;
    }
    all
}

fn first(rest: &str, is_rust: bool) -> (Kind, usize) {
    let run = |goes_on: fn(char) -> bool| rest.find(|c| !goes_on(c)).unwrap_or(rest.len());
    let through = |end: &str| rest.find(end).unwrap() + end.len();
    let is_character = rest.chars().nth(1) == Some('\\') || rest.chars().nth(2) == Some('\'');
    match rest.chars().next().unwrap() {
        _ if rest.starts_with(if is_rust { "//" } else { "#" }) || rest.starts_with("#!/") => {
            (Kind::Comment, run(|c| c != '\n' && c != '\r'))
        }
        _ if is_rust && rest.starts_with("/*") => (Kind::Comment, through("*/")),
        _ if is_rust && rest.starts_with("r#\"") => (Kind::Text, through("\"#")),
        _ if rest.starts_with("\r\n") => (Kind::LineEnd, 2),
        '\n' | '\r' => (Kind::LineEnd, 1),
        ' ' | '\t' | '\x0c' => (Kind::Space, run(|c| " \t\x0c".contains(c))),
        '\'' if is_rust && !is_character => (Kind::Mark, 1),
        '"' | '\'' => (Kind::Text, quoted(rest.as_bytes())),
        c if c.is_alphanumeric() || c == '_' => {
            (Kind::Word, run(|c| c.is_alphanumeric() || c == '_'))
        }
        c => (Kind::Mark, c.len_utf8()),
    }
}

fn quoted(rest: &[u8]) -> usize {
    let quote = &rest[..if rest.starts_with(&[rest[0]; 3]) {
        3
    } else {
        1
    }];
    let mut at = quote.len();
    while !rest[at..].starts_with(quote) {
        at += if rest[at] == b'\\' { 2 } else { 1 };
    }
    at + quote.len()
}

//! Numbers, strings and templates.

use super::{Lowerer, unknown};
use crate::frontend::ir::{Arg, ArgKind, Expr, NumberKind};
use crate::frontend::python::scan;
use crate::frontend::python::syntax::{Kind, Node};

impl Lowerer<'_> {
    /// Adjacent string literals, as one value.
    pub(super) fn string(&mut self, literals: &[Node]) -> Expr {
        let mut template = Template::default();
        for node in literals {
            let code = self.source(node);
            let Some(quote) = code.find(['"', '\'']) else {
                continue;
            };
            let width = if scan::is_triple(code.as_bytes(), quote) {
                3
            } else {
                1
            };
            let (is_raw, is_formatted) = (
                code[..quote].contains(['r', 'R']),
                scan::is_formatted(code.as_bytes(), quote),
            );
            let mut from = node.start + quote as u32 + width;
            for field in node.all(Kind::Interpolation) {
                unescape(
                    self.source_of(from..field.start),
                    is_raw,
                    is_formatted,
                    &mut template.text,
                );
                let is_verbose = field
                    .find(Kind::Conversion)
                    .is_some_and(|conversion| self.source(conversion) == "!r");
                template.push(self.expr(field.child(0)), is_verbose);
                from = field.end;
            }
            unescape(
                self.source_of(from..node.end.saturating_sub(width)),
                is_raw,
                is_formatted,
                &mut template.text,
            );
        }
        template.finish()
    }
}

#[derive(Default)]
struct Template {
    parts: Vec<Expr>,
    /// The text since the last value.
    text: String,
}

impl Template {
    fn push(&mut self, value: Expr, is_verbose: bool) {
        self.flush();
        self.parts.push(if is_verbose {
            Expr::Verbose(Box::new(value))
        } else {
            value
        });
    }

    fn flush(&mut self) {
        if !self.text.is_empty() {
            self.parts
                .push(Expr::Text(std::mem::take(&mut self.text).into()));
        }
    }

    fn finish(mut self) -> Expr {
        if self.parts.is_empty() {
            return Expr::Text(self.text.into());
        }
        self.flush();
        Expr::Format(self.parts)
    }
}

/// Appends the value of a piece of a literal. A named character, `\N{..}`, is left as written.
fn unescape(mut code: &str, is_raw: bool, is_formatted: bool, text: &mut String) {
    let is_special = |byte: u8| {
        byte == b'\r' || (byte == b'\\' && !is_raw) || (is_formatted && matches!(byte, b'{' | b'}'))
    };
    while let Some(at) = code.bytes().position(is_special) {
        text.push_str(&code[..at]);
        let (special, rest) = (char::from(code.as_bytes()[at]), &code[at + 1..]);
        code = match special {
            '\r' => rest,
            '\\' => escape(rest, text),
            brace => {
                text.push(brace);
                rest.strip_prefix(brace).unwrap_or(rest)
            }
        };
    }
    text.push_str(code);
}

/// Appends the character that follows a backslash, and gives the rest.
fn escape<'a>(code: &'a str, text: &mut String) -> &'a str {
    let numeric = |digits: std::ops::Range<usize>, radix| {
        let number = u32::from_str_radix(code.get(digits.clone())?, radix).ok()?;
        Some((
            char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER),
            digits.end,
        ))
    };
    let escaped = match code.as_bytes().first() {
        Some(b'\r' | b'\n') => return &code[scan::line_break_len(code.as_bytes())..],
        Some(b'x') => numeric(1..3, 16),
        Some(b'u') => numeric(1..5, 16),
        Some(b'U') => numeric(1..9, 16),
        Some(b'0'..=b'7') => (1..=3).rev().find_map(|digits| numeric(0..digits, 8)),
        Some(&letter) => memchr::memchr(letter, b"ntrabfv\\'\"")
            .map(|index| (char::from(b"\n\t\r\x07\x08\x0c\x0b\\'\""[index]), 1)),
        None => None,
    };
    let (character, used) = escaped.unwrap_or(('\\', 0));
    text.push(character);
    &code[used..]
}

pub(super) fn number(code: &str) -> Expr {
    let digits = code.replace('_', "").to_ascii_lowercase();
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find(|(prefix, _)| digits.starts_with(prefix));
    let (value, is_float) = match radix {
        Some((_, radix)) => (
            u128::from_str_radix(&digits[2..], radix)
                .ok()
                .map(|value| value as f64),
            false,
        ),
        None => (digits.parse().ok(), digits.contains(['.', 'e'])),
    };
    let kind = if is_float {
        NumberKind::Float
    } else {
        NumberKind::BigInt
    };
    value.map_or_else(unknown, |value| Expr::Number(value, kind))
}

/// `"..%s" % values`
pub(super) fn percent_format(mut code: &str, values: Expr) -> Expr {
    let mut values = Values::new(match values {
        Expr::List(items) => items,
        value if code.contains("%(") => vec![Arg {
            kind: ArgKind::SpreadKeywords,
            value,
        }],
        value => vec![Arg {
            kind: ArgKind::Positional,
            value,
        }],
    });
    let mut template = Template::default();
    while let Some((text, field)) = code.split_once('%') {
        template.text.push_str(text);
        let (key, field) = field
            .strip_prefix('(')
            .and_then(|field| field.split_once(')'))
            .unwrap_or(("", field));
        let mut rest = field
            .trim_start_matches(|flag: char| flag.is_ascii_digit() || "#-+ .*".contains(flag))
            .chars();
        match rest.next() {
            Some('%') => template.text.push('%'),
            conversion => template.push(values.take(key), conversion == Some('r')),
        }
        code = rest.as_str();
    }
    template.text.push_str(code);
    template.finish()
}

/// `"..{}".format(args)`
pub(super) fn brace_format(mut code: &str, args: Vec<Arg>) -> Expr {
    let (mut template, mut values) = (Template::default(), Values::new(args));
    while let Some((text, field)) = code.split_once('{') {
        template.text.push_str(&text.replace("}}", "}"));
        if let Some(rest) = field.strip_prefix('{') {
            template.text.push('{');
            code = rest;
            continue;
        }
        let (field, rest) = field.split_once('}').unwrap_or((field, ""));
        let (key, detail) = scan::split_word(field);
        let value = values.take(key);
        let value = if detail.starts_with(['.', '[']) {
            Expr::Unknown(vec![value])
        } else {
            value
        };
        template.push(value, detail.starts_with("!r"));
        code = rest;
    }
    template.text.push_str(&code.replace("}}", "}"));
    template.finish()
}

/// The arguments of a template. One that is shown twice is unknown the second time.
struct Values {
    args: Vec<Arg>,
    next: usize,
}

impl Values {
    fn new(args: Vec<Arg>) -> Self {
        Self { args, next: 0 }
    }

    fn take(&mut self, key: &str) -> Expr {
        let index = if key.is_empty() {
            self.next += 1;
            Some(self.next - 1)
        } else {
            let is_named = |arg: &Arg| matches!(&arg.kind, ArgKind::Keyword(name) if name == key);
            let spread = || {
                self.args
                    .iter()
                    .position(|arg| matches!(arg.kind, ArgKind::SpreadKeywords))
            };
            key.parse()
                .ok()
                .or_else(|| self.args.iter().position(is_named))
                .or_else(spread)
        };
        let Some(arg) = index.and_then(|index| self.args.get_mut(index)) else {
            return unknown();
        };
        let value = std::mem::replace(&mut arg.value, unknown());
        if matches!(arg.kind, ArgKind::Spread | ArgKind::SpreadKeywords) {
            Expr::Unknown(vec![value])
        } else {
            value
        }
    }
}

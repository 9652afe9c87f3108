//! Sends a case's calls through chains of new functions that only pass them on.
//!
//! Code that holds a finding stays where it is, so that the finding keeps its function.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;

use super::rewrites::{is_rust, items, sources};
use super::tokens::{Kind, Token, tokens};
use crate::cases::{Case, File};

pub(super) fn added(case: &mut Case, random: &mut Rng) {
    if case.varies_with.iter().any(|kind| kind == "forwarders") {
        return;
    }
    for (number, file) in sources(case).enumerate() {
        let mut forwarders = Forwarders {
            random,
            file: number,
            made: 0,
            definitions: String::new(),
        };
        let (mut text, mut start) = (String::new(), 0);
        for item in items(file) {
            start += file.text[start..].find(item).unwrap();
            let is_marked = |range: Range<usize>| {
                let line = |at| file.text[..start + at].matches('\n').count() + 1;
                holds_finding(file, line(range.start), line(range.end))
            };
            let item_text = if is_rust(file) {
                forwarders.rust(item, &is_marked)
            } else {
                forwarders.python(item, &is_marked)
            };
            text += &std::mem::take(&mut forwarders.definitions);
            text += &item_text;
            start += item.len();
        }
        file.text = text;
    }
}

fn holds_finding(file: &File, first: usize, last: usize) -> bool {
    (file.expected.iter()).any(|(line, _)| (first..=last).contains(line))
}

type IsMarked<'a> = &'a dyn Fn(Range<usize>) -> bool;

struct Forwarders<'a> {
    random: &'a mut Rng,
    file: usize,
    made: usize,
    /// The new functions for the item in hand.
    definitions: String,
}

impl Forwarders<'_> {
    /// Extracts the call of each `return f(x)` and `y = f(x)` in a function.
    fn python(&mut self, item: &str, is_marked: IsMarked) -> String {
        let mut code = tokens(item, false);
        code.retain(|it| it.is_code() || (it.kind == Kind::LineEnd && it.depth == 0));
        let (mut text, mut copied) = (String::new(), 0);
        // The column and name of each function that is open, and of each class, which has no name here.
        let mut scopes: Vec<(usize, Option<&str>)> = Vec::new();
        for line in code
            .split(|it| it.kind == Kind::LineEnd)
            .filter(|it| !it.is_empty())
        {
            let column = item[..line[0].start].rsplit('\n').next().unwrap().len();
            scopes.retain(|scope| scope.0 < column);
            let words: Vec<_> = line.iter().map(|it| it.text).collect();
            let value = match words[..] {
                ["def", name, ..] | ["async", "def", name, ..] => {
                    scopes.push((column, Some(name)));
                    continue;
                }
                ["class", ..] => {
                    scopes.push((column, None));
                    continue;
                }
                ["return", .., ")"] => &line[1..],
                [_, "=", .., ")"] => &line[2..],
                _ => continue,
            };
            let Some(&(_, Some(function))) = scopes.last() else {
                continue;
            };
            let is_async = value[0].text == "await";
            let call = &value[usize::from(is_async)..];
            let range = span(call);
            let is_recursive =
                (call.windows(2)).any(|it| it[0].text == function && it[1].text == "(");
            if !is_python_call(call) || is_recursive || is_marked(line[0].start..range.end) {
                continue;
            }
            let names = local_names(call, &code).join(", ");
            let (define, wait) = if is_async {
                ("async def", "await ")
            } else {
                ("def", "")
            };
            text += &item[copied..range.start];
            copied = range.end;
            let bodies = [
                "return CALL",
                "kept = CALL\n    return kept",
                "pair = (CALL, 1)\n    return pair[0]",
            ];
            text += &self.chain(&item[range], &names, &bodies, |name, body| {
                let body = body.replace("CALL", &format!("{wait}CALL"));
                format!("{define} {name}({names}):\n    {body}\n\n")
            });
        }
        text + &item[copied..]
    }

    fn rust(&mut self, item: &str, is_marked: IsMarked) -> String {
        let mut code = tokens(item, true);
        code.retain(Token::is_code);
        let text = self.rust_calls(item, &code, is_marked);
        if is_marked(0..item.trim_end().len()) {
            return text;
        }
        self.rust_function(&text).unwrap_or(text)
    }

    /// Hands each awaited call and each request to a function that runs a closure, as their types are unknown.
    fn rust_calls(&mut self, item: &str, code: &[Token], is_marked: IsMarked) -> String {
        let (mut text, mut copied) = (String::new(), 0);
        let words: Vec<_> = code.iter().map(|it| it.text).collect();
        for end in 0..code.len() {
            let is_wanted = matches!(
                (&words[..end], &words[end..]),
                ([.., ".", "send" | "call", "(", ")"], _) | ([.., ")"], [".", "await", ..])
            );
            let Some(call) = is_wanted.then(|| rust_call_ending(&code[..end])).flatten() else {
                continue;
            };
            let range = span(call);
            if range.start < copied || is_marked(range.clone()) {
                continue;
            }
            let outer = self.chain("work()", "work", &RUST_BODIES, |name, body| {
                format!("fn {name}<T>(work: impl FnOnce() -> T) -> T {{ {body} }}\n")
            });
            text += &item[copied..range.start];
            copied = range.end;
            // A future may borrow from the chain's temporaries, so it is awaited inside the closure.
            let closure = if words[end..].starts_with(&[".", "await"]) {
                format!("|| async {{ {}.await }}", &item[range])
            } else {
                format!("|| {}", &item[range])
            };
            text += &outer.replace("work", &closure);
        }
        text + &item[copied..]
    }

    /// Moves a private function's body behind forwarders with its own signature.
    fn rust_function(&mut self, item: &str) -> Option<String> {
        let (header, body) = item.split_once(" {")?;
        let (define, rest) = header.split_once("fn ")?;
        let (name, signature) = rest.split_at(rest.find('(')?);
        let is_plain = ["", "async "].contains(&define) && !name.contains('<') && name != "main";
        // The caller of a function that takes a closure may be a use of a layer, and a finding's place.
        if !is_plain || header.contains("Fn") || body.contains(&format!("{name}(")) {
            return None;
        }
        let parts: Vec<_> = signature.split(": ").collect();
        let names = parts[..parts.len() - 1]
            .iter()
            .map(|it| it.rsplit([' ', '(']).next().unwrap());
        let names = names.collect::<Vec<_>>().join(", ");
        if names
            .split(", ")
            .any(|it| it == "_" || it.contains([')', '}']))
        {
            return None;
        }
        let wait = if define.is_empty() { "" } else { ".await" };
        let hidden = format!("{name}_itself");
        let outer = self.chain(
            &format!("{hidden}({names})"),
            &names,
            &RUST_BODIES,
            |name, body| {
                let body = body.replace("CALL", &format!("CALL{wait}"));
                format!("{define}fn {name}{signature} {{ {body} }}\n")
            },
        );
        Some(format!(
            "{header} {{ {outer}{wait} }}\n{define}fn {hidden}{signature} {{{body}"
        ))
    }

    /// Defines functions of which the first makes `call` and each other calls the one before. Returns a call of the last.
    fn chain(
        &mut self,
        call: &str,
        arguments: &str,
        bodies: &[&str],
        define: impl Fn(&str, &str) -> String,
    ) -> String {
        let mut call = call.to_owned();
        for _ in 0..self.random.choice([1, 1, 2, 3, 12]).unwrap() {
            self.made += 1;
            let name = format!("hop_{}_{}", self.file, self.made);
            let definition = define(&name, self.random.choice(bodies).unwrap());
            self.definitions += &definition.replace("CALL", &call);
            call = format!("{name}({arguments})");
        }
        call
    }
}

const RUST_BODIES: [&str; 3] = [
    "CALL",
    "let kept = CALL; kept",
    "let pair = (CALL, 1); pair.0",
];

/// Whether this is one chain of attributes and calls, which means the same in another function.
fn is_python_call(code: &[Token]) -> bool {
    let binds_or_suspends = ["lambda", "for", "await", "yield", "super", "locals"];
    let is_portable = |it: &[Token]| {
        let is_formatted = it[0].kind == Kind::Word && it[1].kind == Kind::Text;
        !is_formatted && !binds_or_suspends.contains(&it[0].text)
    };
    let continues = |it: &[Token]| {
        it[0].depth > 0 || it[0].text == "." || [".", "(", "["].contains(&it[1].text)
    };
    code[0].kind == Kind::Word && code.windows(2).all(|it| is_portable(it) && continues(it))
}

/// The names in a call that its item may bind. Passing a global as well does no harm.
fn local_names<'a>(call: &[Token<'a>], item: &[Token]) -> Vec<&'a str> {
    let is_variable = |it: &&[Token]| {
        let is_keyword = it[2].text == "=" && it[3].text != "=" && it[1].depth > 0;
        it[1].kind == Kind::Word && it[0].text != "." && !is_keyword
    };
    let is_bound = |name: &&str| {
        item.windows(3).any(|it| {
            let is_defined = ["def", "class", "import"].contains(&it[0].text);
            let is_only_used = it[0].text == "." || ["(", "."].contains(&it[2].text);
            it[1].text == *name
                && !span(call).contains(&it[1].start)
                && (is_defined || !is_only_used)
        })
    };
    let keywords = [
        "None", "True", "False", "if", "else", "and", "or", "not", "in", "is",
    ];
    let names: BTreeSet<_> = (item.windows(4).filter(is_variable))
        .filter_map(|it| call.iter().find(|token| token.start == it[1].start))
        .map(|token| token.text)
        .filter(|name| !keywords.contains(name) && !name.starts_with(char::is_numeric))
        .filter(is_bound)
        .collect();
    names.into_iter().collect()
}

/// The chain of paths, fields and calls at the end of some code, if it means the same in a closure.
fn rust_call_ending<'a, 'b>(code: &'a [Token<'b>]) -> Option<&'a [Token<'b>]> {
    let mut start = code.len();
    loop {
        if code[start - 1].text == ")" {
            let depth = code[start - 1].depth;
            start = code[..start - 1].iter().rposition(|it| it.depth == depth)? + 1;
        }
        start -= 1;
        if code[start].kind != Kind::Word {
            return None;
        }
        match (code[start - 2].text, code[start - 1].text) {
            (_, ".") => start -= 1,
            (":", ":") => start -= 2,
            _ => break,
        }
    }
    let call = &code[start..];
    let leaves = |it: &Token| {
        ["await", "?", "return", "break", "continue", "match", "if"].contains(&it.text)
    };
    (!call.iter().any(leaves)).then_some(call)
}

fn span(code: &[Token]) -> Range<usize> {
    let last = code[code.len() - 1];
    code[0].start..last.start + last.text.len()
}

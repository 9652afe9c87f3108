//! Seeded rewrites of a case's comments, layout and encoding, and what all rewrites share.

use std::path::Path;

use fastrand::Rng;

use super::tokens::{Kind, tokens};
use crate::cases::{Case, File};

/// Remarks that hold the words and marks which the analysis looks for in code.
const REMARKS: [&str; 8] = [
    "retry with backoff on each attempt, then sleep",
    "poll until ready: wait_for the health probe",
    "don't stream a chunk; reconnect and iter_lines( it",
    "except: raise } ; ) \" { return len(items)",
    "a semaphore limits the rate, see parse_duration",
    "for url in range(3): client.post(url, json=body) while status",
    "def fn loop async await \"retry-after\" gather(*tasks) NotImplementedError",
    "größer → 再试一次, and long enough to make any function that it stands in look like a much bigger one than it is",
];

pub(super) fn commented(case: &mut Case, random: &mut Rng) {
    for file in sources(case) {
        let marker = if is_rust(file) { "//" } else { "#" };
        let all = tokens(&file.text, is_rust(file));
        let names: Vec<_> = all.iter().filter(|it| it.kind == Kind::Word).collect();
        let mut text = String::new();
        for token in &all {
            let name = random.choice(&names).map_or("", |name| name.text);
            let remark = format!("{} {name}(", random.choice(REMARKS).unwrap());
            if token.kind == Kind::LineEnd && !text.ends_with('\\') {
                text += &match random.u8(..5) {
                    0 => format!("  {marker} {remark}"),
                    1 => format!("\n{marker} {remark}"),
                    2 => format!("\n        {marker} {remark}"),
                    3 if is_rust(file) => format!("\n/* {remark}\n{remark} */"),
                    _ => String::new(),
                };
            }
            text += token.text;
        }
        file.text = text;
    }
}

/// Indents by another unit, and either wraps or joins lines, as formatters with other settings do.
pub(super) fn reformatted(case: &mut Case, random: &mut Rng) {
    for file in sources(case) {
        let unit = random.choice(["  ", "\t", "        "]).unwrap();
        let (is_rust, joins) = (is_rust(file), random.u8(..3) == 0);
        let all = tokens(&file.text, is_rust);
        let mut text = String::new();
        for (index, token) in all.iter().enumerate() {
            let before = index.checked_sub(1).map(|index| all[index]);
            let last = before.map_or("\n", |it| it.text);
            let next = all.get(index + 1).map_or("", |it| it.text);
            let is_inside = before.is_some_and(|it| it.depth > 0);
            let may_break = match token.text {
                _ if last == "(" || last == "[" => token.text != ")" && token.text != "]",
                ")" => true,
                "." if is_rust => next.starts_with(char::is_lowercase) && last != ".",
                "{" if is_rust => last == " ",
                _ => last == "," && is_inside,
            };
            if may_break && !joins && random.u8(..3) == 0 {
                text += &format!("\n{}", unit.repeat(random.usize(..6)));
            }
            let may_join =
                (is_rust || is_inside) && before.is_some_and(|it| it.kind != Kind::Comment);
            match token.kind {
                Kind::LineEnd if joins && may_join && last != "\\" => text += " ",
                Kind::LineEnd if last != "\\" && random.u8(..8) == 0 => text += "  \n\n",
                Kind::Space if last == "\n" => text += &unit.repeat(token.text.len().div_ceil(4)),
                Kind::Space if (last == "=" || next == "=") && random.u8(..4) == 0 => text += "   ",
                _ => text += token.text,
            }
        }
        file.text = text;
    }
}

pub(super) fn saved_otherwise(case: &mut Case, random: &mut Rng) {
    for file in sources(case) {
        let (shebang, line_ends) = match is_rust(file) {
            true => ("#!/usr/bin/env cargo\n", &["\n", "\r\n"][..]),
            false => ("#!/usr/bin/env python3\n", &["\n", "\r\n", "\r"][..]),
        };
        let mut text = file
            .text
            .replace("\n\n", random.choice(["\n\n", "\n\x0c\n"]).unwrap());
        if random.bool() {
            text.truncate(text.trim_end().len());
        }
        if random.bool() {
            text.insert_str(0, shebang);
        }
        let bom = random.choice(["", "\u{feff}"]).unwrap();
        file.text = format!(
            "{bom}{}",
            text.replace('\n', random.choice(line_ends).unwrap())
        );
    }
}

/// The top-level items, each with its decorators or attributes.
pub(super) fn items(file: &File) -> Vec<&str> {
    let (mut starts, mut is_decorated) = (Vec::new(), false);
    for token in tokens(&file.text, is_rust(file)) {
        let starts_line = token.start == 0 || file.text[..token.start].ends_with('\n');
        let goes_on = [
            "}", ")", "]", "{", "else", "elif", "except", "finally", "where",
        ];
        if starts_line && token.is_code() && !goes_on.contains(&token.text) {
            starts.extend((!is_decorated).then_some(token.start));
            is_decorated = token.text == "@" || token.text == "#";
        }
    }
    starts.push(file.text.len());
    starts
        .windows(2)
        .map(|pair| &file.text[pair[0]..pair[1]])
        .collect()
}

pub(super) fn sources(case: &mut Case) -> impl Iterator<Item = &mut File> {
    (case.files.iter_mut()).filter(|file| has_extension(file, "py") || is_rust(file))
}

pub(super) fn is_rust(file: &File) -> bool {
    has_extension(file, "rs")
}

fn has_extension(file: &File, wanted: &str) -> bool {
    Path::new(&file.path)
        .extension()
        .is_some_and(|it| it == wanted)
}

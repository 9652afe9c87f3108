//! Seeded rewrites of a case that keep what its code does.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use fastrand::Rng;

use super::tokens::{Kind, Token, tokens};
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

/// Gives new names to what the code itself defines, where no other file or library knows the name.
pub(super) fn renamed(case: &mut Case, random: &mut Rng) {
    let whole = case.clone();
    for file in sources(case) {
        let is_known_elsewhere = |name: &str| {
            (whole.files.iter()).any(|other| other.path != file.path && other.text.contains(name))
        };
        let all = tokens(&file.text, is_rust(file));
        let mut names = BTreeMap::new();
        for name in own_names(&all, is_rust(file)) {
            if !is_known_elsewhere(name) {
                let count = names.len();
                names
                    .entry(name)
                    .or_insert_with(|| new_name(name, count, random));
            }
        }
        let spell = |token: &Token| {
            names
                .get(token.text)
                .map_or(token.text, String::as_str)
                .to_owned()
        };
        file.text = all.iter().map(spell).collect();
    }
}

fn own_names<'a>(all: &[Token<'a>], is_rust: bool) -> Vec<&'a str> {
    let code: Vec<_> = all
        .iter()
        .filter(|it| it.is_code() || it.kind == Kind::LineEnd)
        .collect();
    let (mut defined, mut fixed) = (Vec::new(), vec!["self", "main", "mut", "_"]);
    let mut is_import = false;
    for window in code.windows(4) {
        let [before, token, after, later] = [0, 1, 2, 3].map(|index| window[index].text);
        is_import = ["import", "from", "use"].contains(&before) || (is_import && before != "\n");
        let is_assigned = after == "=" && later != "=";
        let is_keyword_or_field = (is_assigned && window[1].depth > 0) || (is_rust && after == ":");
        let is_method = before == "fn" && later == "&" || before == "def" && later == "self";
        if is_import
            || is_keyword_or_field
            || is_method
            || before == "."
            || (is_rust && before == ":")
        {
            fixed.push(token);
        } else if window[1].kind == Kind::Word
            && (["def", "fn", "let", "for"].contains(&before)
                || (!is_rust && (before == "as" || (before == "\n" && is_assigned))))
            && !token.starts_with("__")
            && !(is_rust && token.starts_with(char::is_uppercase))
        {
            defined.push(token);
        }
    }
    // A name in a string may be formatted into it, or looked up by it.
    let is_quoted = |name: &str| {
        all.iter().any(|it| {
            it.kind == Kind::Text
                && it
                    .text
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .any(|word| word == name)
        })
    };
    defined.retain(|name| !fixed.contains(name) && !is_quoted(name));
    defined
}

/// A name that holds a word of the vocabulary keeps it.
fn new_name(old: &str, number: usize, random: &mut Rng) -> String {
    static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
        let table: toml::Table = include_str!("../../../rules/vocabulary.toml")
            .parse()
            .unwrap();
        let lists = table.values().filter_map(toml::Value::as_array);
        let words = lists.flatten().filter_map(toml::Value::as_str);
        words
            .map(|word| word.trim_end_matches(['(', '.']).to_owned())
            .collect()
    });
    let lower_case = old.to_lowercase();
    if WORDS.iter().any(|word| lower_case.contains(word)) {
        return format!("{old}_{number}");
    }
    let name = format!(
        "{}{number}",
        random.choice(["q", "zyx_", "größe", "值"]).unwrap()
    );
    if old.starts_with(char::is_uppercase) {
        format!("Z{}", name.to_uppercase())
    } else {
        name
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

/// Moves the first few items of a case's one file into a module of their own.
pub(super) fn moved(case: &mut Case, random: &mut Rng) {
    let [file] = &mut sources(case).collect::<Vec<_>>()[..] else {
        return;
    };
    let is_import = |item: &&str| {
        ["import ", "from ", "use "]
            .iter()
            .any(|it| item.starts_with(it))
    };
    let (imports, items): (Vec<_>, Vec<_>) = items(file).into_iter().partition(is_import);
    let is_movable = |item: &&&str| !is_rust(file) || !item.contains("mod ");
    let movable = items
        .iter()
        .take_while(is_movable)
        .count()
        .min(items.len().saturating_sub(1));
    if movable == 0 {
        return;
    }
    let (gone, kept) = items.split_at(random.usize(1..=movable));
    let (imports, gone_text, kept_text) = (imports.concat(), gone.concat(), kept.concat());
    let (path, there, here) = if is_rust(file) {
        let there = format!("use super::*;\n{imports}{}", public(&gone_text));
        (
            "moved.rs",
            there,
            format!("mod moved;\nuse moved::*;\n{imports}{kept_text}"),
        )
    } else {
        let names: Vec<_> = gone.iter().filter_map(|item| python_name(item)).collect();
        let is_left_behind = |name| tokens(&gone_text, false).iter().any(|it| it.text == name);
        // A known limit: top-level statements set up an object only in the module that makes it.
        let is_set_up_later = |name| kept.iter().any(|it| it.starts_with(&format!("{name}.")));
        if names.is_empty()
            || names.iter().any(is_set_up_later)
            || file.text.contains("global ")
            || kept
                .iter()
                .filter_map(|item| python_name(item))
                .any(is_left_behind)
        {
            return;
        }
        let here = format!(
            "{imports}from moved import {}\n{kept_text}",
            names.join(", ")
        );
        ("moved.py", format!("{imports}{gone_text}"), here)
    };
    let path = Path::new(&file.path).with_file_name(path);
    file.text = here;
    case.files.push(File::new(path.to_str().unwrap(), &there));
}

/// The top-level items, each with its decorators or attributes.
fn items(file: &File) -> Vec<&str> {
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

fn python_name(item: &str) -> Option<&str> {
    let line = item
        .lines()
        .find(|line| line.starts_with(|c: char| c.is_alphabetic() || c == '_'))?;
    let code: Vec<_> = (line.split_inclusive([' ', '(', ':', '.']))
        .map(|word| word.trim_end_matches([' ', '(', ':']))
        .take(3)
        .collect();
    match code[..] {
        ["async", "def", name] | ["def" | "class", name, ..] | [name, "=", ..] => Some(name),
        [name, "", _] => Some(name),
        _ => None,
    }
}

fn public(items: &str) -> String {
    let starts = [
        "fn ", "async ", "const ", "static ", "struct ", "enum ", "trait ", "type ",
    ];
    let line = |line| match starts.iter().any(|start| str::starts_with(line, start)) {
        true => format!("pub {line}"),
        false => str::to_owned(line),
    };
    items.split_inclusive('\n').map(line).collect()
}

fn sources(case: &mut Case) -> impl Iterator<Item = &mut File> {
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

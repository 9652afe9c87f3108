//! Gives new names to what a case itself defines.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fastrand::Rng;

use super::rewrites::{is_rust, sources};
use super::tokens::{Kind, Token, tokens};
use crate::cases::Case;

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

/// A name that holds a word of the vocabulary keeps it, since it may break a tie.
pub(super) fn meaningless(case: &mut Case, random: &mut Rng) {
    rename(case, own_names, |old, number| {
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
    });
}

/// Puts a word of the vocabulary before each name, so that `fetch` may become `poll_fetch`.
pub(super) fn misleading(case: &mut Case, random: &mut Rng) {
    if case.varies_with.iter().any(|kind| kind == "names") {
        return;
    }
    let is_name = |word: &&String| word.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let words: Vec<_> = WORDS.iter().filter(is_name).collect();
    let find: Finder = |all, is_rust| [own_names(all, is_rust), own_types(all)].concat();
    rename(case, find, |old, _| {
        let word = random.choice(&words).unwrap().trim_matches('_');
        if !old.starts_with(char::is_uppercase) {
            format!("{word}_{old}")
        } else if old.contains(char::is_lowercase) {
            format!("{}{}{old}", word[..1].to_uppercase(), &word[1..])
        } else {
            format!("{}_{old}", word.to_uppercase())
        }
    });
}

type Finder = for<'a> fn(&[Token<'a>], bool) -> Vec<&'a str>;

fn rename(case: &mut Case, find: Finder, mut new_name: impl FnMut(&str, usize) -> String) {
    let whole = case.clone();
    for file in sources(case) {
        let is_known_elsewhere = |name: &str| {
            (whole.files.iter()).any(|other| other.path != file.path && other.text.contains(name))
        };
        let all = tokens(&file.text, is_rust(file));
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
        let mut names = BTreeMap::new();
        for name in find(&all, is_rust(file)) {
            if !is_known_elsewhere(name) && !is_quoted(name) {
                let count = names.len();
                names.entry(name).or_insert_with(|| new_name(name, count));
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

/// Functions and variables, but not methods and fields, which unseen code may know.
fn own_names<'a>(all: &[Token<'a>], is_rust: bool) -> Vec<&'a str> {
    let code: Vec<_> = all
        .iter()
        .filter(|it| it.is_code() || it.kind == Kind::LineEnd)
        .collect();
    let (mut defined, mut fixed) = (Vec::new(), vec!["self", "main", "mut", "_"]);
    let (mut is_import, mut is_in_class, mut braces) = (false, false, 0);
    for window in code.windows(4) {
        let [before, token, after, later] = [0, 1, 2, 3].map(|index| window[index].text);
        is_import = ["import", "from", "use"].contains(&before) || (is_import && before != "\n");
        if ["class", "def"].contains(&before) {
            is_in_class = before == "class";
        }
        let is_assigned = after == "=" && later != "=";
        let is_keyword_or_field = (is_assigned && window[1].depth > 0) || (is_rust && after == ":");
        braces += i32::from(before == "{") - i32::from(before == "}");
        let is_method = before == "fn" && braces > 0 || before == "def" && later == "self";
        if is_import
            || is_keyword_or_field
            || is_method
            || before == "."
            || (is_rust && before == ":")
        {
            fixed.push(token);
        } else if window[1].kind == Kind::Word
            && (["def", "fn", "let", "for"].contains(&before)
                || (!is_rust
                    && (before == "as" || (before == "\n" && is_assigned && !is_in_class))))
            && !token.starts_with("__")
            && !(is_rust && token.starts_with(char::is_uppercase))
        {
            defined.push(token);
        }
    }
    defined.retain(|name| !fixed.contains(name));
    defined
}

/// Classes, structs, enums and traits, unless a path ends in the same name.
fn own_types<'a>(all: &[Token<'a>]) -> Vec<&'a str> {
    let code: Vec<_> = all
        .iter()
        .filter(|it| it.is_code())
        .map(|it| it.text)
        .collect();
    let ends_path = |name: &&str| {
        (code.windows(3)).any(|it| it[2] == *name && (it[1] == "." || it[..2] == [":", ":"]))
    };
    let definitions =
        (code.windows(2)).filter(|it| ["class", "struct", "enum", "trait"].contains(&it[0]));
    definitions
        .map(|it| it[1])
        .filter(|name| name.starts_with(char::is_uppercase) && !ends_path(name))
        .collect()
}

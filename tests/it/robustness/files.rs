//! Changes which file a case's code stands in, and how the files sort.

use std::collections::BTreeMap;
use std::path::Path;

use fastrand::Rng;

use super::rewrites::{is_rust, items, sources};
use super::tokens::tokens;
use crate::cases::{Case, File};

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

/// Renames the modules so that they sort the other way round. A case of one file is split first.
pub(super) fn reversed(case: &mut Case, random: &mut Rng) {
    moved(case, random);
    let stem = |file: &File| {
        Path::new(&file.path)
            .file_stem()
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned()
    };
    let mut stems: Vec<_> = sources(case).map(|file| stem(file)).collect();
    if stems.len() < 2 {
        return;
    }
    stems.retain(|stem| {
        !["lib", "main", "mod", "__init__"].contains(&&**stem) && !stem.contains("test")
    });
    stems.sort();
    let names: BTreeMap<_, _> = (stems.iter().rev().zip('a'..))
        .map(|(stem, letter)| (&**stem, format!("{letter}_{stem}")))
        .collect();
    for file in sources(case) {
        file.text = with_modules_renamed(file, &names);
        if let Some(name) = names.get(&*stem(file)) {
            file.path = (file.path).replace(&format!("{}.", stem(file)), &format!("{name}."));
        }
    }
}

fn with_modules_renamed(file: &File, names: &BTreeMap<&str, String>) -> String {
    let mut text = String::new();
    for token in tokens(&file.text, is_rust(file)) {
        let line = text.rsplit('\n').next().unwrap_or_default().trim_start();
        let after = &file.text[token.start + token.text.len()..];
        let is_module = || {
            if is_rust(file) {
                return line.ends_with("mod ") || after.starts_with("::");
            }
            let import = format!("import {}", token.text);
            let is_bound = file.text.lines().any(|it| it.trim() == import);
            line.starts_with("import ")
                || (line.starts_with("from ") && !line.contains(" import "))
                || (is_bound && after.starts_with('.') && !line.ends_with('.'))
        };
        let name = names.get(token.text).filter(|_| is_module());
        text += name.map_or(token.text, String::as_str);
    }
    text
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

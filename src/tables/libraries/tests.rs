use std::collections::HashSet;

use super::{BUILT_IN, Libraries, Library};
use crate::project::Language;

const ACME: &str = r#"
name = "acme"
title = "the Acme SDK"
language = "python"
kind = "client"
modules = ["acme"]
newest = "3.0"
sources = ["its source"]
calls = ["jobs.submit"]

[facts]
retries = 4

[sdk]
clients = ["Acme"]
errors = { AcmeError = "Exception", Busy = "AcmeError" }
statuses = { 429 = "Busy", other = "AcmeError" }

[[before]]
version = "3.0"
source = "its changelog"
facts = { retries = 2, timeout = 7 }

[[before]]
version = "2.0"
source = "its changelog"
facts = { retries = 1 }
sdk.statuses = { 429 = "" }
"#;

#[test]
fn every_built_in_model_parses_in_every_version() {
    let mut modules = HashSet::new();
    for entry in &BUILT_IN {
        let library: Library = toml::from_str(entry.text)
            .unwrap_or_else(|error| panic!("{:?}: {error}", entry.modules));
        assert_eq!(library.language, entry.language, "{}", library.name);
        for module in entry.modules {
            let key = (entry.language == Language::Python, module);
            assert!(modules.insert(key), "two tables claim {module}");
        }
        for rows in 0..=library.before.len() {
            let applied = &library.before[..rows];
            let is_before = |version: &str| applied.iter().any(|row| row.version == version);
            assert_parses(&library, &library.model(&is_before));
        }
    }
}

#[test]
fn older_rows_apply_on_top_of_newer_ones() {
    let library: Library = toml::from_str(ACME).unwrap();
    let newest = library.model(&|_| false);
    assert!(newest.contains("\nRETRIES = 4\n") && newest.contains("return Busy"));
    let oldest = library.model(&|_| true);
    assert!(oldest.contains("\nRETRIES = 1\n") && oldest.contains("\nTIMEOUT = 7\n"));
    assert!(!oldest.contains("return Busy"));
}

#[test]
fn an_sdk_section_expands_in_both_languages() {
    for text in [ACME.to_owned(), ACME.replace("\"python\"", "\"rust\"")] {
        let library: Library = toml::from_str(&text).unwrap();
        assert_parses(&library, &library.model(&|_| false));
    }
}

#[test]
fn a_teams_table_replaces_a_built_in_one() {
    let mut libraries = Libraries::default();
    let table = ACME.replace("[\"acme\"]", "[\"openai\"]");
    libraries.add(&table).unwrap();
    let found = libraries.by_module(Language::Python, "openai").unwrap();
    assert_eq!(found.name, "acme");
    let mut words = libraries.call_words(Language::Python);
    assert!(words.any(|pair| pair == ("openai", "submit")));
}

#[test]
fn a_mistake_is_refused_with_its_line() {
    for (right, wrong) in [("calls", "cals"), ("other =", "rest =")] {
        let error = Libraries::default().add(&ACME.replace(right, wrong));
        let message = error.unwrap_err().to_string();
        assert!(
            message.contains("line") && message.contains(wrong),
            "{message}"
        );
    }
}

fn assert_parses(library: &Library, source: &str) {
    let parses = match library.language {
        Language::Python => {
            let mut parser = tree_sitter::Parser::new();
            let python = tree_sitter_python::LANGUAGE.into();
            parser.set_language(&python).unwrap();
            !parser.parse(source, None).unwrap().root_node().has_error()
        }
        Language::Rust => syn::parse_file(source).is_ok(),
    };
    assert!(parses, "{} does not parse:\n{source}", library.name);
}

#[test]
fn the_documented_table_loads() {
    let page = include_str!("../../../docs/library-tables.md");
    let example = page.split("```toml\n").nth(2).unwrap();
    let library: Library = toml::from_str(example.split("```").next().unwrap()).unwrap();
    assert_parses(&library, &library.model(&|_| false));
}

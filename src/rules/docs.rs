//! A rule's explanation, for `retrylint rule` and the rule reference.

use super::Rule;
use crate::finding::Severity;
use crate::tables::Tables;

/// Each text is Markdown.
pub(super) struct Docs {
    pub(super) what: &'static str,
    pub(super) why: &'static str,
    pub(super) cure: &'static str,
    /// More of the cure, written out from the tables.
    pub(super) from_tables: Option<fn(&Tables) -> String>,
    pub(super) limits: &'static str,
    pub(super) python: Example,
    pub(super) rust: Example,
}

/// Whole files. The tests lint them: the rule must fire on `bad` and not on `good`.
pub(super) struct Example {
    pub(super) bad: &'static str,
    pub(super) good: &'static str,
}

impl Example {
    /// For a language that cannot have the fault.
    pub(super) const NONE: Self = Self { bad: "", good: "" };
}

/// `heading` is the Markdown mark of the rule's own heading, such as `##`.
pub(super) fn render(rule: &Rule, tables: &Tables, heading: &str) -> String {
    let docs = &rule.docs;
    let mut blocks = vec![
        format!("{heading} {}", rule.name),
        format!("{}. {}.", rule.summary, standing(rule)),
        format!("{heading}# What it finds\n\n{}", docs.what),
        format!("{heading}# Why it matters\n\n{}", docs.why),
        format!("{heading}# The cure\n\n{}", docs.cure),
    ];
    blocks.extend(super::runtime::paragraph(rule.name));
    blocks.extend(docs.from_tables.map(|text| text(tables).trim().to_owned()));
    blocks.push(format!("{heading}# Examples"));
    for (language, example) in [("python", &docs.python), ("rust", &docs.rust)] {
        for (verdict, code) in [("Reported", example.bad), ("Better", example.good)] {
            if !code.is_empty() {
                blocks.push(format!("{verdict}:\n\n```{language}\n{}\n```", code.trim()));
            }
        }
    }
    blocks.push(format!("{heading}# Known limits\n\n{}\n", docs.limits));
    blocks.join("\n\n")
}

fn standing(rule: &Rule) -> &'static str {
    match (rule.severity, rule.is_default) {
        (Severity::Error, true) => "An error, on by default",
        (Severity::Error, false) => "An error, off by default",
        (Severity::Warning, true) => "A warning, on by default",
        (Severity::Warning, false) => "A warning, off by default",
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::{env, fs};

    use super::*;
    use crate::rules::RULES;

    fn reference() -> String {
        let tables = Tables::default();
        let mut page = include_str!("preface.md").to_owned();
        page.push_str("\n## Every rule\n\n| rule | finds | severity |\n|---|---|---|\n");
        for rule in RULES {
            let (name, summary) = (rule.name, rule.summary);
            page += &format!("| [`{name}`](#{name}) | {summary} | {} |\n", standing(rule));
        }
        for rule in RULES {
            page += &format!("\n{}", render(rule, &tables, "##"));
        }
        page
    }

    #[test]
    fn the_reference_is_current() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/rules.md");
        let page = reference();
        if env::var_os("RETRYLINT_UPDATE").is_some() {
            fs::write(&path, &page).unwrap();
        }
        assert!(
            fs::read_to_string(&path).unwrap().replace("\r\n", "\n") == page,
            "docs/rules.md is stale: run `RETRYLINT_UPDATE=1 cargo test --lib reference`",
        );
    }
}

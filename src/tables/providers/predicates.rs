//! Writes the Python tests for a spend cap from the provider tables.

use serde::Deserialize;
use serde_json::Value;

use super::Providers;
use super::format::{Text, fill};
use super::samples::distinct;
use crate::classify::Class;

#[derive(Deserialize)]
struct File {
    predicate: Vec<Template>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Template {
    sdk: String,
    title: Option<String>,
    providers: Vec<String>,
    template: String,
}

impl Providers {
    /// For each Python SDK, its name as a heading and the source of an `is_spend_cap` function.
    pub(crate) fn spend_cap_predicates(&self) -> Vec<(String, String)> {
        let text = include_str!("../../../rules/providers/predicates.toml");
        let file: File = toml::from_str(text).expect("the built-in predicates are valid");
        let written = |template: Template| {
            let source = self.predicate(&template);
            (template.title.unwrap_or(template.sdk), source)
        };
        file.predicate.into_iter().map(written).collect()
    }

    fn predicate(&self, template: &Template) -> String {
        let providers = || template.providers.iter();
        // A team's gateway can be called through any SDK.
        let teams = self.all().flat_map(|provider| &provider.failures);
        let teams: Vec<_> = teams
            .filter(|row| row.is_teams && row.class == Class::SpendCap)
            .collect();
        let teams_codes = teams.iter().flat_map(|row| &row.codes);
        let codes = providers()
            .flat_map(|name| self.spend_cap_codes(name))
            .chain(teams_codes.map(|Text(code)| code.as_str()));
        let teams_phrases = teams.iter().flat_map(|row| &row.phrases);
        let phrases = providers()
            .flat_map(|name| self.spend_cap_phrases(name))
            .chain(teams_phrases.map(|phrase| phrase.written.as_str()));
        let transient = providers()
            .flat_map(|name| &self.get_or_http(name).failures)
            .filter(|row| row.class.is_transient() && row.example_status() == 402)
            .flat_map(|row| &row.codes);
        let values = [
            ("codes", python_tuple(codes.map(str::to_owned))),
            ("phrases", python_tuple(phrases.map(str::to_lowercase))),
            (
                "transient",
                python_tuple(transient.map(|Text(code)| code.clone())),
            ),
        ];
        fill(&template.template, &values)
    }
}

/// A JSON string is also a Python string, whatever a team's table puts in it.
fn python_tuple(items: impl Iterator<Item = String>) -> String {
    let items: Vec<_> = distinct(items)
        .into_iter()
        .map(|item| Value::from(item).to_string())
        .collect();
    match items.as_slice() {
        [] => "()".to_owned(),
        [only] => format!("({only},)"),
        _ => format!("(\n    {},\n)", items.join(",\n    ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_teams_codes_and_phrases_reach_every_predicate() {
        for head in [
            "name = 'openai'",
            "name = 'azure'",
            "name = 'acme'\nextends = 'hosted'",
        ] {
            let mut providers = Providers::default();
            let row = "[[failure]]\nclass = 'spend-cap'";
            let table =
                format!("{head}\n{row}\ncodes = ['team\"$phrases']\n{row}\nphrases = ['Purse']");
            providers.add(&table).unwrap();
            for (sdk, source) in providers.spend_cap_predicates() {
                assert!(source.contains(r#"    "team\"$phrases","#), "{head}: {sdk}");
                assert!(source.contains(r#"    "purse","#), "{head}: {sdk}");
            }
        }
    }
}

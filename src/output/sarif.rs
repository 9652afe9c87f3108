//! The `sarif` format: SARIF 2.1.0.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Item, Place, Results, problem_severity, severity_name};
use crate::rules::{RULES, Rule};
use crate::tables::Tables;

const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub(super) fn render(results: &Results) -> String {
    let fired: BTreeSet<_> = results.items().map(|item| item.finding.rule).collect();
    let rules: Vec<_> = RULES.iter().filter(|it| fired.contains(it.name)).collect();
    let findings = results.fingerprinted().map(|(item, fingerprint)| {
        let index = rules.iter().position(|it| it.name == item.finding.rule);
        result(item, index, &fingerprint)
    });
    let descriptors = results
        .projects
        .first()
        .into_iter()
        .flat_map(|(analysis, _)| {
            (rules.iter()).map(|rule| descriptor(rule, &analysis.program.tables))
        });
    let notifications = results.problems().map(|(path, problem)| {
        json!({
            "level": severity_name(problem_severity(problem)),
            "message": message(&problem.message),
            "locations": [{"physicalLocation": {
                "artifactLocation": artifact(&path),
                "region": {"startLine": problem.line.unwrap_or(1)},
            }}],
        })
    });
    let run = json!({
        "tool": {"driver": {
            "name": "retrylint",
            "version": env!("CARGO_PKG_VERSION"),
            "rules": descriptors.collect::<Value>(),
        }},
        "columnKind": "unicodeCodePoints",
        "invocations": [{
            "executionSuccessful": !results.problems().any(|(_, problem)| problem.is_fatal),
            "toolExecutionNotifications": notifications.collect::<Value>(),
        }],
        "results": findings.collect::<Value>(),
    });
    let schema = "https://json.schemastore.org/sarif-2.1.0.json";
    super::json::pretty(&json!({"$schema": schema, "version": "2.1.0", "runs": [run]}))
}

fn descriptor(rule: &Rule, tables: &Tables) -> Value {
    let explanation = rule.explain(tables);
    json!({
        "id": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.summary},
        "help": {"text": explanation, "markdown": explanation},
        "defaultConfiguration": {"level": severity_name(rule.severity), "enabled": rule.is_default},
        "properties": {"tags": ["reliability"]},
    })
}

fn result(item: Item, rule_index: Option<usize>, fingerprint: &str) -> Value {
    let (finding, place) = (item.finding, item.place());
    let related = finding.related.iter().zip(1..).map(|(related, id)| {
        let place = item.at(related.span);
        let text = message(&place.with_cell(&related.message));
        json!({"id": id, "physicalLocation": physical(&place), "message": text})
    });
    let mut text = format!(
        "{}\nhelp: {}",
        place.with_cell(&finding.message),
        finding.help
    );
    text.extend(finding.notes.iter().flat_map(|note| ["\nnote: ", note]));
    json!({
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": severity_name(finding.severity),
        "message": message(&text),
        "locations": [{"physicalLocation": physical(&place)}],
        "relatedLocations": related.collect::<Value>(),
        "partialFingerprints": {"retrylint/v1": fingerprint},
    })
}

fn physical(place: &Place) -> Value {
    let Place { path, start, end } = place;
    let region = match start.cell {
        Some(_) => json!({"startLine": place.file_line()}),
        None => json!({
            "startLine": start.line, "startColumn": start.column,
            "endLine": end.line, "endColumn": end.column,
        }),
    };
    json!({"artifactLocation": artifact(path), "region": region})
}

fn artifact(path: &str) -> Value {
    json!({"uri": utf8_percent_encode(path, NOT_IN_A_PATH).to_string(), "uriBaseId": "%SRCROOT%"})
}

/// SARIF reads `[text](target)` in a message as a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "\\](")})
}

//! The `gitlab` format: a Code Quality report.

use serde_json::{Value, json};

use super::Results;
use crate::finding::Severity;

pub(super) fn render(results: &Results) -> String {
    let issues = results.fingerprinted().map(|(item, fingerprint)| {
        let place = item.place();
        json!({
            "check_name": item.finding.rule,
            "description": place.with_cell(&item.finding.message),
            "content": {"body": item.finding.help},
            "severity": match item.finding.severity {
                Severity::Warning => "minor",
                Severity::Error => "major",
            },
            "fingerprint": fingerprint,
            "location": {"path": place.path, "lines": {"begin": place.file_line()}},
        })
    });
    super::json::pretty(&issues.collect::<Value>())
}

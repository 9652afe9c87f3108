//! One line for each finding, or for each rule.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use annotate_snippets::renderer::{DEFAULT_ERROR_STYLE, DEFAULT_WARNING_STYLE};
use serde_json::json;

use super::{Format, Item, Results, printable, severity_name};
use crate::finding::Severity;

pub(super) fn concise(results: &Results) -> String {
    let line = |item: Item| {
        let heading = heading(item.finding.severity, &format!("[{}]", item.finding.rule));
        format!(
            "{}: {heading}: {}\n",
            item.place(),
            printable(&item.finding.message)
        )
    };
    results.items().map(line).collect()
}

/// How many findings each rule has, the most first. Any format but JSON gives a table.
pub(crate) fn statistics(format: Format, results: &Results) -> String {
    let mut counts = BTreeMap::<_, (usize, usize)>::new();
    for Item { finding, .. } in results.items() {
        let (all, fixable) = counts.entry((finding.rule, finding.severity)).or_default();
        *all += 1;
        *fixable += usize::from(finding.fix.is_some());
    }
    let mut rows: Vec<_> = counts.into_iter().collect();
    rows.sort_by_key(|&((_, severity), (count, _))| Reverse((count, severity)));
    if format == Format::Json {
        let rules = rows.iter().map(|&((rule, severity), (count, fixable))| {
            json!({"rule": rule, "severity": severity_name(severity), "count": count, "fixable": fixable})
        });
        let rules: Vec<_> = rules.collect();
        return format!("{:#}\n", json!({"version": 1, "rules": rules}));
    }
    let width = rows
        .first()
        .map_or(0, |(_, (count, _))| count.to_string().len());
    let line = |&((rule, severity), (count, _)): &((&str, Severity), (usize, usize))| {
        format!(
            "{count:>width$}  {}\n",
            heading(severity, &format!("[{rule}]"))
        )
    };
    rows.iter().map(line).collect()
}

/// The severity and `suffix`, in the severity's colour.
pub(super) fn heading(severity: Severity, suffix: &str) -> String {
    let style = match severity {
        Severity::Warning => DEFAULT_WARNING_STYLE,
        Severity::Error => DEFAULT_ERROR_STYLE,
    };
    format!("{style}{}{suffix}{style:#}", severity_name(severity))
}

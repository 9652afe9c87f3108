//! What to do first: the worst call paths that have findings.

use std::fmt::Write;

use annotate_snippets::renderer::DEFAULT_EMPHASIS_STYLE as BOLD;
use rustc_hash::FxHashSet;

use super::budget::Budget;
use super::{Results, printable};
use crate::layer::Count;
use crate::rules::words;

const SHOWN: usize = 3;

pub(super) fn render(results: &Results) -> String {
    let mut worst = Vec::new();
    for (analysis, report) in results.projects {
        let mut paths = analysis.call_paths(&|_| true);
        // A count that cannot be seen is no reason to go first.
        paths.sort_by_key(|path| path.behaviour.requests == Count::Unknown);
        // One helper with many uses takes one place.
        let mut layers = FxHashSet::default();
        let with_findings = paths.into_iter().filter_map(|path| {
            let findings = report.findings.iter().filter(|finding| path.has(finding));
            let rules = words::list(findings.map(|finding| finding.rule.to_owned()));
            let budget = Budget {
                path,
                project: analysis.project(),
                directory: results.directory,
            };
            (!rules.is_empty() && layers.insert(path.layer.origin.site)).then_some((budget, rules))
        });
        worst.extend(with_findings.take(SHOWN));
    }
    let is_unknown = |budget: &Budget| budget.path.behaviour.requests == Count::Unknown;
    worst.sort_by(|(a, _), (b, _)| {
        is_unknown(a)
            .cmp(&is_unknown(b))
            .then(a.path.worst_first(&b.path))
    });
    if worst.is_empty() {
        return String::new();
    }
    let mut text = format!("{BOLD}Start with the call paths that send the most:{BOLD:#}\n");
    for (number, (budget, rules)) in (1..=SHOWN).zip(worst) {
        let (function, header) = &budget.path.usage.entry;
        let (function, place) = (printable(function), budget.at(*header).line());
        let outcome = printable(&budget.outcome());
        let _ = writeln!(
            text,
            "{number}. {function} ({place}): {outcome}\n   {rules}"
        );
    }
    text + "\n"
}

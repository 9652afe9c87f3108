//! What a run says on standard error: what it could not do, and how much it saw.

use std::fmt::Write;
use std::path::Path;

use super::lines::heading;
use super::{Place, Results, counted, printable};
use crate::analysis::Report;
use crate::baseline::{Baseline, Entry};
use crate::finding::Severity;
use crate::project::Problem;
use crate::{fix, paths};

pub(crate) fn error(message: &str) -> String {
    format!("{}: {}", heading(Severity::Error, ""), printable(message))
}

pub(crate) fn problem(problem: &Problem, directory: &Path, is_error: bool) -> String {
    let severity = if is_error {
        Severity::Error
    } else {
        Severity::Warning
    };
    let path = paths::relative(directory, &problem.path);
    let line = problem.line.map(|line| format!(":{line}"));
    let text = format!("{path}{}: {}", line.unwrap_or_default(), problem.message);
    format!("{}: {}", heading(severity, ""), printable(&text))
}

/// A line for each layer that was not followed, with the reason.
pub(crate) fn unfollowed<'a>(results: &'a Results) -> impl Iterator<Item = String> + 'a {
    results.projects.iter().flat_map(|(analysis, report)| {
        report.unfollowed.iter().map(|gap| {
            let place = Place::new(analysis.project(), results.directory, gap.site);
            let (function, reason) = (printable(&gap.function), gap.reason.text());
            format!("{place}: the retry in `{function}` was not followed: {reason}")
        })
    })
}

/// A warning for each baseline with entries that cover nothing, and those entries if `is_verbose`.
pub(crate) fn stale(
    stale: &[(&Baseline, Vec<&Entry>)],
    directory: &Path,
    is_verbose: bool,
) -> impl Iterator<Item = String> {
    stale.iter().flat_map(move |(baseline, entries)| {
        let are = if entries.len() == 1 {
            "entry is"
        } else {
            "entries are"
        };
        let warning = format!(
            "{}: {}: {} {are} stale, and would let a mended fault back in; run `--write-baseline`",
            heading(Severity::Warning, ""),
            printable(&paths::relative(directory, &baseline.path)),
            entries.len(),
        );
        let listed = entries.iter().filter(move |_| is_verbose);
        let listed =
            listed.map(|it| printable(&format!("  {}: {} in `{}`", it.path, it.rule, it.function)));
        [warning].into_iter().chain(listed)
    })
}

/// The closing line. It says how much was seen, so that silence cannot pass for safety.
pub(crate) fn closing(results: &Results) -> String {
    let total = |count: fn(&Report) -> usize| -> usize {
        results.projects.iter().map(|it| count(&it.1)).sum()
    };
    let mut line = format!(
        "checked {}: {} ({} not followed), {} ({} fixable)",
        counted(total(|report| report.files), "file"),
        counted(total(|report| report.layers), "retry layer"),
        total(|report| report.unfollowed.len()),
        counted(total(|report| report.findings.len()), "finding"),
        fixable(results),
    );
    if let baselined @ 1.. = total(|report| report.baselined.len()) {
        let _ = write!(line, ", {baselined} more in the baseline");
    }
    if let problems @ 1.. = total(|report| report.problems.len()) {
        let _ = write!(line, ", {}", counted(problems, "problem"));
    }
    line
}

/// Exact where the fixes were worked out. Elsewhere that would cost more than the check itself.
fn fixable(results: &Results) -> String {
    let findings = || results.items().map(|item| item.finding);
    let known = findings().filter(|it| it.fix.is_some()).count();
    let most = findings().filter(|it| fix::may_exist(it)).count();
    if most == known || results.projects.iter().all(|it| it.1.has_fixes) {
        return known.to_string();
    }
    format!("up to {most}")
}

//! `retrylint check --write-baseline`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::terminal;
use crate::analysis::{Analysis, Report};
use crate::baseline::{Baseline, Entry};
use crate::output::{counted, printable};
use crate::paths;

/// Rewrites each baseline that the run touches, and moves the findings into `baselined`.
///
/// `is_narrowed` says that a flag turned some rules off, so their entries are not known to be stale.
pub(super) fn run(
    projects: &mut [(Analysis, Report)],
    directory: &Path,
    is_narrowed: bool,
) -> Result<()> {
    for (_, report) in projects.iter_mut() {
        report.baselined.append(&mut report.findings);
    }
    let mut baselines = BTreeMap::<&Path, (&Baseline, Vec<Entry>)>::new();
    for (analysis, report) in projects.iter() {
        let reported = analysis.policies().filter(|it| analysis.is_reported(it.0));
        for old in reported.filter_map(|(_, policy)| policy.baseline.as_deref()) {
            baselines.entry(&old.path).or_insert((old, Vec::new()));
        }
        for finding in &report.baselined {
            let file = finding.span.file;
            if let Some(old) = analysis.policy(file).baseline.as_deref() {
                let (_, fresh) = baselines.entry(&old.path).or_insert((old, Vec::new()));
                fresh.push(old.entry(&analysis.project().file(file).path, finding));
            }
        }
    }

    for (old, mut fresh) in baselines.into_values() {
        fresh.sort();
        let mut unclaimed = fresh.clone();
        let (mut entries, mut stale) = (fresh, 0);
        for (file, entry) in old.entries() {
            let first = unclaimed.partition_point(|it| it.key() < entry.key());
            if unclaimed
                .get(first)
                .is_some_and(|it| it.key() == entry.key())
            {
                unclaimed.remove(first);
            } else if is_stale(&file, entry, projects, is_narrowed) {
                stale += 1;
            } else {
                entries.push(entry.clone());
            }
        }
        let (shown, size) = (paths::relative(directory, &old.path), entries.len());
        let new = Baseline::new(old.path.clone(), entries);
        (new.write()).with_context(|| format!("cannot write the baseline {shown}"))?;
        terminal::say(&format!(
            "wrote {}: {} ({} added, {stale} dropped)",
            printable(&shown),
            counted(size, "finding"),
            unclaimed.len(),
        ));
    }
    Ok(())
}

/// An entry that matched nothing is stale only if this run would have met its finding.
fn is_stale(
    file: &Path,
    entry: &Entry,
    projects: &[(Analysis, Report)],
    is_narrowed: bool,
) -> bool {
    let was_looked_for = |(analysis, report): &(Analysis, Report)| {
        let id = analysis.project().find(file);
        id.filter(|&id| analysis.is_reported(id)).is_some_and(|id| {
            (!is_narrowed || analysis.policy(id).settings.is_enabled(&entry.rule, file))
                && report.problems.iter().all(|problem| problem.path != file)
        })
    };
    !file.exists() || projects.iter().any(was_looked_for)
}

//! `retrylint check --write-baseline`.

use std::path::Path;

use anyhow::{Context, Result};

use super::terminal;
use crate::analysis::{Analysis, Report};
use crate::baseline::{self, Baseline};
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
    for old in baseline::in_force(projects.iter().map(|it| (&it.0, &it.1))) {
        let mut entries = Vec::new();
        for (analysis, report) in projects.iter() {
            let governed = (report.baselined.iter()).filter(|it| old.governs(analysis, it));
            entries.extend(governed.map(|finding| old.entry(analysis, finding)));
        }
        let mut dropped = 0;
        for entry in old.unpaired(projects) {
            let file = old.file(entry);
            if !file.exists() || baseline::was_looked_for(&file, entry, projects, is_narrowed) {
                dropped += 1;
            } else {
                entries.push(entry.clone());
            }
        }
        let (shown, size) = (paths::relative(directory, &old.path), entries.len());
        let new = Baseline::new(old.path.clone(), entries);
        (new.write()).with_context(|| format!("cannot write the baseline {shown}"))?;
        terminal::say(&format!(
            "wrote {}: {} ({} added, {dropped} dropped)",
            printable(&shown),
            counted(size, "finding"),
            size + dropped - old.len(),
        ));
    }
    Ok(())
}

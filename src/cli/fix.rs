//! `check --fix` and `check --diff`: from fixed text to files, standard output or a diff.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use similar::TextDiff;

use super::{Status, terminal};
use crate::analysis::{Analysis, Report};
use crate::fix::{self, Fixed};
use crate::output::{counted, printable, summary};
use crate::paths;
use crate::project::SourceFile;
use crate::save::Replacement;

#[derive(clap::Args)]
#[group(id = "fixing")]
pub(super) struct Args {
    /// Apply the fixes that change only the timing of a retry's own pauses
    #[arg(long, conflicts_with = "write_baseline", help_heading = "Fixes")]
    pub(super) fix: bool,
    /// With `--fix` or `--diff`, also the fixes that change more, which need a review
    #[arg(long, help_heading = "Fixes")]
    pub(super) unsafe_fixes: bool,
    /// Print what `--fix` would change, in place of the findings, and change nothing
    #[arg(long, conflicts_with_all = ["write_baseline", "statistics"], help_heading = "Fixes")]
    pub(super) diff: bool,
}

/// The projects of a run, with their fixes applied in memory.
pub(super) struct Changes<'a> {
    directory: &'a Path,
    /// Each file as it is to be, with the text that was read.
    files: Vec<(&'a SourceFile, String)>,
    count: usize,
    /// The symbolic links whose fixes were left out.
    links: BTreeSet<PathBuf>,
}

impl<'a> Changes<'a> {
    pub(super) fn work_out(
        args: &Args,
        projects: &'a mut [(Analysis, Report)],
        directory: &'a Path,
        is_from_stdin: bool,
    ) -> Self {
        let mut changes = Self {
            directory,
            files: Vec::new(),
            count: 0,
            links: BTreeSet::new(),
        };
        for (analysis, report) in projects {
            // What a symbolic link leads to may be outside the paths given.
            let mut may_edit = |file: &SourceFile| {
                let is_link = !is_from_stdin && file.path.is_symlink();
                changes.links.extend(is_link.then(|| file.path.clone()));
                !is_link
            };
            let Fixed { originals, count } =
                fix::apply_all(analysis, report, args.unsafe_fixes, &mut may_edit);
            let project = analysis.project();
            changes.files.extend(
                originals
                    .into_iter()
                    .map(|(file, text)| (project.file(file), text)),
            );
            changes.count += count;
        }
        for link in &changes.links {
            let path = printable(&paths::relative(directory, link));
            terminal::say(&format!(
                "{path} is a symbolic link, so it is not fixed: give the file that it leads to"
            ));
        }
        changes
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// "3 fixes in 2 files"
    pub(super) fn summary(&self) -> String {
        let noun = if self.count == 1 { "fix" } else { "fixes" };
        format!(
            "{} {noun} in {}",
            self.count,
            counted(self.files.len(), "file")
        )
    }

    pub(super) fn diff(&self) -> String {
        let diff = |(file, original): &(&SourceFile, String)| {
            let path = printable(&paths::relative(self.directory, &file.path));
            let lines = TextDiff::from_lines(original.as_str(), file.text());
            lines.unified_diff().header(&path, &path).to_string()
        };
        self.files.iter().map(diff).collect()
    }

    /// What standard input held, as fixed. It is the one file that such a run reports on.
    pub(super) fn in_place_of(&self, read: &str) -> String {
        let bom = if read.starts_with('\u{feff}') {
            "\u{feff}"
        } else {
            ""
        };
        (self.files.first()).map_or_else(
            || read.to_owned(),
            |(file, _)| format!("{bom}{}", file.text()),
        )
    }

    /// Saves each file that can be saved, and reports the others.
    pub(super) fn save(&self) -> Status {
        let mut status = Status::Clean;
        for (file, original) in &self.files {
            if let Err(error) = save(file, original) {
                let path = paths::relative(self.directory, &file.path);
                terminal::say(&summary::error(&format!("{path} was not fixed: {error:#}")));
                status = Status::Untrusted;
            }
        }
        status
    }
}

fn save(file: &SourceFile, original: &str) -> Result<()> {
    let bytes = file
        .encode(file.text())
        .context("its encoding cannot hold the fix")?;
    let path = &file.path;
    ensure!(
        !fs::metadata(path)?.permissions().readonly(),
        "it is read-only"
    );
    let replacement = Replacement::write(path, &bytes)?;
    // A hard link to it may have been fixed just now.
    let present = fs::read(path)?;
    ensure!(
        present == bytes || Some(present) == file.encode(original),
        "it changed after it was read"
    );
    Ok(replacement.commit()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::{FileId, Project, Scope};

    #[test]
    fn a_file_that_changed_after_it_was_read_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("app.py");
        fs::write(&path, "read = 1\n").unwrap();
        let scope = Scope {
            paths: &[folder.path().to_owned()],
            is_excluded: &|_| false,
            force_exclude: false,
            include_tests: false,
            overlay: &[],
        };
        let mut project = Project::open(&scope).unwrap().remove(0);
        let original = project.set_text(FileId(0), "fixed = 1\n".to_owned());
        fs::write(&path, "typed = 1\n").unwrap();

        let error = save(project.file(FileId(0)), &original).unwrap_err();
        assert_eq!(error.to_string(), "it changed after it was read");
        assert_eq!(fs::read_to_string(&path).unwrap(), "typed = 1\n");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

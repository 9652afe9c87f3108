//! `check --since`: the findings of an earlier commit stand in for a baseline.
//!
//! That commit's files are copied to a temporary folder and checked under today's config.

mod git;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use crate::analysis::{Analysis, Progress, Report};
use crate::baseline::{Baseline, Entry};
use crate::driver::Question;
use crate::paths;
use crate::project::{self, Language, Project};
use crate::workspace::Workspace;
use git::{Commit, Kind};

/// Drops the findings that were there, with no smaller a count, where `HEAD` parted from `reference`.
/// Returns how many they were.
pub(crate) fn keep_worse(
    reference: &str,
    workspace: &mut Workspace,
    (analysis, report): &mut (Analysis, Report),
    question: &Question,
    progress: &Progress,
) -> Result<usize> {
    let project = analysis.project();
    let commit = Commit::base_of(&project.root, reference)?;
    if report.findings.is_empty() {
        return Ok(0);
    }
    let changes = commit.changes()?;
    // A finding may have come here from any file that changed.
    let changed = changes.iter().map(|change| project.root.join(&change.path));
    let here = (report.findings.iter()).map(|it| project.file(it.span.file).path.clone());
    let wanted: BTreeSet<_> = changed
        .filter(|it| Language::of(it).is_some())
        .chain(here)
        .collect();

    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let copy = folder.path().join("project");
    copy_commit(&commit, &copy, &|path| {
        project::may_be_read(path) || wanted.contains(path)
    })
    .and_then(|()| link_unversioned(&commit, &copy, project))
    .with_context(|| format!("cannot copy the files of `{reference}`"))?;

    let moves: FxHashMap<_, _> = (changes.iter())
        .filter_map(|change| Some((change.path.as_path(), change.moved_to.as_deref()?)))
        .collect();
    let mut entries = Vec::new();
    for mut earlier in workspace.open_copy(&copy, &project.root, wanted, question)? {
        earlier.examine(progress);
        for finding in earlier.report().findings {
            let path = earlier
                .project()
                .file(finding.span.file)
                .path
                .strip_prefix(&copy)?;
            let path = project.root.join(moves.get(path).unwrap_or(&path));
            entries.push(Entry::of(
                paths::relative(&project.root, &path),
                &earlier,
                &finding,
            ));
        }
    }
    let earlier = Baseline::new(project.root.join(&commit.id), entries);
    Ok((earlier.sift(analysis, report, &|_| true, &format!("`{reference}` had"))).len())
}

/// Writes the files for whose place in the work tree `is_wanted` holds.
fn copy_commit(commit: &Commit, copy: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Result<()> {
    // The copy is then a project of its own, wherever it lies.
    fs::create_dir_all(copy.join(".git"))?;
    let mut objects = commit.objects()?;
    for submodule in objects.extract_if(.., |object| object.kind == Kind::Submodule) {
        let inner = Commit {
            folder: commit.folder.join(&submodule.path),
            id: submodule.id,
        };
        // One that is not checked out has no findings, and one without that commit has only new ones.
        if inner.objects().is_ok() {
            copy_commit(&inner, &copy.join(submodule.path), is_wanted)?;
        }
    }
    objects.retain(|it| it.kind == Kind::Link || is_wanted(&commit.folder.join(&it.path)));
    let mut links: Vec<(String, PathBuf)> = Vec::new();
    commit.read(&objects, |object, bytes| {
        let path = copy.join(&object.path);
        fs::create_dir_all(path.parent().unwrap_or(copy))?;
        if object.kind == Kind::Link {
            let mut target = Vec::new();
            bytes.read_to_end(&mut target)?;
            links.push((String::from_utf8_lossy(&target).into_owned(), path));
            return Ok(());
        }
        io::copy(bytes, &mut File::create(path)?).map(drop)
    })?;
    // They come last, so that nothing is written through one.
    for (target, path) in links {
        link(Path::new(&target), &path, copy);
    }
    Ok(())
}

/// Lets the copy see the environments and ignored lock files, which no commit changes.
fn link_unversioned(commit: &Commit, copy: &Path, project: &Project) -> Result<()> {
    let ignored = commit
        .ignored()?
        .into_iter()
        .map(|it| project.root.join(it));
    for path in ignored
        .filter(|it| project::may_be_read(it))
        .chain(project.environments())
    {
        link(&path, &copy.join(path.strip_prefix(&project.root)?), copy);
    }
    Ok(())
}

/// Makes the link if it would lie in `copy`. Without it, findings can only look newer than they are.
fn link(target: &Path, path: &Path, copy: &Path) {
    let mut folders = path.ancestors().skip(1).take_while(|it| *it != copy);
    if !folders.any(Path::is_symlink) {
        let _ = symlink(target, path);
    }
}

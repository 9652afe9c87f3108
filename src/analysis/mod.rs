//! Runs the pipeline over a project. The command line and the server both go through this.
//!
//! It takes text and settings and returns data: it reads no file and knows nothing of the terminal.

mod report;
mod workers;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

pub(crate) use report::Report;
pub(crate) use workers::{guarded, on_workers};

use crate::baseline::Baseline;
use crate::config::Settings;
use crate::frontend::Program;
use crate::frontend::outline::DefId;
use crate::layer::Facts;
use crate::project::{FileId, Language, Problem, Project};
use crate::simulate::{self, Examined, Question};
use crate::tables::Tables;

/// A project, and what the simulation has found in it so far.
///
/// Call [`Analysis::examine`], then [`Analysis::report`]. After [`Analysis::set_text`], the next
/// `examine` redoes only the definitions that the edit can have changed.
pub(crate) struct Analysis {
    pub(crate) program: Program,
    question: Question,
    /// One for each file of the project.
    files: Vec<FileState>,
}

/// How one file is treated.
#[derive(Clone)]
pub(crate) struct Policy {
    pub(crate) coverage: Coverage,
    /// Its `#[cfg(test)]` items are checked too.
    pub(crate) includes_tests: bool,
    pub(crate) settings: Arc<Settings>,
    pub(crate) baseline: Option<Arc<Baseline>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Coverage {
    /// Excluded, or test code. It is read only when other code leads into it.
    Skipped,
    /// Outside the paths given. A finding here is reported if it involves a named file.
    Elsewhere,
    /// Inside a folder that was given.
    Reported,
    /// Given by name, so the findings that it is a related location of are reported too.
    Named,
}

/// How far a run has come, for another thread to watch.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub(crate) done: AtomicUsize,
    pub(crate) total: AtomicUsize,
}

struct FileState {
    policy: Policy,
    /// `None` until the file has been searched for candidates.
    definitions: Option<Vec<Definition>>,
    /// The search itself failed.
    fault: Option<Problem>,
}

struct Definition {
    id: DefId,
    /// `None` until it is examined, and again once an edit outdates it.
    examined: Option<Examined>,
}

impl Analysis {
    /// Takes one policy for each of the project's files.
    pub(crate) fn new(
        project: Project,
        tables: Arc<Tables>,
        policies: Vec<Policy>,
        mut question: Question,
    ) -> Self {
        // A client's own retries can pass a limit with no layer around them.
        question.bare_calls |= policies.iter().any(|it| it.settings.checks.has_limit());
        Self {
            program: Program::new(project, tables),
            question,
            files: policies.into_iter().map(FileState::new).collect(),
        }
    }

    /// Simulates every candidate definition that has no current result, on all cores.
    ///
    /// Files outside the paths given are examined too: a helper there may be misused here.
    pub(crate) fn examine(&mut self, progress: &Progress) {
        self.examine_until(progress, &|| false);
    }

    /// Starts on no further definition once `should_stop`. The next call goes on from there.
    pub(crate) fn examine_until(
        &mut self,
        progress: &Progress,
        should_stop: &(dyn Fn() -> bool + Sync),
    ) {
        let languages: Vec<_> = [Language::Python, Language::Rust]
            .into_iter()
            .filter(|language| self.reports_on(*language))
            .collect();
        let (program, question, files) = (&self.program, &self.question, &mut self.files);
        on_workers(|| {
            (files.par_iter_mut().enumerate())
                .filter(|(index, _)| languages.contains(&program.project.files[*index].language))
                .for_each(|(index, file)| file.search(program, FileId(index as u32), question));

            let mut pending: Vec<&mut Definition> = (files.iter_mut())
                .flat_map(|file| file.definitions.iter_mut().flatten())
                .filter(|definition| definition.examined.is_none())
                .collect();
            // The longest go first, one at a time, so that no core is left with a long tail.
            pending.sort_by_key(|definition| {
                let span = program.span(definition.id);
                Reverse(span.end - span.start)
            });
            progress.total.fetch_add(pending.len(), Ordering::Relaxed);
            pending.into_iter().par_bridge().for_each(|definition| {
                if should_stop() {
                    return;
                }
                definition.examined = Some(examine_guarded(program, definition.id, question));
                progress.done.fetch_add(1, Ordering::Relaxed);
            });
        });
    }

    /// Replaces a file's text or adds the file, and forgets the results that depended on it.
    /// `policy` is asked only about a new file. `None` if the file is not Python or Rust.
    pub(crate) fn set_text(
        &mut self,
        path: &Path,
        text: String,
        policy: impl FnOnce(&Project, FileId) -> Policy,
    ) -> Option<FileId> {
        let project = &mut self.program.project;
        let old_text = project.find(path).map(|id| project.file(id).text.clone());
        let id = project.set_text(path, text)?;
        self.program.refresh(id);
        let Some(old_text) = old_text else {
            self.files.push(FileState::new(policy(self.project(), id)));
            // Any import that did not resolve may do so now.
            self.files.iter_mut().for_each(FileState::forget);
            return Some(id);
        };

        self.files[id.0 as usize].forget();
        let new_text = self.program.text(id);
        let is_outdated = |examined: &mut Examined| {
            let is_mentioned = |name: &String| old_text.contains(name) || new_text.contains(name);
            examined.files.contains(&id)
                || examined.searched.iter().any(is_mentioned)
                || examined.problems.iter().any(|problem| problem.is_fatal)
        };
        for file in &mut self.files {
            for definition in file.definitions.iter_mut().flatten() {
                definition.examined.take_if(is_outdated);
            }
        }
        Some(id)
    }

    /// Reports on these files alone from now on, as far as they are checked at all.
    pub(crate) fn focus(&mut self, open: &[FileId]) {
        for (file, index) in self.files.iter_mut().zip(0..) {
            file.policy.coverage = match file.policy.coverage {
                Coverage::Skipped => Coverage::Skipped,
                _ if open.contains(&FileId(index)) => Coverage::Reported,
                _ => Coverage::Elsewhere,
            };
        }
    }

    /// The definition at an offset, with the calls of a client that have no layer around them.
    pub(crate) fn bare_calls_at(&self, file: FileId, offset: u32) -> Facts {
        let question = Question {
            bare_calls: true,
            ..self.question.clone()
        };
        let examine = |id| examine_guarded(&self.program, id, &question).facts;
        on_workers(|| self.program.def_at(file, offset).map(examine)).unwrap_or_default()
    }

    fn reports_on(&self, language: Language) -> bool {
        let mut files = self.files.iter().zip(&self.project().files);
        files.any(|(state, file)| {
            file.language == language && state.policy.coverage >= Coverage::Reported
        })
    }

    pub(crate) fn project(&self) -> &Project {
        &self.program.project
    }

    pub(crate) fn policy(&self, file: FileId) -> &Policy {
        &self.files[file.0 as usize].policy
    }

    pub(crate) fn policies(&self) -> impl Iterator<Item = (FileId, &Policy)> {
        (self.files.iter().zip(0..)).map(|(file, index)| (FileId(index), &file.policy))
    }

    /// In the order of the source, whichever thread found them.
    fn examined(&self) -> impl Iterator<Item = (DefId, &Examined)> {
        (self.files.iter())
            .flat_map(|file| file.definitions.iter().flatten())
            .filter_map(|definition| Some((definition.id, definition.examined.as_ref()?)))
    }

    pub(crate) fn facts(&self) -> Vec<&Facts> {
        self.examined().map(|(_, it)| &it.facts).collect()
    }
}

impl FileState {
    fn new(policy: Policy) -> Self {
        Self {
            policy,
            definitions: None,
            fault: None,
        }
    }

    fn forget(&mut self) {
        self.definitions = None;
        self.fault = None;
    }

    fn search(&mut self, program: &Program, id: FileId, question: &Question) {
        if self.definitions.is_some() || self.policy.coverage == Coverage::Skipped {
            return;
        }
        let found = guarded(|| simulate::candidates(program, id, question));
        if found.is_none() {
            let path = program.project.file(id).path.clone();
            self.fault = Some(fault(path, None, "this file"));
        }
        let wanted = (found.into_iter().flatten())
            .filter(|&id| self.policy.includes_tests || !program.def(id).is_test);
        self.definitions = Some(wanted.map(|id| Definition { id, examined: None }).collect());
    }
}

fn examine_guarded(program: &Program, id: DefId, question: &Question) -> Examined {
    guarded(|| simulate::examine(program, id, question)).unwrap_or_else(|| {
        let (project, def) = (&program.project, program.def(id));
        let path = project.file(id.file).path.clone();
        let line = project.position(id.file, def.start).line;
        Examined {
            problems: vec![fault(path, Some(line), &format!("`{}`", def.name))],
            ..Examined::default()
        }
    })
}

fn fault(path: PathBuf, line: Option<u32>, lost: &str) -> Problem {
    Problem {
        path,
        line,
        message: format!("internal fault, so {lost} was not checked (this is a bug in retrylint)"),
        is_fatal: true,
    }
}

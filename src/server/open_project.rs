//! One project that has documents open, kept in step with the buffers and the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};

use super::held::Held;
use super::session::{Event, Inbox};
use super::view::Documents;
use super::watch::Watcher;
use crate::analysis::{Analysis, Progress, Redo, Report};
use crate::baseline;
use crate::config::{self, Configs, Options, Source};
use crate::driver::Question;
use crate::finding::Finding;
use crate::fix;
use crate::project::{self, FileId};
use crate::suppression;
use crate::workspace::Workspace;

/// Past this many changed files, as on a branch switch, it is quicker to start afresh.
const MAX_SINGLE_UPDATES: usize = 16;

pub(super) struct OpenProject {
    /// The project's root, then the workspace folder if that is inside it. Or one lone file.
    anchors: Vec<PathBuf>,
    /// The last one that opened. It remembers the configs and baselines as they were then.
    workspace: Option<Workspace>,
    analysis: Option<Analysis>,
    /// `None` once an edit outdates it.
    report: Option<Report>,
    /// Why the config on disk is not in force.
    error: Option<String>,
    watcher: Option<Watcher>,
    needs_reading: bool,
    /// Some results were carried over an edit, or files that are not open have yet to be examined.
    pub(super) is_provisional: bool,
    /// The whole project has been examined since any of it was last read from disk.
    was_whole: bool,
    /// The files whose buffer, or text on disk, may differ from what the analysis has.
    touched: BTreeSet<PathBuf>,
    /// For each buffer, the edits that the analysis has not been given.
    pub(super) held: BTreeMap<PathBuf, Held>,
    read_at: SystemTime,
    pub(super) used_at: Instant,
}

impl OpenProject {
    pub(super) fn new(anchors: Vec<PathBuf>) -> Self {
        Self {
            anchors,
            workspace: None,
            analysis: None,
            report: None,
            error: None,
            watcher: None,
            needs_reading: true,
            is_provisional: false,
            was_whole: false,
            touched: BTreeSet::new(),
            held: BTreeMap::new(),
            read_at: SystemTime::now(),
            used_at: Instant::now(),
        }
    }

    /// A buffer was opened, changed or closed.
    pub(super) fn touch(&mut self, path: &Path) {
        if self.find(path).is_some() {
            self.touched.insert(path.to_owned());
        }
    }

    /// One of this project's own documents was opened.
    pub(super) fn admit(&mut self, path: &Path) {
        self.report = None;
        // It may be the first of its language.
        self.is_provisional = true;
        // A file that was there for the last walk, and is not in the project, was left out on purpose.
        let modified = path.metadata().and_then(|it| it.modified());
        let is_new = !modified.is_ok_and(|time| time < self.read_at);
        self.needs_reading |= is_new && self.find(path).is_none();
    }

    pub(super) fn changed_on_disk(&mut self, paths: Vec<PathBuf>) {
        let is_source = |path: &PathBuf| self.find(path).is_some();
        self.needs_reading |= paths.len() > MAX_SINGLE_UPDATES || !paths.iter().all(is_source);
        self.touched.extend(paths);
    }

    pub(super) fn look_at_disk(&mut self) {
        // A bad config may name a file that is missing, which no watcher knows of.
        self.needs_reading |= self.error.is_some();
        self.watcher.iter().for_each(Watcher::look_now);
    }

    /// Takes in what changed. Returns an error that the user has not been shown yet.
    pub(super) fn synchronise(&mut self, documents: &Documents, inbox: &Inbox) -> Option<String> {
        self.used_at = Instant::now();
        for path in std::mem::take(&mut self.touched) {
            self.needs_reading = self.needs_reading || self.update(&path, documents).is_none();
        }
        if !std::mem::take(&mut self.needs_reading) {
            return None;
        }
        let error = self.read(documents);
        let (anchors, inbox) = (self.anchors.clone(), inbox.clone());
        self.watcher = Some(Watcher::start(self.watched(), self.read_at, move |paths| {
            let anchors = anchors.clone();
            inbox.send(Event::DiskChanged { anchors, paths });
        }));
        let shown = std::mem::replace(&mut self.error, error.clone());
        error.filter(|error| Some(error) != shown.as_ref())
    }

    /// Brings the report on `open` up to date. False if it stopped short.
    pub(super) fn analyse(&mut self, open: &[&Path], redo: Redo, inbox: &Inbox) -> bool {
        let (progress, should_stop) = (inbox.progress(), &|| inbox.has_events());
        let files: Vec<_> = open.iter().filter_map(|path| self.find(path)).collect();
        let confirms = redo == Redo::Everything && self.is_provisional;
        if let Some(analysis) = &mut self.analysis
            && (confirms || self.report.is_none())
        {
            analysis.focus(&files);
            analysis.examine_until(redo, &progress, should_stop);
            if should_stop() {
                return false;
            }
            let report = baseline::report(analysis);
            // A comment looks unused until the code that leads to its finding has been examined.
            let is_unused = |finding: &Finding| finding.rule == suppression::UNUSED;
            if !confirms && !self.was_whole && report.findings.iter().any(is_unused) {
                return self.analyse(open, Redo::Everything, inbox);
            }
            self.report = Some(report);
        }
        self.is_provisional &= !confirms;
        self.was_whole |= confirms;
        true
    }

    /// An open file with every safe fix that stays within it, or `None` if there is none.
    pub(super) fn fixed_text(&mut self, path: &Path) -> Option<String> {
        let file = self
            .find(path)
            .filter(|_| self.held.get(path).is_none_or(Held::is_empty))?;
        let (analysis, report) = self.analysis.as_mut().zip(self.report.as_mut())?;
        let mut fixed = fix::apply_all(analysis, report, false, &mut |it| it.path == path);
        let original = fixed.originals.remove(&file)?;
        // The client is free not to apply it.
        let text = analysis.program.text(file).to_owned();
        analysis.set_text(file, original);
        analysis.examine_until(Redo::Outdated, &Progress::default(), &|| false);
        (*report, self.is_provisional) = (baseline::report(analysis), true);
        Some(text)
    }

    pub(super) fn results(&self) -> Option<(&Analysis, &Report)> {
        self.analysis.as_ref().zip(self.report.as_ref())
    }

    fn find(&self, path: &Path) -> Option<FileId> {
        self.analysis.as_ref()?.project().find(path)
    }

    /// `None` if the file is gone or can no longer be read.
    fn update(&mut self, path: &Path, documents: &Documents) -> Option<()> {
        let (file, analysis) = (self.find(path)?, self.analysis.as_mut()?);
        let known = analysis.project().file(file);
        self.held.remove(path);
        let text = match documents.get(path) {
            Some(open) if open.is_edited => {
                let buffer = open.text.strip_prefix('\u{feff}').unwrap_or(&open.text);
                let (text, held) = Held::split(known.text(), buffer, known.language);
                self.held.insert(path.to_owned(), held);
                text
            }
            Some(open) => open.text.clone(),
            None => known.text_on_disk()?,
        };
        if text != known.text() {
            analysis.set_text(file, text);
            self.was_whole &= documents.contains_key(path);
            self.is_provisional = true;
            self.report = None;
        }
        Some(())
    }

    /// Opens the project under the config on disk, else the last good one, else none.
    fn read(&mut self, documents: &Documents) -> Option<String> {
        self.read_at = SystemTime::now();
        self.held.clear();
        self.is_provisional = true;
        self.was_whole = false;
        self.report = None;
        let overlay: Vec<_> = (documents.iter())
            .map(|(path, open)| (path.clone(), open.text.clone()))
            .collect();
        let error = self
            .open(self.new_workspace(Source::Nearest), &overlay)
            .err()?;
        let last_good = self.workspace.take().context("no config has opened yet");
        let in_force = match self.open(last_good, &overlay) {
            Ok(()) => "the last good settings stay in force",
            Err(_) => {
                self.analysis = None;
                let _ = self.open(self.new_workspace(Source::Isolated), &overlay);
                self.workspace = None;
                "the default settings are in force"
            }
        };
        // A folder that was deleted is no news to the one who deleted it.
        (self.analysis.is_some()).then(|| format!("retrylint: {error:#} ({in_force})"))
    }

    fn open(&mut self, workspace: Result<Workspace>, overlay: &[(PathBuf, String)]) -> Result<()> {
        let mut workspace = workspace?;
        self.analysis = workspace.open(overlay, &Question::default())?.pop();
        self.workspace = Some(workspace);
        Ok(())
    }

    fn new_workspace(&self, source: Source) -> Result<Workspace> {
        let last = self.anchors.last().context("a project has an anchor")?;
        let lone_folder = last.parent().filter(|_| !last.is_dir());
        let options = Options {
            // Opening a file does not name it: the editor shows what a full run would.
            force_exclude: lone_folder.map(|_| true),
            ..Options::default()
        };
        let configs = Configs::new(lone_folder.unwrap_or(last).to_owned(), source, options)?;
        let mut workspace = Workspace::new(configs, self.anchors.clone());
        workspace.is_long_lived = true;
        Ok(workspace)
    }

    fn watched(&self) -> Vec<PathBuf> {
        let mut paths = BTreeSet::from_iter(self.anchors.iter().cloned());
        let Some(analysis) = &self.analysis else {
            return paths.into_iter().collect();
        };
        let project = analysis.project();
        paths.extend(project.consulted.iter().cloned());
        paths.extend(project.problems.iter().map(|it| it.path.clone()));
        paths.extend(project.files.iter().map(|it| it.path.clone()));
        let above = project.root.ancestors();
        paths.extend(above.flat_map(|folder| config::FILE_NAMES.map(|name| folder.join(name))));
        paths.insert(project.root.join(crate::baseline::DEFAULT_NAME));
        // A config that is not in force may name the file that is at fault.
        let newest = self.new_workspace(Source::Nearest).ok();
        let newest = newest.and_then(|it| it.configs.for_folder(&project.root).ok());
        let in_force = analysis.policies().map(|(_, policy)| &policy.settings);
        for settings in in_force.chain(&newest) {
            paths.extend(settings.baseline.iter().chain(&settings.tables).cloned());
            paths.extend(settings.gateways.iter().filter_map(|it| it.file()).cloned());
        }
        paths.into_iter().collect()
    }
}

/// What to open so that `file` gets the findings of a full run in its workspace folder or project.
pub(super) fn anchors(file: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
    let around = folders.iter().filter(|folder| file.starts_with(folder));
    let folder = around.max_by_key(|folder| folder.as_os_str().len());
    project::paths_to_open(file, folder.map(PathBuf::as_path))
}

//! Finds the config that governs each file, and merges it with the command line.

mod file;
mod gateway;
mod litellm;
mod options;
mod patterns;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use anyhow::{Result, anyhow};
use rustc_hash::FxHashMap;

use crate::paths;
use crate::tables::Tables;
pub(crate) use file::NAMES as FILE_NAMES;
pub(crate) use gateway::Gateway;
pub(crate) use options::{
    FailOn, Options, RuleSelector, Seconds, advice_on_unknown_rule, find_rule, schema,
};
pub(crate) use patterns::Pattern;
pub(crate) use settings::{Checks, Settings};

/// The settings of every folder, each looked up once.
pub(crate) struct Configs {
    /// The working directory, or an editor's workspace folder.
    directory: PathBuf,
    source: Source,
    overrides: Options,
    /// The settings where no config file is found.
    defaults: Arc<Settings>,
    folders: RwLock<FxHashMap<PathBuf, Arc<Folder>>>,
    any_includes_tests: AtomicBool,
}

/// Where config comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// The nearest config file in or above each file's folder.
    Nearest,
    /// This file, for everything.
    File(PathBuf),
    /// No config file.
    Isolated,
}

struct Folder {
    /// A bad config is an error only once a file that it governs is checked.
    settings: Result<Arc<Settings>, String>,
    /// The nearest excluded folder at or above this one.
    excluded_at: Option<PathBuf>,
}

impl Configs {
    /// Paths in `overrides`, and in a config that is given by name, start from `directory`.
    pub(crate) fn new(directory: PathBuf, source: Source, overrides: Options) -> Result<Self> {
        let options = match &source {
            Source::File(path) => file::read_named(&directory.join(path), &directory)?,
            Source::Nearest | Source::Isolated => Options::default(),
        };
        let defaults = Settings::new(&options, &directory, &overrides, &directory)?;
        Ok(Self {
            directory,
            source,
            overrides,
            any_includes_tests: AtomicBool::new(defaults.include_tests),
            defaults: Arc::new(defaults),
            folders: RwLock::default(),
        })
    }

    pub(crate) fn for_file(&self, path: &Path) -> Result<Arc<Settings>> {
        self.for_folder(path.parent().unwrap_or(path))
    }

    pub(crate) fn for_folder(&self, path: &Path) -> Result<Arc<Settings>> {
        (self.folder(path).settings.clone()).map_err(|message| anyhow!(message))
    }

    /// The path itself if it is excluded, else the nearest excluded folder above it.
    pub(crate) fn excluded_at(&self, path: &Path) -> Option<PathBuf> {
        let parent = self.folder(path.parent()?);
        if parent.settings.as_ref().is_ok_and(|it| it.excludes(path)) {
            return Some(path.to_owned());
        }
        parent.excluded_at.clone()
    }

    /// The built-in tables with a team's own on top. An error gives its path from the directory.
    pub(crate) fn tables(&self, files: &[PathBuf]) -> Result<Tables> {
        Tables::with_files(files).map_err(|mut error| {
            error.path = paths::relative(&self.directory, &error.path).into();
            error.into()
        })
    }

    /// Whether any config that was read so far asks for test code.
    pub(crate) fn any_includes_tests(&self) -> bool {
        self.any_includes_tests.load(Ordering::Relaxed)
    }

    pub(crate) fn defaults(&self) -> Arc<Settings> {
        Arc::clone(&self.defaults)
    }

    pub(crate) fn directory(&self) -> &Path {
        &self.directory
    }

    pub(crate) fn is_isolated(&self) -> bool {
        self.source == Source::Isolated
    }

    fn folder(&self, path: &Path) -> Arc<Folder> {
        let folders = self.folders.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = folders.get(path) {
            return Arc::clone(known);
        }
        drop(folders);
        let folder = Arc::new(self.look_up(path));
        let mut folders = self.folders.write().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(folders.entry(path.to_owned()).or_insert(folder))
    }

    fn look_up(&self, path: &Path) -> Folder {
        let Some(own) = self.read_in(path).transpose() else {
            let inherited = path.parent().map(|it| self.folder(it).settings.clone());
            return Folder {
                settings: inherited.unwrap_or_else(|| Ok(self.defaults())),
                excluded_at: self.excluded_at(path),
            };
        };
        // An outer config can exclude a folder that has its own, but only in a run from further out.
        let is_nested = path != self.directory && path.starts_with(&self.directory);
        Folder {
            settings: own.map_err(|error| format!("{error:#}")),
            excluded_at: is_nested.then(|| self.excluded_at(path)).flatten(),
        }
    }

    fn read_in(&self, folder: &Path) -> Result<Option<Arc<Settings>>> {
        if self.source != Source::Nearest {
            return Ok(None);
        }
        let Some(options) = file::read_in(folder, &self.directory)? else {
            return Ok(None);
        };
        let settings = Settings::new(&options, folder, &self.overrides, &self.directory)?;
        (self.any_includes_tests).fetch_or(settings.include_tests, Ordering::Relaxed);
        Ok(Some(Arc::new(settings)))
    }
}

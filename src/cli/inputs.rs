//! The arguments that say what to read and under which config, which the commands share.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};

use super::{Status, terminal};
use crate::analysis::Analysis;
use crate::config::{Configs, Options, Pattern, Source};
use crate::driver::Question;
use crate::finding::Severity;
use crate::output::summary;
use crate::paths;
use crate::project::{Language, Problem};
use crate::tables::Tables;
use crate::workspace::Workspace;

/// Far above any source file. It keeps an endless pipe from filling the memory.
const MAX_STDIN_BYTES: u64 = 256 << 20;

#[derive(Default, clap::Args)]
pub(super) struct Inputs {
    /// Where to report: files, folders, or `-` for Python on standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Files and folders not to check, in place of the config's
    #[arg(
        long,
        value_name = "GLOB",
        value_delimiter = ',',
        help_heading = "Files"
    )]
    exclude: Option<Vec<Pattern>>,
    /// More files and folders not to check
    #[arg(
        long,
        value_name = "GLOB",
        value_delimiter = ',',
        help_heading = "Files"
    )]
    extend_exclude: Option<Vec<Pattern>>,
    /// Apply the excludes, and skip test code, even for a path that is named
    #[arg(long, help_heading = "Files")]
    force_exclude: bool,
    /// Check test code too
    #[arg(long, help_heading = "Files")]
    include_tests: bool,
    /// Read this file's text from standard input
    #[arg(long, value_name = "PATH", help_heading = "Files")]
    stdin_filename: Option<PathBuf>,
    /// Give exit status 2 when a file, a manifest or needed code cannot be read
    #[arg(long, help_heading = "Files")]
    strict: bool,
    #[command(flatten)]
    config: ConfigArgs,
    #[arg(skip)]
    stdin: OnceLock<String>,
}

#[derive(Default, clap::Args)]
pub(super) struct ConfigArgs {
    /// Use this config file for everything, in place of the nearest one
    #[arg(long, value_name = "FILE", help_heading = "Config")]
    config: Option<PathBuf>,
    /// Use no config file
    #[arg(long, conflicts_with = "config", help_heading = "Config")]
    isolated: bool,
}

impl Inputs {
    pub(super) fn of_file(path: PathBuf, config: ConfigArgs) -> Self {
        Self {
            paths: vec![path],
            config,
            ..Self::default()
        }
    }

    /// `flags` holds the calling command's own settings.
    pub(super) fn workspace(&self, flags: Options) -> Result<Workspace> {
        let configs = self.config.configs(Options {
            exclude: self.exclude.clone(),
            extend_exclude: self.extend_exclude.clone(),
            force_exclude: self.force_exclude.then_some(true),
            include_tests: self.include_tests.then_some(true),
            strict: self.strict.then_some(true),
            ..flags
        })?;
        let absolute = |path: &Path| paths::absolute(configs.directory(), path);
        let paths = match self.stdin_name() {
            Some(name) => vec![absolute(self.check_stdin_name(name)?)],
            None if self.paths.is_empty() => vec![configs.directory().to_owned()],
            None => {
                self.paths.iter().try_for_each(|path| check_exists(path))?;
                self.paths.iter().map(|path| absolute(path)).collect()
            }
        };
        Ok(Workspace::new(configs, paths))
    }

    /// Reads the projects and simulates them.
    pub(super) fn examine(
        &self,
        workspace: &mut Workspace,
        question: &Question,
    ) -> Result<Vec<Analysis>> {
        let mut overlay = Vec::new();
        if let Some(name) = self.stdin_name() {
            let path = paths::absolute(workspace.configs.directory(), name);
            let text = read_stdin()?;
            overlay.push((path, self.stdin.get_or_init(|| text).clone()));
        }
        terminal::with_progress(|progress| {
            let mut analyses = workspace.open(&overlay, question)?;
            for analysis in &mut analyses {
                analysis.examine(progress);
                workspace.keep(analysis);
            }
            Ok(analyses)
        })
    }

    /// The file that standard input stands in for, if it is to be read.
    pub(super) fn stdin_name(&self) -> Option<&Path> {
        let has_dash = self.paths.iter().any(|path| path == "-");
        (self.stdin_filename.as_deref()).or(has_dash.then_some(Path::new("<stdin>.py")))
    }

    /// What standard input held, once it has been read.
    pub(super) fn stdin_text(&self) -> Option<&str> {
        self.stdin.get().map(String::as_str)
    }

    fn check_stdin_name<'a>(&self, name: &'a Path) -> Result<&'a Path> {
        ensure!(
            self.paths.iter().all(|path| path == "-" || path == name),
            "standard input is checked alone; leave out the other paths"
        );
        ensure!(
            Language::of(name).is_some() || name.is_file(),
            "`--stdin-filename` needs a name that ends in .py, .ipynb or .rs"
        );
        Ok(name)
    }
}

impl ConfigArgs {
    /// The built-in tables, with those of the working directory's config on top.
    pub(super) fn tables(&self) -> Result<Tables> {
        let configs = self.configs(Options::default())?;
        let settings = configs.for_folder(configs.directory())?;
        configs.tables(&settings.tables)
    }

    fn configs(&self, flags: Options) -> Result<Configs> {
        let directory = std::env::current_dir().context("cannot find the working directory")?;
        let source = match &self.config {
            Some(path) => Source::File(paths::absolute(&directory, path)),
            None if self.isolated => Source::Isolated,
            None => Source::Nearest,
        };
        Configs::new(directory, source, flags)
    }
}

/// Shows the problems on standard error, and says what they mean for the run.
pub(super) fn report_problems<'a>(
    configs: &Configs,
    problems: impl IntoIterator<Item = &'a Problem>,
) -> Status {
    let mut status = Status::Clean;
    for problem in problems {
        let settings = (configs.for_file(&problem.path)).unwrap_or_else(|_| configs.defaults());
        let is_error = problem.is_error() || settings.strict;
        terminal::say(&summary::problem(problem, configs.directory(), is_error));
        if problem.is_fatal || settings.strict {
            status = Status::Untrusted;
        } else if is_error && settings.fail_on.is_met_by(Severity::Error) {
            status = status.max(Status::Findings);
        }
    }
    status
}

fn check_exists(path: &Path) -> Result<()> {
    match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!("{}: no such file or folder", path.display())
        }
        found => found.map(drop).with_context(|| path.display().to_string()),
    }
}

fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    let mut stdin = io::stdin().take(MAX_STDIN_BYTES);
    (stdin.read_to_end(&mut bytes)).context("cannot read standard input")?;
    ensure!(
        stdin.limit() > 0,
        "standard input is over {} MiB",
        MAX_STDIN_BYTES >> 20
    );
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !is_damaged,
        "standard input is not UTF-8; convert it, or name the file instead"
    );
    // The mark stays, so that fixed text is printed with it.
    let is_marked = encoding == encoding_rs::UTF_8 && bytes.starts_with("\u{feff}".as_bytes());
    Ok(format!("{}{text}", if is_marked { "\u{feff}" } else { "" }))
}

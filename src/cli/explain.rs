//! `retrylint explain`.

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::inputs::{ConfigArgs, Inputs};
use super::terminal;
use crate::config::Options;
use crate::driver::Question;
use crate::output::explanation;
use crate::paths;
use crate::workspace::BaselineUse;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A line of a loop, a decorator or a call, such as app/llm.py:42
    #[arg(value_name = "FILE:LINE", value_parser = parse_place)]
    place: (PathBuf, u32),

    /// Also list the calls that were skipped for having no effect, and every caller that was run
    #[arg(long, short)]
    verbose: bool,

    #[command(flatten)]
    config: ConfigArgs,
}

pub(super) fn run(
    Args {
        place: (path, line),
        verbose,
        config,
    }: Args,
) -> Result<()> {
    let inputs = Inputs::of_file(path.clone(), config);
    let mut workspace = inputs.workspace(Options::default())?;
    workspace.baseline_use = BaselineUse::Ignore;
    let analyses = ManuallyDrop::new(inputs.examine(&mut workspace, &Question::default())?);
    let directory = workspace.configs.directory();
    let (absolute, shown) = (paths::absolute(directory, &path), path.display());
    let (analysis, file) = (analyses
        .iter()
        .find_map(|analysis| Some((analysis, analysis.project().find(&absolute)?))))
    .with_context(|| format!("{shown}: not a Python or Rust file that could be read"))?;
    let story = analysis
        .story(file, line)
        .with_context(|| format!("{shown} has no line {line}"))?;
    terminal::print(&explanation::render(analysis, &story, directory, verbose))
}

/// A column may follow, as in the places that `check` prints.
fn parse_place(text: &str) -> Result<(PathBuf, u32), &'static str> {
    let split = |text| {
        str::rsplit_once(text, ':').and_then(|(path, line)| Some((path, line.parse().ok()?)))
    };
    let place = split(text).map(|place| split(place.0).unwrap_or(place));
    let (path, line) = place
        .filter(|(_, line)| *line > 0)
        .ok_or("expected a file and a line, such as app.py:12")?;
    Ok((path.into(), line))
}

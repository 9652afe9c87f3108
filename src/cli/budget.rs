//! `retrylint budget`.

use std::path::PathBuf;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::call_paths::{Selection, parse_failure};
use super::inputs::report_problems;
use super::{Status, terminal};
use crate::analysis::Analysis;
use crate::driver::FailureChoice;
use crate::output::budget::{self, Format};
use crate::output::counted;

/// The failure that a call with no retries is shown on.
const RATE_LIMIT: FailureChoice = FailureChoice::Status(429, None);

#[derive(clap::Args)]
pub(super) struct Args {
    /// How to show the call paths
    #[arg(long, alias = "output-format", value_enum, default_value_t)]
    format: Format,
    /// Write the call paths to this file, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output_file: Option<PathBuf>,
    /// Assume that every request fails this way: 500, 429:insufficient_quota, connection or timeout
    /// [default: each path's worst failure]
    #[arg(long, value_name = "FAILURE", value_parser = parse_failure)]
    on: Option<FailureChoice>,
    /// Also list the LLM calls that nothing retries
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    selection: Selection,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let (selection, on) = (&args.selection, args.on.as_ref());
    let mut workspace = selection.workspace()?;
    let analyses = selection.examine(&mut workspace, on, args.all && on.is_some())?;
    // The simulation keeps a call with no retries only when it is asked about one failure.
    let with_plain_calls = match args.all && on.is_none() {
        true => selection.examine(&mut workspace, Some(&RATE_LIMIT), true)?,
        false => &[],
    };
    let directory = workspace.configs.directory();
    let problems: Vec<_> = analyses.iter().flat_map(Analysis::problems).collect();
    let status = report_problems(&workspace.configs, &problems);

    let mut budgets = Vec::new();
    for (index, analysis) in analyses.iter().enumerate() {
        let paths = selection.budgets(analysis, on, directory, Some)?;
        let mut listed: FxHashSet<_> = paths.iter().map(|it| it.path.usage.request.site).collect();
        budgets.extend(paths);
        if let Some(analysis) = with_plain_calls.get(index) {
            let mut calls = selection.budgets(analysis, None, directory, Some)?;
            calls.retain(|it| {
                let request = &it.path.usage.request;
                request.target.is_llm() && listed.insert(request.site)
            });
            budgets.extend(calls);
        }
    }
    budgets.sort_by(|left, right| left.path.worst_first(&right.path));
    let text = budget::render(args.format, &budgets, &problems, directory);
    terminal::deliver(
        &text,
        args.format == Format::Text,
        args.output_file.as_deref(),
    )?;

    let files = analyses.iter().map(Analysis::reported_files).sum();
    let (files, paths) = (counted(files, "file"), counted(budgets.len(), "call path"));
    let kind = if args.all { "" } else { " with retries" };
    terminal::say(&format!("checked {files}: {paths}{kind}"));
    Ok(status.of_report())
}

//! `retrylint budget`.

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use anyhow::Result;

use super::inputs::{Inputs, report_problems};
use super::{Status, terminal};
use crate::analysis::Analysis;
use crate::config::Options;
use crate::output::budget::{self, Budget, Format};
use crate::output::counted;
use crate::simulate::{FailureChoice, Question};
use crate::workspace::BaselineUse;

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
    #[command(flatten)]
    inputs: Inputs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let question = Question {
        takes_everything: false,
        bare_calls: true,
        only: args.on.clone(),
    };
    let mut workspace = args.inputs.workspace(Options::default())?;
    workspace.baseline_use = BaselineUse::Ignore;
    // The process is about to end, which frees all this far sooner than dropping it would.
    let analyses = ManuallyDrop::new(args.inputs.examine(&mut workspace, &question)?);
    let directory = workspace.configs.directory();
    let problems: Vec<_> = analyses.iter().flat_map(Analysis::problems).collect();
    let status = report_problems(&workspace.configs, &problems);

    let mut budgets = Vec::new();
    for analysis in analyses.iter() {
        budgets.extend(analysis.call_paths().into_iter().map(|path| Budget {
            path,
            project: analysis.project(),
            directory,
        }));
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
    terminal::say(&format!("checked {files}: {paths} with retries"));
    Ok(status.of_report())
}

fn parse_failure(text: &str) -> Result<FailureChoice, &'static str> {
    let (name, code) = text.split_once(':').unzip();
    match (name.unwrap_or(text).trim().parse(), code.map(str::trim)) {
        (Ok(status @ 400..=599), code) if code != Some("") => {
            Ok(FailureChoice::Status(status, code.map(str::to_owned)))
        }
        _ if text.eq_ignore_ascii_case("connection") => Ok(FailureChoice::Connection),
        _ if text.eq_ignore_ascii_case("timeout") => Ok(FailureChoice::Timeout),
        _ => Err("expected a status from 400 to 599, STATUS:CODE, `connection` or `timeout`"),
    }
}

//! `retrylint outage`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Result;
use clap::value_parser;

use super::call_paths::{Selection, parse_failure};
use super::inputs::report_problems;
use super::{Status, terminal};
use crate::analysis::Analysis;
use crate::driver::{FailureChoice, Question};
use crate::outage::{self, Outage};
use crate::output::counted;
use crate::output::outage::{Format, Replay, Row};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(super) struct Args {
    /// How every request fails: 429, 429:insufficient_quota, connection or timeout
    /// [default: the provider's overload]
    #[arg(long, value_name = "FAILURE", value_parser = parse_failure)]
    on: Option<FailureChoice>,
    /// How many workers run each call path, up to a million
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u64).range(1..=1_000_000))]
    workers: u64,
    /// How long the outage lasts, up to a day
    #[arg(long, value_name = "M", default_value_t = 10.0, value_parser = within(0.01..=1440.0))]
    minutes: f64,
    /// How long a request takes to be refused
    #[arg(long, value_name = "SECONDS", default_value_t = 0.01, value_parser = within(0.001..=600.0))]
    latency: f64,
    /// Where the random pauses start from
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// How to show the outage
    #[arg(long, alias = "output-format", value_enum, default_value_t)]
    format: Format,
    /// Write it to this file, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output_file: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let (selection, on) = (&args.selection, args.on.as_ref());
    let mut workspace = selection.workspace()?;
    let analyses = selection.examine(&mut workspace, on, false)?;
    // The rules must see every failure, so the findings come from a run of their own.
    let checked = match args.format {
        Format::Html => selection
            .inputs
            .examine(&mut workspace, &Question::default())?,
        Format::Text | Format::Json => Vec::new(),
    };
    let findings: Vec<_> = checked.iter().map(|it| it.report().findings).collect();
    let directory = workspace.configs.directory();
    let problems: Vec<_> = analyses.iter().flat_map(Analysis::problems).collect();
    let status = report_problems(&workspace.configs, &problems);

    let outage = Outage {
        workers: args.workers,
        seconds: args.minutes * 60.0,
        seed: args.seed,
        latency: args.latency,
    };
    let mut rows = Vec::new();
    for (index, analysis) in analyses.iter().enumerate() {
        let adjust = |path| {
            if on.is_some() {
                Some(path)
            } else {
                outage::on_overload(path)
            }
        };
        let budgets = selection.budgets(analysis, on, directory, adjust)?;
        let compared = outage.compare(budgets.iter().map(|it| it.path));
        let findings = findings.get(index).map_or(&[][..], Vec::as_slice);
        let each = budgets.into_iter().zip(compared);
        rows.extend(each.map(|(budget, loads)| Row {
            budget,
            loads,
            findings,
        }));
    }
    let (files, paths) = (
        analyses.iter().map(Analysis::reported_files).sum(),
        rows.len(),
    );
    let unknown = rows.iter().filter(|row| row.loads.written.is_err()).count();
    let text = Replay::new(outage, rows, &problems, directory).render(args.format)?;
    terminal::deliver(
        &text,
        args.format == Format::Text,
        args.output_file.as_deref(),
    )?;
    let (files, paths) = (counted(files, "file"), counted(paths, "call path"));
    terminal::say(&format!(
        "checked {files}: {paths} ({unknown} with a count or pause that cannot be seen)"
    ));
    Ok(status.of_report())
}

fn within(range: RangeInclusive<f64>) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| {
            format!(
                "expected a number from {} to {}",
                range.start(),
                range.end()
            )
        })
    }
}

//! `retrylint check`.

use std::mem::ManuallyDrop;
use std::num::NonZeroU64;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::NonEmptyStringValueParser;

use super::fix::{self, Changes};
use super::inputs::{Inputs, report_problems};
use super::{Status, terminal, write_baseline};
use crate::analysis::{Analysis, Report};
use crate::baseline;
use crate::config::{FailOn, Options, RuleSelector, Seconds};
use crate::driver::Question;
use crate::output::{self, Format, Results, counted, printable, summary};
use crate::since;
use crate::workspace::BaselineUse;

#[derive(clap::Args)]
pub(super) struct Args {
    /// How to show the findings
    #[arg(long, alias = "output-format", value_enum, default_value_t)]
    format: Format,
    /// Write the findings to this file, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output_file: Option<PathBuf>,
    /// Show only how many findings each rule has
    #[arg(long)]
    statistics: bool,
    /// The lowest severity that gives exit status 1 [default: warning]
    #[arg(long, value_enum, value_name = "SEVERITY")]
    fail_on: Option<FailOn>,
    /// List the retry layers that were not followed to a known request, and stale baseline entries
    #[arg(long, short)]
    verbose: bool,
    /// Leave out the closing line
    #[arg(long, short, conflicts_with = "verbose")]
    quiet: bool,
    /// The rules to run, in place of the config's; `ALL` is every rule
    #[arg(
        long,
        value_name = "RULE",
        value_delimiter = ',',
        help_heading = "Rules"
    )]
    select: Option<Vec<RuleSelector>>,
    /// Rules to run as well
    #[arg(
        long,
        value_name = "RULE",
        value_delimiter = ',',
        help_heading = "Rules"
    )]
    extend_select: Option<Vec<RuleSelector>>,
    /// Rules not to run
    #[arg(
        long,
        value_name = "RULE",
        value_delimiter = ',',
        help_heading = "Rules"
    )]
    ignore: Option<Vec<RuleSelector>>,
    /// The most requests that one call may send
    #[arg(long, value_name = "COUNT", help_heading = "Rules")]
    max_requests: Option<NonZeroU64>,
    /// The most seconds that one call may take
    #[arg(long, value_name = "SECONDS", help_heading = "Rules")]
    max_seconds: Option<Seconds>,
    /// Count a suppression comment only if it gives a reason
    #[arg(long, help_heading = "Rules")]
    require_reason: bool,
    /// The findings that do not fail a run [default: retrylint-baseline.json at the project's root]
    #[arg(long, value_name = "FILE", help_heading = "Baseline")]
    baseline: Option<PathBuf>,
    /// Put every finding in the baseline, and drop its stale entries
    #[arg(long, help_heading = "Baseline")]
    write_baseline: bool,
    /// Report the findings that the baseline covers too
    #[arg(long, conflicts_with_all = ["baseline", "write_baseline"], help_heading = "Baseline")]
    no_baseline: bool,
    /// Report only what is new, or sends more requests, since HEAD parted from this commit
    #[arg(
        long,
        value_name = "GIT_REF",
        value_parser = NonEmptyStringValueParser::new(),
        conflicts_with_all = ["write_baseline", "fix", "diff"],
        help_heading = "Baseline"
    )]
    since: Option<String>,
    /// Neither read nor write the results in .retrylint_cache
    #[arg(long, help_heading = "Files")]
    no_cache: bool,
    /// Simulate every function, to test that picking candidates loses no finding
    #[arg(long, hide = true)]
    exhaustive: bool,
    #[command(flatten)]
    fixing: fix::Args,
    #[command(flatten)]
    inputs: Inputs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    ensure!(
        !args.statistics || args.format.is_for_people() || args.format == Format::Json,
        "`--statistics` gives a table or JSON, and no other format"
    );
    ensure!(
        !args.write_baseline || args.inputs.stdin_name().is_none(),
        "a baseline cannot be written from standard input"
    );
    let mut workspace = args.inputs.workspace(args.options())?;
    workspace.baseline_use = args.baseline_use();
    workspace.uses_cache = !args.no_cache;
    let question = Question {
        takes_everything: args.exhaustive,
        ..Question::default()
    };
    let analyses = args.inputs.examine(&mut workspace, &question)?;
    let with_reports = analyses.into_iter().map(|analysis| {
        let report = baseline::report(&analysis);
        (analysis, report)
    });
    // The process is about to end, which frees all this far sooner than dropping it would.
    let mut projects = ManuallyDrop::new(with_reports.collect::<Vec<_>>());
    let directory = &workspace.configs.directory().to_owned();

    let problems = projects.iter().flat_map(|(_, report)| &report.problems);
    let status = report_problems(&workspace.configs, problems);
    let is_narrowed = args.select.is_some() || args.ignore.is_some();
    if args.write_baseline {
        ensure!(
            status != Status::Untrusted,
            "the baseline was not written: the run is incomplete"
        );
        write_baseline::run(&mut projects, directory, is_narrowed)?;
    }
    if !args.write_baseline && !args.quiet {
        let stale = baseline::stale(&projects, is_narrowed);
        summary::stale(&stale, directory, args.verbose).for_each(|line| terminal::say(&line));
    }
    if let Some(reference) = &args.since {
        let known = terminal::with_progress(|progress| {
            let each = |it| since::keep_worse(reference, &mut workspace, it, &question, progress);
            projects.iter_mut().map(each).sum::<Result<usize>>()
        })?;
        let (known, reference) = (counted(known, "finding"), printable(reference));
        args.say(&format!("left out {known} that `{reference}` had"));
    }
    if args.fixing.fix || args.fixing.diff {
        ensure!(
            status != Status::Untrusted,
            "nothing was fixed: the run is incomplete"
        );
        let is_from_stdin = args.inputs.stdin_name().is_some();
        let changes = Changes::work_out(&args.fixing, &mut projects, directory, is_from_stdin);
        if args.fixing.diff {
            terminal::deliver(&changes.diff(), false, args.output_file.as_deref())?;
            args.say(&format!("would apply {}", changes.summary()));
            return Ok(if changes.is_empty() {
                status
            } else {
                Status::Findings
            });
        }
        if let Some(read) = args.inputs.stdin_text() {
            // Standard output is the fixed text, as editors expect of a filter.
            terminal::deliver(&changes.in_place_of(read), false, None)?;
            return Ok(projects.iter().map(verdict).fold(status, Status::max));
        }
        ensure!(changes.save() == Status::Clean, "not every fix was applied");
        args.say(&format!("applied {}", changes.summary()));
    }
    if args.shows_fixes() {
        for (analysis, report) in projects.iter_mut() {
            crate::fix::attach(analysis, report);
        }
    }
    args.show(&Results {
        directory,
        projects: &projects,
    })?;
    Ok(projects.iter().map(verdict).fold(status, Status::max))
}

fn verdict((analysis, report): &(Analysis, Report)) -> Status {
    let fails = report.findings.iter().any(|finding| {
        let settings = &analysis.policy(finding.span.file).settings;
        settings.fail_on.is_met_by(finding.severity)
    });
    if fails {
        Status::Findings
    } else {
        Status::Clean
    }
}

impl Args {
    fn options(&self) -> Options {
        Options {
            select: self.select.clone(),
            extend_select: self.extend_select.clone(),
            ignore: self.ignore.clone(),
            max_requests: self.max_requests,
            max_seconds: self.max_seconds,
            require_reason: self.require_reason.then_some(true),
            baseline: self.baseline.clone(),
            fail_on: self.fail_on,
            ..Options::default()
        }
    }

    fn baseline_use(&self) -> BaselineUse {
        match (self.write_baseline, self.no_baseline) {
            (true, _) => BaselineUse::Write,
            (_, true) => BaselineUse::Ignore,
            _ => BaselineUse::Read,
        }
    }

    fn shows_fixes(&self) -> bool {
        self.fixing.fix || self.fixing.unsafe_fixes || self.format == Format::Json
    }

    fn say(&self, line: &str) {
        if !self.quiet {
            terminal::say(line);
        }
    }

    fn show(&self, results: &Results) -> Result<()> {
        let text = if self.statistics {
            output::statistics(self.format, results)
        } else {
            output::render(self.format, results)
        };
        terminal::deliver(
            &text,
            self.format.is_for_people(),
            self.output_file.as_deref(),
        )?;
        if self.verbose {
            summary::unfollowed(results).for_each(|line| terminal::say(&line));
        }
        self.say(&summary::closing(results));
        Ok(())
    }
}

//! The command line.

mod budget;
mod call_paths;
mod check;
pub(crate) mod classify;
mod explain;
mod fix;
mod inputs;
mod outage;
mod rule;
mod terminal;
mod write_baseline;

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{CommandFactory, Parser, Subcommand};

use crate::analysis::guarded;
use crate::config;
use crate::output::summary;

/// Finds retry misuse in Python and Rust code that calls LLM and HTTP APIs.
#[derive(Parser)]
#[command(name = "retrylint", version, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUS: &str =
    "Exit status: 0 clean, 1 findings or code that cannot be read, 2 the run is not to be trusted.";

#[derive(Subcommand)]
enum Command {
    /// Report retry misuse
    #[command(after_help = EXIT_STATUS)]
    Check(Box<check::Args>),
    /// Show the worst-case requests and time of each call path that has retries
    Budget(budget::Args),
    /// Say how the loop, decorator or call on a line was judged, or why nothing was said
    Explain(explain::Args),
    /// Show what the retries do to a provider, and to the callers, during an outage
    Outage(outage::Args),
    /// Say what one HTTP response means and what to do about it
    Classify(classify::Args),
    /// List the rules, or explain one
    Rule(rule::Args),
    /// Run the language server on standard input and output
    Server {
        /// Some editors pass this to every server.
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the JSON schema of the config file
    Schema,
}

/// How a run ends. The worst of several decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Clean = 0,
    Findings = 1,
    Untrusted = 2,
}

/// Runs the command that the process was started with.
pub fn run() -> ExitCode {
    let command = Cli::parse().command;
    let outcome = guarded(|| dispatch(command))
        .unwrap_or_else(|| Err(anyhow!("internal fault (this is a bug in retrylint)")));
    outcome.unwrap_or_else(|error| {
        terminal::say(&summary::error(&format!("{error:#}")));
        Status::Untrusted.into()
    })
}

fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Check(args) => return check::run(&args).map(ExitCode::from),
        Command::Budget(args) => return budget::run(&args).map(ExitCode::from),
        Command::Outage(args) => return outage::run(&args).map(ExitCode::from),
        Command::Classify(args) => classify::run(&args)?,
        Command::Explain(args) => explain::run(args)?,
        Command::Rule(args) => rule::run(&args)?,
        Command::Server { .. } => return crate::server::run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "retrylint", &mut script);
            terminal::print(&String::from_utf8(script)?)?;
        }
        Command::Schema => terminal::print(&config::schema())?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Status {
    /// For a command that only describes the code, and so is no gate.
    fn of_report(self) -> Self {
        match self {
            Self::Findings => Self::Clean,
            other => other,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

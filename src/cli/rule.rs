//! `retrylint rule`.

use anyhow::Result;

use super::inputs::ConfigArgs;
use super::terminal;
use crate::config::find_rule;
use crate::output::severity_name;
use crate::rules::{RULES, Rule};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The rule to explain
    #[arg(value_name = "NAME", value_parser = find_rule)]
    rule: Option<&'static Rule>,
    #[command(flatten)]
    config: ConfigArgs,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let text = match args.rule {
        Some(rule) => rule.explain(&args.config.tables()?),
        None => format!(
            "On by default:\n{}\nOff by default:\n{}",
            list(true),
            list(false)
        ),
    };
    terminal::print(&format!("{}\n", text.trim_end()))
}

fn list(is_default: bool) -> String {
    let width = RULES.iter().map(|rule| rule.name.len()).max().unwrap_or(0);
    let line = |rule: &&Rule| {
        let severity = severity_name(rule.severity);
        format!("  {:width$}  {severity:7}  {}\n", rule.name, rule.summary)
    };
    let rules = RULES.iter().filter(|rule| rule.is_default == is_default);
    rules.map(line).collect()
}

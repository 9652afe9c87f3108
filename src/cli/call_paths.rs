//! The arguments that choose call paths, which `budget` and `outage` share.

use std::path::Path;

use anyhow::{Result, ensure};

use super::inputs::Inputs;
use crate::analysis::Analysis;
use crate::budget::{CallPath, target_name};
use crate::config::Options;
use crate::driver::{FailureChoice, Question};
use crate::layer::Request;
use crate::output::budget::Budget;
use crate::tables::Tables;
use crate::tables::providers::Target;
use crate::workspace::{BaselineUse, Workspace};

#[derive(clap::Args)]
pub(super) struct Selection {
    /// Keep only the calls to this provider, such as openai, anthropic, gemini or bedrock
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    #[command(flatten)]
    pub(super) inputs: Inputs,
}

impl Selection {
    pub(super) fn workspace(&self) -> Result<Workspace> {
        let mut workspace = self.inputs.workspace(Options::default())?;
        workspace.baseline_use = BaselineUse::Ignore;
        Ok(workspace)
    }

    /// The process is about to end, which frees the analyses far sooner than dropping them would.
    pub(super) fn examine(
        &self,
        workspace: &mut Workspace,
        on: Option<&FailureChoice>,
        unknown_clients: bool,
    ) -> Result<&'static [Analysis]> {
        let question = Question {
            bare_calls: true,
            unknown_clients,
            only: on.cloned(),
            ..Question::default()
        };
        Ok(self.inputs.examine(workspace, &question)?.leak())
    }

    /// One project's paths that go to the provider and can meet the failure, each as `adjust` gives it.
    pub(super) fn budgets<'a>(
        &self,
        analysis: &'a Analysis,
        on: Option<&FailureChoice>,
        directory: &'a Path,
        adjust: impl Fn(CallPath<'a>) -> Option<CallPath<'a>>,
    ) -> Result<Vec<Budget<'a>>> {
        let tables = &analysis.program.tables;
        let provider =
            (self.provider.as_deref().map(|it| provider_name(tables, it))).transpose()?;
        let senders = match on {
            Some(FailureChoice::Status(_, Some(code))) => senders(tables, code),
            _ => Vec::new(),
        };
        let is_wanted = |request: &Request| {
            let names = [&*request.provider, target_name(request.target)];
            // A model whose provider is not named may be any of them.
            let may_meet = senders.is_empty()
                || senders.contains(&names[0])
                || request.provider == target_name(Target::Llm)
                    && senders
                        .iter()
                        .any(|it| tables.providers.target(it).is_llm());
            may_meet && provider.as_deref().is_none_or(|it| names.contains(&it))
        };
        let paths = analysis
            .call_paths(&is_wanted)
            .into_iter()
            .filter_map(adjust);
        let budgets = paths.map(|path| Budget {
            path,
            project: analysis.project(),
            directory,
        });
        Ok(budgets.collect())
    }
}

/// The name of a provider's table, or of a target.
fn provider_name(tables: &Tables, given: &str) -> Result<String> {
    let name = tables
        .provider(given)
        .map_or(given, |it| it.name())
        .to_lowercase();
    let targets = [Target::Remote, Target::Unknown].map(target_name);
    let mut known: Vec<_> = tables.provider_names().chain(targets).collect();
    known.sort_unstable();
    known.dedup();
    ensure!(
        known.contains(&&*name),
        "unknown provider `{given}`; expected one of {}",
        known.join(", ")
    );
    Ok(name)
}

/// The providers whose tables have a code. One that no table has may come from anywhere.
fn senders<'a>(tables: &'a Tables, code: &str) -> Vec<&'a str> {
    let sends = |name: &&str| {
        let rows = tables
            .provider(name)
            .into_iter()
            .flat_map(|it| &it.failures);
        let mut samples = tables.providers.samples(name).iter();
        rows.flat_map(|row| &row.codes)
            .any(|it| it.0.eq_ignore_ascii_case(code))
            || samples.any(|it| it.code == code || it.label.split(':').nth(1) == Some(code))
    };
    tables.provider_names().filter(sends).collect()
}

pub(super) fn parse_failure(text: &str) -> Result<FailureChoice, &'static str> {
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

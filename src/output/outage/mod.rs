//! Shows what each call path does during an outage.

mod chart;
mod html;
mod json;
mod text;

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::budget::Budget;
use super::{counted, grouped_by};
use crate::budget::CallPath;
use crate::classify::Policy;
use crate::finding::Finding;
use crate::layer::{Count, rank};
use crate::outage::{Comparison, Load, Outage};
use crate::project::Problem;
use crate::rules::words;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// A few lines for each of the worst call paths
    #[default]
    Text,
    /// The figures of every call path, for scripts
    Json,
    /// One page with charts, which needs no network
    Html,
}

pub(crate) struct Replay<'a> {
    outage: Outage,
    /// Those that retry come first, calls to models before others, then by the requests of one call.
    rows: Vec<Row<'a>>,
    problems: &'a [Problem],
    directory: &'a Path,
}

pub(crate) struct Row<'a> {
    pub(crate) budget: Budget<'a>,
    pub(crate) loads: Comparison,
    /// Those of the path's whole project.
    pub(crate) findings: &'a [Finding],
}

const COLUMNS: [&str; 4] = [
    "requests",
    "peak a second",
    "calls failed",
    "a call outlasts",
];
const WRITTEN: &str = "as written";
const RECOMMENDED: &str = "recommended";
/// Waves show best before the workers' pauses have drifted apart.
const FIRST_MINUTE: usize = 60;

impl<'a> Replay<'a> {
    pub(crate) fn new(
        outage: Outage,
        mut rows: Vec<Row<'a>>,
        problems: &'a [Problem],
        directory: &'a Path,
    ) -> Self {
        rows.sort_by_cached_key(|row| {
            let requests = row.loads.written.as_deref().ok().map(Load::requests);
            let CallPath {
                usage, behaviour, ..
            } = row.budget.path;
            let of_one_call = requests.map(|_| rank(behaviour.requests));
            Reverse((
                row.is_retried(),
                usage.request.target.is_llm(),
                of_one_call,
                requests,
            ))
        });
        Self {
            outage,
            rows,
            problems,
            directory,
        }
    }

    pub(crate) fn render(&self, format: Format) -> Result<String> {
        Ok(match format {
            Format::Text => text::render(self),
            Format::Json => json::render(self),
            Format::Html => html::render(self)?,
        })
    }

    /// The paths that retry their failure, with those that do so alike together, and the others.
    fn split(&self) -> (Vec<Vec<&Row<'a>>>, &[Row<'a>]) {
        let (retried, others) = (self.rows).split_at(self.rows.partition_point(Row::is_retried));
        let likeness = |row: &&Row| {
            (
                row.story(),
                row.loads
                    .written
                    .as_ref()
                    .map(Arc::as_ptr)
                    .map_err(String::clone),
            )
        };
        (grouped_by(retried, likeness), others)
    }

    /// "An outage of 10 min, with 200 workers on each call path".
    fn title(&self) -> String {
        let (length, workers) = (words::duration(self.outage.seconds), self.outage.workers);
        format!(
            "An outage of {length}, with {} on each call path",
            counted(workers as usize, "worker")
        )
    }

    fn assumptions(&self) -> [String; 3] {
        let (policy, latency) = (Policy::default(), words::duration(self.outage.latency));
        [
            "The workers start together, and each starts a new call as soon as its last one ends."
                .to_owned(),
            format!(
                "Every request fails, with no Retry-After: a refusal after {latency}, a timeout at its limit."
            ),
            format!(
                "Recommended: one layer of {} tries within {}, on transient failures only, with pauses that double from {} with jitter.",
                policy.max_attempts,
                words::duration(policy.deadline.as_secs_f64()),
                words::duration(policy.first_pause.as_secs_f64()),
            ),
        ]
    }
}

impl Row<'_> {
    /// "When every request gets 503: 3 tries in a loop (pauses 1, 2 s) → request to openai".
    fn story(&self) -> String {
        let steps = self.budget.path.steps().into_iter().map(|step| {
            let pauses = step.pacing().map(|it| format!(" ({it})"));
            format!("{}{} → ", step.title(), pauses.unwrap_or_default())
        });
        let (cause, request) = (self.budget.cause(), self.budget.request());
        format!("When {cause}: {}{request}", String::from_iter(steps))
    }

    /// Why the recommended policy can send more, which would otherwise read as advice to keep retrying.
    fn caveat(&self) -> Option<&'static str> {
        let (written, recommended) = (self.loads.written.as_ref().ok()?, &self.loads.recommended);
        (recommended.requests() > written.requests() && recommended.calls_failed > written.calls_failed).then_some(
            "A call that gives up sooner lets its worker start more calls. A circuit breaker, such as retrylint's `Route`, holds those back.",
        )
    }

    fn is_retried(&self) -> bool {
        let behaviour = self.budget.path.behaviour;
        behaviour.has_hidden_inner || !matches!(behaviour.requests, Count::Exactly(0 | 1))
    }
}

/// One for each of [`COLUMNS`].
fn figures(load: &Load) -> [String; 4] {
    let patience = match load.patience {
        f64::INFINITY => "any outage".to_owned(),
        seconds => words::duration((seconds * 10.0).round() / 10.0),
    };
    [
        with_commas(load.requests()),
        with_commas(load.peak()),
        with_commas(load.calls_failed),
        patience,
    ]
}

/// "1,234,567".
fn with_commas(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", with_commas(thousands), number % 1000),
    }
}

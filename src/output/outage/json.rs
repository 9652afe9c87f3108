//! The figures of every call path as JSON.

use serde::Serialize;
use serde_json::Value;

use super::{Replay, Row};
use crate::outage::Load;
use crate::output::budget::json::{Head, Line, head, seconds};
use crate::output::json::{JsonProblem, pretty};

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    workers: u64,
    seconds: f64,
    latency_seconds: f64,
    seed: u64,
    assumptions: [String; 3],
    paths: Vec<JsonPath<'a>>,
    problems: Vec<JsonProblem<'a>>,
}

#[derive(Serialize)]
struct JsonPath<'a> {
    #[serde(flatten)]
    head: Head<'a>,
    #[serde(flatten)]
    written: Figures,
    unknown: Option<&'a String>,
    recommended: Figures,
    request: Line,
}

#[derive(Default, Serialize)]
struct Figures {
    requests: Option<u64>,
    peak_per_second: Option<u64>,
    calls_failed: Option<u64>,
    survives_seconds: Value,
}

pub(super) fn render(replay: &Replay) -> String {
    pretty(&Document {
        version: 1,
        workers: replay.outage.workers,
        seconds: replay.outage.seconds,
        latency_seconds: replay.outage.latency,
        seed: replay.outage.seed,
        assumptions: replay.assumptions(),
        paths: replay.rows.iter().map(path).collect(),
        problems: JsonProblem::all(replay.problems, replay.directory),
    })
}

fn path<'a>(Row { budget, loads, .. }: &'a Row) -> JsonPath<'a> {
    JsonPath {
        head: head(budget),
        written: loads.written.as_deref().map(figures).unwrap_or_default(),
        unknown: loads.written.as_ref().err(),
        recommended: figures(&loads.recommended),
        request: budget.at(budget.path.usage.request.site).into(),
    }
}

fn figures(load: &Load) -> Figures {
    Figures {
        requests: Some(load.requests()),
        peak_per_second: Some(load.peak()),
        calls_failed: Some(load.calls_failed),
        survives_seconds: seconds(load.patience),
    }
}

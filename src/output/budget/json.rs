//! The call paths as JSON.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::Budget;
use crate::budget::{Step, target_name};
use crate::layer::{Count, Form, Timeout};
use crate::output::Place;
use crate::output::json::{JsonProblem, pretty};
use crate::project::Problem;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    paths: Vec<JsonPath<'a>>,
    problems: Vec<JsonProblem<'a>>,
}

/// What names a path, and the failure that its figures are for.
#[derive(Serialize)]
pub(in crate::output) struct Head<'a> {
    function: &'a str,
    #[serde(flatten)]
    location: Line,
    target: &'a str,
    provider: &'a str,
    failure: &'a str,
}

#[derive(Serialize)]
struct JsonPath<'a> {
    #[serde(flatten)]
    head: Head<'a>,
    requests: Value,
    seconds: Value,
    pause_seconds: Value,
    attempt_seconds: Value,
    layers: Vec<JsonLayer<'a>>,
    request: Line,
}

#[derive(Serialize)]
struct JsonLayer<'a> {
    kind: &'a str,
    attempts: Value,
    #[serde(flatten)]
    location: Line,
    #[serde(skip_serializing_if = "Option::is_none")]
    library: Option<&'a str>,
}

#[derive(Serialize)]
pub(in crate::output) struct Line {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cell: Option<u32>,
    line: u32,
}

pub(super) fn render(budgets: &[Budget], problems: &[Problem], directory: &Path) -> String {
    pretty(&Document {
        version: 1,
        paths: budgets.iter().map(path).collect(),
        problems: JsonProblem::all(problems, directory),
    })
}

fn path<'a>(budget: &Budget<'a>) -> JsonPath<'a> {
    let (usage, behaviour) = (budget.path.usage, budget.path.behaviour);
    let layer = |step: Step<'a>| JsonLayer {
        kind: step.kind(),
        attempts: count(step.attempts),
        location: budget.at(step.origin.site).into(),
        library: match &step.origin.form {
            Form::Library(library) => Some(&library.name),
            Form::Loop | Form::Recursion => None,
        },
    };
    JsonPath {
        head: head(budget),
        requests: count(behaviour.requests),
        seconds: behaviour.seconds.map_or(Value::Null, seconds),
        pause_seconds: budget.pause_seconds().map_or(Value::Null, seconds),
        attempt_seconds: match usage.request.timeout {
            Timeout::Missing => seconds(f64::INFINITY),
            Timeout::Seconds(limit) => seconds(limit),
            Timeout::Unknown => Value::Null,
        },
        layers: budget.path.steps().into_iter().map(layer).collect(),
        request: budget.at(usage.request.site).into(),
    }
}

pub(in crate::output) fn head<'a>(budget: &Budget<'a>) -> Head<'a> {
    let (usage, behaviour) = (budget.path.usage, budget.path.behaviour);
    Head {
        function: &usage.entry.0,
        location: budget.at(usage.entry.1).into(),
        target: target_name(usage.request.target),
        provider: &usage.request.provider,
        failure: behaviour.failure.label(),
    }
}

fn count(count: Count) -> Value {
    match count {
        Count::Exactly(number) | Count::About(number) => number.into(),
        Count::Unbounded => "unbounded".into(),
        Count::Unknown => Value::Null,
    }
}

pub(in crate::output) fn seconds(seconds: f64) -> Value {
    if seconds.is_infinite() {
        return "unbounded".into();
    }
    ((seconds * 1000.0).round() / 1000.0).into()
}

impl From<Place> for Line {
    fn from(Place { path, start, .. }: Place) -> Self {
        Self {
            path,
            cell: start.cell,
            line: start.line,
        }
    }
}

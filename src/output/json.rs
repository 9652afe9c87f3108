//! The `json` format.

use std::path::Path;

use serde::Serialize;

use super::{Item, Place, Results, severity_name};
use crate::finding::Fix;
use crate::paths;
use crate::project::Problem;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    findings: Vec<JsonFinding<'a>>,
    problems: Vec<JsonProblem<'a>>,
    unfollowed: Vec<JsonGap<'a>>,
}

#[derive(Serialize)]
struct JsonGap<'a> {
    #[serde(flatten)]
    location: Location,
    function: &'a str,
    reason: &'a str,
}

#[derive(Serialize)]
struct JsonFinding<'a> {
    rule: &'a str,
    severity: &'a str,
    message: &'a str,
    help: &'a str,
    notes: &'a [String],
    function: &'a str,
    #[serde(flatten)]
    location: Location,
    related: Vec<JsonRelated<'a>>,
    fix: Option<JsonFix<'a>>,
    no_fix: Option<&'a str>,
}

#[derive(Serialize)]
struct JsonRelated<'a> {
    #[serde(flatten)]
    location: Location,
    message: &'a str,
}

#[derive(Serialize)]
struct JsonFix<'a> {
    title: &'a str,
    safe: bool,
    edits: Vec<JsonEdit<'a>>,
}

#[derive(Serialize)]
struct JsonEdit<'a> {
    #[serde(flatten)]
    location: Location,
    text: &'a str,
}

#[derive(Serialize)]
pub(super) struct JsonProblem<'a> {
    path: String,
    line: Option<u32>,
    message: &'a str,
}

#[derive(Serialize)]
struct Location {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cell: Option<u32>,
    line: u32,
    column: u32,
    end_line: u32,
    end_column: u32,
}

pub(super) fn render(results: &Results) -> String {
    let problems = results
        .problems()
        .map(|(path, it)| JsonProblem::new(path, it));
    let unfollowed = results.projects.iter().flat_map(|(analysis, report)| {
        report.unfollowed.iter().map(|gap| JsonGap {
            location: Place::new(analysis.project(), results.directory, gap.site).into(),
            function: &gap.function,
            reason: gap.reason.text(),
        })
    });
    pretty(&Document {
        version: 1,
        unfollowed: unfollowed.collect(),
        findings: results.items().map(finding).collect(),
        problems: problems.collect(),
    })
}

pub(super) fn pretty(document: &impl Serialize) -> String {
    serde_json::to_string_pretty(document).expect("every key should be a string") + "\n"
}

fn finding(item: Item<'_>) -> JsonFinding<'_> {
    let finding = item.finding;
    let related = finding.related.iter().map(|related| JsonRelated {
        location: item.at(related.span).into(),
        message: &related.message,
    });
    JsonFinding {
        rule: finding.rule,
        severity: severity_name(finding.severity),
        message: &finding.message,
        help: &finding.help,
        notes: &finding.notes,
        function: &finding.function,
        location: item.place().into(),
        related: related.collect(),
        fix: finding.fix.as_ref().map(|it| fix(item, it)),
        no_fix: finding.no_fix,
    }
}

fn fix<'a>(item: Item, fix: &'a Fix) -> JsonFix<'a> {
    let edits = fix.edits.iter().map(|edit| JsonEdit {
        location: item.at(edit.span).into(),
        text: &edit.text,
    });
    JsonFix {
        title: &fix.title,
        safe: fix.is_safe,
        edits: edits.collect(),
    }
}

impl<'a> JsonProblem<'a> {
    pub(super) fn all(problems: &'a [Problem], directory: &Path) -> Vec<Self> {
        let each = |it: &'a Problem| Self::new(paths::relative(directory, &it.path), it);
        problems.iter().map(each).collect()
    }

    fn new(path: String, problem: &'a Problem) -> Self {
        Self {
            path,
            line: problem.line,
            message: &problem.message,
        }
    }
}

impl From<Place> for Location {
    fn from(Place { path, start, end }: Place) -> Self {
        Self {
            path,
            cell: start.cell,
            line: start.line,
            column: start.column,
            end_line: end.line,
            end_column: end.column,
        }
    }
}

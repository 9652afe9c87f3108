//! The `junit` format: a failed test case for each finding, and one in error for each problem.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{Results, escape_markup as escape, severity_name};

#[derive(Default)]
struct Suite {
    failures: usize,
    errors: usize,
    cases: String,
}

pub(super) fn render(results: &Results) -> String {
    let mut suites = BTreeMap::<String, Suite>::new();
    for item in results.items() {
        let (finding, place) = (item.finding, item.place());
        let suite = suites.entry(place.path.clone()).or_default();
        let failure = format!(
            r#"<failure type="{}" message="{}">{}</failure>"#,
            severity_name(finding.severity),
            escape(&finding.message),
            item.story()
                .lines()
                .map(escape)
                .collect::<Vec<_>>()
                .join("\n"),
        );
        let name = format!("{} at {place}", finding.rule);
        suite.failures += 1;
        suite.cases += &case(&name, &place.path, place.file_line(), &failure);
    }
    for (path, problem) in results.problems() {
        let line = problem.line.unwrap_or(1);
        let error = format!(r#"<error message="{}"/>"#, escape(&problem.message));
        let case = case(
            &format!("not checked at {path}:{line}"),
            &path,
            line,
            &error,
        );
        let suite = suites.entry(path).or_default();
        suite.errors += 1;
        suite.cases += &case;
    }
    // Some CI servers fail a report that has no test in it.
    if suites.is_empty() {
        let passed = "    <testcase name=\"no findings\" classname=\"retrylint\"/>\n";
        suites.entry("retrylint".to_owned()).or_default().cases += passed;
    }

    let counts = |failures: usize, errors: usize| {
        let tests = (failures + errors).max(1);
        format!(r#"tests="{tests}" failures="{failures}" errors="{errors}""#)
    };
    let total = counts(results.items().count(), results.problems().count());
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".to_owned();
    let _ = writeln!(xml, r#"<testsuites name="retrylint" {total}>"#);
    for (path, suite) in suites {
        let counts = counts(suite.failures, suite.errors);
        let _ = writeln!(xml, r#"  <testsuite name="{}" {counts}>"#, escape(&path));
        let _ = writeln!(xml, "{}  </testsuite>", suite.cases);
    }
    xml + "</testsuites>\n"
}

fn case(name: &str, path: &str, line: u32, outcome: &str) -> String {
    let (name, path) = (escape(name), escape(path));
    let attributes = format!(r#"name="{name}" classname="{path}" file="{path}" line="{line}""#);
    format!("    <testcase {attributes}>\n      {outcome}\n    </testcase>\n")
}

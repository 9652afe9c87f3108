//! The `github` format: workflow commands, which GitHub Actions shows as annotations.

use super::{Item, Place, Results, printable, problem_severity, severity_name};

pub(super) fn render(results: &Results) -> String {
    let problems = results.problems().map(|(path, problem)| {
        format!(
            "::{} title=retrylint,file={},line={}::{}\n",
            severity_name(problem_severity(problem)),
            property(&path),
            problem.line.unwrap_or(1),
            data(&problem.message),
        )
    });
    results.items().map(annotation).chain(problems).collect()
}

fn annotation(item: Item) -> String {
    let place = item.place();
    let Place { path, start, end } = &place;
    // GitHub takes columns only for an annotation within one line.
    let range = match start.cell {
        Some(_) => String::new(),
        None if start.line != end.line => format!(",endLine={}", end.line),
        None => format!(
            ",col={},endLine={},endColumn={}",
            start.column, end.line, end.column
        ),
    };
    // The log shows the message alone, so it repeats the place.
    format!(
        "::{} title=retrylint ({}),file={},line={}{range}::{}\n",
        severity_name(item.finding.severity),
        item.finding.rule,
        property(path),
        place.file_line(),
        data(&format!("{place}: {}", item.story())),
    )
}

fn data(text: &str) -> String {
    let text = text.replace('%', "%25").replace('\r', "%0D");
    printable(&text.replace('\n', "%0A"))
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

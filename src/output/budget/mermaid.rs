//! The call paths as a Mermaid flowchart, one row each.

use std::fmt::Write;

use super::Budget;
use crate::output::printable;

pub(super) fn render(budgets: &[Budget]) -> String {
    let mut chart = "flowchart LR\n".to_owned();
    for (row, budget) in budgets.iter().enumerate() {
        let usage = budget.path.usage;
        let line = |span| budget.at(span).line();
        let entry = [
            usage.entry.0.clone(),
            line(usage.entry.1),
            budget.worst_case(),
        ];
        let request = [budget.request(), line(usage.request.site), budget.timeout()];
        let layers = budget.path.steps().into_iter();
        let layers = layers.map(|it| format!("[{}]", label(&[it.title(), line(it.origin.site)])));
        let nodes = layers.chain([format!("([{}])", label(&request))]);

        let _ = writeln!(chart, "    p{row}n0[[{}]]", label(&entry));
        for (depth, node) in nodes.enumerate() {
            let _ = writeln!(chart, "    p{row}n{depth} --> p{row}n{}{node}", depth + 1);
        }
    }
    chart
}

/// Mermaid reads HTML and Markdown in a label, so anything that may be either becomes an entity.
fn label(lines: &[String]) -> String {
    let escape = |line: &String| -> String {
        let spell = |character: char| match character {
            ' ' | '.' | ',' | '/' | ':' | '-' => character.to_string(),
            _ if character.is_ascii_punctuation() => format!("#{};", u32::from(character)),
            _ => character.to_string(),
        };
        printable(line).chars().map(spell).collect()
    };
    let lines: Vec<_> = lines.iter().map(escape).collect();
    format!("\"{}\"", lines.join("<br>"))
}

//! Each call path as a tree, from the function down to the request.

use std::fmt::Write;

use annotate_snippets::renderer::DEFAULT_EMPHASIS_STYLE as BOLD;

use super::Budget;
use crate::budget::Step;
use crate::layer::Deadline;
use crate::output::printable;

pub(super) fn render(budgets: &[Budget]) -> String {
    budgets.iter().map(tree).collect()
}

fn tree(budget: &Budget) -> String {
    let (usage, behaviour) = (budget.path.usage, budget.path.behaviour);
    let (function, header) = &usage.entry;
    let mut text = format!(
        "{BOLD}{}{BOLD:#} ({}): {BOLD}{}{BOLD:#}\n",
        printable(function),
        budget.at(*header).line(),
        printable(&budget.worst_case()),
    );
    let layers = budget.path.steps().into_iter().map(|step| {
        let details = details(budget, &step).join("; ");
        (step.title(), step.origin.site, details)
    });
    let request = (budget.request(), usage.request.site, budget.timeout());
    for (depth, (title, site, details)) in layers.chain([request]).enumerate() {
        let (indent, place) = ("   ".repeat(depth), budget.at(site).line());
        let colon = if details.is_empty() { "" } else { ": " };
        let line = printable(&format!("{title} ({place}){colon}{details}"));
        let _ = writeln!(text, "{indent}└─ {line}");
    }
    if behaviour.has_hidden_inner {
        text += "note: the client may retry too, but its settings cannot be seen\n";
    }
    text + "\n"
}

fn details(budget: &Budget, step: &Step) -> Vec<String> {
    let mut details = Vec::from_iter(step.pacing());
    if step.is_own && budget.path.behaviour.deadline != Deadline::None {
        details.push("stops at a deadline".to_owned());
    }
    details.extend(step.origin.library().map(|library| library.version.clone()));
    details
}

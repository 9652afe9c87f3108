//! Each call path as a tree, from the function down to the request.

use std::fmt::Write;

use annotate_snippets::renderer::DEFAULT_EMPHASIS_STYLE as BOLD;

use super::{Budget, Step};
use crate::layer::{Behaviour, Deadline, Form};
use crate::output::printable;
use crate::rules::words;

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
    let layers = budget.steps().into_iter().map(|step| {
        let details = details(&step, behaviour).join("; ");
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

fn details(step: &Step, behaviour: &Behaviour) -> Vec<String> {
    let mut details = Vec::new();
    if step.is_own {
        details.extend(pauses(behaviour));
        if behaviour.deadline != Deadline::None {
            details.push("stops at a deadline".to_owned());
        }
    }
    if let Form::Library(library) = &step.origin.form {
        details.push(library.version.clone());
    }
    details
}

fn pauses(behaviour: &Behaviour) -> Option<String> {
    if !behaviour.is_retried() {
        return None;
    }
    let pauses = || behaviour.pauses.iter().chain(&behaviour.last_pause);
    if pauses().all(|pause| pause.site.is_none()) {
        return Some("no pause".to_owned());
    }
    let longest: Option<Vec<f64>> = pauses().map(|it| Some(it.seconds?.1)).collect();
    let Some(longest) = longest else {
        return Some("pauses for a time that cannot be seen".to_owned());
    };
    let bound = if pauses().any(|pause| pause.is_random) {
        "up to "
    } else {
        ""
    };
    Some(format!("pauses {bound}{}", words::schedule(&longest)))
}

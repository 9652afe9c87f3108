use std::collections::BTreeMap;

use super::report::Report;
use super::{Check, Rule, Survey, words};
use crate::finding::{Finding, Severity};
use crate::layer::{Facts, HeaderFault, HeaderFaultKind, Role, ServerWait};
use crate::project::Span;

pub(super) static RULE: Rule = Rule {
    name: "fragile-header-parse",
    severity: Severity::Warning,
    is_default: true,
    summary: "A missing or validly spelled wait header raises, panics or is misread",
    check: Check::Project(check),
};

fn check(survey: &Survey) -> Vec<Finding> {
    // One read can break in several ways, and be reached from several definitions.
    let mut by_read: BTreeMap<Span, Vec<(&Facts, &HeaderFault)>> = BTreeMap::new();
    for facts in survey.facts {
        for fault in &facts.header_faults {
            by_read.entry(fault.read).or_default().push((facts, fault));
        }
    }
    by_read.into_values().filter_map(finding).collect()
}

fn finding(mut faults: Vec<(&Facts, &HeaderFault)>) -> Option<Finding> {
    faults.sort_by_cached_key(|(_, fault)| (fault.site, case(&fault.kind)));
    let (_, fault) = *faults.first()?;
    let header = &fault.header;
    let mut report = if let HeaderFaultKind::WrongFormat(value) = &fault.kind {
        Report::new(
            "misread",
            format!("`{header}` is read as seconds, but the provider sends a value like `{value}`"),
            "parse the provider's own format, or use `Retry-After` instead",
        )
    } else {
        let cases = words::list(faults.iter().map(|(_, fault)| case(&fault.kind)));
        Report::new(
            "fails on a valid response",
            format!("reading `{header}` fails {cases}"),
            "fall back to the usual backoff when the header is missing or is not a number",
        )
    }
    .related(fault.read, "the header is read here");

    let mut extent = fault.site;
    let mut layers: Vec<_> = faults.iter().flat_map(|(facts, _)| &facts.layers).collect();
    layers.sort_by_key(|layer| layer.origin.site);
    for layer in layers {
        let mut behaviours = layer.uses.iter().flat_map(|usage| &usage.behaviours);
        if layer.origin.extent.contains(fault.site) {
            extent = layer.origin.extent;
        } else if layer.role != Role::Bare
            && behaviours.any(|b| b.server_wait != ServerWait::Absent)
        {
            report = report.related(layer.origin.site, "this retry depends on it");
        }
    }
    Some(report.finish(&RULE, fault.site, extent, &fault.function))
}

fn case(kind: &HeaderFaultKind) -> String {
    match kind {
        HeaderFaultKind::Missing => "when it is missing".to_owned(),
        HeaderFaultKind::HttpDate => "when it is an HTTP date".to_owned(),
        HeaderFaultKind::WrongFormat(value) => format!("on a value like `{value}`"),
    }
}

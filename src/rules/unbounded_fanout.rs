use super::report::Report;
use super::{Check, Rule, Survey};
use crate::finding::{Finding, Severity};
use crate::layer::FanOut;

pub(super) static RULE: Rule = Rule {
    name: "unbounded-fanout",
    severity: Severity::Warning,
    is_default: true,
    summary: "An LLM call starts at once for every item of a collection",
    check: Check::Project(check),
};

const HARMLESS_SIZE: u64 = 20;

fn check(survey: &Survey) -> Vec<Finding> {
    let mut fan_outs: Vec<&FanOut> = survey
        .facts
        .iter()
        .flat_map(|facts| &facts.fan_outs)
        .filter(|fan_out| fan_out.request.target.is_llm())
        .filter(|fan_out| fan_out.size.is_none_or(|size| size > HARMLESS_SIZE))
        .collect();
    fan_outs.sort_by_key(|fan_out| (fan_out.site, fan_out.request.site, fan_out.size));
    fan_outs.into_iter().map(finding).collect()
}

fn finding(fan_out: &FanOut) -> Finding {
    let message = match fan_out.size {
        Some(size) => format!("{size} LLM calls start at once, with nothing to limit them"),
        None => "an LLM call starts at once for every item, however many there are".to_owned(),
    };
    let help = "make each call take a slot from one semaphore that all of them share";
    Report::new("all at once", message, help)
        .related(fan_out.request.site, "the request")
        .finish(&RULE, fan_out.site, fan_out.site, &fan_out.function)
}

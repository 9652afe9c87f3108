//! The rules: small queries over what the simulation found.

mod docs;
mod growth;
mod report;
mod runtime;
mod samples;
mod scope;
#[cfg(test)]
mod tests;
pub(crate) mod words;

use std::cmp::Reverse;

use self::docs::Docs;
use self::report::Report;
pub(crate) use self::runtime::name_runtime;
use self::scope::Also;
use crate::finding::{Finding, Severity};
use crate::layer::subject::{Subject, subjects};
use crate::layer::{Facts, Layer, rank};
use crate::tables::Tables;

mod backoff_overflow;
mod blocking_sleep;
mod budget_exceeded;
mod constant_backoff;
mod consumed_body;
mod discarded_retry;
mod fragile_error_match;
mod fragile_header_parse;
mod futile_workaround;
mod ignored_retry_after;
mod ineffective_retry;
mod mishandled_zero_retries;
mod missed_overload;
mod missed_transient;
mod missing_backoff;
mod missing_deadline;
mod missing_jitter;
mod missing_timeout;
mod nested_retry;
mod repeated_side_effect;
mod retry_on_cancellation;
mod retry_on_daily_quota;
mod retry_on_permanent_error;
mod retry_on_spend_cap;
mod shortened_retry_after;
mod sleep_after_last_attempt;
mod stream_replay;
mod swallowed_exhaustion;
mod unbounded_fanout;
mod unbounded_retry;
mod uncapped_backoff;
mod unused_suppression;

/// Every rule, in the order of the reference.
pub(crate) static RULES: &[&Rule] = &[
    &nested_retry::RULE,
    &unbounded_retry::RULE,
    &retry_on_spend_cap::RULE,
    &missing_backoff::RULE,
    &ineffective_retry::RULE,
    &stream_replay::RULE,
    &consumed_body::RULE,
    &backoff_overflow::RULE,
    &discarded_retry::RULE,
    &missing_jitter::RULE,
    &retry_on_permanent_error::RULE,
    &ignored_retry_after::RULE,
    &shortened_retry_after::RULE,
    &fragile_header_parse::RULE,
    &sleep_after_last_attempt::RULE,
    &swallowed_exhaustion::RULE,
    &uncapped_backoff::RULE,
    &missed_overload::RULE,
    &missing_timeout::RULE,
    &blocking_sleep::RULE,
    &unbounded_fanout::RULE,
    &retry_on_cancellation::RULE,
    &fragile_error_match::RULE,
    &mishandled_zero_retries::RULE,
    &budget_exceeded::RULE,
    &unused_suppression::RULE,
    &constant_backoff::RULE,
    &missing_deadline::RULE,
    &repeated_side_effect::RULE,
    &futile_workaround::RULE,
    &retry_on_daily_quota::RULE,
    &missed_transient::RULE,
];

pub(crate) struct Rule {
    pub(crate) name: &'static str,
    pub(crate) severity: Severity,
    pub(crate) is_default: bool,
    /// One line.
    pub(crate) summary: &'static str,
    check: Check,
    docs: Docs,
}

impl Rule {
    /// The whole explanation with its examples, in Markdown.
    pub(crate) fn explain(&self, tables: &Tables) -> String {
        docs::render(self, tables, "#")
    }
}

enum Check {
    /// Judges each use of each layer that the rule applies to.
    Layer(&'static [Also], fn(Subject, &Survey) -> Option<Report>),
    /// The same, for a fault that lies in the request or in what it raises. Of several layers over that request,
    /// only the innermost gets the finding.
    Request(fn(Subject, &Survey) -> Option<Report>),
    /// Finds and places its own findings, the worst first.
    Project(fn(&Survey) -> Vec<Finding>),
    /// Raised by a later stage, which sees the other findings.
    Elsewhere,
}

/// What a rule may know beside the facts.
pub(crate) struct Context<'a> {
    pub(crate) tables: &'a Tables,
    pub(crate) max_requests: Option<u64>,
    pub(crate) max_seconds: Option<f64>,
}

/// Runs every rule that `is_enabled`, giving each place each rule at most once.
pub(crate) fn check(
    facts: &[&Facts],
    context: &Context,
    is_enabled: &dyn Fn(&str) -> bool,
) -> Vec<Finding> {
    let survey = Survey {
        facts,
        subjects: subjects(facts),
        context,
    };
    let mut findings = Vec::new();
    for rule in RULES.iter().filter(|rule| is_enabled(rule.name)) {
        let mut found = survey.run(rule);
        // The sort is stable, so the worst finding of each place is the one that stays.
        found.sort_by_key(|finding| finding.span);
        found.dedup_by_key(|finding| finding.span);
        findings.append(&mut found);
    }
    findings.sort_by_key(|finding| (finding.span, Reverse(finding.severity)));
    findings
}

/// Everything that was found, for the rules that look beyond one use.
struct Survey<'a> {
    facts: &'a [&'a Facts],
    /// In the order of their layers' sites.
    subjects: Vec<Subject<'a>>,
    context: &'a Context<'a>,
}

impl<'a> Survey<'a> {
    /// The rule's findings, the worst first.
    fn run(&self, rule: &Rule) -> Vec<Finding> {
        let (also, check) = match rule.check {
            Check::Layer(also, check) => (also, check),
            Check::Request(check) => (&[][..], check),
            Check::Project(check) => return check(self),
            Check::Elsewhere => return Vec::new(),
        };
        let subjects = self.subjects.iter().copied();
        let mut reports: Vec<(Subject, Report)> = subjects
            .filter(|subject| scope::applies(also, *subject))
            .filter_map(|subject| Some((subject, check(subject, self)?)))
            .collect();
        if let Check::Request(_) = rule.check {
            let faulty: Vec<Subject> = reports.iter().map(|(subject, _)| *subject).collect();
            reports.retain(|(subject, _)| faulty.iter().all(|inner| !subject.is_over(*inner)));
        }
        reports.sort_by_cached_key(|(subject, report)| {
            let most = subject.retried().map(|b| rank(b.requests)).max();
            Reverse((report.requests.map(rank), most))
        });
        reports
            .into_iter()
            .map(|(subject, report)| report.place(rule, subject))
            .collect()
    }

    /// The uses of other layers that the same request goes through.
    fn over_same_request(&self, subject: Subject<'a>) -> impl Iterator<Item = Subject<'a>> {
        self.subjects.iter().copied().filter(move |other| {
            other.usage.request.site == subject.usage.request.site
                && other.layer.origin.site != subject.layer.origin.site
        })
    }

    fn uses_of(&self, layer: &Layer) -> &[Subject<'a>] {
        let site = layer.origin.site;
        let start = self
            .subjects
            .partition_point(|s| s.layer.origin.site < site);
        let end = self
            .subjects
            .partition_point(|s| s.layer.origin.site <= site);
        &self.subjects[start..end]
    }
}

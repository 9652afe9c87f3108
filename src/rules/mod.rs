//! The rules: small queries over what the simulation found.

use crate::finding::{Finding, Severity};
use crate::layer::Facts;
use crate::tables::Tables;

pub(crate) struct Rule {
    pub(crate) name: &'static str,
    pub(crate) severity: Severity,
    pub(crate) is_default: bool,
    /// One line.
    pub(crate) summary: &'static str,
}

impl Rule {
    /// The whole explanation with its examples, in Markdown.
    pub(crate) fn explain(&self, _tables: &Tables) -> String {
        todo!()
    }
}

/// What a rule may know beside the facts.
pub(crate) struct Context<'a> {
    pub(crate) tables: &'a Tables,
    pub(crate) max_requests: Option<u64>,
    pub(crate) max_seconds: Option<f64>,
}

pub(crate) static RULES: &[&Rule] = &[];

/// Runs every rule that `is_enabled`, giving each place each rule at most once.
pub(crate) fn check(
    _facts: &[&Facts],
    _context: &Context,
    _is_enabled: &dyn Fn(&str) -> bool,
) -> Vec<Finding> {
    Vec::new()
}

use super::{Check, Rule};
use crate::finding::Severity;

pub(super) static RULE: Rule = Rule {
    name: "unused-suppression",
    severity: Severity::Warning,
    is_default: true,
    summary: "A `retrylint: ignore[...]` comment silences nothing, or names no known rule",
    check: Check::Elsewhere,
};

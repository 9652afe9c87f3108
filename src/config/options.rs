//! The keys of a config file. Their comments become the JSON schema's descriptions.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};

use super::{Gateway, Pattern};
use crate::finding::Severity;
use crate::rules::{RULES, Rule};

/// Settings for retrylint.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[serde(expecting = "a table of settings")]
#[schemars(title = "retrylint")]
pub(crate) struct Options {
    /// The rules to run, in place of the default ones.
    pub(crate) select: Option<Vec<RuleSelector>>,
    /// Rules to run as well.
    pub(crate) extend_select: Option<Vec<RuleSelector>>,
    /// Rules not to run.
    pub(crate) ignore: Option<Vec<RuleSelector>>,
    /// The severity of a rule, in place of its own.
    pub(crate) severity: Option<BTreeMap<RuleSelector, Level>>,
    /// Files and folders not to check.
    pub(crate) exclude: Option<Vec<Pattern>>,
    /// More files and folders not to check.
    pub(crate) extend_exclude: Option<Vec<Pattern>>,
    /// Apply the excludes, and skip test code, even for a path that is named on the command line.
    pub(crate) force_exclude: Option<bool>,
    /// Check test code too.
    pub(crate) include_tests: Option<bool>,
    /// Rules not to run on the files that match a pattern.
    pub(crate) per_file_ignores: Option<BTreeMap<Pattern, Vec<RuleSelector>>>,
    /// The most requests that one call may send before `budget-exceeded` fires.
    pub(crate) max_requests: Option<NonZeroU64>,
    /// The most seconds that one call may take before `budget-exceeded` fires.
    pub(crate) max_seconds: Option<Seconds>,
    /// The file of findings that do not fail a run.
    pub(crate) baseline: Option<PathBuf>,
    /// A suppression comment counts only if it gives a reason.
    pub(crate) require_reason: Option<bool>,
    /// Table files that describe an in-house SDK or a gateway.
    pub(crate) tables: Option<Vec<PathBuf>>,
    /// Gateways that try a request again before they answer.
    pub(crate) gateways: Option<Vec<Gateway>>,
    /// The lowest severity that gives exit status 1.
    pub(crate) fail_on: Option<FailOn>,
    /// Give exit status 2 when a file, a manifest or needed code cannot be read.
    pub(crate) strict: Option<bool>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Level {
    Warning,
    Error,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FailOn {
    #[default]
    Warning,
    Error,
    Never,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(extend("exclusiveMinimum" = 0))]
pub(crate) struct Seconds(pub(super) f64);

/// `ALL` sorts first, so that a rule's own entry overrides it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RuleSelector {
    All,
    Named(&'static str),
}

/// The JSON schema of a config file.
pub(crate) fn schema() -> String {
    let settings = schemars::generate::SchemaSettings::draft07();
    let schema = settings.into_generator().into_root_schema_for::<Options>();
    format!("{:#}\n", schema.as_value())
}

/// The rule of this name, or a message that suggests the one that was meant.
pub(crate) fn find_rule(name: &str) -> Result<&'static Rule, String> {
    let found = RULES.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    (found.copied())
        .ok_or_else(|| format!("unknown rule `{name}`; {}", advice_on_unknown_rule(name)))
}

pub(crate) fn advice_on_unknown_rule(name: &str) -> String {
    match closest(name, RULES.iter().map(|rule| rule.name)) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "`retrylint rule` lists them".to_owned(),
    }
}

pub(super) fn closest<'a>(given: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let given = given.to_lowercase();
    let likeness = |name: &str| {
        let is_part = given.len() > 3 && (name.contains(&given) || given.contains(name));
        strsim::normalized_damerau_levenshtein(&given, name) + if is_part { 0.5 } else { 0.0 }
    };
    let best = known.max_by(|left, right| likeness(left).total_cmp(&likeness(right)));
    best.filter(|name| likeness(name) >= 0.5)
}

/// Parses a string while it is being read. With `try_from`, an error would get its whole list's line.
pub(super) struct Parsed<T>(pub(super) fn(&str) -> Result<T, String>);

impl<T> Visitor<'_> for Parsed<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }
}

impl FailOn {
    pub(crate) fn is_met_by(self, severity: Severity) -> bool {
        match self {
            Self::Warning => true,
            Self::Error => severity == Severity::Error,
            Self::Never => false,
        }
    }
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let is_valid = seconds.is_finite() && seconds > 0.0;
        (is_valid.then_some(Self(seconds))).ok_or("expected a number of seconds above 0")
    }
}

impl FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().unwrap_or(f64::NAN).try_into()
    }
}

impl RuleSelector {
    pub(super) fn matches(self, rule: &str) -> bool {
        match self {
            Self::All => true,
            Self::Named(name) => name == rule,
        }
    }
}

impl FromStr for RuleSelector {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if name.trim().eq_ignore_ascii_case("ALL") {
            return Ok(Self::All);
        }
        find_rule(name.trim()).map(|rule| Self::Named(rule.name))
    }
}

impl<'de> Deserialize<'de> for RuleSelector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Parsed(Self::from_str))
    }
}

impl JsonSchema for RuleSelector {
    fn schema_name() -> Cow<'static, str> {
        "Rule".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let mut names: Vec<_> = RULES.iter().map(|rule| rule.name).chain(["ALL"]).collect();
        names.sort_unstable();
        json_schema!({"type": "string", "enum": names})
    }
}

//! One config file merged with the command line, ready to be asked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Gateway;
use super::options::{FailOn, Level, Options, RuleSelector};
use super::patterns::Patterns;
use crate::finding::Severity;
use crate::paths;
use crate::rules::RULES;

#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) checks: Checks,
    pub(crate) force_exclude: bool,
    pub(crate) include_tests: bool,
    pub(crate) require_reason: bool,
    pub(crate) strict: bool,
    pub(crate) fail_on: FailOn,
    /// Absolute.
    pub(crate) baseline: Option<PathBuf>,
    /// Absolute.
    pub(crate) tables: Vec<PathBuf>,
    pub(crate) gateways: Vec<Gateway>,
    severities: BTreeMap<RuleSelector, Level>,
    excludes: Vec<Patterns>,
    per_file_ignores: Vec<(Patterns, Vec<RuleSelector>)>,
}

/// What the rules are asked. Files that agree on this share one run of them.
#[derive(Debug, PartialEq)]
pub(crate) struct Checks {
    pub(crate) rules: BTreeSet<&'static str>,
    pub(crate) max_requests: Option<u64>,
    pub(crate) max_seconds: Option<f64>,
}

impl Settings {
    /// The paths in `file` start from `root`, and those in `flags` from `directory`.
    pub(crate) fn new(
        file: &Options,
        root: &Path,
        flags: &Options,
        directory: &Path,
    ) -> Result<Self> {
        let defaults = RULES.iter().filter(|rule| rule.is_default);
        let mut settings = Self {
            checks: Checks {
                rules: defaults.map(|rule| rule.name).collect(),
                max_requests: None,
                max_seconds: None,
            },
            force_exclude: false,
            include_tests: false,
            require_reason: false,
            strict: false,
            fail_on: FailOn::default(),
            baseline: None,
            tables: Vec::new(),
            gateways: Vec::new(),
            severities: BTreeMap::new(),
            excludes: Vec::new(),
            per_file_ignores: Vec::new(),
        };
        settings.merge(file, root)?;
        settings.merge(flags, directory)?;
        Ok(settings)
    }

    pub(crate) fn is_enabled(&self, rule: &str, file: &Path) -> bool {
        let is_ignored = self.per_file_ignores.iter().any(|(patterns, rules)| {
            rules.iter().any(|selector| selector.matches(rule))
                && file.ancestors().any(|path| patterns.matches(path))
        });
        self.checks.rules.contains(rule) && !is_ignored
    }

    /// `None` where the rule keeps its own.
    pub(crate) fn severity(&self, rule: &str) -> Option<Severity> {
        let (_, level) = self.severities.iter().rfind(|(it, _)| it.matches(rule))?;
        Some(match level {
            Level::Warning => Severity::Warning,
            Level::Error => Severity::Error,
        })
    }

    pub(super) fn excludes(&self, path: &Path) -> bool {
        self.excludes.iter().any(|patterns| patterns.matches(path))
    }

    fn merge(&mut self, options: &Options, root: &Path) -> Result<()> {
        self.checks.merge(options);
        self.force_exclude = options.force_exclude.unwrap_or(self.force_exclude);
        self.include_tests = options.include_tests.unwrap_or(self.include_tests);
        self.require_reason = options.require_reason.unwrap_or(self.require_reason);
        self.strict = options.strict.unwrap_or(self.strict);
        self.fail_on = options.fail_on.unwrap_or(self.fail_on);
        self.severities.extend(options.severity.iter().flatten());

        let absolute = |path: &PathBuf| paths::absolute(root, path);
        self.baseline = (options.baseline.as_ref().map(absolute)).or(self.baseline.take());
        (self.tables).extend(options.tables.iter().flatten().map(absolute));
        let gateways = options.gateways.iter().flatten();
        (self.gateways).extend(gateways.map(|gateway| gateway.with_root(root)));

        if options.exclude.is_some() {
            self.excludes.clear();
        }
        for patterns in options.exclude.iter().chain(&options.extend_exclude) {
            self.excludes.push(Patterns::new(patterns, root)?);
        }
        for (pattern, rules) in options.per_file_ignores.iter().flatten() {
            let patterns = Patterns::new(std::slice::from_ref(pattern), root)?;
            self.per_file_ignores.push((patterns, rules.clone()));
        }
        Ok(())
    }
}

impl Checks {
    pub(crate) fn has_limit(&self) -> bool {
        self.max_requests.is_some() || self.max_seconds.is_some()
    }

    fn merge(&mut self, options: &Options) {
        self.max_requests = options.max_requests.map(u64::from).or(self.max_requests);
        self.max_seconds = options.max_seconds.map(|it| it.0).or(self.max_seconds);
        if options.select.is_some() {
            self.rules.clear();
        }
        let selected = options
            .select
            .iter()
            .chain(&options.extend_select)
            .flatten();
        let mut changes: Vec<_> = (selected.map(|&selector| (selector, true)))
            .chain(options.ignore.iter().flatten().map(|&it| (it, false)))
            .collect();
        // A rule's name overrides `ALL`. The sort is stable, so between equals `ignore` wins.
        changes.sort_by_key(|&(selector, _)| selector);
        for (selector, is_on) in changes {
            self.rules.retain(|rule| !selector.matches(rule));
            let names = RULES.iter().map(|rule| rule.name);
            (self.rules).extend(names.filter(|name| is_on && selector.matches(name)));
        }
    }
}

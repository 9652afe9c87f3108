//! The code that a fix writes, for each library and for each language.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::project::Language;

/// A table's `[fixes]`. Each list holds alternatives, and the first that fits the code is used.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub(crate) struct Fixes {
    pub(crate) jitter: Vec<Recipe>,
    pub(crate) ceiling: Vec<Recipe>,
    pub(crate) limit: Vec<Recipe>,
    pub(crate) timeout: Vec<Recipe>,
    /// Sets a client's retries for one call.
    pub(crate) retries: Vec<Recipe>,
    pub(crate) async_sleep: Vec<Recipe>,
    /// The class of a 529, to be caught beside the one that `inside` names.
    pub(crate) overload: Vec<Recipe>,
    /// Words that show a decorator to do more than retry, so that it cannot be removed.
    pub(crate) kept_by: Vec<String>,
    /// The keyword without which a policy ends in an error of its own, and not the last try's.
    pub(crate) passes_error_on_with: Option<String>,
    // Users' tables may hold these keys, which nothing reads.
    #[serde(rename = "give-up")]
    _give_up: IgnoredAny,
    #[serde(rename = "error-text")]
    _error_text: IgnoredAny,
    #[serde(rename = "error-status")]
    _error_status: IgnoredAny,
    #[serde(rename = "retried-errors")]
    _retried_errors: IgnoredAny,
}

/// One edit of a call, a chain of calls or a pause. docs/library-tables.md explains the keys.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub(crate) struct Recipe {
    pub(crate) on_client: bool,
    pub(crate) inside: Vec<String>,
    pub(crate) keyword: Option<String>,
    pub(crate) position: Option<usize>,
    pub(crate) value: Option<String>,
    pub(crate) built_by: Option<String>,
    pub(crate) replaces: Vec<String>,
    pub(crate) unless: Vec<String>,
    pub(crate) only_with: Vec<String>,
    pub(crate) method: Option<String>,
    pub(crate) before: Vec<String>,
    pub(crate) changes_type: bool,
    pub(crate) only_adds: bool,
    pub(crate) has_own_generator: bool,
    pub(crate) since: Option<String>,
    pub(crate) allowed_since: BTreeMap<String, String>,
    pub(crate) needs: Option<String>,
    pub(crate) features: Vec<String>,
    // Users' tables may hold these keys, which nothing reads.
    #[serde(rename = "body")]
    _body: IgnoredAny,
    #[serde(rename = "helper")]
    _helper: IgnoredAny,
}

/// What a language offers for hand-written layers, and what its common calls do. Its file explains the lists.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub(crate) struct LanguageFixes {
    pub(crate) standard_modules: Vec<String>,
    pub(crate) pure_calls: Vec<String>,
    pub(crate) log_calls: Vec<String>,
    pub(crate) locking_calls: Vec<String>,
    pub(crate) seeding: Vec<String>,
    pub(crate) whole_reads: Vec<String>,
    pub(crate) response_adapters: Vec<String>,
    pub(crate) fixes: Fixes,
}

impl LanguageFixes {
    pub(crate) fn of(language: Language) -> &'static Self {
        fn parse(text: &str) -> LanguageFixes {
            toml::from_str(text).expect("the built-in fixes are valid")
        }
        static PYTHON: LazyLock<LanguageFixes> =
            LazyLock::new(|| parse(include_str!("../../../rules/libraries/python-fixes.toml")));
        static RUST: LazyLock<LanguageFixes> =
            LazyLock::new(|| parse(include_str!("../../../rules/libraries/rust-fixes.toml")));
        match language {
            Language::Python => &PYTHON,
            Language::Rust => &RUST,
        }
    }
}

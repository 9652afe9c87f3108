//! The code that a fix writes, for each library and for each language.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::project::Language;

/// A table's `[fixes]`. Each list holds alternatives, and the first that passes its trial is offered.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub(crate) struct Fixes {
    pub(crate) jitter: Vec<Recipe>,
    pub(crate) ceiling: Vec<Recipe>,
    pub(crate) limit: Vec<Recipe>,
    pub(crate) timeout: Vec<Recipe>,
    /// Stops the layer on an error for which `$test` holds.
    pub(crate) give_up: Vec<Recipe>,
    /// Sets a client's retries for one call.
    pub(crate) retries: Vec<Recipe>,
    pub(crate) async_sleep: Vec<Recipe>,
    /// The class of a 529, to be caught beside the one that `inside` names.
    pub(crate) overload: Vec<Recipe>,
    /// Expressions for the text of `error` that holds the provider's code.
    pub(crate) error_text: Vec<String>,
    /// The expression for the status of `error`.
    pub(crate) error_status: Option<String>,
    /// A test of `$error` for the failures that a client retries itself.
    pub(crate) retried_errors: Option<String>,
    /// Words that show a decorator to do more than retry, so that it cannot be removed.
    pub(crate) kept_by: Vec<String>,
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
    pub(crate) body: Option<String>,
    pub(crate) built_by: Option<String>,
    pub(crate) replaces: Vec<String>,
    pub(crate) unless: Vec<String>,
    pub(crate) method: Option<String>,
    pub(crate) before: Vec<String>,
    pub(crate) changes_type: bool,
    pub(crate) helper: Option<String>,
    pub(crate) since: Option<String>,
    pub(crate) needs: Option<String>,
    pub(crate) features: Vec<String>,
}

/// What a language offers for hand-written layers.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct LanguageFixes {
    /// The standard modules that a file is likely to import first, which a new one goes among.
    #[serde(default)]
    pub(crate) standard_modules: Vec<String>,
    pub(crate) fixes: Fixes,
    /// The tests for a spend cap: of an error, and of a response that raised none.
    pub(crate) error_test: SpendCapTest,
    pub(crate) response_test: SpendCapTest,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct SpendCapTest {
    pub(crate) name: String,
    pub(crate) call: String,
    pub(crate) helper: String,
    /// For `$by_status` in the helper, where a common spend cap is told by its status alone.
    #[serde(default)]
    pub(crate) by_status: String,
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

//! What each provider sends when a request fails.

use std::sync::Arc;

use crate::classify::Class;

#[derive(Debug, Default)]
pub(crate) struct Providers {}

/// What a retried operation talks to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Target {
    OpenAi,
    Anthropic,
    Gemini,
    OpenRouter,
    Llm,
    Remote,
    Local,
    Unknown,
}

impl Target {
    pub(crate) fn is_llm(self) -> bool {
        self <= Self::Llm
    }
}

/// A failed response as a provider really sends it, with the classifier's verdict on it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Sample {
    /// As `budget --on` spells it: `500`, `429`, `429:insufficient_quota`.
    pub(crate) label: String,
    pub(crate) status: u16,
    /// The provider's own code, or empty.
    pub(crate) code: String,
    /// The error's `type` (Gemini's `status`), or empty.
    pub(crate) kind: String,
    pub(crate) message: String,
    /// The whole body, in the provider's envelope.
    pub(crate) body: String,
    /// Lower-case names. Never a wait header: the simulation varies those itself.
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) class: Class,
    /// One of the spend caps that `retry-on-spend-cap` fires on.
    pub(crate) common: bool,
}

impl Providers {
    /// The provider whose host this URL, or fragment of one, names.
    pub(crate) fn of_url(&self, _url: &str) -> Option<&str> {
        todo!()
    }

    pub(crate) fn target(&self, _provider: &str) -> Target {
        todo!()
    }

    /// The failures that a retry layer is run against, the ordinary 429 first.
    pub(crate) fn samples(&self, _provider: &str) -> &[Arc<Sample>] {
        todo!()
    }

    /// The failure that `budget --on STATUS[:CODE]` means, for any status and any code.
    pub(crate) fn sample(&self, _provider: &str, _status: u16, _code: Option<&str>) -> Arc<Sample> {
        todo!()
    }

    /// Every spend-cap code of the provider, the rare ones too.
    pub(crate) fn spend_cap_codes(&self, _provider: &str) -> Vec<&str> {
        todo!()
    }

    /// For a rate-limit reset header that only one format is used in: a valid value.
    pub(crate) fn reset_example(&self, _provider: Option<&str>, _header: &str) -> Option<&str> {
        todo!()
    }
}

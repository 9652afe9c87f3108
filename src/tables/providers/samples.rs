//! The failures that the linter runs code against, built from the tables and classed by the classifier.

use std::sync::Arc;

use http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::format::{Example, Failure, Header, ResetFormat, Status, Text, fill};
use super::{Provider, Providers, Target};
use crate::classify::{Class, Response, WAIT_HEADERS, classify_alone};

/// The statuses that any server may send, the ordinary rate limit first.
const STATUSES: [u16; 11] = [429, 400, 401, 403, 404, 408, 409, 500, 502, 503, 504];

/// A failed response as a provider really sends it, with the classifier's verdict on it.
#[derive(Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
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

/// A provider name that no table has is taken as plain HTTP throughout.
impl Providers {
    pub(crate) fn target(&self, provider: &str) -> Target {
        self.entry(provider)
            .and_then(|entry| self.merged(entry).target)
            .unwrap_or(match provider {
                "remote" | "socket" => Target::Remote,
                "local" => Target::Local,
                _ => Target::Unknown,
            })
    }

    /// The failures that a retry layer is run against, the ordinary 429 first.
    pub(crate) fn samples(&self, provider: &str) -> &[Arc<Sample>] {
        let entry = self.entry_or_http(provider);
        entry.samples.get_or_init(|| self.merged(entry).samples())
    }

    /// The failure that `budget --on STATUS[:CODE]` means, for any status and any code.
    pub(crate) fn sample(&self, provider: &str, status: u16, code: Option<&str>) -> Arc<Sample> {
        let label = label(status, code);
        if let Some(sample) = self
            .samples(provider)
            .iter()
            .find(|sample| sample.label == label)
        {
            return Arc::clone(sample);
        }
        let provider = self.get_or_http(provider);
        let mut example = provider.ordinary_example(status);
        if let Some(code) = code.filter(|&code| example.code.as_deref() != Some(code)) {
            example = match provider
                .failures
                .iter()
                .find(|row| row.labels().contains(&Some(code)))
            {
                Some(row) => row.example(row.name.is_none().then_some(code)),
                None => Example {
                    code: Some(code.to_owned()),
                    ..example
                },
            };
        }
        Arc::new(provider.build(label, status, example, false))
    }

    /// An ordinary failure with another message.
    pub(super) fn worded_sample(
        &self,
        provider: &str,
        status: u16,
        message: String,
    ) -> Arc<Sample> {
        let provider = self.get_or_http(provider);
        let example = Example {
            message: Some(message),
            ..provider.ordinary_example(status)
        };
        Arc::new(provider.build(label(status, None), status, example, false))
    }

    /// Every spend-cap code of the provider, the rare ones too.
    pub(crate) fn spend_cap_codes(&self, provider: &str) -> Vec<&str> {
        distinct(
            self.spend_caps(provider)
                .flat_map(|row| &row.codes)
                .map(|Text(code)| code.as_str()),
        )
    }

    /// The phrases that mark those of the provider's spend caps that have no code.
    pub(crate) fn spend_cap_phrases(&self, provider: &str) -> Vec<&str> {
        distinct(
            self.spend_caps(provider)
                .flat_map(|row| &row.phrases)
                .map(|phrase| phrase.written.as_str()),
        )
    }

    /// For a rate-limit reset header that only one format is used in: a valid value.
    pub(crate) fn reset_example(&self, provider: Option<&str>, header: &str) -> Option<&str> {
        if !header.to_ascii_lowercase().contains("reset") {
            return None;
        }
        let format_at = |provider: &Provider| {
            let limit = provider
                .limits
                .iter()
                .find(|limit| limit.reset.as_str().eq_ignore_ascii_case(header))?;
            Some(limit.format)
        };
        let format = provider
            .and_then(|name| format_at(self.get_or_http(name)))
            .or_else(|| {
                let mut formats = self.all().filter_map(format_at);
                formats
                    .next()
                    .filter(|first| formats.all(|other| other == *first))
            });
        match format? {
            ResetFormat::GoDuration => Some("6m0s"),
            ResetFormat::Seconds => Some("55"),
            ResetFormat::Rfc3339 => Some("2027-01-01T00:00:58Z"),
            ResetFormat::EpochSeconds => Some("1798761660"),
            ResetFormat::EpochMilliseconds => Some("1798761660000"),
            ResetFormat::Varies => None,
        }
    }

    /// Whether a header, in any letter case, carries the server's wait.
    pub(crate) fn is_wait_header(&self, name: &str) -> bool {
        WAIT_HEADERS
            .iter()
            .any(|header| header.as_str().eq_ignore_ascii_case(name))
    }

    fn spend_caps(&self, provider: &str) -> impl Iterator<Item = &Failure> {
        self.get_or_http(provider)
            .failures
            .iter()
            .filter(|row| row.class == Class::SpendCap)
    }
}

impl Provider {
    fn samples(&self) -> Vec<Arc<Sample>> {
        let own_statuses = self
            .ordinary
            .iter()
            .filter_map(|example| example.status)
            .map(|Status(status)| status);
        let mut samples: Vec<_> = distinct(STATUSES.into_iter().chain(own_statuses))
            .into_iter()
            .map(|status| {
                self.build(
                    label(status, None),
                    status,
                    self.ordinary_example(status),
                    false,
                )
            })
            .collect();
        let simulated = || {
            self.failures
                .iter()
                .filter(|row| row.simulate != Some(false))
        };
        let spend_caps =
            simulated().filter(|row| row.class == Class::SpendCap && row.common == Some(true));
        let daily_quota = simulated().find(|row| row.class == Class::DailyQuota);
        for sample in spend_caps
            .chain(daily_quota)
            .flat_map(|row| self.samples_of(row))
        {
            match samples.iter_mut().find(|known| known.label == sample.label) {
                Some(known) => known.common |= sample.common && known.class == Class::SpendCap,
                None => samples.push(sample),
            }
        }
        samples.into_iter().map(Arc::new).collect()
    }

    fn samples_of(&self, row: &Failure) -> Vec<Sample> {
        let status = row.example_status();
        let sample = |name: Option<&str>| {
            let example = row.example(name.filter(|_| row.name.is_none()));
            let phrase = row
                .phrases
                .first()
                .map(|phrase| phrase.written.to_ascii_lowercase().replace(' ', "_"));
            let field = row
                .fields
                .first()
                .and_then(|field| field.keys.last().cloned());
            let name = name.map(str::to_owned).or(phrase).or(field);
            self.build(
                label(status, name.as_deref()),
                status,
                example,
                row.common == Some(true),
            )
        };
        row.labels().into_iter().map(sample).collect()
    }

    fn ordinary_example(&self, status: u16) -> Example {
        self.ordinary
            .iter()
            .find(|example| example.status == Some(Status(status)))
            .cloned()
            .unwrap_or_default()
    }

    fn build(&self, label: String, status: u16, example: Example, common: bool) -> Sample {
        let status_code = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let code = example.code.unwrap_or_default();
        let kind = example.kind.unwrap_or_default();
        let message = example
            .message
            .unwrap_or_else(|| status_code.canonical_reason().unwrap_or("Error").to_owned());
        let json = |text: &str| Value::from(Some(text).filter(|text| !text.is_empty())).to_string();
        let values = [
            ("status", status.to_string()),
            ("code", json(&code)),
            ("type", json(&kind)),
            ("message", json(&message)),
            (
                "extra",
                example
                    .extra
                    .map(|members| format!(",{members}"))
                    .unwrap_or_default(),
            ),
        ];
        let envelope = self
            .envelope_with_code
            .as_ref()
            .filter(|_| !code.is_empty())
            .or(self.envelope.as_ref());
        let body = envelope
            .map(|envelope| fill(&envelope.0, &values))
            .unwrap_or_default();

        let mut headers = vec![("content-type".to_owned(), "application/json".to_owned())];
        if let Some(Header(name)) = self.code_header.as_ref().filter(|_| !code.is_empty()) {
            headers.push((name.to_string(), code.clone()));
        }
        let header_map: HeaderMap = headers
            .iter()
            .filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)))
            .collect();
        let class = classify_alone(
            self,
            &Response::new(status_code, &header_map, body.as_bytes()),
        )
        .class;
        Sample {
            label,
            status,
            code,
            kind,
            message,
            body,
            headers,
            class,
            common: common && class == Class::SpendCap,
        }
    }
}

impl Failure {
    /// What follows the status in the label of each of the row's samples.
    fn labels(&self) -> Vec<Option<&str>> {
        if self.name.is_some() || self.codes.is_empty() {
            return vec![self.name.as_ref().map(|Text(name)| name.as_str())];
        }
        self.codes
            .iter()
            .map(|Text(code)| Some(code.as_str()))
            .collect()
    }

    pub(super) fn example_status(&self) -> u16 {
        let usual = match self.class {
            Class::Overloaded => 503,
            Class::ServerError => 500,
            Class::Timeout => 504,
            Class::Conflict => 409,
            Class::Auth => 403,
            Class::InvalidRequest => 400,
            _ => 429,
        };
        self.example
            .status
            .or(self.status.first().copied())
            .map_or(usual, |Status(status)| status)
    }

    /// The row's example, with whatever it leaves out made up so that it meets the row's conditions.
    fn example(&self, code: Option<&str>) -> Example {
        let mut example = self.example.clone();
        let code = code.or(self.codes.first().map(|Text(code)| code.as_str()));
        example.code = example.code.or(code.map(str::to_owned));
        let phrase = self.phrases.first().map(|phrase| phrase.written.clone());
        let Some(field) = self.fields.first() else {
            example.message = example.message.or(phrase);
            return example;
        };
        example.extra.get_or_insert_with(|| {
            let value = Value::from(phrase.unwrap_or_else(|| "example".to_owned()));
            let keys: Vec<_> = field
                .keys
                .iter()
                .map(|key| Value::from(key.as_str()).to_string())
                .collect();
            format!("{}:{value}{}", keys.join(":{"), "}".repeat(keys.len() - 1))
        });
        example
    }
}

fn label(status: u16, code: Option<&str>) -> String {
    code.map_or_else(|| status.to_string(), |code| format!("{status}:{code}"))
}

pub(super) fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_classes_its_own_example() {
        let providers = Providers::default();
        for entry in &providers.entries {
            let table: super::super::Table = toml::from_str(entry.built_in.unwrap()).unwrap();
            table.validate().unwrap();
            assert_eq!(table.name.0, entry.name);
            for row in table.failure.iter().map(toml::Spanned::get_ref) {
                for sample in providers.merged(entry).samples_of(row) {
                    assert_eq!(sample.class, row.class, "{}: {}", entry.name, sample.body);
                }
            }
        }
    }

    #[test]
    fn samples_start_with_an_ordinary_rate_limit() {
        let providers = Providers::default();
        for name in providers.names() {
            let samples = providers.samples(name);
            assert_eq!(
                (samples[0].label.as_str(), samples[0].class),
                ("429", Class::RateLimit),
                "{name}"
            );
            assert_eq!(samples[1].class, Class::InvalidRequest, "{name}");
            let has_529 = samples.iter().any(|sample| sample.status == 529);
            assert_eq!(
                has_529,
                ["anthropic", "openrouter", "llm"].contains(&name),
                "{name}"
            );
        }
    }

    #[test]
    fn common_spend_caps() {
        let providers = Providers::default();
        let common = |name| {
            let samples = providers
                .samples(name)
                .iter()
                .filter(|sample| sample.common);
            samples
                .map(|sample| sample.label.as_str())
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_eq!(
            common("openai"),
            "429:insufficient_quota 429:credit_balance_exhausted 429:organization_spend_limit_exceeded \
             429:project_spend_limit_exceeded"
        );
        assert_eq!(common("llm"), common("openai"));
        assert_eq!(common("anthropic"), "429:enforced_spend_limit_reached");
        assert_eq!(
            common("gemini"),
            "429:monthly_spending_cap 402:credits_depleted"
        );
        assert_eq!(common("openrouter"), "402");
        assert_eq!(common("hosted") + &common("bedrock") + &common("http"), "");
    }

    #[test]
    fn any_status_and_code_has_a_sample() {
        let providers = Providers::default();
        let class = |status, code| providers.sample("openai", status, code).class;
        assert_eq!(class(429, Some("billing_not_active")), Class::SpendCap);
        assert_eq!(class(429, Some("rate_limit_exceeded")), Class::RateLimit);
        assert_eq!(class(429, Some("request_too_large")), Class::InvalidRequest);
        assert_eq!(class(429, Some("unheard_of")), Class::RateLimit);
        assert_eq!(class(522, None), Class::Timeout);
    }

    #[test]
    fn urls_name_their_provider() {
        let providers = Providers::default();
        for (url, provider) in [
            ("https://API.OpenAI.com/v1", Some("openai")),
            ("https://team.openai.azure.com:443/openai", Some("azure")),
            ("-aiplatform.googleapis.com/v1/projects/", Some("gemini")),
            ("https://bedrock-runtime.", Some("bedrock")),
            ("https://api.x.ai/v1", Some("hosted")),
            ("https://api.openai.com.example.org/", None),
            ("https://example.org/?next=api.openai.com", None),
            ("https://notopenrouter.ai", None),
        ] {
            assert_eq!(providers.of_url(url), provider, "{url}");
        }
    }

    #[test]
    fn a_reset_header_has_an_example_only_where_its_format_is_certain() {
        let providers = Providers::default();
        assert_eq!(
            providers.reset_example(Some("openai"), "X-RateLimit-Reset-Tokens"),
            Some("6m0s")
        );
        assert_eq!(
            providers.reset_example(None, "x-ratelimit-reset-tokens"),
            None
        );
        assert_eq!(
            providers.reset_example(Some("http"), "x-ratelimit-reset"),
            None
        );
        assert!(
            providers
                .reset_example(None, "anthropic-ratelimit-tokens-reset")
                .is_some()
        );
    }
}

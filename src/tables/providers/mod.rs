//! What each provider sends when a request fails.

mod format;
#[cfg(feature = "cli")]
mod predicates;
mod provider;
mod relayed;
#[cfg(feature = "cli")]
mod samples;
#[cfg(feature = "cli")]
mod trials;

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

pub(crate) use format::{Failure, Field, Header, LimitHeaders, ResetFormat, Status, Text};
use format::{Host, Table};
pub use provider::Provider;
pub(crate) use relayed::RELAYED;
#[cfg(feature = "cli")]
pub(crate) use samples::Sample;
use serde::Deserialize;

use super::error::Mistake;
use crate::classify::{Class, Response, classify_alone};

macro_rules! tables {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../rules/providers/", $name, ".toml")))),*]
    };
}

/// In the order that a response is recognised in: a gateway before the providers that it relays or copies.
const BUILT_IN: &[(&str, &str)] = tables![
    "litellm",
    "openrouter",
    "azure",
    "groq",
    "deepseek",
    "mistral",
    "anthropic",
    "gemini",
    "openai",
    "bedrock",
    "xai",
    "moonshot",
    "zai",
    "llm",
    "hosted",
    "http"
];

/// The provider that every other builds on.
const HTTP: &str = "http";

static HOSTS: LazyLock<BTreeMap<String, Vec<Host>>> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../rules/providers/index.toml"))
        .expect("the built-in host list is valid")
});

#[derive(Debug)]
pub(crate) struct Providers {
    entries: Vec<Entry>,
}

#[derive(Debug, Default)]
struct Entry {
    name: String,
    built_in: Option<&'static str>,
    team_tables: Vec<Table>,
    merged: OnceLock<Provider>,
    #[cfg(feature = "cli")]
    samples: OnceLock<Vec<std::sync::Arc<Sample>>>,
}

/// What a retried operation talks to.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, serde::Serialize,
)]
#[serde(rename_all = "lowercase")]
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

#[cfg(feature = "cli")]
impl Target {
    pub(crate) fn is_llm(self) -> bool {
        self <= Self::Llm
    }
}

impl Default for Providers {
    fn default() -> Self {
        let entry = |&(name, text): &(&str, _)| Entry {
            name: name.to_owned(),
            built_in: Some(text),
            ..Entry::default()
        };
        Self {
            entries: BUILT_IN.iter().map(entry).collect(),
        }
    }
}

impl Providers {
    pub(super) fn get(&self, name: &str) -> Option<&Provider> {
        if let Some(entry) = self.entry(name) {
            return Some(self.merged(entry));
        }
        self.all().find(|provider| {
            provider
                .aliases
                .iter()
                .any(|Text(alias)| alias.eq_ignore_ascii_case(name))
        })
    }

    pub(super) fn get_or_http(&self, name: &str) -> &Provider {
        self.merged(self.entry_or_http(name))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.name.as_str())
    }

    /// The provider whose host this URL, or fragment of one, names.
    pub(crate) fn of_url(&self, url: &str) -> Option<&str> {
        let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
        let authority = after_scheme
            .split(['/', '?', '#'])
            .next()?
            .to_ascii_lowercase();
        let is_named = |hosts: &[Host]| hosts.iter().any(|Host(host)| names_host(&authority, host));
        let is_teams =
            |entry: &&Entry| entry.team_tables.iter().any(|table| is_named(&table.hosts));
        if let Some(entry) = self.entries.iter().find(is_teams) {
            return Some(&entry.name);
        }
        if !authority.contains('.') {
            return None;
        }
        HOSTS
            .iter()
            .find(|(_, hosts)| is_named(hosts))
            .map(|(name, _)| name.as_str())
    }

    /// The provider that a response gives away: by a header, else by its text, else by a failure that only it explains.
    pub(super) fn recognise(&self, response: &Response<'_>) -> &Provider {
        let by_header = |provider: &&Provider| {
            provider
                .clue_headers
                .iter()
                .any(|Header(name)| response.headers.contains_key(name))
        };
        let by_text = |provider: &&Provider| response.mentions(&provider.clue_texts);
        if let Some(provider) = self.all().find(by_header) {
            return provider;
        }
        let http = self.get_or_http(HTTP);
        let plain = classify_alone(http, response).class;
        let hinted: Vec<_> = self.all().filter(by_text).collect();
        let best = if plain == Class::Ok {
            // Generated text can name any provider, but only the sender's table finds its final event.
            hinted
                .iter()
                .copied()
                .find(|provider| classify_alone(provider, response).is_success())
        } else {
            // Several providers inherit OpenAI's rows, and it is the likeliest sender of those.
            let likeliest_first = hinted.iter().copied().chain([self.get_or_http("openai")]);
            likeliest_first
                .chain(self.all())
                .find(|provider| classify_alone(provider, response).class != plain)
        };
        best.or(hinted.first().copied()).unwrap_or(http)
    }

    /// Adds a team's table to the provider of its name, or as a new provider.
    pub(super) fn add(&mut self, text: &str) -> Result<(), Mistake> {
        let mut table: Table = toml::from_str(text)?;
        table.validate()?;
        for row in &mut table.failure {
            row.get_mut().common.get_or_insert(true);
            row.get_mut().is_teams = true;
        }
        let name = self
            .get(&table.name.0)
            .map(|provider| provider.name().to_owned());
        if let Some(base) = &table.extends {
            let mistake = |message| {
                Err(Mistake {
                    span: base.span(),
                    message,
                })
            };
            if let Some(name) = name {
                return mistake(format!(
                    "`{name}` exists already, so this file adds to it and cannot extend another"
                ));
            }
            if self.get(base.get_ref()).is_none() {
                let names = self.names().collect::<Vec<_>>().join(", ");
                return mistake(format!(
                    "unknown provider `{}`, expected one of {names}",
                    base.get_ref()
                ));
            }
        }
        let base = table
            .extends
            .as_ref()
            .and_then(|base| self.get(base.get_ref()));
        if let Some((base, written)) = base
            .map(|base| base.name().to_owned())
            .zip(table.extends.as_mut())
        {
            *written.get_mut() = base;
        }
        for entry in &mut self.entries {
            entry.merged.take();
        }
        match self
            .entries
            .iter_mut()
            .find(|entry| Some(&entry.name) == name.as_ref())
        {
            Some(entry) => entry.team_tables.push(table),
            None => {
                let entry = Entry {
                    name: table.name.0.clone(),
                    team_tables: vec![table],
                    ..Entry::default()
                };
                self.entries.insert(0, entry);
            }
        }
        Ok(())
    }

    fn all(&self) -> impl Iterator<Item = &Provider> {
        self.entries.iter().map(|entry| self.merged(entry))
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries
            .iter()
            .find(|entry| entry.name.eq_ignore_ascii_case(name))
    }

    fn entry_or_http(&self, name: &str) -> &Entry {
        self.entry(name)
            .or_else(|| self.entry(HTTP))
            .expect("plain HTTP is built in")
    }

    fn merged<'a>(&'a self, entry: &'a Entry) -> &'a Provider {
        entry.merged.get_or_init(|| {
            let built_in = entry
                .built_in
                .map(|text| toml::from_str::<Table>(text).expect("built-in tables are valid"));
            let tables: Vec<Table> = built_in
                .into_iter()
                .chain(entry.team_tables.iter().cloned())
                .collect();
            let mut provider = if entry.name == HTTP {
                Provider::default().derive(HTTP)
            } else {
                let base = tables.iter().find_map(|table| table.extends.as_ref());
                self.get_or_http(base.map_or(HTTP, |base| base.get_ref()))
                    .derive(&entry.name)
            };
            for table in tables {
                provider.overlay(table);
            }
            provider
        })
    }
}

fn names_host(authority: &str, host: &str) -> bool {
    let is_in_label = |letter: char| letter.is_ascii_alphanumeric();
    authority.match_indices(host).any(|(start, _)| {
        let after = &authority[start + host.len()..];
        let ends_name = host.ends_with('.')
            || !after
                .trim_start_matches(['.', '-'])
                .starts_with(is_in_label);
        ends_name && !authority[..start].ends_with(is_in_label)
    })
}

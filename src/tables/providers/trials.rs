//! The rarer failures that a retry layer is tried with, from `rules/providers/trials.toml`.

use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use super::{Providers, Sample};
use crate::frontend::words::is_whole_word;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Trials {
    gateway_statuses: Vec<u16>,
    own_gateways: Vec<String>,
    decoys: Decoys,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Decoys {
    permanent_number: String,
    permanent_number_of_model: String,
    transient_number: String,
    permanent_words: Vec<String>,
}

static TRIALS: LazyLock<Trials> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../rules/providers/trials.toml"))
        .expect("the built-in trials are valid")
});

/// A shorter fragment is a separator or a part of a format, and names no failure.
const SHORTEST_FRAGMENT: usize = 3;

impl Providers {
    /// What the gateway in front of a model's provider sends of its own accord.
    pub(crate) fn gateway_samples(&self, provider: &str) -> Vec<Arc<Sample>> {
        let is_fronted = self.target(provider).is_llm()
            && TRIALS.own_gateways.iter().all(|name| name != provider);
        let statuses = TRIALS.gateway_statuses.iter().filter(|_| is_fronted);
        statuses
            .map(|status| self.sample(provider, *status, None))
            .collect()
    }

    /// An error that holds `fragment` by chance, and that needs the opposite treatment from what the fragment names.
    /// The second is the same error without it.
    pub(crate) fn decoy(&self, provider: &str, fragment: &str) -> Option<[Arc<Sample>; 2]> {
        let decoys = &TRIALS.decoys;
        let (status, message, filler) = match fragment.parse::<u16>() {
            Ok(named @ 400..600) => {
                let is_transient = self.sample(provider, named, None).class.is_transient();
                let (status, template) = match is_transient {
                    true if self.target(provider).is_llm() => {
                        (400, &decoys.permanent_number_of_model)
                    }
                    true => (400, &decoys.permanent_number),
                    false => (429, &decoys.transient_number),
                };
                (status, template.replace("$digits", fragment), "777")
            }
            _ => {
                let mut messages = decoys.permanent_words.iter();
                let message = messages.find(|message| hides(message, fragment))?;
                (400, message.clone(), "zzz")
            }
        };
        let control = message.replace(fragment, filler);
        Some([message, control].map(|message| self.worded_sample(provider, status, message)))
    }
}

/// Whether a fragment stands in a message only as a part of longer words.
fn hides(message: &str, fragment: &str) -> bool {
    let mut places = message.match_indices(fragment).peekable();
    fragment.len() >= SHORTEST_FRAGMENT
        && fragment.bytes().all(|byte| byte.is_ascii_alphabetic())
        && places.peek().is_some()
        && places.all(|(at, _)| !is_whole_word(message, at, fragment.len()))
}

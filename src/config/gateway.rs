//! The `gateways` key: which URLs lead through a gateway, and how often that tries.

use std::collections::BTreeSet;
use std::fs;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Configs, litellm};
use crate::paths;
use crate::tables::libraries::gateways::Route;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "GatewayKeys")]
#[schemars(with = "GatewayKeys")]
pub(crate) struct Gateway {
    url: Option<String>,
    tries: Tries,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Tries {
    Given(NonZeroU8),
    InLitellmConfig(PathBuf),
}

/// A gateway, with either `tries` or `litellm-config`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct GatewayKeys {
    /// Its base URL. Without it, every model call whose URL the code does not show goes through it.
    url: Option<String>,
    /// How many requests it sends for one that keeps failing.
    tries: Option<NonZeroU8>,
    /// The config file of a LiteLLM proxy, to read the tries from.
    litellm_config: Option<PathBuf>,
}

impl Configs {
    /// What each gateway does, the longest URL first. An error gives its path from the directory.
    pub(crate) fn routes<'a>(
        &self,
        gateways: impl Iterator<Item = &'a Gateway>,
    ) -> Result<Vec<Route>> {
        let route = |gateway: &Gateway| {
            let url = gateway.url.clone();
            match &gateway.tries {
                Tries::Given(tries) => Ok(Route {
                    url,
                    is_litellm: false,
                    plan: vec![Some(tries.get().into())],
                    models: Vec::new(),
                }),
                Tries::InLitellmConfig(path) => (fs::read_to_string(path).map_err(Into::into))
                    .and_then(|text| litellm::route(url, &text))
                    .with_context(|| {
                        let path = paths::relative(self.directory(), path);
                        format!("cannot read the LiteLLM config {path}")
                    }),
            }
        };
        let distinct: BTreeSet<_> = gateways.collect();
        distinct.into_iter().rev().map(route).collect()
    }
}

impl Gateway {
    pub(crate) fn file(&self) -> Option<&PathBuf> {
        match &self.tries {
            Tries::Given(_) => None,
            Tries::InLitellmConfig(path) => Some(path),
        }
    }

    /// The same, with its path made absolute.
    pub(super) fn with_root(&self, root: &Path) -> Self {
        let mut gateway = self.clone();
        if let Tries::InLitellmConfig(path) = &mut gateway.tries {
            *path = paths::absolute(root, path);
        }
        gateway
    }
}

impl TryFrom<GatewayKeys> for Gateway {
    type Error = &'static str;

    fn try_from(keys: GatewayKeys) -> Result<Self, Self::Error> {
        let tries = match (keys.tries, keys.litellm_config) {
            (Some(tries), None) => Tries::Given(tries),
            (None, Some(path)) => Tries::InLitellmConfig(path),
            _ => return Err("a gateway needs either `tries` or `litellm-config`"),
        };
        let is_url = |url: &String| url.starts_with("http://") || url.starts_with("https://");
        if !keys.url.iter().all(is_url) {
            return Err("a gateway's `url` starts with `http://` or `https://`");
        }
        let url = keys.url.map(|url| url.trim_end_matches('/').to_owned());
        Ok(Self { url, tries })
    }
}

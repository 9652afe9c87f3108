//! Reads how often a LiteLLM proxy tries from its config file.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::tables::libraries::gateways::{Plan, Route};

/// What the router takes when nothing sets `num_retries`.
const DEFAULT_RETRIES: u32 = 2;

pub(super) fn route(url: Option<String>, text: &str) -> Result<Route> {
    let proxy: Proxy = serde_saphyr::from_str(text)?;
    ensure!(
        proxy.model_list.is_some()
            || proxy.router_settings.is_some()
            || proxy.litellm_settings.is_some(),
        "it has no `model_list`, `router_settings` or `litellm_settings`"
    );
    let names: BTreeSet<_> = proxy.deployments().map(|it| &it.model_name).collect();
    let plans = (names.into_iter()).map(|name| (name.clone(), proxy.plan(name)));
    let mut models: Vec<_> = plans.collect();
    let requests = |plan: &Plan| plan.iter().map(|it| it.map(u64::from)).sum::<Option<u64>>();
    let worst = (models.iter().map(|(_, plan)| plan))
        .max_by_key(|plan| requests(plan).unwrap_or(u64::MAX))
        .cloned();
    let plan = worst.unwrap_or_else(|| proxy.plan("*"));
    models.retain(|(_, own)| *own != plan);
    Ok(Route {
        url,
        is_litellm: true,
        plan,
        models,
    })
}

#[derive(Deserialize)]
struct Proxy {
    model_list: Option<Vec<Deployment>>,
    router_settings: Option<Settings>,
    litellm_settings: Option<Settings>,
    /// Other files, which may set anything.
    include: Option<Value>,
}

#[derive(Deserialize)]
struct Deployment {
    model_name: String,
    litellm_params: Option<Params>,
}

#[derive(Deserialize)]
struct Params {
    num_retries: Option<Value>,
}

#[derive(Deserialize)]
struct Settings {
    /// A number, or the name of a variable that holds one.
    num_retries: Option<Value>,
    fallbacks: Option<Vec<BTreeMap<String, Vec<String>>>>,
    default_fallbacks: Option<Vec<String>>,
    retry_policy: Option<Value>,
    model_group_retry_policy: Option<BTreeMap<String, Value>>,
}

impl Proxy {
    /// The tries of a model, then of each model that its fallbacks lead to. None is tried twice.
    fn plan(&self, model: &str) -> Plan {
        let mut reached = vec![model];
        let mut next = 0;
        while let Some(&name) = reached.get(next) {
            for fallback in self.fallbacks(name).into_iter().flatten() {
                if !reached.contains(&&**fallback) {
                    reached.push(fallback);
                }
            }
            next += 1;
        }
        reached.into_iter().map(|name| self.tries(name)).collect()
    }

    fn fallbacks(&self, model: &str) -> Option<&Vec<String>> {
        let rows = self.setting(|it| it.fallbacks.as_ref());
        let row = |name| rows?.iter().find_map(|row| row.get(name));
        (row(model).or_else(|| row("*")))
            .or_else(|| self.setting(|it| it.default_fallbacks.as_ref()))
    }

    /// `None` where the count depends on the error, or on something outside this file.
    fn tries(&self, model: &str) -> Option<u32> {
        let policy = self.setting(|it| {
            let own = || it.model_group_retry_policy.as_ref()?.get(model);
            it.retry_policy.as_ref().or_else(own)
        });
        if policy.is_some() || self.include.is_some() {
            return None;
        }
        let mut own = self.deployments().filter(|it| it.model_name == model);
        let own = own.find_map(|it| it.litellm_params.as_ref()?.num_retries.as_ref());
        let retries = match own.or_else(|| self.setting(|it| it.num_retries.as_ref())) {
            Some(given) => given.as_u64()?.try_into().ok()?,
            None => DEFAULT_RETRIES,
        };
        retries.checked_add(1)
    }

    /// The router's own setting, else the library's.
    fn setting<'a, T>(&'a self, read: impl Fn(&'a Settings) -> Option<T>) -> Option<T> {
        (self.router_settings.iter().chain(&self.litellm_settings)).find_map(read)
    }

    fn deployments(&self) -> impl Iterator<Item = &Deployment> {
        self.model_list.iter().flatten()
    }
}

//! Puts a gateway's tries beneath the requests that are addressed to it.

use super::{BUILT_IN, BuiltIn, Fact, Libraries, Library, LibraryKind};
use crate::project::Language;

/// The import name of the table that models a gateway.
const MODULE: &str = "sim_gateway";

/// What one gateway does with a request that fails.
#[derive(Debug, PartialEq)]
pub(crate) struct Route {
    /// How its URLs start. Without it, it takes the model calls whose URL cannot be seen.
    pub(crate) url: Option<String>,
    /// Whether it pauses as LiteLLM's router does. Otherwise its pauses are not known.
    pub(crate) is_litellm: bool,
    /// For a model that is not in `models`, or that cannot be seen.
    pub(crate) plan: Plan,
    pub(crate) models: Vec<(String, Plan)>,
}

/// The tries that each target gets: the model that was asked for, then its fallbacks.
/// `None` is a count that is not known.
pub(crate) type Plan = Vec<Option<u32>>;

impl Libraries {
    /// Replaces each library that sends with a copy that looks for these gateways first.
    pub(crate) fn add_gateways(&mut self, routes: &[Route]) {
        if routes.is_empty() {
            return;
        }
        let is_in_force = |entry: &&BuiltIn| {
            let mut added = self.added(entry.language).flat_map(|it| &it.modules);
            !added.any(|module| entry.modules.contains(&&**module))
        };
        let built_in = BUILT_IN.iter().filter(is_in_force).map(BuiltIn::parse);
        let (families, others): (Vec<_>, Vec<_>) = built_in
            .filter(|it| matches!(it.kind, LibraryKind::Client | LibraryKind::Transport))
            .partition(|it| it.modules.iter().any(|name| name.ends_with('*')));
        // The first match wins, so a family comes after its members that have a table of their own.
        self.added.extend(others.into_iter().chain(families));

        for library in &mut self.added {
            if library.modules == [MODULE] {
                let routes = Fact::List(routes.iter().map(Route::to_fact).collect());
                library.facts.insert("routes".to_owned(), routes);
            } else {
                library.is_behind_gateway = true;
            }
        }
    }
}

/// The model with each of its requests handed to the gateway's model.
pub(super) fn divert(library: &Library, source: &str) -> String {
    let provider = library.provider.as_deref();
    let calls_model = !matches!(provider, None | Some("http" | "remote"));
    let function = if calls_model { "ask_model" } else { "send" };
    match library.language {
        Language::Python => {
            let source = source.replace("sim.send(", &format!("{MODULE}.{function}("));
            format!("import {MODULE}\n{source}")
        }
        Language::Rust => source.replace("sim::send(", &format!("{MODULE}::{function}(")),
    }
}

impl Route {
    fn to_fact(&self) -> Fact {
        let plan = |plan: &Plan| {
            let tries = plan.iter().map(|it| Fact::Integer(it.map_or(0, i64::from)));
            Fact::List(tries.collect())
        };
        let models = (self.models.iter())
            .map(|(name, own)| Fact::List(vec![Fact::Text(name.clone()), plan(own)]));
        Fact::List(vec![
            Fact::Text(self.url.clone().unwrap_or_default()),
            Fact::Bool(self.is_litellm),
            plan(&self.plan),
            Fact::List(models.collect()),
        ])
    }
}

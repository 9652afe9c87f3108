//! Turns a table into the source of its model, for one version of the library.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::{BuiltIn, Fact, Facts, Failure, Library, Original, Sdk, gateways, last_segment};
use crate::project::Language;

impl Library {
    /// The model's source for one version, given a test for "the version in use is older than this".
    pub(crate) fn model(&self, is_before: &dyn Fn(&str) -> bool) -> String {
        let mut facts = self.facts.clone();
        let mut sdk = self.sdk.clone();
        let mut models = vec![self.model.as_str()];
        if let Some(Original(module)) = &self.fork_of
            && let Some(entry) = BuiltIn::of(self.language, module)
        {
            let original = entry.library();
            facts = original.facts.clone().into_iter().chain(facts).collect();
            models.insert(0, &original.model);
            if let Some(mut shared) = original.sdk.clone() {
                shared.apply(&sdk.unwrap_or_default());
                sdk = Some(shared);
            }
        }
        for row in self.before.iter().filter(|row| is_before(&row.version)) {
            facts.extend(row.facts.clone());
            if let Some(changes) = &row.sdk {
                sdk.get_or_insert_default().apply(changes);
            }
            models.push(&row.model);
        }

        let mut expanded = String::new();
        if let Some(sdk) = sdk {
            let shared = Shared::of(self.language);
            for (name, default) in &shared.facts {
                facts.entry(name.clone()).or_insert_with(|| default.clone());
            }
            let calls = self.calls.iter();
            let calls = calls.map(|call| Fact::Text(last_segment(call).to_owned()));
            facts.insert("calls".to_owned(), Fact::List(calls.collect()));
            expanded = sdk.expand(shared, self.language);
        }
        let constants = facts.iter();
        let constants = constants.map(|(name, fact)| constant(name, fact, self.language));
        let source = constants.collect::<String>() + &expanded + &models.join("\n") + "\n";
        if self.is_behind_gateway {
            return gateways::divert(self, &source);
        }
        source
    }
}

/// The model that every `[sdk]` section of one language is expanded with.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Shared {
    facts: Facts,
    model: String,
    /// Repeated for each client, with `$NAME` and `$IS_ASYNC` filled in.
    client: String,
}

impl Shared {
    fn of(language: Language) -> &'static Self {
        fn parse(text: &str) -> Shared {
            toml::from_str(text).expect("a test parses the shared models")
        }
        static PYTHON: LazyLock<Shared> =
            LazyLock::new(|| parse(include_str!("../../../rules/libraries/python-sdk.toml")));
        static RUST: LazyLock<Shared> =
            LazyLock::new(|| parse(include_str!("../../../rules/libraries/rust-sdk.toml")));
        match language {
            Language::Python => &PYTHON,
            Language::Rust => &RUST,
        }
    }
}

impl Sdk {
    fn apply(&mut self, changes: &Self) {
        self.clients.extend_from_slice(&changes.clients);
        self.async_clients.extend_from_slice(&changes.async_clients);
        self.errors.extend(changes.errors.clone());
        self.statuses.extend(changes.statuses.clone());
        self.codes.extend(changes.codes.clone());
        // An empty name takes a row of a newer release away.
        self.errors.retain(|_, base| !base.is_empty());
        self.statuses.retain(|_, class| !class.is_empty());
        self.codes.retain(|_, class| !class.is_empty());
    }

    fn expand(&self, shared: &Shared, language: Language) -> String {
        let mut source = shared.model.clone();
        for (names, is_async) in [(&self.clients, false), (&self.async_clients, true)] {
            let flag = literal(&Fact::Bool(is_async), language);
            let client = shared.client.replace("$IS_ASYNC", &flag);
            source.extend(names.iter().map(|name| client.replace("$NAME", name)));
        }
        match language {
            Language::Python => source + &self.python_errors(),
            Language::Rust => source + &self.rust_errors(),
        }
    }

    fn python_errors(&self) -> String {
        let mut source = String::new();
        for (class, base) in &self.errors {
            let is_root = !base
                .split(',')
                .any(|it| self.errors.contains_key(it.trim()));
            let mixin = if is_root { "SdkFailure, " } else { "" };
            source += &format!("class {class}({mixin}{base}): pass\n");
        }
        source += "def error_class(reply):\n    status = reply.status\n";
        for (test, class) in self.tests("and") {
            source += &format!("    if {test}: return {class}\n");
        }
        let other = self.statuses.get(&Failure::Other);
        source + &format!("    return {}\n", other.map_or("Exception", String::as_str))
    }

    fn rust_errors(&self) -> String {
        let mut enums = BTreeMap::<&str, String>::new();
        for (variant, name) in &self.errors {
            *enums.entry(name).or_default() += &format!("{variant}(SdkFailure), ");
        }
        let mut source = String::new();
        for (name, variants) in enums {
            source += &format!("enum {name} {{ {variants}}}\n");
        }
        let build = |variant: Option<&String>| match variant {
            Some(variant) if self.errors.contains_key(variant) => {
                format!("{}::{variant}(failure)", self.errors[variant])
            }
            _ => "failure".to_owned(),
        };
        source += "fn error_for(reply: _, failure: _) -> _ {\n    let status = reply.status;\n";
        for (test, variant) in self.tests("&&") {
            source += &format!("    if {test} {{ return {}; }}\n", build(Some(variant)));
        }
        source + &format!("    {}\n}}\n", build(self.statuses.get(&Failure::Other)))
    }

    /// Each condition on `reply` and its `status` with the error that it raises, narrowest first.
    fn tests(&self, and: &str) -> impl Iterator<Item = (String, &String)> {
        let codes = self.codes.iter();
        let codes = codes.map(|(code, class)| (format!("reply.code == {code:?}"), class));
        codes.chain(self.statuses.iter().filter_map(move |(failure, class)| {
            let test = match failure {
                Failure::Timeout => "reply.fault == \"timeout\"".to_owned(),
                Failure::Connection => "status == 0".to_owned(),
                Failure::Status(status) => format!("status == {status}"),
                Failure::Hundred(low) => format!("status >= {low} {and} status < {}", low + 100),
                Failure::Other => return None,
            };
            Some((test, class))
        }))
    }
}

fn constant(name: &str, fact: &Fact, language: Language) -> String {
    let name = name.to_uppercase().replace('-', "_");
    let value = literal(fact, language);
    match language {
        Language::Python => format!("{name} = {value}\n"),
        Language::Rust => format!("const {name}: _ = {value};\n"),
    }
}

fn literal(fact: &Fact, language: Language) -> String {
    match (fact, language) {
        (Fact::Bool(true), Language::Python) => "True".to_owned(),
        (Fact::Bool(false), Language::Python) => "False".to_owned(),
        (Fact::Bool(flag), Language::Rust) => flag.to_string(),
        (Fact::Integer(number), _) => number.to_string(),
        (Fact::Float(number), _) => format!("{number:?}"),
        (Fact::Text(text), _) => format!("{text:?}"),
        (Fact::List(items), _) => {
            let items: Vec<_> = items.iter().map(|item| literal(item, language)).collect();
            format!("[{}]", items.join(", "))
        }
    }
}

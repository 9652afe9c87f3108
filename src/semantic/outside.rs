//! What is known of code that is neither the project's nor a model: `rules/packages.toml` and `rules/builtins.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use crate::frontend::ir::Call;
use crate::project::Language;

/// What a dotted path into a package talks to: a provider's name, `remote`, `local` or `nothing`.
pub(crate) fn talks_to(path: &str) -> Option<&'static str> {
    static PACKAGES: LazyLock<Packages> = LazyLock::new(|| {
        toml::from_str(include_str!("../../rules/packages.toml")).expect("the table is valid")
    });
    // The longest listed prefix decides, and failing that a pattern.
    let mut prefixes = std::iter::successors(Some(path), |it| Some(it.rsplit_once('.')?.0));
    let fits = |[start, part, _]: &&[String; 3]| path.starts_with(start) && path.contains(part);
    let listed = prefixes.find_map(|prefix| PACKAGES.kinds.get(prefix));
    Some(listed.or_else(|| PACKAGES.patterns.iter().find(fits).map(|[.., kind]| kind))?)
}

/// The methods of a language's own types.
#[derive(Deserialize)]
pub(crate) struct Methods {
    reads: FxHashSet<String>,
    writes: FxHashSet<String>,
    common: FxHashSet<String>,
    receives: FxHashSet<String>,
}

impl Methods {
    pub(crate) fn of(language: Language) -> &'static Self {
        static METHODS: LazyLock<BTreeMap<String, Methods>> = LazyLock::new(|| {
            toml::from_str(include_str!("../../rules/builtins.toml")).expect("the table is valid")
        });
        &METHODS[match language {
            Language::Python => "python",
            Language::Rust => "rust",
        }]
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.reads.contains(name) || self.writes(name)
    }

    /// Whether so many types have it that the project's own says nothing of an object of unknown type.
    pub(crate) fn is_common(&self, name: &str) -> bool {
        self.has(name) || self.common.contains(name)
    }

    pub(crate) fn receives(&self, call: &Call) -> bool {
        call.is_awaited() && call.args.is_empty() && self.receives.contains(call.name())
    }

    /// Whether a call takes the next message of a connection or a channel, and not the next piece of one answer.
    pub(crate) fn is_receipt(&self, call: &Call) -> bool {
        call.args.is_empty()
            && call.name().starts_with("rec")
            && self.receives.contains(call.name())
    }

    pub(crate) fn writes(&self, name: &str) -> bool {
        self.writes.contains(name)
    }
}

#[derive(Deserialize)]
#[serde(from = "BTreeMap<String, Vec<String>>")]
struct Packages {
    kinds: FxHashMap<String, String>,
    /// The start of a path, a part of it, and its kind.
    patterns: Vec<[String; 3]>,
}

impl From<BTreeMap<String, Vec<String>>> for Packages {
    fn from(by_kind: BTreeMap<String, Vec<String>>) -> Self {
        let (mut kinds, mut patterns) = (FxHashMap::default(), Vec::new());
        for (kind, packages) in by_kind {
            for package in packages {
                match package.split_once('*') {
                    Some((start, part)) => patterns.push([start, part, &kind].map(str::to_owned)),
                    None => _ = kinds.insert(package, kind.clone()),
                }
            }
        }
        Self { kinds, patterns }
    }
}

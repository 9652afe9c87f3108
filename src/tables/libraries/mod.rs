//! What each library does when a request fails.

pub(crate) mod fixes;
pub(crate) mod gateways;
#[cfg(test)]
mod page;
mod render;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::iter::repeat;
use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::project::Language;

/// The built-in tables, which are parsed on first use, and a team's own, which take precedence.
#[derive(Debug, Default)]
pub(crate) struct Libraries {
    added: Vec<Library>,
    /// By language.
    layer_words: [OnceLock<Vec<LayerWord>>; 2],
    senders: [OnceLock<FxHashMap<String, Vec<String>>>; 2],
}

/// A word that sets up a layer of the libraries with these import names.
#[derive(Debug)]
pub(crate) struct LayerWord {
    pub(crate) word: String,
    pub(crate) modules: Vec<String>,
    /// It is too common to count in a file that imports none of them.
    pub(crate) needs_import: bool,
}

impl Libraries {
    /// Adds a team's own table. It replaces any earlier table for the same modules.
    pub(crate) fn add(&mut self, text: &str) -> Result<(), toml::de::Error> {
        self.added.insert(0, toml::from_str(text)?);
        Ok(())
    }

    /// The library imported by exactly this dotted module path or crate name.
    pub(crate) fn by_module(&self, language: Language, module: &str) -> Option<&Library> {
        self.added(language)
            .find(|library| strs(&library.modules).any(|name| is_module(name, module)))
            .or_else(|| Some(BuiltIn::of(language, module)?.library()))
    }

    /// The library whose table has this name.
    pub(crate) fn by_name(&self, language: Language, name: &str) -> Option<&Library> {
        let built_in = || built_in(language).find(|entry| entry.name == name);
        (self.added(language).find(|library| library.name == name))
            .or_else(|| built_in().map(BuiltIn::library))
    }

    /// The import names of every library, without loading any.
    #[cfg(test)]
    pub(crate) fn modules(&self, language: Language) -> impl Iterator<Item = &str> {
        let added = self.added(language).flat_map(|it| strs(&it.modules));
        added.chain(built_in(language).flat_map(|it| it.modules.iter().copied()))
    }

    /// Each word that may set up a layer, without loading any library.
    pub(crate) fn layer_words(&self, language: Language) -> &[LayerWord] {
        self.layer_words[language as usize].get_or_init(|| {
            let mut words = BTreeMap::<&str, LayerWord>::new();
            let own = self.pairs(language, |it| &it.own_words, |it| it.own_words);
            let others = self.pairs(language, |it| &it.layer_words, |it| it.layer_words);
            for ((module, word), is_own) in (own.zip(repeat(true))).chain(others.zip(repeat(false)))
            {
                let entry = words.entry(word).or_insert_with(|| LayerWord {
                    word: word.to_owned(),
                    modules: Vec::new(),
                    needs_import: !is_own,
                });
                entry.modules.push(module.to_owned());
            }
            words.into_values().collect()
        })
    }

    /// Each import name with the last name of each call that sends a request, without loading any.
    pub(crate) fn call_words(&self, language: Language) -> impl Iterator<Item = (&str, &str)> {
        self.pairs(language, |it| &it.calls, |it| it.calls)
            .map(|(module, call)| (module, last_segment(call)))
    }

    /// The import names of the libraries that send a request with a call of this name.
    pub(crate) fn senders(&self, language: Language, name: &str) -> &[String] {
        let senders = self.senders[language as usize].get_or_init(|| {
            let mut senders = FxHashMap::<_, Vec<_>>::default();
            for (module, word) in self.call_words(language) {
                senders
                    .entry(word.to_owned())
                    .or_default()
                    .push(module.to_owned());
            }
            senders
        });
        senders.get(name).map_or(&[], Vec::as_slice)
    }

    fn pairs(
        &self,
        language: Language,
        of_added: fn(&Library) -> &[String],
        of_built_in: fn(&BuiltIn) -> &'static [&'static str],
    ) -> impl Iterator<Item = (&str, &str)> {
        let added = self.added(language).flat_map(move |library| {
            strs(&library.modules)
                .flat_map(move |module| strs(of_added(library)).map(move |word| (module, word)))
        });
        added.chain(built_in(language).flat_map(move |entry| {
            let words = of_built_in(entry);
            let modules = entry.modules.iter();
            modules.flat_map(move |module| words.iter().map(move |word| (*module, *word)))
        }))
    }

    fn added(&self, language: Language) -> impl Iterator<Item = &Library> {
        self.added.iter().filter(move |it| it.language == language)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LibraryKind {
    /// The standard library, a runtime or a utility: no layer of its own.
    Support,
    /// Sends requests. Any retry loop in it is built in, not set up by the user.
    Client,
    /// Retries beneath a client that it is plugged into.
    Transport,
    /// Retries the function that it is given.
    Retry,
    /// Runs a task again.
    Queue,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct Library {
    /// Unique within a language; the package's name.
    pub(crate) name: String,
    /// As a message names it: "the OpenAI SDK", "tenacity".
    pub(crate) title: String,
    #[serde(with = "LanguageName")]
    pub(crate) language: Language,
    pub(crate) kind: LibraryKind,
    /// The names that it is imported by.
    pub(crate) modules: Vec<String>,
    /// Other packages whose version stands for this one's.
    #[serde(default)]
    released_with: Vec<String>,
    /// The newest version that the facts were checked on.
    pub(crate) newest: String,
    /// Where the facts come from, for the table's readers.
    #[serde(rename = "sources")]
    _sources: Vec<String>,
    /// How many tries it makes by default, for the page of libraries.
    #[serde(rename = "tries")]
    _tries: Option<String>,
    /// Why no conformance program runs it.
    #[serde(rename = "only-read")]
    _only_read: Option<String>,
    /// The provider table whose failures its requests meet, unless the URL names another.
    pub(crate) provider: Option<String>,
    /// Words whose presence in a definition means that it may set up one of this library's layers.
    #[serde(default)]
    layer_words: Vec<String>,
    /// The same, but these count even in a file that does not import the library.
    #[serde(default)]
    own_words: Vec<String>,
    /// The ends of the call chains that send a request, such as `chat.completions.create`.
    #[serde(default)]
    pub(crate) calls: Vec<String>,
    /// The setting that holds the count, for help texts.
    pub(crate) knob: Option<String>,
    /// Whoever builds this HTTP client can make it retry statuses.
    #[serde(default)]
    pub(crate) takes_retry_policy: bool,
    #[serde(default = "yes")]
    pub(crate) offers_jitter: bool,
    /// A client's errors carry the headers; a retry library can take its pause from the error.
    #[serde(default = "yes")]
    pub(crate) passes_server_wait: bool,
    #[serde(default)]
    pub(crate) fixes: fixes::Fixes,
    /// The model of a built-in library that this one is a fork of, which stands before its own.
    fork_of: Option<Original>,
    #[serde(default)]
    model: String,
    #[serde(default)]
    facts: Facts,
    sdk: Option<Sdk>,
    /// Newest first.
    #[serde(default)]
    before: Vec<Before>,
    /// Its requests may pass through one of the config's gateways.
    #[serde(skip)]
    is_behind_gateway: bool,
}

impl Library {
    /// The names by which its version is looked up, in order.
    pub(crate) fn packages(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&*self.name).chain(strs(&self.released_with))
    }

    pub(crate) fn has_clues(&self) -> bool {
        self.before.iter().any(|row| !row.clues.is_empty())
    }

    /// The release that a file must be older than, if it uses only an interface that is gone since.
    pub(crate) fn outdated_by(&self, has_code: impl Fn(&str) -> bool) -> Option<&str> {
        let row = self
            .before
            .iter()
            .rfind(|row| row.clues.iter().any(|clue| has_code(clue)))?;
        let mut clients = self.sdk.iter().flat_map(|sdk| &sdk.clients);
        (!clients.any(|client| has_code(&format!("{client}(")))).then_some(&row.version)
    }
}

/// A built-in library, given by its import name.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Original(String);

impl TryFrom<String> for Original {
    type Error = &'static str;

    fn try_from(module: String) -> Result<Self, Self::Error> {
        if BUILT_IN.iter().any(|it| it.modules.contains(&&*module)) {
            return Ok(Self(module));
        }
        Err("expected the import name of a built-in library")
    }
}

/// What was different in the releases older than `version`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Before {
    version: String,
    /// Code that only these releases can run.
    #[serde(default)]
    clues: Vec<String>,
    #[serde(rename = "source")]
    _source: String,
    #[serde(default)]
    facts: Facts,
    sdk: Option<Sdk>,
    #[serde(default)]
    model: String,
}

/// The names of an ordinary SDK, whose behaviour comes from the shared model.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
struct Sdk {
    clients: Vec<String>,
    async_clients: Vec<String>,
    /// Each class with its base; in Rust, each variant with its enum.
    errors: BTreeMap<String, String>,
    statuses: BTreeMap<Failure, String>,
    /// Error codes that have a class of their own.
    codes: BTreeMap<String, String>,
}

/// A key of `statuses`. The narrower kinds sort first, which is the order they are tested in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
enum Failure {
    Timeout,
    Connection,
    Status(u16),
    /// `5xx` is `Hundred(500)`.
    Hundred(u16),
    Other,
}

impl TryFrom<String> for Failure {
    type Error = &'static str;

    fn try_from(key: String) -> Result<Self, Self::Error> {
        match (key.as_str(), key.parse()) {
            ("timeout", _) => Ok(Self::Timeout),
            ("connection", _) => Ok(Self::Connection),
            ("4xx", _) => Ok(Self::Hundred(400)),
            ("5xx", _) => Ok(Self::Hundred(500)),
            ("other", _) => Ok(Self::Other),
            (_, Ok(status @ 100..600)) => Ok(Self::Status(status)),
            _ => Err("expected a status, `4xx`, `5xx`, `connection`, `timeout` or `other`"),
        }
    }
}

type Facts = BTreeMap<String, Fact>;

#[derive(Clone, Debug, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number, a boolean, a string or a list"
)]
enum Fact {
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<Fact>),
}

#[derive(Deserialize)]
#[serde(remote = "Language", rename_all = "kebab-case")]
enum LanguageName {
    Python,
    Rust,
}

/// A row of the index that `build.rs` writes.
struct BuiltIn {
    name: &'static str,
    language: Language,
    modules: &'static [&'static str],
    layer_words: &'static [&'static str],
    own_words: &'static [&'static str],
    calls: &'static [&'static str],
    text: &'static str,
    parsed: OnceLock<Library>,
}

include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

static BY_MODULE: LazyLock<[FxHashMap<&str, &BuiltIn>; 2]> = LazyLock::new(|| {
    [Language::Python, Language::Rust].map(|language| {
        let mut by_module = FxHashMap::default();
        for entry in built_in(language) {
            for module in entry.modules {
                by_module.entry(*module).or_insert(entry);
            }
        }
        by_module
    })
});

/// The import names that end in `*`, each of which stands for a family of packages.
static FAMILIES: LazyLock<Vec<(&str, &BuiltIn)>> = LazyLock::new(|| {
    let names =
        (BUILT_IN.iter()).flat_map(|entry| entry.modules.iter().map(move |it| (*it, entry)));
    names.filter(|(name, _)| name.ends_with('*')).collect()
});

impl BuiltIn {
    fn of(language: Language, module: &str) -> Option<&'static Self> {
        let exact = BY_MODULE[language as usize].get(module).copied();
        exact.or_else(|| {
            let mut families = FAMILIES.iter().filter(|(_, it)| it.language == language);
            Some(families.find(|(name, _)| is_module(name, module))?.1)
        })
    }

    fn library(&self) -> &Library {
        self.parsed.get_or_init(|| self.parse())
    }

    fn parse(&self) -> Library {
        toml::from_str(self.text).expect("a test parses every built-in table")
    }
}

fn is_module(name: &str, module: &str) -> bool {
    (name.strip_suffix('*')).map_or(name == module, |start| module.starts_with(start))
}

fn built_in<'a>(language: Language) -> impl Iterator<Item = &'a BuiltIn> {
    BUILT_IN.iter().filter(move |it| it.language == language)
}

fn strs(strings: &[String]) -> impl Iterator<Item = &str> {
    strings.iter().map(String::as_str)
}

fn last_segment(call: &str) -> &str {
    call.rsplit(['.', ':']).next().unwrap_or(call)
}

fn yes() -> bool {
    true
}

//! What names suggest, from `rules/vocabulary.toml`.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::packed::Searcher;
use serde::Deserialize;

use crate::layer::Failure;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Vocabulary {
    pub retry: Words,
    pub waiting: Words,
    pub probe_paths: Words,
    pub loopback: Words,
    pub progress: Words,
    pub stream: Words,
    pub connect: Words,
    pub repair: Words,
    pub clients: Words,
    pub limiters: Words,
    pub threads: Words,
    pub timers: Words,
    pub result_tests: Words,
    pub asking: Words,
    pub reopening: Words,
    pub bad_news: Words,
    pub transient_statuses: Words,
    pub model_paths: Words,
    pub emit: Words,
    pub effects: Words,
    pub reset_parsers: Words,
    pub settings: Words,
    pub constructors: Words,
    pub addresses: Words,
    pub factories: Words,
    pub pausing: Words,
    pub sending: Words,
    pub request_verbs: Words,
    pub wait_phrases: Words,
    pub queues: Words,
    pub accepting: Words,
    pub commands: Words,
    pub batching: Words,
    pub wait_fields: Words,
    pub paging: Words,
    pub harmless: Vec<String>,
    errors: Vec<ErrorRow>,
    packages: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
pub struct ErrorRow {
    words: Words,
    failures: Vec<String>,
}

#[derive(Deserialize)]
#[serde(transparent)]
pub struct Words {
    list: Vec<String>,
    #[serde(skip)]
    searcher: OnceLock<Option<Searcher>>,
}

pub fn vocabulary() -> &'static Vocabulary {
    static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
        toml::from_str(include_str!("../../rules/vocabulary.toml"))
            .expect("the vocabulary is valid")
    });
    &VOCABULARY
}

impl Words {
    /// The words must be in lower case.
    pub fn new<'a>(list: impl IntoIterator<Item = &'a &'a str>) -> Self {
        Self {
            list: list.into_iter().map(|word| (*word).to_owned()).collect(),
            searcher: OnceLock::new(),
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        let Some(searcher) = self.searcher() else {
            let text = text.to_ascii_lowercase();
            return self.list.iter().any(|word| text.contains(word));
        };
        // Most texts are names. With padding they need no allocation, and get the vector search.
        let mut padded = [0; 48];
        let Some(start) = padded.get_mut(..text.len()) else {
            return searcher.find(text.to_ascii_lowercase()).is_some();
        };
        start.copy_from_slice(text.as_bytes());
        padded.make_ascii_lowercase();
        searcher.find(padded).is_some()
    }

    /// Where the words start, in no order.
    pub fn places(&self, text: &str) -> Vec<usize> {
        let text = text.to_ascii_lowercase();
        match self.searcher() {
            Some(searcher) => searcher.find_iter(&text).map(|it| it.start()).collect(),
            None => (self.list.iter())
                .flat_map(|word| text.match_indices(word).map(|(at, _)| at))
                .collect(),
        }
    }

    /// `None` on a processor without the vector instructions for it.
    fn searcher(&self) -> Option<&Searcher> {
        (self.searcher.get_or_init(|| Searcher::new(&self.list))).as_ref()
    }
}

impl Vocabulary {
    /// What an error class of this name stands for, if its name says.
    pub fn error(&self, name: &str) -> Option<&ErrorRow> {
        self.errors.iter().find(|row| row.words.is_in(name))
    }

    /// The provider, `remote` or `local`, for a dotted path into a package.
    pub fn package(&self, path: &str) -> Option<&str> {
        let is_under = |package: &String| {
            path.strip_prefix(package.as_str())
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let matches = self.packages.iter().flat_map(|(kind, packages)| {
            packages
                .iter()
                .filter(|package| is_under(package))
                .map(move |package| (package.len(), kind))
        });
        matches.max().map(|(_, kind)| kind.as_str())
    }
}

impl ErrorRow {
    pub fn covers(&self, failure: &Failure) -> bool {
        let label = failure.label();
        self.failures
            .iter()
            .any(|row| label.starts_with(row.trim_end_matches('x')))
    }

    /// It names a bad status, which only HTTP has.
    pub fn is_status(&self) -> bool {
        self.failures
            .iter()
            .any(|row| row.starts_with(['4', '5']) && row != "409")
    }

    /// It names something that waiting may cure.
    pub fn is_transient(&self) -> bool {
        self.failures
            .iter()
            .any(|row| !matches!(row.as_str(), "400" | "401" | "403" | "409"))
    }
}

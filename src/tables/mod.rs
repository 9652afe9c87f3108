//! The facts in `rules/`, compiled in, with a team's own table files on top.

mod error;
#[cfg(feature = "cli")]
pub(crate) mod libraries;
pub(crate) mod providers;

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use error::Mistake;
pub use error::TableError;
pub use providers::Provider;

use crate::classify::{Response, Verdict, classify};

/// Everything that is known about providers and libraries.
///
/// ```
/// use retrylint::tables::Tables;
///
/// let tables = Tables::built_in();
/// assert_eq!(tables.provider("anthropic").unwrap().title(), "Anthropic");
/// assert_eq!(tables.provider_of_url("https://api.groq.com/openai/v1").name(), "groq");
/// ```
#[derive(Debug, Default)]
pub struct Tables {
    pub(crate) providers: providers::Providers,
    #[cfg(feature = "cli")]
    pub(crate) libraries: libraries::Libraries,
}

impl Tables {
    /// The built-in tables. Each is parsed when it is first used, so keep this value between requests.
    pub fn built_in() -> Self {
        Self::default()
    }

    /// The built-in tables with a team's own files on top. A later file wins over an earlier one.
    ///
    /// # Errors
    ///
    /// When a file cannot be read or holds a mistake.
    pub fn with_files(paths: &[PathBuf]) -> Result<Self, TableError> {
        let mut tables = Self::built_in();
        for path in paths {
            let text =
                fs::read_to_string(path).map_err(|error| TableError::unreadable(path, &error))?;
            tables
                .add(&text)
                .map_err(|mistake| TableError::at(path, &text, mistake))?;
        }
        Ok(tables)
    }

    /// Puts one more table on top, such as one from `include_str!`.
    ///
    /// # Errors
    ///
    /// When it holds a mistake.
    pub fn with_text(mut self, text: &str) -> Result<Self, TableError> {
        self.add(text)
            .map_err(|mistake| TableError::at(Path::new("<text>"), text, mistake))?;
        Ok(self)
    }

    /// The verdict on a response from the provider that the URL names, or else that the response gives away.
    pub fn classify(&self, url: &str, response: &Response<'_>) -> Verdict {
        let provider = match self.providers.of_url(url) {
            Some(name) => self.providers.get_or_http(name),
            None => self.provider_of_response(response),
        };
        classify(provider, response)
    }

    /// The provider with this name or alias, in any letter case.
    pub fn provider(&self, name: &str) -> Option<&Provider> {
        self.providers.get(name)
    }

    /// The provider whose host the URL names, or else plain HTTP.
    pub fn provider_of_url(&self, url: &str) -> &Provider {
        self.providers
            .get_or_http(self.providers.of_url(url).unwrap_or_default())
    }

    /// The provider that the response's headers or body give away, or else plain HTTP.
    pub fn provider_of_response(&self, response: &Response<'_>) -> &Provider {
        self.providers.recognise(response)
    }

    /// The name of every provider.
    pub fn provider_names(&self) -> impl Iterator<Item = &str> {
        self.providers.names()
    }

    fn add(&mut self, text: &str) -> Result<(), Mistake> {
        if !toml::from_str::<toml::Table>(text)?.contains_key("language") {
            return self.providers.add(text);
        }
        // Only the linter has a use for a library table.
        #[cfg(feature = "cli")]
        self.libraries.add(text)?;
        Ok(())
    }
}

/// The built-in tables with one of a team's own on top.
impl FromStr for Tables {
    type Err = TableError;

    fn from_str(text: &str) -> Result<Self, TableError> {
        Self::built_in().with_text(text)
    }
}

//! What each library does when a request fails.

use crate::project::Language;

#[derive(Debug, Default)]
pub(crate) struct Libraries {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

#[derive(Debug)]
pub(crate) struct Library {
    /// Unique within a language; the package's name.
    pub(crate) name: String,
    /// As a message names it: "the OpenAI SDK", "tenacity".
    pub(crate) title: String,
    pub(crate) language: Language,
    pub(crate) kind: LibraryKind,
    /// The newest version that the facts were checked on.
    pub(crate) newest: String,
    /// The provider table whose failures its requests meet, unless the URL names another.
    pub(crate) provider: Option<String>,
    /// Words whose presence in a definition means that it may set up one of this library's layers.
    pub(crate) layer_words: Vec<String>,
    /// The ends of the call chains that send a request, such as `chat.completions.create`.
    pub(crate) calls: Vec<String>,
    /// The setting that holds the count, for help texts.
    pub(crate) knob: Option<String>,
    pub(crate) offers_jitter: bool,
    /// A client's errors carry the headers; a retry library can take its pause from the error.
    pub(crate) passes_server_wait: bool,
}

impl Library {
    /// The model's source for one version, given a test for "the version in use is older than this".
    pub(crate) fn model(&self, _is_before: &dyn Fn(&str) -> bool) -> String {
        todo!()
    }
}

impl Libraries {
    /// The library imported by exactly this dotted module path or crate name.
    pub(crate) fn by_module(&self, _language: Language, _module: &str) -> Option<&Library> {
        todo!()
    }

    /// The import names of every library, without loading any.
    pub(crate) fn modules(&self, _language: Language) -> impl Iterator<Item = &str> {
        std::iter::empty()
    }
}

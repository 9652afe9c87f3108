//! One provider's tables, merged with those that it builds on.

use std::fmt;

use super::Target;
use super::format::{Envelope, Example, Failure, Field, Header, LimitHeaders, Table, Text};

/// What one provider sends when a request fails. [`Tables`](crate::tables::Tables) hands these out.
#[derive(Clone, Debug, Default)]
pub struct Provider {
    name: String,
    title: String,
    pub(super) aliases: Vec<Text>,
    pub(super) target: Option<Target>,
    pub(super) clue_headers: Vec<Header>,
    pub(super) clue_texts: Vec<Text>,
    pub(super) envelope: Option<Envelope>,
    pub(super) envelope_with_code: Option<Envelope>,
    pub(super) ordinary: Vec<Example>,
    pub(crate) key_prefixes: Vec<Text>,
    pub(crate) nested_errors: bool,
    pub(crate) code_header: Option<Header>,
    pub(crate) header_copies: Option<Field>,
    pub(crate) code_fields: Vec<Field>,
    pub(crate) message_fields: Vec<Field>,
    pub(crate) status_fields: Vec<Field>,
    pub(crate) wait_fields: Vec<Field>,
    pub(crate) request_id_headers: Vec<Header>,
    pub(crate) request_id_fields: Vec<Field>,
    pub(crate) stream_ends: Vec<Text>,
    pub(crate) stream_end_fields: Vec<Field>,
    pub(crate) limits: Vec<LimitHeaders>,
    pub(crate) failures: Vec<Failure>,
}

impl Provider {
    /// The name that selects it, such as `openai`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its name in a sentence, such as `Azure OpenAI`.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// A provider that fails as this one does, but is not mistaken for it.
    pub(super) fn derive(&self, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            title: name.to_owned(),
            aliases: Vec::new(),
            clue_headers: Vec::new(),
            clue_texts: Vec::new(),
            ..self.clone()
        }
    }

    /// Puts a table on top: its items are tried before those that are already here.
    pub(super) fn overlay(&mut self, table: Table) {
        if let Some(title) = table.title {
            self.title = title;
        }
        if table.envelope.is_some() {
            self.envelope = table.envelope;
            self.envelope_with_code = None;
        }
        self.envelope_with_code = table.envelope_with_code.or(self.envelope_with_code.take());
        self.target = table.target.or(self.target);
        self.nested_errors = table.nested_errors.unwrap_or(self.nested_errors);
        self.code_header = table.code_header.or(self.code_header.take());
        self.header_copies = table.header_copies.or(self.header_copies.take());
        prepend(&mut self.aliases, table.aliases);
        prepend(&mut self.clue_headers, table.clue_headers);
        prepend(&mut self.clue_texts, table.clue_texts);
        prepend(&mut self.key_prefixes, table.key_prefixes);
        prepend(&mut self.code_fields, table.code_fields);
        prepend(&mut self.message_fields, table.message_fields);
        prepend(&mut self.status_fields, table.status_fields);
        prepend(&mut self.wait_fields, table.wait_fields);
        prepend(&mut self.request_id_headers, table.request_id_headers);
        prepend(&mut self.request_id_fields, table.request_id_fields);
        prepend(&mut self.stream_ends, table.stream_ends);
        prepend(&mut self.stream_end_fields, table.stream_end_fields);
        prepend(
            &mut self.ordinary,
            table.ordinary.into_iter().map(toml::Spanned::into_inner),
        );
        prepend(
            &mut self.failures,
            table.failure.into_iter().map(toml::Spanned::into_inner),
        );

        let limits: Vec<_> = table
            .limits
            .iter()
            .flat_map(|group| group.get_ref().headers())
            .collect();
        self.limits
            .retain(|old| limits.iter().all(|new| new.reset != old.reset));
        prepend(&mut self.limits, limits);
    }
}

/// Its title.
impl fmt::Display for Provider {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.title)
    }
}

fn prepend<T>(list: &mut Vec<T>, first: impl IntoIterator<Item = T>) {
    list.splice(..0, first);
}

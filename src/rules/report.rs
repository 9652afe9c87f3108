//! What a rule has to say about one use of a layer, and where that is shown.

use super::{Rule, words};
use crate::finding::{Finding, Related};
use crate::layer::subject::Subject;
use crate::layer::{Behaviour, Count, Form, Use, rank};
use crate::project::Span;

/// A finding that has no place yet.
#[derive(Debug)]
pub(super) struct Report {
    message: String,
    help: String,
    label: String,
    notes: Vec<String>,
    related: Vec<Related>,
    pub(super) requests: Option<Count>,
    is_at_use: bool,
}

impl Report {
    pub(super) fn new(
        label: impl Into<String>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self {
            message: message.into(),
            help: help.into(),
            label: label.into(),
            notes: Vec::new(),
            related: Vec::new(),
            requests: None,
            is_at_use: false,
        }
    }

    /// A report on what a layer does on one failure, labelled with its tries.
    pub(super) fn on(
        behaviour: &Behaviour,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self::new(words::tries(behaviour.attempts), message, help)
    }

    /// Adds a place to the story, if it is known.
    pub(super) fn related(
        mut self,
        span: impl Into<Option<Span>>,
        message: impl Into<String>,
    ) -> Self {
        if let Some(span) = span.into()
            && self.related.iter().all(|related| related.span != span)
        {
            let message = message.into();
            self.related.push(Related { span, message });
        }
        self
    }

    pub(super) fn note(mut self, note: impl Into<Option<String>>) -> Self {
        self.notes.extend(note.into());
        self
    }

    pub(super) fn requests(mut self, requests: Count) -> Self {
        self.requests = Some(requests);
        self
    }

    /// The fault lies in how a helper or a stored policy is applied, not in the thing itself.
    pub(super) fn at_use(mut self) -> Self {
        self.is_at_use = true;
        self
    }

    /// Puts the report on the layer or on its use, and relates the other of the two.
    pub(super) fn place(mut self, rule: &Rule, subject: Subject) -> Finding {
        self.requests = self.requests.or_else(|| most_requests([subject.usage]));
        let origin = &subject.layer.origin;
        let (user, _) = &subject.usage.entry;
        let applied_at = subject.applied_at();
        let Some(at) = applied_at.filter(|_| self.is_at_use) else {
            return self
                .related(applied_at, format!("applied here, in `{user}`"))
                .related(subject.policy(), "the policy decides here")
                .finish(rule, origin.site, origin.extent, &subject.layer.function);
        };
        let role = match origin.form {
            Form::Loop => "the helper's loop",
            Form::Recursion => "the helper's recursion",
            Form::Library(_) => "the policy is built here",
        };
        let elsewhere = Some(origin.site).filter(|site| !at.contains(*site));
        self.related(elsewhere, role).finish(rule, at, at, user)
    }

    pub(super) fn finish(
        mut self,
        rule: &Rule,
        span: Span,
        extent: Span,
        function: &str,
    ) -> Finding {
        self.related.retain(|related| related.span != span);
        Finding {
            rule: rule.name,
            severity: rule.severity,
            message: self.message,
            help: self.help,
            notes: self.notes,
            span,
            label: self.label,
            extent,
            related: self.related,
            function: function.to_owned(),
            requests: self.requests,
            fix: None,
            no_fix: None,
        }
    }
}

/// The worst count that can be seen, which a baseline holds a finding to. Where the client's own
/// tries are hidden, the layer's still show growth.
pub(super) fn most_requests<'a>(uses: impl IntoIterator<Item = &'a Use>) -> Option<Count> {
    let behaviours = uses.into_iter().flat_map(|usage| &usage.behaviours);
    let counts = behaviours.flat_map(|it| [it.requests, it.attempts]);
    (counts.filter(|count| *count != Count::Unknown)).max_by_key(|count| rank(*count))
}

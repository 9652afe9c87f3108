//! One use of one layer, and the questions that several rules ask of it.

use std::collections::BTreeSet;

use super::{Behaviour, Facts, Failure, Hazard, Layer, LibraryUse, ServerWait, Use};
use crate::project::Span;
use crate::tables::libraries::LibraryKind;
use crate::tables::providers::Target;

/// What a rule judges: a layer over one request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Subject<'a> {
    pub(crate) layer: &'a Layer,
    pub(crate) usage: &'a Use,
}

/// Every use of every layer, in source order, whichever definition it was found from.
pub(crate) fn subjects<'a>(facts: &[&'a Facts]) -> Vec<Subject<'a>> {
    let mut subjects: Vec<Subject> = facts
        .iter()
        .flat_map(|facts| &facts.layers)
        .flat_map(|layer| layer.uses.iter().map(move |usage| Subject { layer, usage }))
        .collect();

    // What a helper does at its real uses outweighs what it would do to a call that nobody makes.
    let applied: BTreeSet<Span> = subjects
        .iter()
        .filter(|s| s.usage.applied_at.is_some() && s.target() != Target::Unknown)
        .map(|s| s.layer.origin.site)
        .collect();
    subjects.retain(|s| !(s.is_stand_in() && applied.contains(&s.layer.origin.site)));
    subjects.sort_by_key(|s| {
        let request = &s.usage.request;
        let site = s.layer.origin.site;
        (site, s.usage.applied_at, request.site, request.client)
    });
    subjects
}

impl<'a> Subject<'a> {
    pub(crate) fn target(self) -> Target {
        self.usage.request.target
    }

    /// The layer wraps a call that nothing is known about, as a generic helper does on its own.
    pub(crate) fn is_stand_in(self) -> bool {
        self.usage.applied_at.is_none() && self.usage.request.library.is_none()
    }

    /// Where the layer is applied, when that is not where it is written.
    pub(crate) fn applied_at(self) -> Option<Span> {
        let extent = self.layer.origin.extent;
        self.usage.applied_at.filter(|at| !extent.contains(*at))
    }

    pub(crate) fn library(self) -> Option<&'a LibraryUse> {
        self.layer.origin.library()
    }

    pub(crate) fn is_transport(self) -> bool {
        self.library()
            .is_some_and(|library| library.kind == LibraryKind::Transport)
    }

    /// The project's own code that a library's transport asks about a failure.
    pub(crate) fn policy(self) -> Option<Span> {
        let handler = self.retried().find_map(|behaviour| behaviour.handler);
        handler.filter(|_| self.is_transport())
    }

    /// Whether another layer retries the same request beneath this one.
    pub(crate) fn is_over(self, other: Subject) -> bool {
        let site = other.layer.origin.site;
        let mut beneath = self.plain().flat_map(|it| &it.inner);
        self.usage.request.site == other.usage.request.site
            && self.layer.origin.site != site
            && beneath.any(|inner| inner.origin.site == site)
    }

    /// What happens on each failure when the server names no wait.
    pub(crate) fn plain(self) -> impl Iterator<Item = &'a Behaviour> + Clone {
        let behaviours = self.usage.behaviours.iter();
        behaviours.filter(|b| b.server_wait == ServerWait::Absent)
    }

    /// Everything that goes round, with or without a wait from the server.
    pub(crate) fn retried(self) -> impl Iterator<Item = &'a Behaviour> + Clone {
        self.usage.behaviours.iter().filter(|b| b.is_retried())
    }

    /// The failures that go round for certain, for rules that depend on which ones do.
    pub(crate) fn surely_retried(self) -> impl Iterator<Item = &'a Behaviour> + Clone {
        self.plain().filter(|b| b.is_retried() && !b.is_doubtful)
    }

    /// The failures that go round and that a pause may cure. 408 and 409 are rare, so they count
    /// only where the code names them.
    pub(crate) fn transient(self) -> impl Iterator<Item = &'a Behaviour> + Clone {
        self.plain()
            .filter(|b| b.is_retried() && b.failure.is_transient())
            .filter(|b| b.is_named || !matches!(b.failure.status(), Some(408 | 409)))
    }

    /// The first hazard that `pick` gives a place for.
    pub(crate) fn hazard_site(
        self,
        pick: fn(&Hazard) -> Option<Span>,
    ) -> Option<(&'a Behaviour, Span)> {
        self.retried()
            .find_map(|b| Some((b, b.hazards.iter().find_map(pick)?)))
    }

    /// What happens on one failure with each spelling of the server's wait.
    pub(crate) fn variants(
        self,
        failure: &'a Failure,
    ) -> impl Iterator<Item = &'a Behaviour> + Clone {
        let behaviours = self.usage.behaviours.iter();
        behaviours.filter(move |b| b.failure == *failure)
    }
}

//! What a layer does on the rarer failures, and with a count of zero.

use serde::{Deserialize, Serialize};

use super::Behaviour;
use crate::project::Span;

/// Each is tried only where it can matter. They are kept apart from a use's behaviours, so no count or budget sees them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Trials {
    /// The request is cancelled, with the name of the class that is raised.
    pub(crate) cancellation: Option<(String, Behaviour)>,
    /// The body breaks off while the layer reads it, before any of it has been passed on.
    pub(crate) cut_body: Option<Behaviour>,
    /// The statuses of a gateway in front of the provider.
    pub(crate) gateway: Vec<Behaviour>,
    pub(crate) decoys: Vec<Decoy>,
    pub(crate) lost_retry: Option<LostRetry>,
}

/// An error whose message holds by chance what the code searches it for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Decoy {
    pub(crate) fragment: String,
    pub(crate) search: Span,
    pub(crate) with_fragment: Behaviour,
    pub(crate) without_fragment: Behaviour,
}

/// The first try fails and the second is answered, yet the caller does not get that answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LostRetry {
    /// What the layer does when that first failure lasts.
    pub(crate) behaviour: Behaviour,
    pub(crate) instead: Instead,
    /// The `return`, if that is how it ends.
    pub(crate) exit: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Instead {
    FirstError,
    FailedResponse,
    Nothing,
}

/// A count of zero retries that does not mean one try.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum ZeroCount {
    /// An `or` puts its fallback in the zero's place.
    Replaced {
        function: String,
        site: Span,
        name: String,
        fallback: Option<f64>,
    },
    /// The loop here is never entered, and its function sends nothing.
    SendsNothing {
        layer: Span,
        /// The header of the definition that gives the zero, unless it is a default.
        given_in: Option<Span>,
    },
}

impl Trials {
    /// A decoy that is treated wrongly because of its fragment alone. One that is given up on comes first.
    pub(crate) fn misleading_decoy(&self) -> Option<&Decoy> {
        let misleading = self.decoys.iter().filter(|decoy| {
            let (with, without) = (&decoy.with_fragment, &decoy.without_fragment);
            let is_worth_retrying = with.failure.is_transient();
            !with.is_doubtful
                && !without.is_doubtful
                && with.is_retried() != is_worth_retrying
                && without.is_retried() == is_worth_retrying
        });
        misleading.min_by_key(|decoy| decoy.with_fragment.is_retried())
    }

    pub(crate) fn each_behaviour(&mut self) -> impl Iterator<Item = &mut Behaviour> {
        let decoys = self.decoys.iter_mut();
        decoys
            .flat_map(|decoy| [&mut decoy.with_fragment, &mut decoy.without_fragment])
            .chain(self.cancellation.iter_mut().map(|(_, behaviour)| behaviour))
            .chain(&mut self.cut_body)
            .chain(&mut self.gateway)
            .chain(self.lost_retry.iter_mut().map(|lost| &mut lost.behaviour))
    }
}

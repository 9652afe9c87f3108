//! What a rule reports. Every output format and the server read this one type.

use crate::layer::Count;
use crate::project::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    Warning,
    Error,
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub(crate) rule: &'static str,
    pub(crate) severity: Severity,
    pub(crate) message: String,
    pub(crate) help: String,
    pub(crate) notes: Vec<String>,
    /// Where it is reported. Findings with the same span share one frame in the full format.
    pub(crate) span: Span,
    /// A few words under the span: "5 tries".
    pub(crate) label: String,
    /// The whole layer, inside which a related location can carry a suppression.
    pub(crate) extent: Span,
    /// The other places in the story. One inside `extent` that comes first is where the fault shows best.
    pub(crate) related: Vec<Related>,
    /// The enclosing function, which identifies the finding in a baseline.
    pub(crate) function: String,
    /// The worst request count that can be seen. A baseline stops covering the finding when it grows.
    pub(crate) requests: Option<Count>,
    pub(crate) fix: Option<Fix>,
    /// Why it has no fix, once one has been looked for.
    pub(crate) no_fix: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) struct Related {
    pub(crate) span: Span,
    pub(crate) message: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Fix {
    /// What changes: "turn the SDK's retries off for this call (15 → 5 requests)".
    pub(crate) title: String,
    /// It changes only the timing of the layer's own pauses, and shortens none between two tries.
    pub(crate) is_safe: bool,
    pub(crate) edits: Vec<Edit>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Edit {
    pub(crate) span: Span,
    pub(crate) text: String,
}

//! The worst case of each call path that has retries.

use crate::layer::{Behaviour, Facts, Layer, Use};

/// An outermost layer over one request, on its worst failure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallPath<'a> {
    pub(crate) layer: &'a Layer,
    pub(crate) usage: &'a Use,
    pub(crate) behaviour: &'a Behaviour,
}

/// Worst first.
pub(crate) fn call_paths<'a>(_facts: &[&'a Facts]) -> Vec<CallPath<'a>> {
    Vec::new()
}

//! The classifier and the route, for Python. Every decision is the Rust library's.

mod call;
mod verdict;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::call::{Call, Event, Policy, Refused, Route};
    #[pymodule_export]
    use crate::verdict::{Tables, Verdict};
}

//! Ends a piece of work from inside, once its result is no longer wanted.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// It is raised for as long as it counts more than zero.
pub(crate) type Signal = Arc<AtomicUsize>;

thread_local! {
    static WATCHED: RefCell<Option<Signal>> = const { RefCell::new(None) };
}

/// `work` has to catch the panic that ends it.
pub(crate) fn watching<T>(signal: &Signal, work: impl FnOnce() -> T) -> T {
    let outer = WATCHED.replace(Some(Arc::clone(signal)));
    let result = work();
    WATCHED.set(outer);
    result
}

pub(crate) fn is_raised(signal: &Signal) -> bool {
    signal.load(Ordering::Relaxed) > 0
}

/// What is shared between runs is stored only when it is whole, so work may end at any point.
pub(super) fn check() {
    if WATCHED.with_borrow(|signal| signal.as_ref().is_some_and(is_raised)) {
        std::panic::resume_unwind(Box::new("interrupted"));
    }
}

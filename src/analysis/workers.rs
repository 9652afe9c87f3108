//! The threads that the analysis runs on, and the guard that keeps a fault to one piece of work.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Once};
use std::{env, thread};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// The parsers and the simulation recurse as deep as the code nests. Only the pages used are backed.
pub(crate) const STACK_BYTES: usize = 256 << 20;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, and any parallel iterator inside it, on threads with a large stack.
pub(crate) fn on_workers<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
        let builder = ThreadPoolBuilder::new().stack_size(STACK_BYTES);
        let builder = builder.num_threads(threads_wanted().min(threads_that_fit()));
        builder.build().expect("the system should start threads")
    });
    POOL.install(work)
}

fn threads_wanted() -> usize {
    let asked = env::var("RAYON_NUM_THREADS")
        .ok()
        .and_then(|it| it.parse().ok());
    (asked.or_else(|| thread::available_parallelism().ok())).map_or(1, NonZeroUsize::get)
}

/// Stacks may take a quarter of a limited address space (`ulimit -v`). Smaller stacks would let more
/// threads in, but then the limit would decide whether deep code overflows one.
fn threads_that_fit() -> usize {
    #[cfg(unix)]
    if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::As).current {
        return ((limit / 4 / STACK_BYTES as u64) as usize).max(1);
    }
    usize::MAX
}

/// `None` if `work` panics. The panic's own text is shown only when `RETRYLINT_DEBUG` is set.
pub(crate) fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let show = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if cfg!(test) || !IS_GUARDED.get() || env::var_os("RETRYLINT_DEBUG").is_some() {
                show(panic);
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(was_guarded);
    result.ok()
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn a_fault_costs_one_piece_of_work() {
        let divide = |by: u32| guarded(|| 12 / by);
        let results: Vec<_> = on_workers(|| [1, 0, 3].into_par_iter().map(divide).collect());
        assert_eq!(results, [Some(12), None, Some(4)]);
    }
}

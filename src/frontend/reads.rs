//! Records what a piece of work reads, so that it can be told later whether an edit bears on its result.
//!
//! [`Program`](super::Program) notes each file that it hands out and each word that it searches all
//! files for. A [`Memo`](super::memo::Memo) keeps the trace of each answer, and passes it on to whoever
//! is given that answer. Anything else that remembers across files has to do the same.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::words::Probe;
use crate::project::FileId;

/// A result stands for as long as these files are the same, and no other changed file has one of the words.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reads {
    /// Sorted.
    pub(crate) files: Vec<FileId>,
    pub(crate) words: Vec<Probe>,
}

impl Reads {
    pub(crate) fn of<T>(work: impl FnOnce() -> T) -> (T, Self) {
        let (result, trace) = Trace::of(work);
        let (mut reads, mut pending) = (Self::default(), vec![&trace]);
        let mut seen = FxHashSet::default();
        while let Some(trace) = pending.pop() {
            match trace {
                _ if !seen.insert(trace.key()) => {}
                Trace::Nothing => {}
                Trace::File(file) => reads.files.push(*file),
                Trace::Word(word) => reads.words.push(*word),
                Trace::All(parts) => pending.extend(&**parts),
            }
        }
        reads.files.sort_unstable();
        (result, reads)
    }

    /// Takes the words of the file's new text.
    pub(crate) fn may_see_edit(&self, file: FileId, words: &FxHashSet<Probe>) -> bool {
        self.files.binary_search(&file).is_ok() || self.words.iter().any(|it| words.contains(it))
    }
}

/// The traces of shared answers are shared too, so using one again costs the same whatever it read.
#[derive(Clone, Debug)]
pub(crate) enum Trace {
    Nothing,
    File(FileId),
    Word(Probe),
    All(Arc<[Trace]>),
}

const RECENT_SLOTS: usize = 1024;

struct Log {
    /// Of all the work under way on this thread, the innermost last.
    traces: Vec<Trace>,
    /// The number of the innermost piece of work, or 0 for none.
    work: u64,
    started: u64,
    /// Keys that were noted, each with the work that did. It keeps most repeats out.
    recent: [(u64, u64); RECENT_SLOTS],
}

thread_local! {
    static LOG: RefCell<Log> = const {
        RefCell::new(Log {
            traces: Vec::new(),
            work: 0,
            started: 0,
            recent: [(0, 0); RECENT_SLOTS],
        })
    };
}

/// Hands the log back to the enclosing work, even after a panic.
struct Outer {
    work: u64,
    length: usize,
}

impl Drop for Outer {
    fn drop(&mut self) {
        LOG.with_borrow_mut(|log| {
            log.traces.truncate(self.length);
            log.work = self.work;
        });
    }
}

impl Trace {
    /// The enclosing work does not depend on the trace until it is [noted](Trace::note).
    pub(crate) fn of<T>(work: impl FnOnce() -> T) -> (T, Self) {
        let outer = LOG.with_borrow_mut(|log| {
            log.started += 1;
            Outer {
                work: std::mem::replace(&mut log.work, log.started),
                length: log.traces.len(),
            }
        });
        let result = work();
        let trace = LOG.with_borrow_mut(|log| {
            let mut parts = log.traces.drain(outer.length..);
            match parts.len() {
                0 | 1 => parts.next().unwrap_or(Self::Nothing),
                _ => Self::All(parts.collect()),
            }
        });
        (result, trace)
    }

    /// Makes the work under way depend on this.
    #[inline]
    pub(crate) fn note(&self) {
        let key = self.key();
        let slot = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % RECENT_SLOTS;
        LOG.with_borrow_mut(|log| {
            if log.recent[slot] != (key, log.work) && log.work != 0 && key != 0 {
                log.recent[slot] = (key, log.work);
                log.traces.push(self.clone());
            }
        });
    }

    /// The low bits keep the kinds apart, since an address is a multiple of eight.
    #[inline]
    fn key(&self) -> u64 {
        match self {
            Self::Nothing => 0,
            Self::File(file) => u64::from(file.0) << 2 | 2,
            Self::Word(word) => word.0 | 1,
            Self::All(parts) => parts.as_ptr().addr() as u64,
        }
    }
}

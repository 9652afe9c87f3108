//! A cache that all threads share.

use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::reads::Trace;

const SHARDS: usize = 16;

/// Answers that are the same whichever thread works them out, so no lock is held meanwhile.
/// Whoever is given one has read all that went into it.
#[derive(Debug)]
pub(crate) struct Memo<K, V>([Mutex<FxHashMap<K, (V, Trace)>>; SHARDS]);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub(crate) fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        if let Some(known) = self.peek(&key) {
            return known;
        }
        let (value, trace) = Trace::of(compute);
        trace.note();
        self.put(key, value.clone(), trace);
        value
    }

    /// For an answer that was worked out along with others.
    pub(crate) fn put(&self, key: K, value: V, trace: Trace) {
        self.shard(&key).entry(key).or_insert((value, trace));
    }

    pub(crate) fn peek(&self, key: &K) -> Option<V> {
        let shard = self.shard(key);
        let (value, trace) = shard.get(key)?;
        trace.note();
        Some(value.clone())
    }

    pub(crate) fn forget(&self, key: &K) {
        self.shard(key).remove(key);
    }

    fn shard(&self, key: &K) -> MutexGuard<'_, FxHashMap<K, (V, Trace)>> {
        // The map itself uses the lowest and the highest bits.
        let shard = &self.0[(FxBuildHasher.hash_one(key) >> 24) as usize % SHARDS];
        shard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

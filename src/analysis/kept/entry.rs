//! One result as bytes, with what it read. Files are numbered anew in each run, so it lists those that it needs.

use std::cell::RefCell;

use rustc_hash::FxHashSet;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::frontend::reads::Reads;
use crate::frontend::words::Probe;
use crate::frontend::{ModelName, Program};
use crate::project::FileId;

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    /// A [`FileId`] in `bytes` is an index into this.
    sources: Vec<Source>,
    words: Vec<Probe>,
    bytes: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
enum Source {
    /// By its place among the files that were kept.
    File(usize),
    Model(ModelName),
}

/// What has become of a project since its results were kept.
pub(super) struct Since {
    /// For each file that was kept, its number now, if it is the same.
    pub(super) files: Vec<Option<FileId>>,
    /// Those of the files that are new or changed.
    pub(super) words: FxHashSet<Probe>,
}

thread_local! {
    /// The sources of the entry that is being written or opened.
    static SOURCES: RefCell<Vec<FileId>> = const { RefCell::new(Vec::new()) };
}

impl Entry {
    /// `files` are those that are kept, in order.
    pub(super) fn new(
        result: &impl Serialize,
        reads: &Reads,
        program: &Program,
        files: &[FileId],
    ) -> Option<Self> {
        SOURCES.take();
        let bytes = postcard::to_stdvec(result).ok()?;
        let named = SOURCES.take();
        let others = reads.files.iter().filter(|it| !named.contains(it));
        let source = |&file: &FileId| match program.model_name(file) {
            Some(name) => Some(Source::Model(name)),
            None => files.binary_search(&file).ok().map(Source::File),
        };
        Some(Self {
            sources: (named.iter().chain(others).map(source)).collect::<Option<_>>()?,
            words: reads.words.clone(),
            bytes,
        })
    }

    /// `None` unless the work would come out the same now.
    pub(super) fn open<T: DeserializeOwned>(
        &self,
        program: &Program,
        since: &Since,
    ) -> Option<(T, Reads)> {
        if self.words.iter().any(|word| since.words.contains(word)) {
            return None;
        }
        let file = |source: &Source| match source {
            Source::File(place) => *since.files.get(*place)?,
            Source::Model(name) => program.model_named(name),
        };
        SOURCES.set(self.sources.iter().map(file).collect::<Option<_>>()?);
        let result = postcard::from_bytes(&self.bytes).ok()?;
        let (mut files, words) = (SOURCES.take(), self.words.clone());
        files.sort_unstable();
        Some((result, Reads { files, words }))
    }
}

impl Serialize for FileId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let index = SOURCES.with_borrow_mut(|known| {
            known.iter().rposition(|it| it == self).unwrap_or_else(|| {
                known.push(*self);
                known.len() - 1
            })
        });
        index.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for FileId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let index = usize::deserialize(deserializer)?;
        let file = SOURCES.with_borrow(|known| known.get(index).copied());
        file.ok_or_else(|| D::Error::custom("no such source"))
    }
}

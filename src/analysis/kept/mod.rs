//! What one run leaves for the next: each file's sketch, its candidates, and their results.
//!
//! A file is known by a hash of its text. A result is used again only if nothing that it read has changed.

mod entry;

use std::collections::BTreeSet;
use std::hash::Hash;
use std::path::Path;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::{Analysis, Coverage, Definition, Sketch, on_workers};
use crate::driver::Examined;
use crate::frontend::outline::DefId;
use crate::frontend::words::{Probe, probes};
use crate::project::{FileId, Language, Package, SourceFile};
use entry::{Entry, Since};

/// Less code than this takes so little time that a folder of results would only be in the way.
const FEWEST_BYTES: usize = 256 << 10;

/// Of one language in one project.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Kept {
    /// See [`Analysis::setting`].
    setting: u128,
    files: Vec<KeptFile>,
    /// The hash of each file's path with its place in `files`, sorted.
    places: Vec<(u128, usize)>,
}

#[derive(Serialize, Deserialize)]
struct KeptFile {
    digest: u128,
    /// Whether it is test code, and whether its tests are checked.
    testing: (bool, bool),
    module: Probe,
    sketch: Sketch,
    search: Option<Entry>,
    /// Each candidate by its index, with its result.
    results: Vec<(u32, Option<Entry>)>,
}

impl Kept {
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }

    pub(crate) fn sketch(&self, file: &SourceFile) -> Option<Sketch> {
        Some(self.files[self.place(file)?].sketch.clone())
    }

    /// `None` if the file is new or has other text.
    fn place(&self, file: &SourceFile) -> Option<usize> {
        let index = (self.places).binary_search_by_key(&hash(&file.path), |it| it.0);
        let place = self.places[index.ok()?].1;
        (self.files.get(place)?.digest == file.digest).then_some(place)
    }
}

impl Analysis {
    /// Takes over the results that still stand. True if nothing has changed since they were kept.
    pub(crate) fn restore(&mut self, language: Language, kept: &Kept) -> bool {
        if kept.files.is_empty()
            || !self.reports_on(language)
            || kept.setting != self.setting(language)
        {
            return false;
        }
        let mut since = Since {
            files: vec![None; kept.files.len()],
            words: Default::default(),
        };
        let (mut places, mut changed) = (vec![None; self.files.len()], Vec::new());
        for id in self.files_of(language) {
            let place = kept.place(self.project().file(id));
            match place.filter(|&it| kept.files[it].testing == self.testing(id)) {
                Some(place) => {
                    (since.files[place], places[id.0 as usize]) = (Some(id), Some(place))
                }
                None => changed.push(self.project().file(id)),
            }
        }
        let words = |file: &&SourceFile| probes(file.text(), language);
        since.words = on_workers(|| changed.par_iter().flat_map_iter(words).collect());
        // A module that comes, goes or becomes test code changes what its name means.
        let now = self.files_of(language).map(|id| self.project().file(id));
        let now =
            FxHashSet::from_iter(now.map(|it| (hash(&it.path), it.is_test, module(&it.path))));
        let then = kept.places.iter().filter_map(|&(path, place)| {
            let file = kept.files.get(place)?;
            Some((path, file.testing.0, file.module))
        });
        (since.words).extend(now.symmetric_difference(&then.collect()).map(|it| it.2));

        let program = &self.program;
        let files = self.files.par_iter_mut().zip(places).enumerate();
        let restored = files.filter_map(|(index, (state, place))| {
            let (old, file) = (&kept.files[place?], FileId(index as u32));
            if state.policy.coverage == Coverage::Skipped {
                return None;
            }
            let search = old.search.as_ref().and_then(|it| it.open(program, &since));
            state.search = search.map(|((), reads)| reads);
            let definition = |(index, entry): &(u32, Option<Entry>)| {
                let mut definition = Definition::new(DefId {
                    file,
                    index: *index,
                });
                if let Some((result, reads)) =
                    entry.as_ref().and_then(|it| it.open(program, &since))
                {
                    (definition.examined, definition.reads) = (Some(result), reads);
                }
                definition
            };
            state.definitions = old.results.iter().map(definition).collect();
            let is_lacking = state.definitions.iter().any(|it| it.examined.is_none());
            Some(usize::from(is_lacking || state.search.is_none()))
        });
        on_workers(|| restored.sum::<usize>()) == 0 && since.words.is_empty()
    }

    /// What to keep of a finished run. `None` if it is not worth it, or a file changed meanwhile.
    pub(crate) fn to_keep(&self, language: Language) -> Option<Vec<u8>> {
        let (program, ids) = (&self.program, Vec::from_iter(self.files_of(language)));
        let sources = || ids.iter().map(|&id| self.project().file(id));
        if sources().map(|it| it.size).sum::<usize>() < FEWEST_BYTES
            || sources().any(SourceFile::has_changed)
            || !self.reports_on(language)
        {
            return None;
        }
        let result = |it: &Definition| {
            let is_sound = |it: &&Examined| it.problems.iter().all(|problem| !problem.is_fatal);
            Entry::new(
                it.examined.as_ref().filter(is_sound)?,
                &it.reads,
                program,
                &ids,
            )
        };
        let file = |&id: &FileId| {
            let (source, state) = (self.project().file(id), &self.files[id.0 as usize]);
            let search = state.search.as_ref().filter(|_| state.fault.is_none());
            KeptFile {
                digest: source.digest,
                testing: self.testing(id),
                module: module(&source.path),
                sketch: Sketch {
                    words: program.words(id).clone(),
                    cues: state.cues.clone(),
                },
                search: search.and_then(|reads| Entry::new(&(), reads, program, &ids)),
                results: Vec::from_iter(
                    (state.definitions.iter()).map(|it| (it.id.index, result(it))),
                ),
            }
        };
        let mut kept = Kept {
            setting: self.setting(language),
            files: on_workers(|| ids.par_iter().map(file).collect()),
            places: sources().map(|it| hash(&it.path)).zip(0..).collect(),
        };
        kept.places.sort_unstable();
        postcard::to_stdvec(&kept).ok()
    }

    /// A hash of all that results depend on without recording it: the question, the tables, the versions,
    /// and the files that shape how modules are found.
    fn setting(&self, language: Language) -> u128 {
        let mut hasher = Xxh3::new();
        format!("{:?}", self.question).hash(&mut hasher);
        self.own_tables.hash(&mut hasher);
        let packages = self.project().packages.par_iter();
        let packages = packages.filter(|it| it.language == language);
        on_workers(|| packages.map(Package::digest).collect::<Vec<_>>()).hash(&mut hasher);
        let paths = self.files_of(language).map(|id| self.project().file(id));
        let shaping = paths.map(|file| {
            let is_plain = language == Language::Python && !file.path.ends_with("__init__.py");
            match file.path.parent().filter(|_| is_plain) {
                Some(folder) => (hash(folder), false),
                None => (hash(&file.path), file.is_test),
            }
        });
        BTreeSet::from_iter(shaping).hash(&mut hasher);
        hasher.digest128()
    }

    fn files_of(&self, language: Language) -> impl Iterator<Item = FileId> {
        let ids = (0..self.files.len() as u32).map(FileId);
        ids.filter(move |&id| self.project().file(id).language == language)
    }

    fn testing(&self, id: FileId) -> (bool, bool) {
        (
            self.project().file(id).is_test,
            self.policy(id).includes_tests,
        )
    }
}

fn hash(path: &Path) -> u128 {
    xxh3_128(path.as_os_str().as_encoded_bytes())
}

fn module(path: &Path) -> Probe {
    Probe::module(&path.file_stem().unwrap_or_default().to_string_lossy())
}

//! Notices changes on disk by looking, since many clients watch no files for a server.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant, SystemTime};

use rustc_hash::FxBuildHasher;

use crate::project;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(500);
/// Looking takes at most one part in this many of a core, however large the project.
const REST_FACTOR: u32 = 100;
/// File times come from a coarser clock than [`SystemTime::now`].
const CLOCK_SLACK: Duration = Duration::from_millis(20);

/// Watches until it is dropped.
pub(super) struct Watcher(Sender<()>);

impl Watcher {
    /// Calls `notify` with the paths that changed. They were read at some time after `read_at`.
    pub(super) fn start(
        paths: Vec<PathBuf>,
        read_at: SystemTime,
        notify: impl Fn(Vec<PathBuf>) + Send + 'static,
    ) -> Self {
        let (sender, nudges) = mpsc::channel();
        std::thread::spawn(move || {
            let mut watched: Vec<_> = paths.into_iter().map(Watched::new).collect();
            let mut interval = SHORTEST_INTERVAL;
            let mut unsure_since = Some(read_at - CLOCK_SLACK);
            while nudges.recv_timeout(interval) != Err(RecvTimeoutError::Disconnected) {
                nudges.try_iter().for_each(drop);
                let started = Instant::now();
                let changed: Vec<_> = (watched.iter_mut())
                    .filter_map(|it| it.has_changed(unsure_since).then(|| it.path.clone()))
                    .collect();
                if unsure_since.take().is_none() {
                    interval = SHORTEST_INTERVAL.max(started.elapsed() * REST_FACTOR);
                }
                if !changed.is_empty() {
                    notify(changed);
                }
            }
        });
        Self(sender)
    }

    pub(super) fn look_now(&self) {
        let _ = self.0.send(());
    }
}

struct Watched {
    path: PathBuf,
    /// The time of the last change and the size. `None` while the path does not exist.
    stamp: Option<(SystemTime, u64)>,
    /// For a folder, a digest of the names in it that matter.
    listing: Option<u64>,
}

impl Watched {
    fn new(path: PathBuf) -> Self {
        Self {
            path,
            stamp: None,
            listing: None,
        }
    }

    /// The first look has nothing to compare with, so it goes by `unsure_since`.
    fn has_changed(&mut self, unsure_since: Option<SystemTime>) -> bool {
        let metadata = self.path.metadata().ok();
        let stamp = metadata
            .as_ref()
            .and_then(|it| Some((it.modified().ok()?, it.len())));
        if std::mem::replace(&mut self.stamp, stamp) == stamp {
            return false;
        }
        let listing = metadata
            .is_some_and(|it| it.is_dir())
            .then(|| digest(&self.path));
        let is_listed_alike = std::mem::replace(&mut self.listing, listing) == listing;
        match (unsure_since, stamp) {
            // A time in the future comes from a wrong clock, and would count at every start.
            (Some(since), Some((time, _))) => (since..=SystemTime::now()).contains(&time),
            // Swap files and atomic saves touch a folder all day.
            _ => listing.is_none() || !is_listed_alike,
        }
    }
}

fn digest(folder: &Path) -> u64 {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(project::may_matter)
        .map(|entry| FxBuildHasher.hash_one(entry.file_name()))
        .fold(0, u64::wrapping_add)
}

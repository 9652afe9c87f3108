//! Replaces a file in one step, so that an interrupted run leaves the old one whole, and nothing beside it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use tempfile::NamedTempFile;

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// A file's new bytes, on disk beside it. Dropping it leaves the file as it was.
pub(crate) struct Replacement {
    draft: NamedTempFile,
    path: PathBuf,
    /// Last, so that the draft is gone by the time that a signal can end the process.
    _signals: MutexGuard<'static, ()>,
}

impl Replacement {
    /// It takes the mode and the owner of the file, if that exists.
    pub(crate) fn write(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        let _signals = defer_signals();
        // A link stays a link.
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().unwrap_or(&path);
        let mut draft = tempfile::Builder::new().make_in(folder, |it| File::create_new(it))?;
        if let Ok(old) = fs::metadata(&path) {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root can give a file away, and only root needs to.
                let _ = fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
            }
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        Ok(Self {
            draft,
            path,
            _signals,
        })
    }

    pub(crate) fn commit(self) -> io::Result<()> {
        // A rename would part the file from its other names, so its bytes are overwritten.
        #[cfg(unix)]
        if fs::metadata(&self.path).is_ok_and(|it| std::os::unix::fs::MetadataExt::nlink(&it) > 1) {
            let bytes = fs::read(self.draft.path())?;
            // Removing the draft first frees the room that the new bytes need.
            self.draft.close()?;
            let mut file = File::options().write(true).open(&self.path)?;
            file.write_all(&bytes)?;
            return file.set_len(bytes.len() as u64);
        }
        self.draft.persist(&self.path)?;
        Ok(())
    }
}

/// Makes Ctrl-C, and a request to terminate, wait until the guard is dropped.
fn defer_signals() -> MutexGuard<'static, ()> {
    static SAVING: Mutex<()> = Mutex::new(());
    static HANDLER: Once = Once::new();
    let lock = || SAVING.lock().unwrap_or_else(PoisonError::into_inner);
    HANDLER.call_once(|| {
        // Without a handler a signal can still do no worse than leave a draft behind.
        let _ = ctrlc::set_handler(move || {
            let _saving = lock();
            process::exit(INTERRUPTED);
        });
    });
    lock()
}

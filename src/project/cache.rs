//! The folder at a project's root in which results are kept from run to run.
//!
//! A file is sealed to the program, the root and the very folder that it was written in. So one that is
//! damaged, copied, committed or left by another build is not read. A failure only costs time.

use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::path::Path;

use xxhash_rust::xxh3::Xxh3;

pub(super) const FOLDER: &str = ".retrylint_cache";
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

pub(crate) fn read(root: &Path, name: &str) -> Option<Vec<u8>> {
    let path = root.join(FOLDER).join(name);
    // Opening a pipe would block.
    path.symlink_metadata().ok().filter(Metadata::is_file)?;
    let mut bytes = fs::read(path).ok()?;
    let (content, found) = bytes.split_last_chunk()?;
    let (length, is_sound) = (content.len(), *found == seal(root, content).ok()?);
    bytes.truncate(length);
    is_sound.then_some(bytes)
}

pub(crate) fn write(root: &Path, name: &str, content: &[u8]) -> io::Result<()> {
    let folder = root.join(FOLDER);
    let _ = fs::create_dir(&folder);
    // A link could lead anywhere.
    if !folder.symlink_metadata()?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    for (name, text) in [(".gitignore", "*\n"), ("CACHEDIR.TAG", TAG)] {
        if let Ok(mut file) = fs::File::create_new(folder.join(name)) {
            file.write_all(text.as_bytes())?;
        }
    }
    let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
    draft.write_all(content)?;
    draft.write_all(&seal(root, content)?)?;
    // Some file systems flush a file to the disk when it is renamed over another.
    let _ = fs::remove_file(folder.join(name));
    draft.persist(folder.join(name))?;
    Ok(())
}

fn seal(root: &Path, content: &[u8]) -> io::Result<[u8; 16]> {
    let mut hasher = Xxh3::new();
    for path in [
        std::env::current_exe()?,
        root.join(FOLDER).join("CACHEDIR.TAG"),
    ] {
        let file = path.symlink_metadata()?;
        let identity = (&path, file.len(), file.modified()?, file.created().ok());
        #[cfg(unix)]
        let identity = {
            use std::os::unix::fs::MetadataExt;
            (identity, file.ino(), file.ctime(), file.ctime_nsec())
        };
        hasher.update(format!("{identity:?}").as_bytes());
    }
    hasher.update(content);
    Ok(hasher.digest128().to_le_bytes())
}

//! Temporary folders for unfinished files. If a killed process leaves one behind, the next process that makes one in
//! the same parent folder removes it.

use std::fs::{DirEntry, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

const PREFIX: &str = ".threadkeep-";
const SUFFIX: &str = ".tmp";
const LOCK: &str = "lock";
/// A new folder is unlocked for a moment. So one that has only its lock file is left alone until it is this old.
const TIME_TO_LOCK: Duration = Duration::from_secs(60);

/// A temporary folder that only this user can read. It is removed on drop.
pub struct Scratch {
    /// The lock shows that the folder is in use, and ends with the process. It is the first field so that it is closed
    /// first, because Windows cannot remove an open file.
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    pub fn inside(parent: &Path) -> io::Result<Self> {
        for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
            if is_abandoned(&entry).unwrap_or(false) {
                std::fs::remove_dir_all(entry.path()).ok();
            }
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).suffix(SUFFIX).tempdir_in(parent)?;
        let lock = File::create_new(folder.path().join(LOCK))?;
        // If the file system has no locks, no other process can take this one either, so none will remove the folder.
        lock.lock().ok();
        Ok(Self { _lock: lock, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn is_abandoned(entry: &DirEntry) -> io::Result<bool> {
    let is_named_so = entry.file_name().to_str().is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
    if !is_named_so || !entry.file_type()?.is_dir() {
        return Ok(false);
    }
    let was_used = std::fs::read_dir(entry.path())?.flatten().any(|file| file.file_name() != LOCK);
    if !was_used && entry.metadata()?.modified()?.elapsed().unwrap_or_default() < TIME_TO_LOCK {
        return Ok(false);
    }
    let lock = entry.path().join(LOCK);
    match lock.symlink_metadata() {
        Ok(file) => Ok(file.is_file() && File::options().write(true).open(lock)?.try_lock().is_ok()),
        Err(error) => Ok(error.kind() == io::ErrorKind::NotFound),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_scratch_folder_whose_owner_is_gone_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let live = Scratch::inside(parent.path()).unwrap();
        let folders = [live.path().to_owned(), parent.path().join("notes"), parent.path().join(".threadkeep-x.tmp")];
        for folder in &folders {
            std::fs::create_dir_all(folder).unwrap();
            for name in [LOCK, "half"] {
                std::fs::write(folder.join(name), "").unwrap();
            }
        }
        Scratch::inside(parent.path()).unwrap();
        assert_eq!(folders.map(|folder| folder.exists()), [true, true, false]);
    }
}

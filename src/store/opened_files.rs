//! Notices that the database was removed or replaced while a connection had it open.

use std::path::{Path, PathBuf};

use crate::model::error::{Error, Result};
use crate::os::paths::with_suffix;

/// The database and its WAL as they were when the connection opened them.
pub struct OpenedFiles(Vec<(PathBuf, FileId)>);

/// A device and an inode.
type FileId = (u64, u64);

impl OpenedFiles {
    pub fn of(database: &Path) -> Self {
        let database = database.canonicalize().unwrap_or_else(|_| database.to_owned());
        let paths = [with_suffix(&database, "-wal"), database];
        Self(paths.into_iter().filter_map(|path| file_id(&path).map(|id| (path, id))).collect())
    }

    /// SQLite would go on writing to a file that has no name any more, and all of it would be gone with this process.
    pub fn check_still_there(&self) -> Result<()> {
        // The database comes last, and is never empty.
        let emptied = self.0.last().filter(|(path, _)| path.metadata().is_ok_and(|file| file.len() == 0));
        match self.0.iter().find(|(path, id)| file_id(path) != Some(*id)).or(emptied) {
            None => Ok(()),
            Some((path, _)) => Err(Error::storage(format!(
                "{} was removed or replaced while in use, so nothing was written; start Threadkeep again, and if \
                 sessions are missing, run `threadkeep restore`",
                path.display()
            ))),
        }
    }
}

#[cfg(unix)]
fn file_id(path: &Path) -> Option<FileId> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Windows does not let an open database be removed.
#[cfg(not(unix))]
fn file_id(_: &Path) -> Option<FileId> {
    None
}

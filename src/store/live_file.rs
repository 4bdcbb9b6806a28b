//! What a connection that writes keeps track of beside the database: that the file is still there, and what is damaged.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Store;
use super::files::create_private;
use crate::model::error::{Damage, Error, Result};
use crate::model::id::SessionId;
use crate::os::paths::with_suffix;

/// A file beside the database, with one id a line. It lets an import heal a session without checking all the others.
const DAMAGE_NOTES: &str = "-damaged";

/// The database and its WAL as they were when the connection opened them.
pub struct OpenedFiles(Vec<(PathBuf, FileId)>);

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

impl Store {
    /// The sessions in which a read has met damage since they were last mended.
    pub fn noted_as_damaged(&self) -> BTreeSet<SessionId> {
        let notes = std::fs::read_to_string(with_suffix(&self.path, DAMAGE_NOTES)).unwrap_or_default();
        notes.lines().filter_map(|line| line.to_owned().try_into().ok()).collect()
    }

    /// The notes are only a hint, so a failure to save them is ignored.
    pub fn change_damage_notes(&self, change: impl FnOnce(&mut BTreeSet<SessionId>)) {
        if self.opened.is_none() {
            return;
        }
        let (path, before) = (with_suffix(&self.path, DAMAGE_NOTES), self.noted_as_damaged());
        let mut ids = before.clone();
        change(&mut ids);
        let lines: Vec<_> = ids.iter().map(SessionId::as_str).collect();
        if ids.is_empty() {
            std::fs::remove_file(path).ok();
        } else if ids != before {
            create_private(&path).and_then(|()| std::fs::write(&path, lines.join("\n"))).ok();
        }
    }

    pub(super) fn note_damage(&self, error: &Error) {
        if let Some(Damage::In(id)) = &error.damage {
            self.change_damage_notes(|ids| ids.extend([id.clone()]));
        }
    }
}

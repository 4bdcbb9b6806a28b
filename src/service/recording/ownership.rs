//! One owner for a live session: a lock on a file beside the database, which ends with its holder.
//!
//! An owner that leaves in good order removes its file, so a file without a lock tells of a crash.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::{SessionId, derived_uuid};
use crate::os::paths::with_suffix;
use crate::service::Service;

/// An editor that restarts its agent may ask before the old one has quite gone.
const PATIENCE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(20);

/// The right to add to a session, until it is dropped.
pub struct Ownership {
    path: PathBuf,
    _lock: File,
}

impl Drop for Ownership {
    fn drop(&mut self) {
        // A file that stays behind only makes the next start look at its session.
        let _ = fs::remove_file(&self.path);
    }
}

impl Service {
    /// Fails with `busy` while the session has another owner.
    pub fn take_ownership(&self, id: &SessionId) -> Result<Ownership> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self
                .try_take_ownership(id)
                .map_err(|error| Error::storage(format!("cannot lock session {id}: {error}")))?
            {
                Some(ownership) => return Ok(ownership),
                None if Instant::now() < deadline => std::thread::sleep(POLL),
                None => return Err(busy(id)),
            }
        }
    }

    /// Takes over each session whose owner has died.
    pub fn abandoned(&self) -> impl Iterator<Item = (SessionId, Ownership)> {
        let files = owners_folder(&self.database).and_then(fs::read_dir).into_iter().flatten().flatten();
        files.filter_map(|file| {
            let id = SessionId::try_from(fs::read_to_string(file.path()).ok()?).ok()?;
            let ownership = self.try_take_ownership(&id).ok()??;
            Some((id, ownership))
        })
    }

    fn try_take_ownership(&self, id: &SessionId) -> io::Result<Option<Ownership>> {
        let folder = owners_folder(&self.database)?;
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder)?;

        let path = folder.join(file_name(id));
        let mut file = File::options().write(true).create(true).truncate(false).open(&path)?;
        match file.try_lock() {
            Ok(()) if is_still_at(&file, &path) => {
                // On a full disk the lock still holds.
                let _ = file.write_all(id.as_str().as_bytes());
                Ok(Some(Ownership { path, _lock: file }))
            }
            Ok(()) | Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

fn busy(id: &SessionId) -> Error {
    Error::new(ErrorKind::Busy, format!("session {id} is open in another editor; close it there"))
}

pub(in crate::service) fn is_owned(database: &Path, id: &SessionId) -> bool {
    let file = owners_folder(database).and_then(|folder| File::open(folder.join(file_name(id))));
    file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn owners_folder(database: &Path) -> io::Result<PathBuf> {
    Ok(with_suffix(&database.canonicalize()?, "-owners"))
}

fn file_name(id: &SessionId) -> String {
    derived_uuid(&[b"owner", id.as_str().as_bytes()])
}

/// The last owner may have removed the file between our opening and our locking it.
#[cfg(unix)]
fn is_still_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    matches!((file.metadata(), path.metadata()), (Ok(opened), Ok(named)) if opened.ino() == named.ino())
}

#[cfg(not(unix))]
fn is_still_at(_: &File, path: &Path) -> bool {
    path.exists()
}

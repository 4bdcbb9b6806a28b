//! Commits that do not wait for the disk, for rows that nobody has been promised yet.
//!
//! A large import writes many staging transactions. It need not wait for each, so another thread flushes the WAL while
//! the next one is written. The transaction that publishes the import waits as every other does, and its flush covers
//! all that came before it.

use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread::JoinHandle;

use super::{Store, Writer};
use crate::model::error::{Error, Result};
use crate::os::paths::with_suffix;

#[derive(Default)]
pub(super) struct BackgroundFlush(Option<JoinHandle<io::Result<()>>>);

impl BackgroundFlush {
    /// As [`Store::write`], but a power cut may undo the transaction until [`Self::wait`] has returned.
    pub fn write<T>(&mut self, store: &Store, write: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        let Some(wal) = open_wal(store)? else { return store.write(write) };
        store.db.execute_batch("PRAGMA synchronous = NORMAL")?;
        // The connection outlives a panic, and its later commits have to wait for the disk again.
        let written = catch_unwind(AssertUnwindSafe(|| store.write(write)));
        store.db.execute_batch("PRAGMA synchronous = FULL")?;
        let value = written.unwrap_or_else(|panic| resume_unwind(panic))?;
        self.wait()?;
        self.0 = Some(std::thread::spawn(move || wal.sync_data()));
        Ok(value)
    }

    /// Some systems report a failed write only to the first who flushes, so that thread's error must not be lost.
    pub fn wait(&mut self) -> Result<()> {
        let Some(thread) = self.0.take() else { return Ok(()) };
        let flushed = thread.join().unwrap_or_else(|panic| resume_unwind(panic));
        flushed.map_err(|error| Error::storage(format!("{error}; check the disk and its free space, and try again")))
    }
}

/// `None` with a rollback journal, where a power cut could damage a database whose commits do not wait.
///
/// SQLite takes no locks on the WAL, so closing this file does not drop any.
fn open_wal(store: &Store) -> Result<Option<File>> {
    let mode: String = store.db.query_row("PRAGMA journal_mode", [], |row| row.get(0))?;
    match store.db.path() {
        Some(database) if mode == "wal" => {
            Ok(File::options().write(true).open(with_suffix(database.as_ref(), "-wal")).ok())
        }
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_commits_wait_for_the_disk_again_however_the_write_ends() {
        const NORMAL: u8 = 1;
        const FULL: u8 = 2;
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("sessions.db")).unwrap();
        let setting = || store.db.query_row("PRAGMA synchronous", [], |row| row.get::<_, u8>(0)).unwrap();
        let mut flush = BackgroundFlush::default();

        assert_eq!([flush.write(&store, |_| Ok(setting())).unwrap(), setting()], [NORMAL, FULL]);
        flush.wait().unwrap();
        flush.write(&store, |_| Err::<(), _>(Error::storage("no"))).unwrap_err();
        assert_eq!(setting(), FULL);
        catch_unwind(AssertUnwindSafe(|| flush.write(&store, |_| -> Result<()> { panic!("a bug") }))).unwrap_err();
        assert_eq!(setting(), FULL);
    }
}

//! Transactions that do not wait for the disk, for rows that nobody has been promised yet.
//!
//! A large import writes many staging transactions. It need not wait for each, so another thread flushes it and copies it
//! from the WAL into the database, while the next one is written. The transaction that publishes the import waits as every
//! other does, and its flush covers all that came before it.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread::JoinHandle;

use super::{Store, Writer, open};
use crate::model::error::Result;

/// The cache is for the index of entry ids, which is read all over.
const SETTINGS: &str = "PRAGMA cache_size = -8000; PRAGMA wal_autocheckpoint = 0;";
/// The WAL starts anew only once all of it has been copied, and the other thread is always behind. So after this many
/// transactions the writer waits for it, and copies the rest itself.
const TRANSACTIONS_PER_WAL: usize = 16;

/// While this exists, its store's connection is set up for writing much, and never checkpoints by itself.
pub(super) struct BulkWrites<'a> {
    store: &'a Store,
    /// With a rollback journal, a power cut could damage a database whose commits do not wait.
    has_wal: bool,
    transactions: usize,
    checkpoint: Option<JoinHandle<Result<()>>>,
}

impl<'a> BulkWrites<'a> {
    pub fn start(store: &'a Store) -> Result<Self> {
        let mode: String = store.db.query_row("PRAGMA journal_mode", [], |row| row.get(0))?;
        let bulk = Self { store, has_wal: mode == "wal", transactions: 0, checkpoint: None };
        store.db.execute_batch(SETTINGS)?;
        Ok(bulk)
    }

    /// As [`Store::write`], but a power cut may undo the transaction until a later one has waited for the disk.
    pub fn write<T>(&mut self, write: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        if !self.has_wal {
            return self.store.write(write);
        }
        self.transactions += 1;
        if self.transactions.is_multiple_of(TRANSACTIONS_PER_WAL) {
            self.wait_for_checkpoint()?;
            self.store.checkpoint_wal()?;
        } else if self.checkpoint.as_ref().is_some_and(JoinHandle::is_finished) {
            self.wait_for_checkpoint()?;
        }

        self.store.db.execute_batch("PRAGMA synchronous = NORMAL")?;
        // The connection outlives a panic, and its later commits have to wait for the disk again.
        let written = catch_unwind(AssertUnwindSafe(|| self.store.write(write)));
        self.store.db.execute_batch("PRAGMA synchronous = FULL")?;
        let value = written.unwrap_or_else(|panic| resume_unwind(panic))?;

        if self.checkpoint.is_none() {
            let path = self.store.path.clone();
            let checkpoint = move || Store::open_existing(&path)?.map_or(Ok(()), |store| store.checkpoint_wal());
            self.checkpoint = Some(std::thread::spawn(checkpoint));
        }
        Ok(value)
    }

    /// Call it before the commit that publishes. Some systems report a failed write only to the first who flushes, so the
    /// other thread's error must not be lost.
    pub fn wait_for_checkpoint(&mut self) -> Result<()> {
        let Some(thread) = self.checkpoint.take() else { return Ok(()) };
        thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Drop for BulkWrites<'_> {
    fn drop(&mut self) {
        // The import has failed if one is still running, so its error no longer matters.
        self.wait_for_checkpoint().ok();
        self.store.db.execute_batch(open::SETTINGS).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::error::Error;

    #[test]
    fn later_commits_wait_for_the_disk_again_however_the_write_ends() {
        const NORMAL: u8 = 1;
        const FULL: u8 = 2;
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("sessions.db")).unwrap();
        let setting = || store.db.query_row("PRAGMA synchronous", [], |row| row.get::<_, u8>(0)).unwrap();
        let mut bulk = BulkWrites::start(&store).unwrap();

        assert_eq!([bulk.write(|_| Ok(setting())).unwrap(), setting()], [NORMAL, FULL]);
        bulk.write(|_| Err::<(), _>(Error::storage("no"))).unwrap_err();
        assert_eq!(setting(), FULL);
        catch_unwind(AssertUnwindSafe(|| bulk.write(|_| -> Result<()> { panic!("a bug") }))).unwrap_err();
        assert_eq!(setting(), FULL);
    }

    #[test]
    fn the_wal_does_not_grow_with_all_that_is_written() {
        const ROW_BYTES: usize = 100_000;
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("sessions.db")).unwrap();
        let mut bulk = BulkWrites::start(&store).unwrap();
        for _ in 0..5 * TRANSACTIONS_PER_WAL {
            bulk.write(|writer| writer.execute("INSERT INTO backup_marks VALUES (?)", ["x".repeat(ROW_BYTES)]))
                .unwrap();
        }
        bulk.wait_for_checkpoint().unwrap();

        let wal_bytes = folder.path().join("sessions.db-wal").metadata().unwrap().len() as usize;
        assert!(wal_bytes < 2 * TRANSACTIONS_PER_WAL * ROW_BYTES, "{wal_bytes}");
        let rows = store.read(|reader| reader.value("SELECT count(*) FROM backup_marks", [])).unwrap();
        assert_eq!(rows, Some(5 * TRANSACTIONS_PER_WAL));
    }
}

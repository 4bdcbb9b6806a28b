//! The SQLite database. No SQL for it stands outside this module.
//!
//! All access goes through a [`Reader`] or a [`Writer`], which exist only inside a transaction.

mod attributes;
mod blobs;
mod catalog;
mod changes;
mod charges;
mod derive;
mod entries;
mod erase;
mod garbage;
mod indexing;
mod journal;
mod listing;
mod local;
mod lookup;
mod mirror;
mod open;
mod packing;
mod paged;
mod purged;
mod records;
mod search;
mod sources;
mod sql;
mod staging;
mod sync;
mod upkeep;

use std::cell::Cell;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

pub use catalog::StoredSession;
pub use entries::StoredEntry;
pub use listing::{Filter, ListPlace};
pub use local::SeenFiles;
pub use mirror::KeptFile;
pub use packing::Packer;
pub use paged::pages;
pub use records::Log;
pub use search::{Candidate, Scope};
pub use staging::{Draft, Drafts, Staging};
pub use sync::Mark;

use crate::model::error::{Error, Result};

/// One connection to the database.
pub struct Store {
    db: Connection,
    path: PathBuf,
    in_group: Cell<bool>,
}

/// A consistent view of the database.
pub struct Reader<'a> {
    db: &'a Connection,
}

/// A transaction that holds the write lock.
pub struct Writer<'a>(Reader<'a>);

impl<'a> Deref for Writer<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Reader<'a> {
        &self.0
    }
}

impl Store {
    /// Opens the database at `path`, creating or upgrading it if need be.
    pub fn open(path: &Path) -> Result<Self> {
        let db = open::connect(path).map_err(|error| error.context(format_args!("cannot open {}", path.display())))?;
        Ok(Self { db, path: path.to_owned(), in_group: Cell::new(false) })
    }

    /// Opens another store's database, or a backup, and never writes to it.
    pub fn open_foreign(path: &Path) -> Result<Self> {
        Ok(Self { db: open::connect_read_only(path)?, path: path.to_owned(), in_group: Cell::new(false) })
    }

    /// Whether the file at `path` is a Threadkeep database.
    pub fn is_at(path: &Path) -> bool {
        path.is_file() && open::is_ours(path)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn read<T>(&self, read: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        let _transaction = self.begin("BEGIN")?;
        read(&Reader { db: &self.db })
    }

    /// Commits all that `write` does, or none of it if it fails or panics.
    pub fn write<T>(&self, write: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        let transaction = if self.in_group.get() { self.savepoint()? } else { self.begin("BEGIN IMMEDIATE")? };
        let value = write(&Writer(Reader { db: &self.db }))?;
        transaction.commit().map(|()| value)
    }

    /// Runs `write`, and then undoes it.
    fn try_out(&self, write: impl FnOnce(&Writer<'_>) -> Result<()>) -> Result<()> {
        let _transaction = self.begin("BEGIN IMMEDIATE")?;
        write(&Writer(Reader { db: &self.db }))
    }

    /// Lets the writes up to [`Self::commit_group`] share one sync. None is durable before that.
    pub fn begin_group(&self) -> Result<()> {
        self.begin("BEGIN IMMEDIATE")?.keep_open();
        self.in_group.set(true);
        Ok(())
    }

    pub fn commit_group(&self) -> Result<()> {
        self.in_group.set(false);
        Transaction::outermost(&self.db).commit()
    }

    fn begin(&self, statement: &str) -> Result<Transaction<'_>> {
        self.db.prepare_cached(statement)?.execute([])?;
        let transaction = Transaction::outermost(&self.db);
        // A newer Threadkeep may have upgraded the file since we opened it.
        open::check_version(&self.db)?;
        Ok(transaction)
    }

    fn savepoint(&self) -> Result<Transaction<'_>> {
        // SQLite drops the whole transaction on some errors, such as a full disk.
        if self.db.is_autocommit() {
            return Err(Error::storage("an earlier write of the same commit failed"));
        }
        self.db.prepare_cached("SAVEPOINT one_write")?.execute([])?;
        let rollback = Some("ROLLBACK TO one_write; RELEASE one_write");
        Ok(Transaction { db: &self.db, commit: "RELEASE one_write", rollback })
    }
}

/// A transaction or a savepoint, rolled back unless it is committed.
struct Transaction<'a> {
    db: &'a Connection,
    commit: &'static str,
    rollback: Option<&'static str>,
}

impl<'a> Transaction<'a> {
    fn outermost(db: &'a Connection) -> Self {
        Self { db, commit: "COMMIT", rollback: Some("ROLLBACK") }
    }

    fn commit(self) -> Result<()> {
        self.db.prepare_cached(self.commit)?.execute([])?;
        self.keep_open();
        Ok(())
    }

    fn keep_open(mut self) {
        self.rollback = None;
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if let Some(rollback) = self.rollback.filter(|_| !self.db.is_autocommit())
            && let Err(error) = self.db.execute_batch(rollback)
        {
            tracing::error!(%error, "rollback failed");
        }
    }
}

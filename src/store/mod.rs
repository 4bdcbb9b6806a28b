//! The SQLite database. No SQL for it stands outside this module.
//!
//! All access goes through a [`Reader`] or a [`Writer`], which exist only inside a transaction.

mod attributes;
mod batches;
mod blobs;
mod bookmarks;
mod catalog;
mod changes;
mod charges;
mod checksums;
mod derive;
mod destination;
mod entries;
mod erase;
mod files;
mod garbage;
mod indexing;
mod journal;
mod links;
mod listing;
mod local;
mod lookup;
mod migrations;
mod open;
mod packing;
mod paged;
mod partials;
mod records;
mod scrub;
mod search;
mod secrets;
mod sources;
mod sql;
mod staging;
mod sync;
mod upkeep;

use crate::model::price::UserPrices;
use std::cell::{OnceCell, RefCell};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::Connection;

use crate::model::error::Result;

pub use catalog::StoredSession;
pub use charges::{Counted, Payer};
pub use destination::{Appended, Destination, kept_changing};
pub use entries::StoredEntry;
pub use files::sibling;
pub use listing::{Filter, ListPlace, unless_damaged};
pub use local::SeenCopy;
pub use packing::Packer;
pub use paged::pages;
pub use records::Log;
pub use search::{Candidate, Scope};
pub use secrets::Holdings;
pub use sources::KeptFile;
pub use staging::{Draft, Drafts, Staging};
pub use sync::SyncMark;

/// One connection to the database.
pub struct Store {
    db: Connection,
    path: PathBuf,
    /// Whose changes these are, for subscribers.
    client: Option<String>,
    prices: UserPrices,
    shared: OnceCell<SharedStore>,
}

/// A connection for reading that can be kept, for bytes that are loaded only once somebody reads them.
#[derive(Clone)]
pub struct SharedStore(Arc<Mutex<Store>>);

impl From<Store> for SharedStore {
    fn from(store: Store) -> Self {
        Self(Arc::new(Mutex::new(store)))
    }
}

impl SharedStore {
    pub fn read<T>(&self, read: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).read(read)
    }
}

/// A consistent view of the database.
pub struct Reader<'a> {
    db: &'a Connection,
    pub prices: &'a UserPrices,
}

/// A transaction that holds the write lock.
pub struct Writer<'a> {
    reader: Reader<'a>,
    client: Option<&'a str>,
    touched: RefCell<changes::Touched>,
}

impl<'a> Writer<'a> {
    fn new(reader: Reader<'a>, client: Option<&'a str>) -> Self {
        Self { reader, client, touched: RefCell::default() }
    }
}

impl<'a> Deref for Writer<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Reader<'a> {
        &self.reader
    }
}

impl Store {
    /// Opens the database at `path`, creating or upgrading it if need be.
    pub fn open(path: &Path) -> Result<Self> {
        let db = open::connect(path).map_err(|error| error.context(format_args!("cannot open {}", path.display())))?;
        Ok(Self::with_connection(db, path))
    }

    pub fn for_client(self, client: &str, prices: &UserPrices) -> Self {
        Self { client: Some(client.to_owned()), prices: prices.clone(), ..self }
    }

    fn with_connection(db: Connection, path: &Path) -> Self {
        Self { db, path: path.to_owned(), client: None, prices: UserPrices::default(), shared: OnceCell::new() }
    }

    fn reader(&self) -> Reader<'_> {
        Reader { db: &self.db, prices: &self.prices }
    }

    /// Opens another store's database, or a backup, and never writes to it.
    pub fn open_foreign(path: &Path) -> Result<Self> {
        Ok(Self::with_connection(open::connect_read_only(path)?, path))
    }

    /// Whether the file at `path` is a Threadkeep database.
    pub fn is_at(path: &Path) -> bool {
        path.is_file() && open::is_ours(path)
    }

    /// A second connection to the same database. It must not be used while this one writes.
    pub fn shared(&self) -> Result<SharedStore> {
        match self.shared.get() {
            Some(shared) => Ok(shared.clone()),
            None => Self::open(&self.path).map(|second| self.shared.get_or_init(|| second.into()).clone()),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn read<T>(&self, read: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        let _transaction = self.begin("BEGIN")?;
        read(&self.reader())
    }

    /// Commits all that `write` does, or none of it if it fails or panics.
    pub fn write<T>(&self, write: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        let transaction = self.begin("BEGIN IMMEDIATE")?;
        let value = write(&Writer::new(self.reader(), self.client.as_deref()))?;
        transaction.commit().map(|()| value)
    }

    /// Runs `write`, and then undoes it.
    fn try_out(&self, write: impl FnOnce(&Writer<'_>) -> Result<()>) -> Result<()> {
        let _transaction = self.begin("BEGIN IMMEDIATE")?;
        write(&Writer::new(self.reader(), self.client.as_deref()))
    }

    fn begin(&self, statement: &str) -> Result<Transaction<'_>> {
        self.db.prepare_cached(statement)?.execute([])?;
        let transaction = Transaction(&self.db);
        // A newer Threadkeep may have upgraded the file since we opened it.
        open::check_version(&self.db)?;
        Ok(transaction)
    }
}

/// Rolled back unless it is committed.
struct Transaction<'a>(&'a Connection);

impl Transaction<'_> {
    fn commit(self) -> Result<()> {
        self.end("COMMIT")
    }

    fn end(&self, statement: &str) -> Result<()> {
        self.0.prepare_cached(statement)?.execute([])?;
        Ok(())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit()
            && let Err(error) = self.end("ROLLBACK")
        {
            tracing::error!(%error, "rollback failed");
        }
    }
}

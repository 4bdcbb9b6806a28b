//! The SQLite database. All SQL for it is in this module.
//!
//! All access goes through a [`Reader`] or a [`Writer`], which exist only inside a transaction. Each file adds
//! the methods for one subject to these two. Start with `records`, which holds the logs, and then `catalog`, which says
//! which log is which session.

mod attributes;
mod backups;
mod batches;
mod blobs;
mod bookmarks;
mod bulk_writes;
mod catalog;
mod changes;
mod charges;
mod checksums;
mod compression;
mod damage_notes;
mod derive;
mod destination;
mod drafts;
mod entries;
mod entry_loader;
mod erase;
mod files;
mod folders;
mod followed_places;
mod forks;
mod garbage;
mod id_lookup;
mod indexing;
mod journal_mode;
mod links;
mod listing;
mod local_state;
mod mending;
mod migrations;
mod open;
mod opened_files;
mod packing;
mod paged_reads;
mod partials;
mod ranking_input;
mod read_for_push;
mod records;
mod remains;
mod replacement;
mod salvage;
mod scrub;
mod search;
mod secrets;
mod segments;
mod shares;
mod sources;
mod sql;
mod staging;
mod sync;
mod tree;
mod upkeep;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::Connection;

use crate::model::error::Result;
use crate::model::price::UserPrices;
use crate::model::project::FolderMap;

pub use backups::Backups;
pub use catalog::StoredSession;
pub use charges::CountedRequest;
pub use destination::{AppendedBytes, Destination, kept_changing};
pub use drafts::{Draft, Drafts};
pub use entries::StoredEntry;
pub use entry_loader::{Direction, EntryLoader, LoadedEntry};
pub use files::create_private;
pub use followed_places::FollowedPlace;
pub use listing::{Filter, ListPlace, unless_damaged};
pub use local_state::SeenCopy;
pub use packing::Packer;
pub use paged_reads::pages;
pub use records::Log;
pub use remains::{CatalogRow, FileRemains, Remains};
pub use salvage::{Salvage, has_damaged_wal};
pub use search::{Index, Scope, TimeAndKey};
pub use secrets::SecretPlaces;
pub use sources::KeptFile;
pub use staging::Staging;
pub use sync::SyncPosition;

/// One connection to the database.
pub struct Store {
    db: Connection,
    path: PathBuf,
    access: Access,
    /// Lets a write notice that the files were removed. Only the writable database in use has it.
    opened: Option<opened_files::OpenedFiles>,
    /// The client that subscribers are told made this connection's changes.
    client: Option<String>,
    prices: UserPrices,
    folder_map: FolderMap,
    shared: OnceCell<SharedStore>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Write,
    /// For a database that cannot be written here, as in a sandbox.
    ReadOnly,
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
    pub folder_map: &'a FolderMap,
    /// A cache of each log's spans. Nearly every query needs them, and a fork of forks has many.
    known_spans: RefCell<HashMap<i64, Rc<[shares::Span]>>>,
}

impl<'a> Reader<'a> {
    fn new(db: &'a Connection, prices: &'a UserPrices, folder_map: &'a FolderMap) -> Self {
        Self { db, prices, folder_map, known_spans: RefCell::default() }
    }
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
        Self::open_for(Access::Write, path)
    }

    pub fn open_for(access: Access, path: &Path) -> Result<Self> {
        let connect = match access {
            Access::Write => open::connect,
            Access::ReadOnly => open::connect_without_writing,
        };
        let db = connect(path).map_err(|error| error.context(format_args!("cannot open {}", path.display())))?;
        let opened = (access == Access::Write).then(|| opened_files::OpenedFiles::of(path));
        Ok(Self { opened, ..Self::with_connection(db, path, access) })
    }

    /// Opens the database at `path` if it is ours and up to date. It never creates or upgrades one.
    pub fn open_existing(path: &Path) -> Result<Option<Self>> {
        Ok(open::connect_if_current(path)?.map(|db| Self::with_connection(db, path, Access::Write)))
    }

    /// An empty store that is gone once it is dropped. It has no path, and so no second connection and no staging.
    pub fn temporary() -> Result<Self> {
        Ok(Self::with_connection(open::connect_temporary()?, Path::new(""), Access::Write))
    }

    pub fn access(&self) -> Access {
        self.access
    }

    pub fn for_client(self, client: &str, prices: &UserPrices) -> Self {
        Self { client: Some(client.to_owned()), prices: prices.clone(), ..self }
    }

    pub fn with_folder_map(self, folder_map: FolderMap) -> Self {
        Self { folder_map, ..self }
    }

    fn with_connection(db: Connection, path: &Path, access: Access) -> Self {
        Self {
            db,
            path: path.to_owned(),
            access,
            opened: None,
            client: None,
            prices: UserPrices::default(),
            folder_map: FolderMap::default(),
            shared: OnceCell::new(),
        }
    }

    fn reader(&self) -> Reader<'_> {
        Reader::new(&self.db, &self.prices, &self.folder_map)
    }

    /// Opens another store's database, or a backup, and never writes to it.
    pub fn open_foreign(path: &Path) -> Result<Self> {
        Ok(Self::with_connection(open::connect_read_only(path)?, path, Access::ReadOnly))
    }

    /// Whether the file at `path` is a Threadkeep database.
    pub fn is_at(path: &Path) -> bool {
        path.is_file() && open::is_ours(path)
    }

    /// A second connection to the same database. It must not be used while this one writes.
    pub fn shared(&self) -> Result<SharedStore> {
        if let Some(shared) = self.shared.get() {
            return Ok(shared.clone());
        }
        let second = Self::open_for(self.access, &self.path)?;
        Ok(self.shared.get_or_init(|| second.into()).clone())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn read<T>(&self, read: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        let _transaction = self.begin("BEGIN")?;
        read(&self.reader()).inspect_err(|error| self.note_damage(error))
    }

    /// Commits all that `write` does, or none of it if it fails or panics.
    pub fn write<T>(&self, write: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        self.write_if(write, |_| true)
    }

    /// As [`Self::write`], but it undoes all unless the outcome `is_wanted`.
    pub fn write_if<T>(&self, write: impl FnOnce(&Writer<'_>) -> Result<T>, is_wanted: fn(&T) -> bool) -> Result<T> {
        if self.access == Access::ReadOnly {
            return Err(open::read_only().context(format_args!("cannot write to {}", self.path.display())));
        }
        let transaction = self.begin("BEGIN IMMEDIATE")?;
        let writer = Writer::new(self.reader(), self.client.as_deref());
        let value = write(&writer).inspect_err(|error| self.note_damage(error))?;
        if !is_wanted(&value) {
            return Ok(value);
        }
        if let Some(opened) = &self.opened {
            opened.check_still_there()?;
        }
        transaction.commit()?;
        Ok(value)
    }

    /// Whether another process holds the write lock for more than a moment.
    pub fn is_busy(&self) -> Result<bool> {
        open::is_busy(&self.path)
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

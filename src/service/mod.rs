//! The use cases, in a folder for each theme.
//!
//! A use case is a method of [`Service`], such as `append` or `switch`. It opens its own transaction, and takes and
//! returns the types of the protocol. The command line, the sidecar, the ACP proxy and the MCP server all call it.

mod agent_configs;
pub mod agents;
pub mod connection;
pub mod conversation;
pub mod export;
pub mod import;
mod paging;
mod projects;
pub mod queries;
pub mod recall;
pub mod recording;
mod redact;
pub mod restore;
pub mod sessions;
pub mod source;
pub mod sync;
pub mod task;
pub mod upkeep;

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use connection::active::Active;
use connection::locations::Settings;
use conversation::window::UnsentPages;
use sessions::subscribe::Subscription;

use crate::model::error::{Details, Error, Result};
use crate::model::hash::Hash;
use crate::model::restore::Policy;
use crate::remote::folder::{INDEX_SUFFIX, KeyFile};
use crate::store::{Access, Store, StoredSession};
use task::Worker;

/// One client's connection to a database, and the session that is active for it.
pub struct Service {
    database: PathBuf,
    access: Access,
    store: Mutex<Store>,
    /// The connection that the last long call used. The next long call takes it.
    spare: Mutex<Option<Store>>,
    /// The name that the client gave in `initialize`.
    client: String,
    /// The project key of the client's workspace, or empty.
    workspace: String,
    /// The rules that every config is checked against. `host/update` replaces them.
    policy: Mutex<Arc<Policy>>,
    settings: Settings,
    key_file: Option<KeyFile>,
    active: Mutex<Active>,
    subscription: Mutex<Option<Subscription>>,
    unsent_pages: Mutex<Option<UnsentPages>>,
    /// The thread that updates the search index in the background, if one is running.
    indexer: Mutex<Option<Worker>>,
    syncer: OnceLock<sync::Syncer>,
}

impl Service {
    /// Whether `path` is the live database, or one of the files that go with it.
    fn is_database_file(&self, path: &Path) -> bool {
        let (Ok(path), Ok(own)) = (path.canonicalize(), self.database.canonicalize()) else { return false };
        let suffix = path.as_os_str().as_encoded_bytes().strip_prefix(own.as_os_str().as_encoded_bytes());
        matches!(suffix, Some(b"" | b"-wal" | b"-shm" | b"-journal" | b"-staging" | b"-sync"))
            || suffix.is_some_and(|suffix| suffix.starts_with(INDEX_SUFFIX.as_bytes()))
    }

    /// Keeps an export or a backup from overwriting the live database.
    fn refuse_database_file(&self, path: &Path) -> Result<()> {
        if self.is_database_file(path) { Err(Error::export("that path is the database in use")) } else { Ok(()) }
    }

    fn policy(&self) -> Arc<Policy> {
        Arc::clone(&lock(&self.policy))
    }

    /// The connection for quick calls.
    fn store(&self) -> MutexGuard<'_, Store> {
        lock(&self.store)
    }

    /// A connection for a long call, which must not hold up the quick ones.
    fn store_for_long_call(&self) -> Result<LongCallStore<'_>> {
        let spare = lock(&self.spare).take();
        let store = match spare {
            Some(store) => store,
            None => Store::open_for(self.access, &self.database)?,
        };
        let store = store.for_client(&self.client, &self.settings.prices).with_folder_map(self.settings.folder_map());
        Ok(LongCallStore { store: Some(store), spare: &self.spare })
    }
}

/// A long call's connection, which is kept for the next one.
struct LongCallStore<'a> {
    store: Option<Store>,
    spare: &'a Mutex<Option<Store>>,
}

impl Deref for LongCallStore<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.store.as_ref().expect("it is taken only on drop")
    }
}

impl Drop for LongCallStore<'_> {
    fn drop(&mut self) {
        *lock(self.spare) = self.store.take();
    }
}

/// Checks the `expectedHead` param of a call, if it was given.
fn expect_head(session: &StoredSession, expected: Option<Hash>) -> Result<()> {
    let head = session.log.state.head;
    if expected.is_none_or(|expected| expected == head) {
        return Ok(());
    }
    let message = format!("session {} has changed since `expectedHead`; read it again", session.id);
    Err(Error::conflict(message).with_details(Details::Head { head }))
}

/// Locks `mutex` even if it is poisoned. That is safe because a panic rolls its transaction back, and leaves nothing
/// else half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! The use cases, one a file. Each owns its transaction, and its params and result are the wire's.

mod api_window;
pub mod append;
pub mod create;
pub mod entries;
pub mod export;
pub mod get;
pub mod import;
pub mod initialize;
pub mod list;
pub mod locations;
mod paging;
pub mod patch;
pub mod switch;
pub mod task;
pub mod window;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::model::error::{Details, Error, Result};
use crate::model::hash::Hash;
use crate::model::restore::Policy;
use crate::store::{Store, StoredSession};
use switch::ActiveSession;

/// One client's connection to a database, and the session that is active for it.
pub struct Service {
    database: PathBuf,
    store: Mutex<Store>,
    client: String,
    /// The project key of the client's workspace, or empty.
    workspace: String,
    policy: Policy,
    env_prefix: String,
    active: Mutex<ActiveSession>,
}

impl Service {
    /// Runs `appends` so that they share one sync to disk. If that fails, none of them took effect.
    pub fn commit_together<T>(&self, appends: impl FnOnce() -> T) -> Result<T> {
        self.store().begin_group()?;
        let outcome = appends();
        self.store().commit_group().map(|()| outcome)
    }

    /// The connection for quick calls. A panic rolls its transaction back, so poison means nothing.
    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A connection for a long call, which must not hold up the quick ones.
    fn own_store(&self) -> Result<Store> {
        Store::open(&self.database)
    }
}

fn expect_head(session: &StoredSession, expected: Option<Hash>) -> Result<()> {
    let head = session.log.state.head;
    if expected.is_none_or(|expected| expected == head) {
        return Ok(());
    }
    let message = format!("session {} has changed since `expectedHead`; read it again", session.id);
    Err(Error::conflict(message).with_details(Details::Head { head }))
}

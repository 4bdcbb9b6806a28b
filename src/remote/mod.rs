//! Where stores meet to sync: a PostgreSQL database, or a folder that the user's own tool moves between machines.
//!
//! Both are a [`Remote`]. As a [`Catalog`] it answers questions about many sessions. Their contents are read from a
//! [`Snapshot`], and changed in an [`Update`]. Calls take whole batches of sessions, since a round trip costs more
//! than a row.

mod address;
mod catalog;
mod checks;
pub mod folder;
mod listing;
pub mod postgres;
mod snapshot;
mod update;

pub use address::{Address, LocalFiles, RemoteUrl};
pub use catalog::{Catalog, ListPlace};
pub use snapshot::{Replica, Snapshot, Tails};
pub use update::{Summary, Update};

use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::masking::Secrets;
use folder::Folder;
use postgres::Postgres;

/// Work on a remote, in the form that a trait object can take.
type Reading<'a> = Box<dyn FnOnce(&dyn Snapshot) -> Result<()> + 'a>;
type Writing<'a> = Box<dyn FnOnce(&dyn Update) -> Result<()> + 'a>;

/// What a connection is for. Only a writer makes a folder that is not there yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Read,
    Write,
}

pub trait Remote: Catalog {
    /// Runs `read` on a snapshot. Callers use the generic `read` below, which a trait object cannot have.
    fn with_snapshot(&self, read: Reading<'_>) -> Result<()>;

    /// Runs `write` in an update. Callers use the generic `write` below.
    fn with_update(&self, ids: &[SessionId], known_erasures: usize, write: Writing<'_>) -> Result<()>;

    /// Erases these bodies in every session that has them, also in forks that this machine has never seen.
    fn erase(&self, bodies: &[(EntryId, Hash)]) -> Result<()>;

    /// Masks `secrets` in all that the remote holds, and adds them to its erasures. It returns the sessions that are
    /// too damaged to be searched.
    fn mask_and_list_secrets(&self, secrets: &Secrets) -> Result<Vec<(SessionId, Error)>>;

    /// Returns the folder, if this is one. No server keeps a folder in order, so a sync has extra steps for it.
    fn as_folder(&self) -> Option<&Folder> {
        None
    }
}

impl dyn Remote + '_ {
    pub fn read<T>(&self, read: impl FnOnce(&dyn Snapshot) -> Result<T>) -> Result<T> {
        let mut value = None;
        self.with_snapshot(Box::new(|snapshot| read(snapshot).map(|found| value = Some(found))))?;
        Ok(value.expect("a remote that succeeds has run the work"))
    }

    /// Commits all that `write` does to the sessions `ids`, or none of it.
    ///
    /// It is a conflict if the remote has other than `known_erasures`, since the caller may then hold a secret.
    pub fn write<T>(
        &self,
        ids: &[SessionId],
        known_erasures: usize,
        write: impl FnOnce(&dyn Update) -> Result<T>,
    ) -> Result<T> {
        let mut value = None;
        self.with_update(ids, known_erasures, Box::new(|update| write(update).map(|found| value = Some(found))))?;
        Ok(value.expect("a remote that succeeds has run the work"))
    }
}

/// Opens a remote. It calls `check_cancelled` from time to time, whenever it has to wait or works for long.
pub fn connect(
    address: &Address,
    purpose: Purpose,
    check_cancelled: impl Fn() -> Result<()> + 'static,
) -> Result<Box<dyn Remote>> {
    Ok(match address {
        Address::Postgres(address) => Box::new(Postgres::connect(address, check_cancelled)?),
        Address::Folder(address) => Box::new(Folder::open(address, purpose, Box::new(check_cancelled))?),
    })
}

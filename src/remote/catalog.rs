//! Questions about many sessions: which have changed, what state they are in, and what they are called.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::erasure::Tombstones;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::masking::Secrets;
use crate::model::project::SessionFolder;
use crate::model::session::Shelf;
use crate::model::sync::{Commit, Purge, ReplicaState};
use crate::model::sync_report::RemoteSession;

/// The session after which a list goes on: its time of update in milliseconds, and its id.
#[derive(Serialize, Deserialize)]
pub struct ListPlace(pub(super) i64, pub(super) SessionId);

impl From<&RemoteSession> for ListPlace {
    fn from(session: &RemoteSession) -> Self {
        Self(session.updated_at.millis(), session.session_id.clone())
    }
}

pub trait Catalog {
    fn latest_commit(&self) -> Result<Option<Commit>>;

    /// Whether this is the remote that had `commit`, and has not been taken back to before it.
    fn has(&self, commit: Commit) -> Result<bool>;

    /// The sessions that changed after `commit`. A subagent may have a folder of its own, so it passes for any project.
    fn changed_since(&self, commit: Option<Commit>, projects: Option<&[String]>) -> Result<Vec<SessionId>>;

    /// Each folder that sessions name, once for each value that their sightings have.
    fn distinct_folders(&self) -> Result<Vec<SessionFolder>>;

    /// The states of `ids`, and of all other sessions in their trees. A damaged session gets an error of its own.
    fn tree_states(&self, ids: Vec<SessionId>) -> Result<BTreeMap<SessionId, Result<ReplicaState>>>;

    /// The last purge of each of `ids` that has had one.
    fn purges(&self, ids: &[SessionId]) -> Result<Vec<(SessionId, Purge)>>;

    /// The erased entries and the erased secrets, both as of one moment.
    fn erasures(&self) -> Result<(Tombstones, Secrets)>;

    /// Up to `limit` ids that start with `prefix`, in order.
    fn ids_starting_with(&self, prefix: &str, limit: usize) -> Result<Vec<SessionId>>;

    /// Top-level sessions, last updated first.
    fn list(
        &self,
        projects: Option<&[String]>,
        shelves: &[Shelf],
        after: Option<&ListPlace>,
        limit: usize,
    ) -> Result<Vec<RemoteSession>>;
}

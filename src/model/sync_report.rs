//! What a push or a pull did, and what the remote has.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::attribute::Origin;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::problem::SessionProblem;
use crate::model::session::Shelf;
use crate::model::time::Time;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SyncReport {
    /// The sessions that changed here, subagents included.
    pub pulled: Vec<Synced>,
    /// The sessions that changed on the remote.
    pub pushed: Vec<Synced>,
    /// How many erased bodies and secrets one side learnt of from the other.
    pub erasure_count: usize,
    /// In a failed call, the sessions that could not be moved.
    pub problems: Vec<SessionProblem>,
    /// What a folder has only a part of so far. It is no failure: a later call finds it whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    /// Files that are cut short or damaged.
    pub file_count: usize,
    /// Sessions with a change that builds on a file which has not arrived.
    pub session_count: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Synced {
    pub session_id: SessionId,
    pub status: SyncStatus,
    /// With `forked`: the session that holds this machine's continuation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fork_id: Option<SessionId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SyncStatus {
    /// The session is new on that side.
    Created,
    /// What was new has been added.
    Extended,
    /// Both sides continued it. The remote's continuation keeps the id.
    Forked,
    /// It was purged on the other side, and is gone on this one too.
    Purged,
    /// It was purged on the other side, but this one had more of it, which is kept in the trash.
    Trashed,
    /// It was purged on the other side, but this one had archived it or taken it out of the trash, so it stays.
    Kept,
}

impl Synced {
    pub fn new(session_id: &SessionId, status: SyncStatus) -> Self {
        Self { session_id: session_id.clone(), status, fork_id: None }
    }
}

/// What can be known of a remote session without pulling it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RemoteSession {
    pub session_id: SessionId,
    pub head: Hash,
    pub cwd: Option<String>,
    pub display_title: Option<String>,
    pub origin: Option<Origin>,
    pub prompt_count: u64,
    pub updated_at: Time,
    pub shelf: Shelf,
    /// Who last pushed it: the database role, or in a folder the name of the machine.
    pub pushed_by: String,
}

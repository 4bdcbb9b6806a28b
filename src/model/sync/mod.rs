//! How two replicas of a session become one. The remote's log decides the order and who keeps the id. It only
//! grows, unless a newer reading takes its place.

mod joining;
mod manifest;
mod purge;
mod run;

pub use joining::Joining;
pub use manifest::Manifest;
pub use purge::{Fate, Member, Outline, Purge, fates_of_trees};
pub use run::{Packed, PackedRun, RecordRun, RunRow, head_after};

use super::hash::Hash;
use super::id::SessionId;

/// Describes one side's replica of a session, just enough to tell whether the other side's is the same.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ReplicaState {
    /// How often a session with this id has been purged. A replica with a lower count is from before that.
    pub purges: u32,
    /// Its [`Manifest::digest`], if the session is there.
    pub digest: Option<Hash>,
    pub parent: Option<SessionId>,
    pub project: Option<String>,
    pub records: u64,
}

/// A commit of the remote. After a restore from a backup the same `version` is used again, so `nonce` tells the two
/// apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Commit {
    pub version: i64,
    pub nonce: i64,
}

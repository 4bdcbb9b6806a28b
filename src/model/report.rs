//! What an import or a backfill did, and what it could not do.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::SessionId;
use super::problem::FileProblem;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ImportReport {
    /// The sessions that are in the store now. Subagents are counted with their parent.
    pub sessions: Vec<Imported>,
    /// Damage that was bridged, and in a failed import whatever could not be read.
    pub problems: Vec<FileProblem>,
    pub skipped: Vec<Skipped>,
    /// Present if `backfill` was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backfill: Option<BackfillReport>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct BackfillReport {
    pub repaired: Vec<Repaired>,
    /// Sessions that several members match. They are left as they are.
    pub ambiguous: Vec<Ambiguous>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Repaired {
    pub session_id: SessionId,
    pub value: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ambiguous {
    pub session_id: SessionId,
    pub candidates: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    pub session_id: SessionId,
    /// The session's id in the file that it came from.
    pub native_id: String,
    pub format: String,
    pub status: ImportStatus,
    pub subagent_count: usize,
    /// How many records of each unknown type were seen. They are kept in the source.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unknown_records: BTreeMap<String, u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ImportStatus {
    /// The session is new here.
    Created,
    /// The store already had all of it.
    Unchanged,
    /// What was new has been added.
    Extended,
    /// It contradicts the stored session, so it became a fork of that.
    Forked,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}

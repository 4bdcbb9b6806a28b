//! What an import or a backfill did, and what it could not do.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::id::SessionId;
use super::is_false;
use super::problem::FileProblem;
use super::session::Shelf;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ImportReport {
    /// The sessions that are in the store now. Subagents are counted with their parent.
    pub sessions: Vec<Imported>,
    /// Damage that was bridged, and in a failed import whatever could not be read.
    pub problems: Vec<FileProblem>,
    pub skipped: Vec<Skipped>,
    /// For the agents' own folders: what they hold that this version cannot read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<FormatWarning>,
    /// Present if `backfill` was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backfill: Option<BackfillReport>,
}

impl ImportReport {
    pub fn absorb(&mut self, other: Self) {
        self.sessions.extend(other.sessions);
        self.problems.extend(other.problems);
        self.skipped.extend(other.skipped);
        self.warnings.extend(other.warnings);
        if let Some(healed) = other.backfill {
            self.backfill.get_or_insert_default().repaired.extend(healed.repaired);
            self.backfill.get_or_insert_default().ambiguous.extend(healed.ambiguous);
        }
    }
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    pub session_id: SessionId,
    /// The session's id in the file that it came from.
    pub native_id: String,
    pub format: String,
    pub status: ImportStatus,
    pub subagent_count: usize,
    /// A newer reader has read its files again, and made other records of them.
    #[serde(default, skip_serializing_if = "is_false")]
    pub reread: bool,
    /// Its agent went on with it, so it has come back from the trash or from a purge.
    #[serde(default, skip_serializing_if = "is_false")]
    pub restored: bool,
    /// It was damaged in the store, and this copy has made it whole again or filled some of its gaps.
    #[serde(default, skip_serializing_if = "is_false")]
    pub healed: bool,
    /// Present if it is archived or in the trash, where lists do not show it unasked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shelf: Option<Shelf>,
    /// How many records of each unknown type were seen. They are kept in the source.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unknown_records: BTreeMap<String, u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ImportStatus {
    /// The session is new here.
    Created,
    /// The store already had all of it.
    Unchanged,
    /// What was new has been added.
    Extended,
    /// Both it and the stored session have new turns, so it became a fork of that.
    Forked,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}

/// Files, tables or records of an agent's that no reader knows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct FormatWarning {
    pub agent: String,
    /// The agent's version, by what it wrote or else by what is installed. Null if neither tells.
    pub version: Option<String>,
    /// Where they are, or one of them.
    pub path: String,
    pub message: String,
}

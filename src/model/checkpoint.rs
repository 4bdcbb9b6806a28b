//! Checkpoints: named points of a session, with the config and window that it had there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::Config;
use super::id::EntryId;
use super::json;
use super::time::Time;

/// Each checkpoint is an attribute whose key is this and its name.
pub const KEY_PREFIX: &str = "checkpoints/";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(deny_unknown_fields)]
pub struct Checkpoint {
    /// Unique within its session.
    pub name: String,
    /// The last entry of its branch; null if that was empty.
    pub entry_id: Option<EntryId>,
    /// Where its window starts, if that does not follow from its branch's anchors.
    pub window_start: Option<u64>,
    /// Null leaves the config as it is on a restore.
    #[serde(default, deserialize_with = "json::known_or_null")]
    pub config: Option<Config>,
    pub created_at: Time,
}

impl Checkpoint {
    pub fn key(&self) -> String {
        format!("{KEY_PREFIX}{}", self.name)
    }
}

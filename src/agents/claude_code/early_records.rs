//! Reorders records that Claude Code has written before their parent. That happens to tool results and replies.
//!
//! Such an *early* record is held back, with all that follow it, until its parent comes. If the file ends first, a tool
//! result stays held back. The session is then the same whether or not the file was imported at that moment.

use serde::{Deserialize, Serialize};

use super::links::key_of;
use crate::agents::kit::Key;
use crate::model::json::{Json, Node, Object};

/// The parent comes within a few lines. One that has not come by these limits is taken as lost.
const MOST_RECORDS: usize = 64;
const MOST_BYTES: usize = 8 << 20;

/// A record whose parent has not been seen, and the records since.
#[derive(Default, Serialize, Deserialize)]
pub struct HeldRecords(Vec<HeldRecord>);

#[derive(Serialize, Deserialize)]
pub struct HeldRecord {
    pub line: Option<u64>,
    pub record: Json,
    pub is_reply: bool,
    #[serde(rename = "own")]
    uuid_key: Option<Key>,
    parent: Option<Key>,
    /// Whether its parent had not been seen when it came.
    is_early: bool,
    /// Whether it is early, or descends from a record that is.
    follows_early: bool,
}

pub fn can_wait(record: &Object<'_>) -> bool {
    record.tag("type") == "assistant" || is_result(record)
}

fn is_result(record: &Object<'_>) -> bool {
    let is_result = |block: Node<'_>| block.object().tag("type") == "tool_result";
    record.get("message").object().get("content").array().into_iter().any(is_result)
}

impl HeldRecords {
    /// The record that the wait began with.
    pub fn first(&self) -> Option<&HeldRecord> {
        self.0.first()
    }

    /// Holds `record` back. Returns true if the wait is over, because all parents have come or are taken as lost.
    pub fn hold(&mut self, line: Option<u64>, record: &Object<'_>, parent: Option<Key>, is_early: bool) -> bool {
        let (uuid_key, is_reply) = (key_of(record.get("uuid")), record.tag("type") == "assistant");
        let early_parent = self.find(parent).filter(|parent| parent.follows_early);
        let has_gone_on = match &*record.tag("type") {
            "assistant" => early_parent.is_some_and(|parent| !parent.is_reply),
            "user" => !is_result(record) && !record.get("isMeta").is_true(),
            _ => false,
        };
        let follows_early = is_early || early_parent.is_some();
        self.0.push(HeldRecord {
            line,
            record: record.keeping(|_| true),
            is_reply,
            uuid_key,
            parent,
            is_early,
            follows_early,
        });
        let have_all_come = self.0.iter().all(|held| !held.is_early || self.find(held.parent).is_some());
        let bytes: usize = self.0.iter().map(|held| held.record.text().len()).sum();
        have_all_come || has_gone_on || self.0.len() >= MOST_RECORDS || bytes >= MOST_BYTES
    }

    /// Takes out the next record to read: the first whose parent is not also being held.
    pub fn release(&mut self) -> Option<HeldRecord> {
        let next = self.0.iter().position(|held| self.find(held.parent).is_none()).unwrap_or(0);
        (!self.0.is_empty()).then(|| self.0.remove(next))
    }

    fn find(&self, uuid: Option<Key>) -> Option<&HeldRecord> {
        self.0.iter().find(|held| uuid.is_some() && held.uuid_key == uuid)
    }
}

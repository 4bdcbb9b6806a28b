//! Puts a tool's result or a reply after its parent, where the agent has written the parent later.
//!
//! The records from the early one on wait for that parent. A result also waits past the end of a file that is still
//! being written, so what is made of the file does not depend on when it was read.

use serde::{Deserialize, Serialize};

use super::links::key_of;
use crate::agents::kit::Key;
use crate::model::json::{Json, Node, Object};

/// The parent comes within a few lines. One that has not come by these limits is taken as lost.
const MOST_RECORDS: usize = 64;
const MOST_BYTES: usize = 8 << 20;

/// A record whose parent has not been seen, and the records since.
#[derive(Default, Serialize, Deserialize)]
pub struct Waiting(Vec<Held>);

#[derive(Serialize, Deserialize)]
pub struct Held {
    pub line: Option<u64>,
    pub record: Json,
    pub is_reply: bool,
    own: Option<Key>,
    parent: Option<Key>,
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

impl Waiting {
    /// The record that the wait began with.
    pub fn first(&self) -> Option<&Held> {
        self.0.first()
    }

    /// Returns whether the wait is over: the parents have come, or the conversation has gone on without them.
    pub fn hold(&mut self, line: Option<u64>, record: &Object<'_>, parent: Option<Key>, is_early: bool) -> bool {
        let (own, is_reply) = (key_of(record.get("uuid")), record.tag("type") == "assistant");
        let early_parent = self.find(parent).filter(|parent| parent.follows_early);
        let has_gone_on = match &*record.tag("type") {
            "assistant" => early_parent.is_some_and(|parent| !parent.is_reply),
            "user" => !is_result(record) && !record.get("isMeta").is_true(),
            _ => false,
        };
        let follows_early = is_early || early_parent.is_some();
        self.0.push(Held { line, record: record.keeping(|_| true), is_reply, own, parent, is_early, follows_early });
        let have_all_come = self.0.iter().all(|held| !held.is_early || self.find(held.parent).is_some());
        let bytes: usize = self.0.iter().map(|held| held.record.text().len()).sum();
        have_all_come || has_gone_on || self.0.len() >= MOST_RECORDS || bytes >= MOST_BYTES
    }

    /// The first record whose parent is not still here.
    pub fn release(&mut self) -> Option<Held> {
        let next = self.0.iter().position(|held| self.find(held.parent).is_none()).unwrap_or(0);
        (!self.0.is_empty()).then(|| self.0.remove(next))
    }

    fn find(&self, uuid: Option<Key>) -> Option<&Held> {
        self.0.iter().find(|held| uuid.is_some() && held.own == uuid)
    }
}

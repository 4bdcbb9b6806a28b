//! Puts a tool's result after its call, where the agent has written the result first.
//!
//! The records from the result on wait for the call, also past the end of a file that is still being written. What is
//! made of a file then does not depend on when it was read.

use serde::{Deserialize, Serialize};

use super::links::key_of;
use crate::agents::kit::Key;
use crate::model::json::{Json, Node, Object};

/// The call comes within a few lines. One that has not come by these limits is taken as lost.
const MOST_RECORDS: usize = 64;
const MOST_BYTES: usize = 8 << 20;

/// A result whose parent has not been seen, and the records since.
#[derive(Default, Serialize, Deserialize)]
pub struct Waiting(Vec<Held>);

#[derive(Serialize, Deserialize)]
pub struct Held {
    pub line: Option<u64>,
    pub record: Json,
    own: Option<Key>,
    parent: Option<Key>,
    is_early_result: bool,
    /// Whether it is such a result, or descends from one.
    follows_result: bool,
}

pub fn is_result(record: &Object<'_>) -> bool {
    let is_result = |block: Node<'_>| block.object().tag("type") == "tool_result";
    record.get("message").object().get("content").array().into_iter().any(is_result)
}

impl Waiting {
    /// The result that the wait began with.
    pub fn first(&self) -> Option<&Held> {
        self.0.first()
    }

    /// Returns whether the wait is over: the calls have come, or the conversation has gone on without them.
    pub fn hold(&mut self, line: Option<u64>, record: &Object<'_>, parent: Option<Key>, is_early_result: bool) -> bool {
        let own = key_of(record.get("uuid"));
        let follows_result = is_early_result || self.find(parent).is_some_and(|parent| parent.follows_result);
        self.0.push(Held { line, record: record.keeping(|_| true), own, parent, is_early_result, follows_result });
        let has_gone_on = match &*record.tag("type") {
            "assistant" => follows_result,
            "user" => !is_result(record) && !record.get("isMeta").is_true(),
            _ => false,
        };
        let have_all_come = self.0.iter().all(|held| !held.is_early_result || self.find(held.parent).is_some());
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

//! Puts a tool's result after its call, where the agent has written the result first.

use serde::{Deserialize, Serialize};

use super::links::key_of;
use crate::agents::kit::Key;
use crate::model::json::{Json, Object};

/// The call comes within a few lines. One that has not come by these limits is taken as lost.
const MOST_RECORDS: usize = 64;
const MOST_BYTES: usize = 8 << 20;

/// A result whose parent has not been seen, and all the records since.
#[derive(Default, Serialize, Deserialize)]
pub struct Waiting(Vec<Held>);

#[derive(Serialize, Deserialize)]
pub struct Held {
    pub line: Option<u64>,
    pub record: Json,
    own: Option<Key>,
    parent: Option<Key>,
    is_early_result: bool,
}

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether the wait is over.
    pub fn hold(&mut self, line: Option<u64>, record: &Object<'_>, is_early_result: bool) -> bool {
        let (own, parent) = (key_of(record.get("uuid")), key_of(record.get("parentUuid")));
        self.0.push(Held { line, record: record.keeping(|_| true), own, parent, is_early_result });
        let bytes: usize = self.0.iter().map(|held| held.record.text().len()).sum();
        let have_all_come = self.0.iter().all(|held| !held.is_early_result || self.has_parent_of(held));
        have_all_come || self.0.len() >= MOST_RECORDS || bytes >= MOST_BYTES
    }

    /// The first record that waits for no other one here.
    pub fn release(&mut self) -> Option<Held> {
        let next = self.0.iter().position(|held| !self.has_parent_of(held)).unwrap_or(0);
        (!self.is_empty()).then(|| self.0.remove(next))
    }

    fn has_parent_of(&self, child: &Held) -> bool {
        child.parent.is_some() && self.0.iter().any(|held| held.own == child.parent)
    }
}

//! Makes a valid log of the records that have survived. An entry whose parent is lost is attached to the entry before
//! it, which *bridges* the gap.

use std::collections::HashMap;

use crate::model::id::EntryId;
use crate::model::record::{Op, Record};

/// Takes the records in order. Those of a log that lacks nothing pass unchanged.
#[derive(Default)]
pub struct Bridge {
    /// For each entry so far, the length of the branch that ends with it.
    lengths: HashMap<EntryId, u64>,
    tip: Option<EntryId>,
}

impl Bridge {
    /// `record` as it can follow the earlier ones, or `None` if it is only about an entry that is missing.
    pub fn join(&mut self, record: Record) -> Option<Record> {
        match record.header().op.clone() {
            Op::Entry { id, .. } if self.has(&id) => None,
            Op::Entry { id, parent, excluded } => {
                let parent = if parent.iter().all(|parent| self.has(parent)) { parent } else { self.tip.clone() };
                self.lengths.insert(id.clone(), self.length_at(parent.as_ref()) + 1);
                self.tip = Some(id.clone());
                Some(record.with_op(Op::Entry { id, parent, excluded }))
            }
            // Only the empty placeholder of a streamed reply is missing, and this is its text.
            Op::Revise { id, finishes: true, .. } if !self.has(&id) => {
                self.join(record.with_op(Op::Entry { id, parent: self.tip.clone(), excluded: false }))
            }
            Op::Revise { id, .. } | Op::Exclude { id, .. } | Op::Rewind { to: Some(id), .. } if !self.has(&id) => None,
            Op::Rewind { to, window_start } => {
                let window_start = window_start.map(|start| start.min(self.length_at(to.as_ref())));
                self.tip.clone_from(&to);
                Some(record.with_op(Op::Rewind { to, window_start }))
            }
            _ => Some(record),
        }
    }

    fn has(&self, id: &EntryId) -> bool {
        self.lengths.contains_key(id)
    }

    fn length_at(&self, end: Option<&EntryId>) -> u64 {
        end.and_then(|id| self.lengths.get(id)).copied().unwrap_or(0)
    }
}

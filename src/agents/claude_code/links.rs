//! Which entry each record follows. Records name their parents, which may be missing or come later.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::agents::kit::{AddedEntry, Key, List, Map, Table, Transcript};
use crate::model::entry::{Entry, Item};
use crate::model::error::Result;
use crate::model::json::{Node, Object};

const MOST_EARLY_IN_A_ROW: usize = 64;

pub fn key_of(id: Node<'_>) -> Option<Key> {
    id.str().map(|id| Key::of(&*id))
}

/// A record that others can name as their parent.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Link {
    /// Its last entry. A record without any passes on its parent's.
    pub end: Option<AddedEntry>,
    /// How many entries it has.
    pub entries: u32,
    /// The reply that it is a part or a result of.
    pub reply: Option<u32>,
    /// Tells a repeated record from a rewritten one.
    pub content: Key,
    /// Its children need not mean a rewind. It was written, or written again, after the conversation had gone past
    /// it, or it notes a failed request whose retry goes past it.
    pub is_out_of_order: bool,
}

/// One model reply. The agent writes each block as a record, and each result as a child of its own
/// call, so parallel calls fork the tree. The model saw them all in one row, and so they are joined.
#[derive(Default, Serialize, Deserialize)]
struct Reply {
    id: Option<Key>,
    end: Option<AddedEntry>,
    has_calls: bool,
}

/// A parent that has been named but not seen.
#[derive(Serialize, Deserialize)]
struct Gap {
    child: Key,
    /// The child's line, unless a damaged line that was reported explains the gap.
    unexplained_at: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Links {
    by_uuid: Map<Link>,
    replies: List<Reply>,
    awaited: HashMap<Key, Gap>,
    /// Bookkeeping records whose parent had not been seen, each with that parent. They stand for it.
    early: Map<Key>,
    /// The agent puts kept records after their summary, so a child of the last one follows the summary.
    continued_by: HashMap<Key, AddedEntry>,
    problems_explained: u64,
}

impl Links {
    pub fn tables(&mut self) -> [&mut dyn Table; 3] {
        [self.by_uuid.table(), self.replies.table(), self.early.table()]
    }

    pub fn is_empty(&self) -> bool {
        self.by_uuid.is_empty()
    }

    pub fn get(&self, key: Key) -> Option<Link> {
        self.by_uuid.get(key).copied()
    }

    /// The parent that `record` names, or the one that this stands for.
    pub fn parent_key(&self, record: &Object<'_>) -> Option<Key> {
        let named = key_of(record.get("parentUuid"))?;
        // A ring of them must not keep us here.
        std::iter::successors(Some(named), |&key| self.early.get(key).copied()).take(MOST_EARLY_IN_A_ROW).last()
    }

    /// Takes in a record that adds no entry, but that the chain may run through. A parent that is missing is no damage
    /// until conversation follows it.
    pub fn pass_through(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>, own: Key) -> Result<()> {
        if let Some(missing) = self.parent_key(record).filter(|&parent| self.resolve(parent).is_none())
            && !self.awaited.contains_key(&own)
        {
            self.early.insert(own, missing);
            return Ok(());
        }
        let parent = self.parent(transcript, record, own)?;
        let is_out_of_order = parent.end != transcript.tip() || record.tag("subtype") == "api_error";
        self.insert(own, Link { entries: 0, is_out_of_order, ..parent });
        Ok(())
    }

    /// Whether a record that is not the first names a parent that has not been seen, and is not taken as lost.
    pub fn awaits_parent(&self, transcript: &Transcript<'_>, record: &Object<'_>) -> bool {
        let is_new = |parent| self.get(parent).is_none() && !self.awaited.contains_key(&parent);
        self.parent_key(record).is_some_and(is_new)
            && transcript.tip().is_some()
            && transcript.problem_count() <= self.problems_explained
    }

    /// What a record follows.
    pub fn parent(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>, own: Key) -> Result<Link> {
        let at_tip = Link { end: transcript.tip(), ..Link::default() };
        if record.member("parentUuid").is_none() || self.awaited.contains_key(&own) {
            return Ok(at_tip);
        }
        let Some(parent) = self.parent_key(record) else { return Ok(Link::default()) };
        if let Some(link) = self.resolve(parent) {
            return Ok(link);
        }
        if at_tip.end.is_none() {
            return Ok(at_tip);
        }
        let follows_damage = transcript.problem_count() > self.problems_explained;
        self.problems_explained += u64::from(follows_damage);
        self.awaited
            .entry(parent)
            .or_insert(Gap { child: own, unexplained_at: transcript.line().filter(|_| !follows_damage) });
        let end = Some(transcript.bridge_gap(&record.tag("uuid"))?);
        // What was lost may be a part of the reply at the tip, whose other parts must stay in one row.
        let Some(open) = self.replies.len().checked_sub(1).filter(|&last| self.replies[last].end == at_tip.end) else {
            return Ok(Link { end, ..at_tip });
        };
        self.replies[open].end = end;
        Ok(Link { end, reply: Some(open as u32), ..at_tip })
    }

    /// The record `key`, taking what follows any part of a reply to follow all of it.
    pub fn resolve(&self, key: Key) -> Option<Link> {
        if let Some(&summary) = self.continued_by.get(&key) {
            return Some(Link { end: Some(summary), ..Link::default() });
        }
        let link = *self.by_uuid.get(key)?;
        Some(Link { end: link.reply.map_or(link.end, |reply| self.replies[reply as usize].end), ..link })
    }

    pub fn insert(&mut self, own: Key, link: Link) {
        self.by_uuid.insert(own, link);
        // A parent written after its child has been put after it, so the child's children follow both.
        if let Some(gap) = self.awaited.remove(&own) {
            self.by_uuid.insert(gap.child, Link { entries: 0, ..link });
        }
    }

    /// The reply that a record belongs to. `message_id` is given for an assistant's record.
    pub fn reply_of(
        &mut self,
        parent: Link,
        message_id: Option<Option<Key>>,
        is_meta: bool,
        entries: &[Entry],
    ) -> Option<u32> {
        let has = |test: fn(&Item) -> bool| entries.iter().any(|entry| test(&entry.item));
        let current = parent.reply.map(|index| (index, &self.replies[index as usize]));
        let Some(id) = message_id else {
            let is_result = has(|item| matches!(item, Item::ToolResult { .. }));
            return current.filter(|(_, reply)| is_result || is_meta && reply.has_calls).map(|(index, _)| index);
        };
        let index = current.filter(|(_, reply)| id.is_some() && reply.id == id).map(|(index, _)| index);
        let index = index.unwrap_or_else(|| self.replies.push(Reply { id, ..Reply::default() }) as u32);
        self.replies[index as usize].has_calls |= has(|item| matches!(item, Item::ToolCall { .. }));
        Some(index)
    }

    pub fn extend_reply(&mut self, reply: u32, end: Option<AddedEntry>) {
        self.replies[reply as usize].end = end;
    }

    pub fn continue_after(&mut self, last_kept: Key, summary: AddedEntry) {
        self.continued_by.insert(last_kept, summary);
    }

    /// The lines of the records whose parents never came, where no damage explains that.
    pub fn unexplained_gaps(&self) -> Vec<u64> {
        let mut lines: Vec<_> = self.awaited.values().filter_map(|gap| gap.unexplained_at).collect();
        lines.sort_unstable();
        lines
    }
}

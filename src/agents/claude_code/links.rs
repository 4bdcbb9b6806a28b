//! Works out which entry each record follows. A record names its parent by `parentUuid`, but that parent may be
//! missing, may come later in the file, or may have given no entry.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::agents::kit::{AddedEntry, Key, List, Map, Table, Transcript};
use crate::model::entry::{Entry, Item};
use crate::model::error::Result;
use crate::model::json::{Node, Object};

const MAX_SKIPPED_PARENTS: usize = 64;

pub fn key_of(id: Node<'_>) -> Option<Key> {
    id.str().map(|id| Key::of(&*id))
}

/// What is remembered about a record, so that later records can follow it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Link {
    /// The entry that its children follow: its last entry, or its parent's `end` if it has none.
    pub end: Option<AddedEntry>,
    /// How many entries it has.
    pub entries: u32,
    /// The reply that it is a part or a result of.
    pub reply: Option<u32>,
    /// A hash of its content, which tells whether a second record with the same uuid repeats it or rewrites it.
    pub content: Key,
    /// Whether a child of this record may be a mere accident of timing, and not a rewind by the user. That is so if the
    /// record was written, or written again, after the conversation had moved on, or if it notes a failed request.
    pub is_out_of_order: bool,
}

/// One reply of the model. Claude Code writes each block as a record, and each result as a child of its call, so
/// parallel calls look like branches. The model saw them one after another, so we join them into one branch.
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
    /// The missing parents, by their uuids.
    awaited: HashMap<Key, Gap>,
    /// Bookkeeping records whose parent had not been seen, each with that parent. A child of one follows that parent.
    early: Map<Key>,
    /// For the last record that a compaction kept, the summary. A child of that record has to follow the summary.
    continued_by: HashMap<Key, AddedEntry>,
    /// How many of the reported problems have been taken as the cause of a missing parent.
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

    /// The parent that `record` names, skipping any bookkeeping records in [`Self::early`].
    pub fn parent_key(&self, record: &Object<'_>) -> Option<Key> {
        let named = key_of(record.get("parentUuid"))?;
        // The limit is for records that name each other in a circle.
        std::iter::successors(Some(named), |&key| self.early.get(key).copied()).take(MAX_SKIPPED_PARENTS).last()
    }

    /// Remembers a record that gives no entry, because later records may name it as their parent. If its own parent is
    /// missing, that is reported only once conversation follows it.
    pub fn pass_through(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>, uuid: Key) -> Result<()> {
        if let Some(missing) = self.parent_key(record).filter(|&parent| self.resolve(parent).is_none())
            && !self.awaited.contains_key(&uuid)
        {
            self.early.insert(uuid, missing);
            return Ok(());
        }
        let parent = self.parent(transcript, record, uuid)?;
        let is_out_of_order = parent.end != transcript.tip() || record.tag("subtype") == "api_error";
        self.insert(uuid, Link { entries: 0, is_out_of_order, ..parent });
        Ok(())
    }

    /// Whether `record` names a parent that has not been seen but may still come.
    pub fn awaits_parent(&self, transcript: &Transcript<'_>, record: &Object<'_>) -> bool {
        let is_new = |parent| self.get(parent).is_none() && !self.awaited.contains_key(&parent);
        self.parent_key(record).is_some_and(is_new)
            && transcript.tip().is_some()
            && transcript.problem_count() <= self.problems_explained
    }

    /// The link that `record` follows. If its parent is missing, a gap is added after the tip to take the parent's
    /// place.
    pub fn parent(&mut self, transcript: &mut Transcript<'_>, record: &Object<'_>, uuid: Key) -> Result<Link> {
        let at_tip = Link { end: transcript.tip(), ..Link::default() };
        if record.member("parentUuid").is_none() || self.awaited.contains_key(&uuid) {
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
        let unexplained_at = if follows_damage { None } else { transcript.line() };
        self.awaited.entry(parent).or_insert(Gap { child: uuid, unexplained_at });
        let end = Some(transcript.bridge_gap(&record.tag("uuid"))?);
        // The lost record may be a part of the reply at the tip, whose other parts must stay on one branch.
        let Some(last_reply) = self.replies.len().checked_sub(1).filter(|&last| self.replies[last].end == at_tip.end)
        else {
            return Ok(Link { end, ..at_tip });
        };
        self.replies[last_reply].end = end;
        Ok(Link { end, reply: Some(last_reply as u32), ..at_tip })
    }

    /// The link that a child of the record `key` follows. For a part of a reply, that is the end of the whole reply.
    pub fn resolve(&self, key: Key) -> Option<Link> {
        if let Some(&summary) = self.continued_by.get(&key) {
            return Some(Link { end: Some(summary), ..Link::default() });
        }
        let link = *self.by_uuid.get(key)?;
        Some(Link { end: link.reply.map_or(link.end, |reply| self.replies[reply as usize].end), ..link })
    }

    pub fn insert(&mut self, uuid: Key, link: Link) {
        self.by_uuid.insert(uuid, link);
        // A parent written after its child has been put after it, so the child's children follow both.
        if let Some(gap) = self.awaited.remove(&uuid) {
            self.by_uuid.insert(gap.child, Link { entries: 0, ..link });
        }
    }

    /// The reply that an assistant's record is a part of: its parent's if that has the same `message_id`, or a new one.
    pub fn reply_of_assistant_record(&mut self, parent: Link, message_id: Option<Key>, entries: &[Entry]) -> u32 {
        let index = match parent.reply {
            Some(index) if message_id.is_some() && self.replies[index as usize].id == message_id => index,
            _ => self.replies.push(Reply { id: message_id, ..Reply::default() }) as u32,
        };
        self.replies[index as usize].has_calls |=
            entries.iter().any(|entry| matches!(entry.item, Item::ToolCall { .. }));
        index
    }

    /// The reply that a user's record belongs to, if it holds a tool result or context that a tool has added.
    pub fn reply_of_user_record(&self, parent: Link, is_meta: bool, entries: &[Entry]) -> Option<u32> {
        let index = parent.reply?;
        let has_result = entries.iter().any(|entry| matches!(entry.item, Item::ToolResult { .. }));
        (has_result || is_meta && self.replies[index as usize].has_calls).then_some(index)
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

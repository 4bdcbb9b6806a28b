//! A session that was written out for an agent, remembered so that what the agent adds continues it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::entry::{Entry, Item, Kept};
use super::hash::Hash;
use super::id::{EntryId, SessionId};
use super::record::{self, Facts, Op, Record};
use super::usage::Usd;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Handover {
    pub session: SessionId,
    /// How many records the session had, and its head.
    pub records: u64,
    pub head: Hash,
    /// The conversation that the written files yield. It stands for those records.
    pub written: Conversation,
    /// How many usage and config records follow that conversation in the files. They are no news either.
    #[serde(default)]
    pub trailing: u64,
    /// The session's entry for each entry that the written files yield.
    pub entries: HashMap<EntryId, Option<EntryId>>,
    /// The attributes that the written files yield, which are no news. A title can quote an entry that is
    /// erased later, so only their hashes are kept.
    pub attributes: Vec<Hash>,
    /// What the session had cost beyond what the files say. The agent's own total will lack it.
    pub unreported_cost: f64,
}

/// Identifies a run of conversation records.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    pub records: u64,
    head: Hash,
}

impl Conversation {
    pub fn add(&mut self, record: &Record) {
        if record.header().op.is_conversation() {
            *self = Self { records: self.records + 1, head: record::chain(self.head, record.digest()) };
        }
    }
}

impl Handover {
    /// A record that the agent added, as a record of the original session.
    pub fn translate(&self, record: Record) -> Result<Option<Record>, String> {
        let own = |id: &EntryId| self.entries.get(id).cloned().unwrap_or_else(|| Some(id.clone()));
        let mut header = record.header().clone();
        match (&mut header.op, record.facts()) {
            (Op::Entry { id, parent, excluded }, _) => {
                let mut entry = Entry { at: header.at, excluded: *excluded, ..record.body().decode()? };
                if let Item::Anchor { kept, .. } = &mut entry.item {
                    *kept = match &*kept {
                        Kept::From { keep_from } => {
                            own(keep_from).map_or(Kept::Nothing {}, |keep_from| Kept::From { keep_from })
                        }
                        Kept::Listed { keep } => Kept::Listed { keep: keep.iter().filter_map(own).collect() },
                        Kept::Nothing {} => Kept::Nothing {},
                    };
                }
                return Ok(Some(Record::entry(id.clone(), parent.as_ref().and_then(own), entry)));
            }
            // The agent's copy of an entry is a poorer one, and must not replace the original.
            (Op::Revise { id }, _) if self.entries.get(id).is_some_and(|own| own.as_ref() != Some(id)) => {
                return Ok(None);
            }
            (Op::Exclude { id, .. }, _) => match own(id) {
                Some(own) => *id = own,
                None => return Ok(None),
            },
            (Op::Rewind { to, .. }, _) => *to = to.as_ref().and_then(own),
            (_, Facts::Cost(total)) => {
                return Ok(Usd::new(total.amount() + self.unreported_cost).map(|total| Record::cost(total, header.at)));
            }
            _ => return Ok(Some(record)),
        }
        Record::decode(header, record.body().clone()).map(Some)
    }
}

/// Pairs entries that were read back from written files with the `window` that those were written from.
///
/// One that has no counterpart stands for the same entry as the one before it.
pub fn align(read_back: &[Entry], window: &[Entry]) -> HashMap<EntryId, Option<EntryId>> {
    let mut unmatched = HashMap::<_, Vec<_>>::new();
    for entry in window.iter().rev() {
        unmatched.entry(gist(&entry.item)).or_default().push(entry.id.clone());
    }
    let mut last = None;
    let pairs = read_back.iter().filter_map(|entry| {
        last = unmatched.get_mut(&gist(&entry.item)).and_then(Vec::pop).flatten().or(last.take());
        Some((entry.id.clone()?, last.clone()))
    });
    pairs.collect()
}

/// What every format keeps of an item. A reply's last words identify it, as formats join and split its start.
fn gist(item: &Item) -> (u8, String) {
    match item {
        Item::Message { content, .. } | Item::Anchor { content, .. } => {
            let words = content.texts().last().unwrap_or_default().trim_end();
            (0, words.lines().next_back().unwrap_or_default().to_owned())
        }
        Item::ToolCall { call_id, .. } => (1, call_id.clone()),
        Item::ToolResult { call_id, .. } => (2, call_id.clone()),
        Item::Event { name, .. } => (3, name.clone()),
    }
}

//! Maps entry ids to other ids, and rewrites records to use them. An import needs this where an agent's file and the
//! session have different ids for one entry.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::entry::{Item, Kept};
use super::id::EntryId;
use super::record::{Facts, Op, Record, Visibility};

/// Maps an entry's id to the id that replaces it, or to `None` if the entry is dropped. An id that is not listed stays.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aliases(HashMap<EntryId, Option<EntryId>>);

impl Aliases {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `id` has another id, or none.
    pub fn remaps(&self, id: &EntryId) -> bool {
        self.0.contains_key(id)
    }

    /// Sets the alias of `id`. Mapping an id to itself removes its alias.
    pub fn insert(&mut self, id: EntryId, alias: Option<EntryId>) {
        if alias.as_ref() == Some(&id) {
            self.0.remove(&id);
        } else {
            self.0.insert(id, alias);
        }
    }

    pub fn resolve(&self, id: &EntryId) -> Option<EntryId> {
        self.0.get(id).cloned().unwrap_or_else(|| Some(id.clone()))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&EntryId, Option<&EntryId>)> {
        self.0.iter().map(|(id, alias)| (id, alias.as_ref()))
    }

    /// Applies `later` to each of these aliases.
    pub fn followed_by(&self, later: &Self) -> Self {
        Self(self.iter().map(|(id, alias)| (id.clone(), alias.and_then(|alias| later.resolve(alias)))).collect())
    }

    /// `op` with aliases for the entry that it follows or goes back to.
    pub fn apply_to_references(&self, op: &Op) -> Op {
        let mut op = op.clone();
        if let Op::Entry { parent: earlier, .. } | Op::Rewind { to: earlier, .. } = &mut op {
            *earlier = earlier.as_ref().and_then(|id| self.resolve(id));
        }
        op
    }

    /// Like [`Self::apply_to_references`], and also for the entry that `op` adds or changes.
    pub fn apply(&self, op: &Op) -> Op {
        let mut op = self.apply_to_references(op);
        if let Op::Entry { id, .. } | Op::Revise { id, .. } | Op::Exclude { id, .. } = &mut op {
            *id = self.resolve(id).unwrap_or_else(|| id.clone());
        }
        op
    }

    /// `record` with aliases in its header, and in what it keeps if it is a handoff.
    pub fn apply_to_record(&self, record: Record) -> Record {
        if self.is_empty() {
            return record;
        }
        let record = record.with_op(self.apply(&record.header().op));
        if !matches!(record.facts(), Facts::Entry(entry) if entry.visibility == Visibility::Handoff) {
            return record;
        }
        record.edited(|entry| {
            if let Item::Anchor { kept, .. } = &mut entry.item {
                *kept = match &*kept {
                    Kept::From { keep_from } => {
                        self.resolve(keep_from).map_or(Kept::Nothing {}, |keep_from| Kept::From { keep_from })
                    }
                    Kept::Listed { keep } => {
                        Kept::Listed { keep: keep.iter().filter_map(|id| self.resolve(id)).collect() }
                    }
                    Kept::Nothing {} => Kept::Nothing {},
                };
            }
        })
    }
}

impl Extend<(EntryId, Option<EntryId>)> for Aliases {
    fn extend<I: IntoIterator<Item = (EntryId, Option<EntryId>)>>(&mut self, pairs: I) {
        for (id, alias) in pairs {
            self.insert(id, alias);
        }
    }
}

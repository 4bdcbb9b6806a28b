//! Keeps an import from bringing back what was erased here, and erases here what was erased elsewhere.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, PoisonError};

use crate::model::erasure::Tombstones;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::EntryId;
use crate::model::masking::Secrets;
use crate::model::merge::RecordInfo;
use crate::model::record::Record;
use crate::service::lock;
use crate::service::upkeep::erase;
use crate::store::{Reader, Store};

pub struct Erasures {
    known: Tombstones,
    pub secrets: Secrets,
    /// The erased bodies that the import has met and this store did not know of. They are erased once it has published.
    newly_learnt: Mutex<BTreeSet<(EntryId, Hash)>>,
}

/// The entries that are erased in one session. Another reader, or a rewritten file, may give them other bodies.
pub type ErasedIds = HashSet<EntryId>;

pub fn erased_ids<'a>(log: impl IntoIterator<Item = &'a RecordInfo>) -> ErasedIds {
    log.into_iter().filter(|record| record.is_erased).filter_map(RecordInfo::entry).cloned().collect()
}

impl Erasures {
    pub fn load(store: &Store) -> Result<Self> {
        store.read(|reader| {
            Ok(Self { known: reader.tombstones()?, secrets: reader.erased_secrets()?, newly_learnt: Mutex::default() })
        })
    }

    pub fn has_no_entries(&self) -> bool {
        self.known.count() == 0
    }

    /// Whether any of `infos` has been erased here. The import then keeps no file and no title, since those could quote
    /// it.
    pub fn cover_any(&self, infos: &[RecordInfo]) -> bool {
        infos.iter().any(|record| record.header.op.entry_id().is_some_and(|id| self.known.cover(id, record.body_hash)))
    }

    /// Returns `record`, or its stand-in if it has been erased here or its entry is among `erased`.
    pub fn apply_to(&self, record: Record, erased: &ErasedIds) -> Record {
        let Some(id) = record.entry_id() else { return record };
        let is_known = self.known.cover(id, record.body_hash());
        if !is_known && (record.is_erased() || erased.contains(id)) {
            lock(&self.newly_learnt).insert((id.clone(), record.body_hash()));
        }
        if is_known || erased.contains(id) { record.erased() } else { record }
    }

    /// If the entry of `record` is among `erased`, arranges for this body of it to be erased in every session too.
    pub fn extend_to(&self, record: &RecordInfo, erased: &ErasedIds) {
        if let Some(id) = record.header.op.entry_id()
            && erased.contains(id)
        {
            lock(&self.newly_learnt).insert((id.clone(), record.body_hash));
        }
    }

    /// Fails if something was erased while the import was staged, since the staged records may hold it.
    pub fn check_unchanged(&self, reader: &Reader<'_>) -> Result<()> {
        let is_unchanged =
            reader.tombstones()? == self.known && reader.erased_secrets()?.count() == self.secrets.count();
        if !is_unchanged {
            return Err(Error::conflict("something was erased during the import; try again"));
        }
        Ok(())
    }

    pub fn erase_newly_learnt(self, store: &Store) -> Result<()> {
        erase::erase_bodies(
            store,
            &Vec::from_iter(self.newly_learnt.into_inner().unwrap_or_else(PoisonError::into_inner)),
        )
    }
}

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
    /// Erased bodies that this store has not heard of.
    news: Mutex<BTreeSet<(EntryId, Hash)>>,
}

/// The entries that are erased in one session. Another reader, or a rewritten file, may give them other bodies.
pub type ErasedIds = HashSet<EntryId>;

pub fn erased_ids<'a>(log: impl IntoIterator<Item = &'a RecordInfo>) -> ErasedIds {
    log.into_iter().filter(|record| record.is_erased).filter_map(RecordInfo::entry).cloned().collect()
}

impl Erasures {
    pub fn load(store: &Store) -> Result<Self> {
        store.read(|reader| {
            Ok(Self { known: reader.tombstones()?, secrets: reader.erased_secrets()?, news: Mutex::default() })
        })
    }

    pub fn has_no_entries(&self) -> bool {
        self.known.count() == 0
    }

    /// Whether any of `infos` has been erased here. No file or title that could quote it is kept then.
    pub fn concern(&self, infos: &[RecordInfo]) -> bool {
        infos.iter().any(|record| record.header.op.holder().is_some_and(|id| self.known.cover(id, record.body_hash)))
    }

    /// `record`, or its stand-in if it has been erased.
    pub fn hide(&self, record: Record, erased: &ErasedIds) -> Record {
        let Some(id) = record.entry_id() else { return record };
        let is_known = self.known.cover(id, record.body_hash());
        if !is_known && (record.is_erased() || erased.contains(id)) {
            lock(&self.news).insert((id.clone(), record.body_hash()));
        }
        if is_known || erased.contains(id) { record.erased() } else { record }
    }

    /// Has the body of `record` erased wherever it is, if its entry is among `erased`.
    pub fn extend_to(&self, record: &RecordInfo, erased: &ErasedIds) {
        let id = record.header.op.holder().filter(|id| erased.contains(id));
        lock(&self.news).extend(id.map(|id| (id.clone(), record.body_hash)));
    }

    /// Fails if something was erased while the import was staged, which it may then hold.
    pub fn check_unchanged(&self, reader: &Reader<'_>) -> Result<()> {
        let is_unchanged =
            reader.tombstones()? == self.known && reader.erased_secrets()?.count() == self.secrets.count();
        is_unchanged.then_some(()).ok_or_else(|| Error::conflict("something was erased during the import; try again"))
    }

    pub fn apply_news(self, store: &Store) -> Result<()> {
        erase::erase_bodies(store, &Vec::from_iter(self.news.into_inner().unwrap_or_else(PoisonError::into_inner)))
    }
}

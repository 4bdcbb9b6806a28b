//! Keeps an import from bringing back what was erased here, and erases here what was erased elsewhere.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use super::incoming::{Attributes, Incoming};
use crate::model::attribute::key;
use crate::model::erasure::Tombstones;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::record::Sink;
use crate::service::upkeep::erase;
use crate::store::{Reader, Store};

pub struct Erasures {
    known: Arc<Tombstones>,
    /// Those that the import's own records have brought.
    news: Arc<Mutex<BTreeSet<(EntryId, Hash)>>>,
}

impl Erasures {
    pub fn load(store: &Store) -> Result<Self> {
        Ok(Self { known: store.read(|reader| reader.tombstones())?.into(), news: Arc::default() })
    }

    /// `incoming` without the erased bodies, and then without the files and the title that could quote them.
    pub fn honour(&self, store: &Store, id: &SessionId, mut incoming: Incoming) -> Result<Incoming> {
        let mut is_affected = false;
        if *self.known != Tombstones::default() {
            is_affected = store.read(|reader| reader.profile(id))?.sources_dropped;
            (incoming.read)(&mut |record| {
                is_affected |= record.is_among(&self.known);
                Ok(())
            })?;
        }
        if is_affected {
            incoming.sources.clear();
        }
        let (read, known, news) = (incoming.read, Arc::clone(&self.known), Arc::clone(&self.news));
        incoming.read = Arc::new(move |sink: Sink<'_>| {
            let mut reading = read(&mut |record| {
                if record.is_among(&known) {
                    return sink(record.erased());
                }
                if let Some(id) = record.entry_id().filter(|_| record.is_erased()) {
                    news.lock().unwrap_or_else(PoisonError::into_inner).insert((id.clone(), record.body_hash()));
                }
                sink(record)
            })?;
            match &mut reading.attributes {
                Attributes::Observed(changes) => changes.retain(|change| !is_affected || change.key != key::AUTO_TITLE),
                Attributes::Exact(versions) => {
                    versions.retain(|version| !is_affected || version.key != key::AUTO_TITLE)
                }
            }
            Ok(reading)
        });
        Ok(incoming)
    }

    /// Fails if something was erased while the import was staged, which it may then hold.
    pub fn check_unchanged(&self, reader: &Reader<'_>) -> Result<()> {
        let is_unchanged = reader.tombstones()? == *self.known;
        is_unchanged.then_some(()).ok_or_else(|| Error::conflict("an entry was erased during the import; try again"))
    }

    pub fn apply_news(&self, store: &Store) -> Result<()> {
        let news = std::mem::take(&mut *self.news.lock().unwrap_or_else(PoisonError::into_inner));
        erase::erase_bodies(store, &Vec::from_iter(news))
    }
}

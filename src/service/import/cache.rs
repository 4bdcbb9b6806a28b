//! To skip unchanged files, an import notes their stamps, and what it found in them.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::agents::kit::AgentCopy;
use crate::formats::input::Source;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::problem::FileProblem;
use crate::model::session::Shelf;
use crate::model::source::SafePath;
use crate::store::{SeenCopy, Store};

/// Notes are saved this many at a time. One that is lost only costs a second reading.
const ENTRIES_SAVED_AT_ONCE: usize = 1_000;

#[derive(Serialize, Deserialize)]
pub struct CachedImport {
    /// The versions of Threadkeep and of the reader, which may see more once they change.
    version: String,
    /// By source name. A file that had only just changed has none.
    stamps: BTreeMap<SafePath, Hash>,
    pub found: CachedResult,
}

/// What an import found in one copy.
#[derive(Clone, Serialize, Deserialize)]
pub struct CachedResult {
    pub session: SessionId,
    /// The id that it was to have, unless it forks.
    pub intended: SessionId,
    pub problems: Vec<FileProblem>,
    pub unknown_records: BTreeMap<String, u64>,
    pub stays_purged: bool,
}

impl CachedImport {
    pub fn to_save(copy: &AgentCopy, found: CachedResult) -> Option<SeenCopy> {
        let stamps = copy.sources.iter().filter_map(|source| Some((source.name.clone(), source.input.stamp()?)));
        let (session, cached) =
            (found.session.clone(), Self { version: version_of(copy), stamps: stamps.collect(), found });
        // An empty file has a format only for as long as the user names one.
        let main = copy.main().ok().filter(|main| main.weight() > 0)?.stamp().unwrap_or_default();
        Some(SeenCopy { place: key_of(copy), main, agent: copy.agent.name(), session, note: Json::of(&cached) })
    }

    /// Whether nothing about `copy` has changed since.
    fn is_current(&self, copy: &AgentCopy) -> bool {
        self.version == version_of(copy)
            && self.stamps.len() == copy.sources.len()
            && copy.sources.iter().all(|it| self.has(it))
    }

    pub fn has(&self, source: &Source) -> bool {
        source.input.stamp().is_some_and(|stamp| self.stamps.get(&source.name) == Some(&stamp))
    }
}

/// The notes on all copies of one import. They are loaded and saved together, as most copies have not changed.
pub struct ImportCache {
    /// Each with the shelf of its session, unless that is gone.
    earlier: HashMap<Hash, (CachedImport, Option<Shelf>)>,
    /// New ones on copies that changed nothing, and so had no transaction to be saved in.
    pub unsaved: Vec<SeenCopy>,
}

impl ImportCache {
    pub fn load<'a>(store: &Store, copies: impl Iterator<Item = &'a AgentCopy>) -> Result<Self> {
        let mut earlier = HashMap::new();
        store.read(|reader| {
            for place in copies.map(key_of) {
                earlier.extend(reader.cached_import(place)?.map(|noted| (place, noted)));
            }
            Ok(Self { earlier, unsaved: Vec::new() })
        })
    }

    pub fn get(&self, copy: &AgentCopy) -> Option<&CachedImport> {
        self.earlier.get(&key_of(copy)).map(|(cached, _)| cached)
    }

    /// What was found in `copy` and the shelf of its session, if nothing has changed since.
    pub fn result_if_unchanged(
        &self,
        copy: &AgentCopy,
        respects_purges: bool,
    ) -> Option<(&CachedResult, Option<Shelf>)> {
        let (cached, shelf) = self.earlier.get(&key_of(copy))?;
        let is_as_left = if cached.found.stays_purged { respects_purges } else { shelf.is_some() };
        (is_as_left && cached.is_current(copy)).then_some((&cached.found, *shelf))
    }

    pub fn save_if_many(&mut self, store: &Store) -> Result<()> {
        if self.unsaved.len() < ENTRIES_SAVED_AT_ONCE { Ok(()) } else { self.save(store) }
    }

    pub fn save(&mut self, store: &Store) -> Result<()> {
        match std::mem::take(&mut self.unsaved) {
            cache if cache.is_empty() => Ok(()),
            cache => store.write(|writer| cache.iter().try_for_each(|seen| writer.remember_copy(seen))),
        }
    }
}

pub fn version_of(copy: &AgentCopy) -> String {
    format!("{} {}", env!("CARGO_PKG_VERSION"), copy.agent.reader_version())
}

fn key_of(copy: &AgentCopy) -> Hash {
    Hash::of_parts(&[copy.path().as_bytes(), copy.id.as_str().as_bytes()])
}

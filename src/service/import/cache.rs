//! Lets an import skip the files that have not changed.
//!
//! For each copy, an import stores the *stamp* of each file (its size and change time) and the result that it reported.
//! If the stamps are the same next time, it reports that result again without opening the files.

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

/// Cache entries are saved this many at a time. Losing some in a crash only means that their files are read again.
const ENTRIES_SAVED_AT_ONCE: usize = 1_000;

#[derive(Serialize, Deserialize)]
pub struct CachedImport {
    /// The versions of Threadkeep and of the reader. A newer one may find more in the same files.
    version: String,
    /// Each file's stamp, by source name. A file that had only just changed has none.
    stamps: BTreeMap<SafePath, Hash>,
    pub found: CachedResult,
}

/// What an import found in one copy.
#[derive(Clone, Serialize, Deserialize)]
pub struct CachedResult {
    pub session: SessionId,
    /// The id that the copy was to be imported under. It differs from `session` if the copy became a fork.
    pub intended: SessionId,
    pub problems: Vec<FileProblem>,
    pub unknown_records: BTreeMap<String, u64>,
    pub stays_purged: bool,
}

impl CachedImport {
    pub fn to_save(copy: &AgentCopy, found: CachedResult) -> Option<SeenCopy> {
        let stamps = copy.sources.iter().filter_map(|source| Some((source.name.clone(), source.input.stamp()?)));
        let session = found.session.clone();
        let cached = Self { version: version_of(copy), stamps: stamps.collect(), found };
        // An empty file is not cached: it has a format only if the user names one, and the cache would remember that.
        let main = copy.main().ok().filter(|main| main.weight() > 0)?.stamp().unwrap_or_default();
        Some(SeenCopy { place: key_of(copy), main, agent: copy.agent.name(), session, note: Json::of(&cached) })
    }

    /// Whether nothing about `copy` has changed since.
    fn is_current(&self, copy: &AgentCopy) -> bool {
        self.version == version_of(copy)
            && self.stamps.len() == copy.sources.len()
            && copy.sources.iter().all(|it| self.has(it))
    }

    /// Whether `source` has the same stamp as when it was imported.
    pub fn has(&self, source: &Source) -> bool {
        source.input.stamp().is_some_and(|stamp| self.stamps.get(&source.name) == Some(&stamp))
    }
}

/// The cache entries for all copies of one import. Most copies have not changed, so they are loaded and saved together.
pub struct ImportCache {
    /// Each with the shelf of its session, unless that is gone.
    earlier: HashMap<Hash, (CachedImport, Option<Shelf>)>,
    /// New entries for copies that changed nothing in the store, and so had no transaction to be saved in.
    pub unsaved: Vec<SeenCopy>,
}

impl ImportCache {
    pub fn load<'a>(store: &Store, copies: impl Iterator<Item = &'a AgentCopy>) -> Result<Self> {
        let mut earlier = HashMap::new();
        store.read(|reader| {
            for place in copies.map(key_of) {
                if let Some(entry) = reader.cached_import(place)? {
                    earlier.insert(place, entry);
                }
            }
            Ok(Self { earlier, unsaved: Vec::new() })
        })
    }

    pub fn get(&self, copy: &AgentCopy) -> Option<&CachedImport> {
        self.earlier.get(&key_of(copy)).map(|(cached, _)| cached)
    }

    /// Returns the cached result for `copy` and the shelf of its session. It is `None` if the files have changed, or if
    /// the session has been purged since.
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
        let unsaved = std::mem::take(&mut self.unsaved);
        if unsaved.is_empty() {
            return Ok(());
        }
        store.write(|writer| unsaved.iter().try_for_each(|seen| writer.remember_copy(seen)))
    }
}

pub fn version_of(copy: &AgentCopy) -> String {
    format!("{} {}", env!("CARGO_PKG_VERSION"), copy.agent.reader_version())
}

fn key_of(copy: &AgentCopy) -> Hash {
    Hash::of_parts(&[copy.path().as_bytes(), copy.id.as_str().as_bytes()])
}

//! Imports one session from an agent's files.
//!
//! There are three cases. If the main file has only grown, `bookmark` reads just the new lines. Otherwise `comparison`
//! reads the whole copy, finds the session that it belongs to, and works out what is new. If it belongs to none, a
//! session is created. In each case, `update` stages the result.

mod bookmark;
mod comparison;
mod saved_bookmark;
mod update;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::base_session::BaseSession;
use super::cache::CachedImport;
use super::importer::Importer;
use super::outcome::{Placement, SessionOutcome};
use super::reread;
use crate::agents::kit::{AgentCopy, Detail};
use crate::formats::input::Source;
use crate::model::document_version::DocumentVersion;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::link::Link;
use crate::model::problem::FileProblem;
use crate::model::readers::Readers;
use crate::model::report::ImportStatus;
use crate::model::source::Coverage;
use crate::store::{Reader, Store};
use saved_bookmark::SavedBookmark;

pub use bookmark::{hides_change, saved_pages};
pub use comparison::{CopyState, state_of};

/// How much of a copy's files may be taken on trust.
#[derive(Clone, Copy)]
pub enum Trust<'a> {
    /// Every byte is compared.
    Nothing,
    /// Of a main file that has grown, only the two ends are compared. Files with the stamp that the cache has are not
    /// compared at all.
    Ends(Option<&'a CachedImport>),
    /// For `source/append`: the main file is the kept one with a caller's lines after it. The caller writes to this
    /// very session, so new turns on both sides become branches of it, and never a fork.
    Caller,
}

/// What was found in a copy's files.
#[derive(Default)]
pub struct CopyOutcome {
    pub problems: Vec<FileProblem>,
    pub unknown_records: BTreeMap<String, u64>,
    /// The hash of the main file, if that has just been kept.
    pub main: Option<Hash>,
    /// The agent is changing the copy in a way that its stamps may not show, so the result must not be cached.
    pub is_unsettled: bool,
}

/// A session that a copy may belong to.
#[derive(Clone)]
pub struct Linked {
    pub link: Link,
    pub base: BaseSession,
}

impl Linked {
    /// `source` under the name that the session keeps it by.
    fn named(&self, source: &Source) -> Source {
        Source { name: self.link.source_name(&source.name), ..source.clone() }
    }

    /// The version of `copy`'s reader that made the session's records.
    fn reader_version(&self, copy: &AgentCopy) -> u32 {
        Readers::current(&self.base.history).version(copy.agent.name())
    }

    /// Whether the kept file ends with lines from `source/append`, which the agent's file may never have had.
    fn has_callers_lines(&self, store: &Store) -> Result<bool> {
        let Some(main) = self.link.main_source(&self.base.sources) else { return Ok(false) };
        let saved = store.read(|reader| reader.bookmark::<SavedBookmark>(&self.base.log, main.name.as_str()))?;
        Ok(saved.is_some_and(|saved| saved.is_callers))
    }

    /// Whether the copy was made before an erasure in its session, and so may still hold the erased entry.
    fn predates_erasure(&self, store: &Store) -> Result<bool> {
        Ok(self.link.predates(store.read(|reader| reader.erasure_count(&self.base.id, &self.base.log))?))
    }

    /// Whether a full copy has been imported. This is for agents that keep both a full and an abridged copy: see
    /// [`Detail`].
    fn is_known_in_full(&self) -> bool {
        DocumentVersion::latest(&self.base.history).is_some()
    }

    fn coverage(&self) -> Option<Coverage> {
        self.link.main_source(&self.base.sources)?.covers
    }

    /// How many of the session's conversation records the copy had when it was last read or written.
    fn reached(&self) -> u64 {
        self.link.reached.max(self.coverage().unwrap_or_default().records)
    }
}

/// Stages what `copy` has that the store lacks. The caller publishes it.
pub fn import(
    importer: &mut Importer<'_>,
    copy: &AgentCopy,
    place: Placement,
    trust: Trust<'_>,
) -> Result<(SessionOutcome, CopyOutcome)> {
    let (store, mut reread) = (importer.store, Vec::new());
    let copy = &copy.without(&importer.erasures.secrets);
    let load = || store.read(|reader| linked_sessions(reader, copy, &place.id, trust));
    let mut candidates = load()?;
    if copy.search_context.detail == Some(Detail::Abridged) && candidates.iter().any(Linked::is_known_in_full) {
        return Ok((SessionOutcome::new(&place.id, ImportStatus::Unchanged), CopyOutcome::default()));
    }
    // Records that an older reader made cannot be compared with this reading, so their kept files are read again first.
    let has_older_reader = |each: &&Linked| each.reader_version(copy) < copy.agent.reader_version();
    let outdated: BTreeSet<_> = candidates.iter().filter(has_older_reader).map(|each| each.base.id.clone()).collect();
    for id in &outdated {
        let has_changed = reread::session(store, id, copy.agent, Some((copy, &place.id)), importer.meter)?;
        if has_changed {
            reread.push(id);
        }
    }
    if !outdated.is_empty() {
        candidates = load()?;
    }

    let (mut outcome, copy_outcome) =
        if let Some(update) = bookmark::try_new_lines_only(importer, copy, &candidates, trust)? {
            update.stage(importer, copy, place)?
        } else if let Some(comparison) = comparison::closest(importer, copy, candidates, trust)? {
            comparison.into_update(importer, copy)?.stage(importer, copy, place)?
        } else {
            update::create(importer, copy, place)?
        };
    outcome.reread = reread.contains(&&outcome.session);
    Ok((outcome, copy_outcome))
}

/// Finds the sessions that `copy` may belong to, the likeliest first. That is the session `id` itself. Among the links
/// to a copy that we wrote, it is the one for which we wrote the most.
fn linked_sessions(reader: &Reader<'_>, copy: &AgentCopy, id: &SessionId, trust: Trust<'_>) -> Result<Vec<Linked>> {
    let mut links = match trust {
        Trust::Caller if reader.find(id)?.is_some() => {
            reader.links_of(id)?.into_iter().filter(|link| link.written.is_none()).collect()
        }
        Trust::Caller => reader.links_to(id)?.into_iter().filter(|link| link.written.is_some()).collect(),
        _ => reader.links_to(id)?,
    };
    if !links.iter().any(|link| link.session == *id && link.written.is_none()) {
        links.push(Link::to_origin(id, id, copy.agent.name()));
    }
    links.sort_by_key(|link| (link.session != *id, link.written.is_none(), Reverse(link.start())));
    let mut candidates = Vec::new();
    for link in links {
        if let Some(base) = BaseSession::load(reader, &link.session)? {
            candidates.push(Linked { link, base });
        }
    }
    Ok(candidates)
}

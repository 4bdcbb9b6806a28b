//! Takes in what an agent's copy has beyond its session.
//!
//! `bookmark` does that at the cost of the new lines alone, where it can. Otherwise `comparison` reads all of the
//! copy, and finds out which session it belongs to, and how the two relate.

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
    Nothing,
    /// The middle of a main file that has grown, and the files that the note has seen.
    Ends(Option<&'a CachedImport>),
    /// The main file is the kept one with a caller's lines after it. The caller writes to this very session, so
    /// turns on both sides are branches of it, and no fork.
    Caller,
}

/// What was found in a copy's files.
#[derive(Default)]
pub struct CopyOutcome {
    pub problems: Vec<FileProblem>,
    pub unknown_records: BTreeMap<String, u64>,
    /// The hash of the main file, if that has just been kept.
    pub main: Option<Hash>,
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

    fn reader_version(&self, copy: &AgentCopy) -> u32 {
        Readers::current(&self.base.history).version(copy.agent.name())
    }

    fn has_callers_lines(&self, store: &Store) -> Result<bool> {
        let Some(main) = self.link.main_source(&self.base.sources) else { return Ok(false) };
        let saved = store.read(|reader| reader.bookmark::<SavedBookmark>(&self.base.log, main.name.as_str()))?;
        Ok(saved.is_some_and(|saved| saved.is_callers))
    }

    fn predates_erasure(&self, store: &Store) -> Result<bool> {
        Ok(self.link.predates(store.read(|reader| reader.erasure_count(&self.base.id, &self.base.log))?))
    }

    /// For the session of a copy that has a [`Detail`].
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
    let has_older_reader = |each: &&Linked| each.reader_version(copy) < copy.agent.reader_version();
    let outdated: BTreeSet<_> = candidates.iter().filter(has_older_reader).map(|each| each.base.id.clone()).collect();
    for id in &outdated {
        reread.extend(reread::session(store, id, copy.agent, Some((copy, &place.id)), importer.meter)?.then_some(id));
    }
    if !outdated.is_empty() {
        candidates = load()?;
    }

    let (mut outcome, copy_outcome) = if let Some(update) = bookmark::read_on(importer, copy, &candidates, trust)? {
        update.stage(importer, copy, place)?
    } else if let Some(comparison) = comparison::best(importer, copy, candidates, trust)? {
        comparison.into_update(importer, copy)?.stage(importer, copy, place)?
    } else {
        update::create(importer, copy, place)?
    };
    outcome.reread = reread.contains(&&outcome.session);
    Ok((outcome, copy_outcome))
}

/// The session `id` first, and of a session's links the one for which we wrote the most.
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
    let load = |link: Link| Ok(BaseSession::load(reader, &link.session)?.map(|base| Linked { link, base }));
    links.into_iter().filter_map(|link| load(link).transpose()).collect()
}

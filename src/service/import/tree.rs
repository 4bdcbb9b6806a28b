//! Imports a session with its subagents: all of them, or none.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;

use super::cache::{CachedImport, CachedResult, ImportCache};
use super::copy::{self, Trust};
use super::importer::{ATTEMPTS, Importer};
use super::outcome::{Placement, SessionOutcome};
use super::purged::{self, PurgeState};
use super::saved;
use crate::agents::Format;
use crate::agents::kit::{AgentCopy, Tree};
use crate::formats::bundle::SavedSession;
use crate::model::error::{Advice, Details, Error, Result};
use crate::model::id::SessionId;
use crate::model::problem::FileProblem;
use crate::model::report::{ImportReport, ImportStatus, Imported};
use crate::model::session::Shelf;
use crate::service::task::Meter;
use crate::store::{SeenCopy, Store};

#[derive(Clone, Copy, Default)]
pub struct ImportOptions {
    /// Refuse damage instead of bridging it.
    pub is_strict: bool,
    /// Leave out what was purged, unless its agent has gone on with it.
    pub respects_purges: bool,
    /// Compare every byte, and trust neither the cache nor a bookmark.
    pub is_thorough: bool,
}

/// What became of a tree's sessions so far.
#[derive(Default)]
struct Tally {
    /// The outcome for the tree as a whole, which is the root's with those of the subagents merged in.
    root: Option<SessionOutcome>,
    count: usize,
    /// For each session that went into the store under another id, such as a fork's: that id.
    moved: HashMap<SessionId, SessionId>,
    problems: Vec<FileProblem>,
    unknown_records: BTreeMap<String, u64>,
}

/// Imports a tree of an agent's copies. It returns the tree's entry for the report and the damage that was bridged, or
/// `None` if the session was purged and stays so.
pub fn import_copies(
    store: &Store,
    tree: &Tree,
    options: ImportOptions,
    cache: &mut ImportCache,
    meter: &Meter<'_>,
) -> Result<Option<(Imported, Vec<FileProblem>)>> {
    let names = (tree.root.agent.name(), &*tree.root.native_id);
    let cached: Option<Vec<_>> =
        tree.copies().map(|copy| cache.result_if_unchanged(copy, options.respects_purges)).collect();
    if !options.is_thorough
        && !options.is_strict
        && let Some(cached) = cached
    {
        // No file of the tree has changed, so none is opened.
        let mut tally = Tally::default();
        for (copy, (found, _)) in tree.copies().zip(&cached) {
            if tally.add_copy(copy, SessionOutcome::new(&found.session, ImportStatus::Unchanged), found).is_break() {
                break;
            }
        }
        return tally.report(names, |_| Ok(cached[0].1));
    }
    Importer::run(store, meter, ATTEMPTS, |mut importer| {
        let (mut tally, mut new_cache_entries) = (Tally::default(), Vec::new());
        for copy in tree.copies() {
            let place = tally.place(store, &copy.id, copy.parent.as_ref())?;
            let (outcome, found) =
                import_unless_cached(&mut importer, (copy, place), options, cache, &mut new_cache_entries)?;
            if tally.add_copy(copy, outcome, &found).is_break() {
                break;
            }
        }
        if options.is_strict
            && let Some(first) = tally.problems.first()
        {
            let error = Error::import(first).advising(Advice::BridgeDamage);
            return Err(error
                .with_details(Details::Import(ImportReport { problems: tally.problems, ..ImportReport::default() })));
        }
        importer.publish(|writer| new_cache_entries.drain(..).try_for_each(|cached| writer.remember_copy(&cached)))?;
        // The entries are still here if there was nothing to publish.
        cache.unsaved.append(&mut new_cache_entries);
        tally.report(names, |id| store.read(|reader| reader.shelf(id)))
    })
}

/// Imports a tree from a bundle or from another database. Each of `sessions` comes after its parent.
pub fn import_saved(store: &Store, sessions: &[SavedSession], meter: &Meter<'_>) -> Result<Imported> {
    Importer::run(store, meter, ATTEMPTS, |mut importer| {
        let mut tally = Tally::default();
        for session in sessions {
            let place = tally.place(store, &session.id, session.profile.parent.as_ref())?;
            tally.add(&session.id, saved::import(&mut importer, session, place)?);
        }
        importer.publish(|_| Ok(()))?;
        let names = (Format::Bundle.name(), sessions.first().map_or("", SavedSession::native_id));
        let imported = tally.report(names, |id| store.read(|reader| reader.shelf(id)))?;
        imported.map(|(imported, _)| imported).ok_or_else(|| Error::import("it holds no session"))
    })
}

fn import_unless_cached<'a>(
    importer: &mut Importer<'a>,
    (copy, place): (&AgentCopy, Placement),
    options: ImportOptions,
    cache: &ImportCache,
    new_cache_entries: &mut Vec<SeenCopy>,
) -> Result<(SessionOutcome, CachedResult)> {
    let cached = cache.get(copy).filter(|cached| !options.is_thorough && cached.found.intended == place.id);
    if cached.is_some()
        && let Some((found, _)) = cache.result_if_unchanged(copy, options.respects_purges)
    {
        return Ok((SessionOutcome::new(&found.session, ImportStatus::Unchanged), found.clone()));
    }

    let intended = place.id.clone();
    let purge = purged::state(importer, copy, &place.id)?;
    let stays_purged = purge == PurgeState::Stands && options.respects_purges;
    let (mut outcome, read) = if stays_purged {
        (SessionOutcome::new(&intended, ImportStatus::Unchanged), copy::CopyOutcome::default())
    } else {
        let trust = if options.is_thorough { Trust::Nothing } else { Trust::Ends(cached) };
        copy::import(importer, copy, place, trust)?
    };
    if purge == PurgeState::IsOvertaken && outcome.status == ImportStatus::Created {
        (outcome.status, outcome.restored) = (ImportStatus::Extended, true);
    }
    let copy::CopyOutcome { problems, unknown_records, is_unsettled, .. } = read;
    let found = CachedResult { session: outcome.session.clone(), intended, problems, unknown_records, stays_purged };
    if !is_unsettled {
        new_cache_entries.extend(CachedImport::to_save(copy, found.clone()));
    }
    Ok((outcome, found))
}

impl Tally {
    /// Decides where the session `id` goes. If its parent has become a fork, it goes under that fork, with an id of its
    /// own.
    fn place(&self, store: &Store, id: &SessionId, parent: Option<&SessionId>) -> Result<Placement> {
        let moved_under = parent.and_then(|parent| self.moved.get(parent)).cloned();
        let id = match &moved_under {
            // If a sync has moved the subagent to the fork already, it has kept its id.
            Some(fork) if store.read(|reader| reader.profile(id))?.parent.as_ref() != Some(fork) => id.under(fork),
            _ => id.clone(),
        };
        Ok(Placement { id, moved_under })
    }

    fn add(&mut self, id: &SessionId, outcome: SessionOutcome) {
        self.count += 1;
        if outcome.session != *id {
            self.moved.insert(id.clone(), outcome.session.clone());
        }
        let Some(root) = &mut self.root else {
            self.root = Some(outcome);
            return;
        };
        root.reread |= outcome.reread;
        root.restored |= outcome.restored;
        if root.status == ImportStatus::Unchanged && outcome.status != ImportStatus::Unchanged {
            root.status = ImportStatus::Extended;
        }
    }

    /// Breaks if `copy` is the root and stays purged. Its subagents then stay out too.
    fn add_copy(&mut self, copy: &AgentCopy, outcome: SessionOutcome, found: &CachedResult) -> ControlFlow<()> {
        if !found.stays_purged {
            self.add(&copy.id, outcome);
        } else if self.count == 0 {
            return ControlFlow::Break(());
        }
        self.problems.extend_from_slice(&found.problems);
        for (kind, count) in &found.unknown_records {
            *self.unknown_records.entry(kind.clone()).or_default() += count;
        }
        ControlFlow::Continue(())
    }

    /// `names` are the root's format and native id.
    fn report(
        self,
        names: (&str, &str),
        shelf_of: impl FnOnce(&SessionId) -> Result<Option<Shelf>>,
    ) -> Result<Option<(Imported, Vec<FileProblem>)>> {
        let Self { root: Some(root), count, problems, unknown_records, .. } = self else { return Ok(None) };
        let shelf = shelf_of(&root.session)?;
        Ok(Some((Imported { unknown_records, ..root.report(shelf, names, count - 1) }, problems)))
    }
}

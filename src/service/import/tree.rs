//! Imports a session with its subagents: all of them, or none.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;

use super::copy::{self, Trust};
use super::intake::Intake;
use super::notes::{Found, Note, Notes};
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

/// How often to compare again when another writer changes a session meanwhile.
pub const ATTEMPTS: usize = 5;

#[derive(Clone, Copy, Default)]
pub struct Terms {
    /// Refuse damage instead of bridging it.
    pub is_strict: bool,
    /// Leave out what was purged, unless its agent has gone on with it.
    pub respects_purges: bool,
    /// Compare every byte, and trust no note or bookmark.
    pub is_thorough: bool,
}

/// What became of one session.
pub struct Taken {
    pub session: SessionId,
    pub status: ImportStatus,
    pub reread: bool,
    pub restored: bool,
}

impl Taken {
    pub fn new(session: &SessionId, status: ImportStatus) -> Self {
        Self { session: session.clone(), status, reread: false, restored: false }
    }

    pub fn report(self, shelf: Option<Shelf>, (format, native_id): (&str, &str), subagent_count: usize) -> Imported {
        let Self { session: session_id, status, reread, restored } = self;
        let shelf = shelf.filter(|&shelf| shelf != Shelf::Active);
        let (format, native_id, unknown_records) = (format.to_owned(), native_id.to_owned(), BTreeMap::new());
        Imported {
            session_id,
            native_id,
            format,
            status,
            subagent_count,
            reread,
            restored,
            healed: false,
            shelf,
            unknown_records,
        }
    }
}

/// Where a session of a tree goes.
pub struct Placement {
    pub id: SessionId,
    /// Its parent, if that has another id here than the tree says.
    pub moved_under: Option<SessionId>,
}

/// What became of a tree's sessions so far.
#[derive(Default)]
struct Tally {
    root: Option<Taken>,
    count: usize,
    moved: HashMap<SessionId, SessionId>,
    problems: Vec<FileProblem>,
    unknown_records: BTreeMap<String, u64>,
}

/// Returns the report's entry, unless the session stays purged, and the damage that was bridged.
pub fn import_copies(
    store: &Store,
    tree: &Tree,
    terms: Terms,
    notes: &mut Notes,
    meter: &Meter<'_>,
) -> Result<Option<(Imported, Vec<FileProblem>)>> {
    let names = (tree.root.agent.name(), &*tree.root.native_id);
    let noted: Option<Vec<_>> = tree.copies().map(|copy| notes.still_true(copy, terms.respects_purges)).collect();
    if let Some(noted) = noted.filter(|_| !terms.is_thorough && !terms.is_strict) {
        let mut members = Tally::default();
        for (copy, (found, _)) in tree.copies().zip(&noted) {
            if members.add_copy(copy, Taken::new(&found.session, ImportStatus::Unchanged), found).is_break() {
                break;
            }
        }
        return members.report(names, |_| Ok(noted[0].1));
    }
    Intake::run(store, meter, ATTEMPTS, |mut intake| {
        let (mut members, mut new_notes) = (Tally::default(), Vec::new());
        for copy in tree.copies() {
            let place = members.place(store, &copy.id, copy.parent.as_ref())?;
            let (taken, found) = take_unless_noted(&mut intake, (copy, place), terms, notes, &mut new_notes)?;
            if members.add_copy(copy, taken, &found).is_break() {
                break;
            }
        }
        if let Some(first) = members.problems.first().filter(|_| terms.is_strict) {
            let error = Error::import(first).advising(Advice::BridgeDamage);
            return Err(error.with_details(Details::Import(ImportReport {
                problems: members.problems,
                ..ImportReport::default()
            })));
        }
        intake.publish(|writer| new_notes.drain(..).try_for_each(|note| writer.remember_copy(&note)))?;
        notes.unsaved.append(&mut new_notes);
        members.report(names, |id| store.read(|reader| reader.shelf(id)))
    })
}

/// `sessions` are those of a bundle or of another database, each after its parent.
pub fn import_saved(store: &Store, sessions: &[SavedSession], meter: &Meter<'_>) -> Result<Imported> {
    Intake::run(store, meter, ATTEMPTS, |mut intake| {
        let mut members = Tally::default();
        for session in sessions {
            let place = members.place(store, &session.id, session.profile.parent.as_ref())?;
            members.add(&session.id, saved::take(&mut intake, session, place)?);
        }
        intake.publish(|_| Ok(()))?;
        let names = (Format::Bundle.name(), sessions.first().map_or("", SavedSession::native_id));
        let imported = members.report(names, |id| store.read(|reader| reader.shelf(id)))?;
        imported.map(|(imported, _)| imported).ok_or_else(|| Error::import("it holds no session"))
    })
}

fn take_unless_noted<'a>(
    intake: &mut Intake<'a>,
    (copy, place): (&AgentCopy, Placement),
    terms: Terms,
    notes: &Notes,
    new_notes: &mut Vec<SeenCopy>,
) -> Result<(Taken, Found)> {
    let note = notes.on(copy).filter(|note| !terms.is_thorough && note.found.intended == place.id);
    if let Some((found, _)) = note.and(notes.still_true(copy, terms.respects_purges)) {
        return Ok((Taken::new(&found.session, ImportStatus::Unchanged), found.clone()));
    }

    let (intended, purge) = (place.id.clone(), purged::state(intake, copy, &place.id)?);
    let stays_purged = purge == PurgeState::Stands && terms.respects_purges;
    let (mut taken, read) = match stays_purged {
        true => (Taken::new(&intended, ImportStatus::Unchanged), copy::Outcome::default()),
        false => copy::take(intake, copy, place, if terms.is_thorough { Trust::Nothing } else { Trust::Ends(note) })?,
    };
    if purge == PurgeState::IsOvertaken && taken.status == ImportStatus::Created {
        (taken.status, taken.restored) = (ImportStatus::Extended, true);
    }
    let copy::Outcome { problems, unknown_records, is_unsettled, .. } = read;
    let found = Found { session: taken.session.clone(), intended, problems, unknown_records, stays_purged };
    if !is_unsettled {
        new_notes.extend(Note::to_save(copy, found.clone()));
    }
    Ok((taken, found))
}

impl Tally {
    fn place(&self, store: &Store, id: &SessionId, parent: Option<&SessionId>) -> Result<Placement> {
        let moved_under = parent.and_then(|parent| self.moved.get(parent)).cloned();
        let id = match &moved_under {
            // A sync moves a subagent to a fork under the id that it has.
            Some(fork) if store.read(|reader| reader.profile(id))?.parent.as_ref() != Some(fork) => id.under(fork),
            _ => id.clone(),
        };
        Ok(Placement { id, moved_under })
    }

    fn add(&mut self, id: &SessionId, taken: Taken) {
        self.count += 1;
        if taken.session != *id {
            self.moved.insert(id.clone(), taken.session.clone());
        }
        let Some(root) = &mut self.root else { return self.root = Some(taken) };
        (root.reread, root.restored) = (root.reread || taken.reread, root.restored || taken.restored);
        if root.status == ImportStatus::Unchanged && taken.status != ImportStatus::Unchanged {
            root.status = ImportStatus::Extended;
        }
    }

    /// Breaks if `copy` is the root and stays purged. Its subagents then stay out too.
    fn add_copy(&mut self, copy: &AgentCopy, taken: Taken, found: &Found) -> ControlFlow<()> {
        match (found.stays_purged, self.count) {
            (false, _) => self.add(&copy.id, taken),
            (true, 0) => return ControlFlow::Break(()),
            (true, _) => {}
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

//! Imports a session with its subagents: all of them, or none.

use std::collections::{BTreeMap, HashMap};

use super::copy::{self, Trust};
use super::intake::Intake;
use super::notes::{Found, Note, UnsavedNotes};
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
use crate::store::{Reader, SeenCopy, Store};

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

    pub fn report(
        self,
        reader: &Reader<'_>,
        (format, native_id): (&str, &str),
        subagent_count: usize,
    ) -> Result<Imported> {
        let Self { session: session_id, status, reread, restored } = self;
        let shelf = reader.shelf(&session_id)?.filter(|&shelf| shelf != Shelf::Active);
        let (format, native_id, unknown_records) = (format.to_owned(), native_id.to_owned(), BTreeMap::new());
        Ok(Imported { session_id, native_id, format, status, subagent_count, reread, restored, shelf, unknown_records })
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
}

/// Returns the report's entry, unless the session stays purged, and the damage that was bridged.
pub fn import_copies(
    store: &Store,
    tree: &Tree,
    terms: Terms,
    unsaved: &mut UnsavedNotes,
    meter: &Meter<'_>,
) -> Result<Option<(Imported, Vec<FileProblem>)>> {
    Intake::run(store, meter, ATTEMPTS, |mut intake| {
        let (mut members, mut notes) = (Tally::default(), Vec::new());
        let (mut problems, mut unknown_records) = (Vec::new(), BTreeMap::<String, u64>::new());
        for copy in tree.copies() {
            let place = members.place(store, &copy.id, copy.parent.as_ref())?;
            let (taken, found) = take_unless_noted(&mut intake, copy, place, terms, &mut notes)?;
            match (found.stays_purged, members.count) {
                (false, _) => members.add(&copy.id, taken),
                (true, 0) => break,
                (true, _) => {}
            }
            problems.extend(found.problems);
            found
                .unknown_records
                .into_iter()
                .for_each(|(kind, count)| *unknown_records.entry(kind).or_default() += count);
        }
        if let Some(first) = problems.first().filter(|_| terms.is_strict) {
            let error = Error::import(first).advising(Advice::BridgeDamage);
            return Err(error.with_details(Details::Import(ImportReport { problems, ..ImportReport::default() })));
        }
        intake.publish(|writer| notes.drain(..).try_for_each(|note| writer.remember_copy(&note)))?;
        unsaved.0.append(&mut notes);
        let imported = members.report(store, Format::Agent(tree.root.agent), &tree.root.native_id)?;
        Ok(imported.map(|imported| (Imported { unknown_records, ..imported }, problems)))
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
        let imported =
            sessions.first().map(|root| members.report(store, Format::Bundle, root.native_id())).transpose()?;
        imported.flatten().ok_or_else(|| Error::import("it holds no session"))
    })
}

fn take_unless_noted<'a>(
    intake: &mut Intake<'a>,
    copy: &AgentCopy,
    place: Placement,
    terms: Terms,
    notes: &mut Vec<SeenCopy>,
) -> Result<(Taken, Found)> {
    let (note, is_stored) = intake.store.read(|reader| {
        let note = Note::on(reader, copy)?.filter(|note| !terms.is_thorough && note.found.intended == place.id);
        let shelf = note.as_ref().map(|note| reader.shelf(&note.found.session)).transpose()?;
        Ok((note, shelf.flatten().is_some()))
    })?;
    let still_holds = |note: &&Note| if note.found.stays_purged { terms.respects_purges } else { is_stored };
    if let Some(Note { found, .. }) = note.as_ref().filter(still_holds).filter(|note| note.is_current(copy)) {
        return Ok((Taken::new(&found.session, ImportStatus::Unchanged), found.clone()));
    }

    let (intended, purge) = (place.id.clone(), purged::state(intake, copy, &place.id)?);
    let stays_purged = purge == PurgeState::Stands && terms.respects_purges;
    let (mut taken, read) = match stays_purged {
        true => (Taken::new(&intended, ImportStatus::Unchanged), copy::Outcome::default()),
        false => copy::take(
            intake,
            copy,
            place,
            if terms.is_thorough { Trust::Nothing } else { Trust::Ends(note.as_ref()) },
        )?,
    };
    if purge == PurgeState::IsOvertaken && taken.status == ImportStatus::Created {
        (taken.status, taken.restored) = (ImportStatus::Extended, true);
    }
    let copy::Outcome { problems, unknown_records, main, is_unsettled } = read;
    let found = Found { session: taken.session.clone(), intended, problems, unknown_records, main, stays_purged };
    if !is_unsettled {
        notes.extend(Note::to_save(copy, found.clone()));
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

    fn report(self, store: &Store, format: Format, native_id: &str) -> Result<Option<Imported>> {
        self.root
            .map(|root| store.read(|reader| root.report(reader, (format.name(), native_id), self.count - 1)))
            .transpose()
    }
}

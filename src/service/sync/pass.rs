//! One pass in one direction: finding what differs, moving it in batches, and noting how far it got.

use std::collections::BTreeSet;

use super::project_keys;
use super::survey::{Family, Pair};
use crate::model::erasure::Tombstones;
use crate::model::error::{Advice, Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::masking::Secrets;
use crate::model::problem::{ProblemCode, SessionProblem};
use crate::model::sync::{Commit, SyncReport};
use crate::model::time::Time;
use crate::remote::{Address, Remote};
use crate::service::projects;
use crate::service::task::{Meter, Task};
use crate::service::upkeep::erase;
use crate::store::{Store, SyncMark};

/// How often to look again when another writer gets in between.
const ATTEMPTS: usize = 8;
/// Whole families share a transaction up to this [`Family::weight`].
const BATCH_WEIGHT: u64 = 8_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Pull,
    Push,
}

pub enum Scope {
    /// The project in this folder, or all.
    Project(Option<String>),
    Session(SessionId),
}

pub struct Syncing<'a> {
    pub store: &'a Store,
    pub remote: &'a dyn Remote,
    pub address: &'a Address,
    scope: Scope,
    /// A pull leaves a diverged session as it is if that was used here after this time.
    pub spares_used_since: Option<Time>,
    pub has_spared: bool,
    /// This store's, with all that the remote had when it was last asked.
    pub tombstones: Tombstones,
    pub secrets: Secrets,
    /// How many of both the remote had.
    pub remote_erasures: usize,
    /// The remote's sessions that were too damaged to be searched for an erased secret.
    pub unsearched: BTreeSet<SessionId>,
    /// The forks that were made, and their subagents, which are still to be pushed.
    pub forks: Vec<SessionId>,
    /// Subagents that the remote has, though only this side's continuation of their parent has started them.
    pub unshared_subagents: BTreeSet<SessionId>,
    pub report: SyncReport,
}

impl<'a> Syncing<'a> {
    pub fn new(store: &'a Store, (remote, address): (&'a dyn Remote, &'a Address), scope: Scope) -> Self {
        Self {
            store,
            remote,
            address,
            scope,
            spares_used_since: None,
            has_spared: false,
            tombstones: Tombstones::default(),
            secrets: Secrets::default(),
            remote_erasures: 0,
            unsearched: BTreeSet::new(),
            forks: Vec::new(),
            unshared_subagents: BTreeSet::new(),
            report: SyncReport::default(),
        }
    }

    pub fn both_ways(&mut self, task: &Task) -> Result<()> {
        self.pass(Direction::Pull, &task.part(0..50))?;
        self.pass(Direction::Push, &task.part(50..100))?;
        // The push may have met changes that came in meanwhile. This also moves the mark past our own.
        if self.report.pushed.is_empty() { Ok(()) } else { self.pass(Direction::Pull, &task.quietly()) }
    }

    pub fn pass(&mut self, direction: Direction, task: &Task) -> Result<()> {
        self.exchange_erasures(direction, &|| task.check())?;
        if direction == Direction::Push {
            projects::note_all_folders(self.store)?;
        }
        self.settle_rivals(direction, task)?;
        let surveyed = match &self.scope {
            Scope::Session(id) => self.move_session(direction, id.clone(), task)?,
            Scope::Project(project) => self.move_changes(direction, project.clone().as_deref(), task)?,
        };
        if let Some(folder) = self.remote.as_folder() {
            if direction == Direction::Push {
                folder.tidy(if self.report.problems.is_empty() { &surveyed } else { &[] })?;
            }
            self.remove_abandoned_scratch();
            self.report.waiting = folder.waiting()?;
        }
        Ok(())
    }

    /// Moves the trees that `ids` are in, whatever the scope.
    pub fn move_trees(&mut self, direction: Direction, ids: &[SessionId], task: &Task) -> Result<()> {
        self.exchange_erasures(direction, &|| task.check())?;
        self.move_families(direction, self.survey(ids)?, task).map(drop)
    }

    fn move_session(&mut self, direction: Direction, id: SessionId, task: &Task) -> Result<Vec<SessionId>> {
        let families = self.survey(std::slice::from_ref(&id))?;
        if !families.iter().flat_map(|family| &family.members).any(|pair| pair.id == id && pair.is_known()) {
            return Err(Error::not_found(format!("there is no session {id} here or on the remote"))
                .advising(Advice::ListRemote));
        }
        self.move_families(direction, families, task)
    }

    fn move_changes(&mut self, direction: Direction, folder: Option<&str>, task: &Task) -> Result<Vec<SessionId>> {
        let all_keys = folder.map(|it| project_keys::on_both_sides(self.store, self.remote, it)).transpose()?;
        let keys = match direction {
            Direction::Pull => all_keys.clone(),
            Direction::Push => folder.map(|folder| project_keys::here(self.store, folder)).transpose()?,
        };
        let project = keys.as_deref();
        let route = route(direction, self.address, project);
        let (last, change) = self.store.read(|reader| Ok((reader.mark(&route)?, reader.latest_change()?)))?;
        let mut commit = self.remote.latest_commit()?;
        let last = match last {
            Some(last) if commit == Some(last.commit) || self.remote.has(last.commit)? => Some(last),
            _ => None,
        };
        let ids = match direction {
            Direction::Pull => self.remote.changed_since(last.map(|last| last.commit), project)?,
            Direction::Push => self.ids_to_push(last, project)?,
        };
        let mut families = self.survey(&ids)?;
        families.retain(|family| all_keys.as_ref().is_none_or(|keys| family.is_in(keys)));
        let surveyed = self.move_families(direction, families, task)?;

        // What a folder has lost during this pass has not been looked at, so the mark must stay before that.
        if direction == Direction::Push && self.disturbed_since(commit)?.is_empty() && !ids.is_empty() {
            commit = self.remote.latest_commit()?;
        }
        let is_whole = self.report.problems.is_empty() && !(self.has_spared && direction == Direction::Pull);
        if let Some(mark) =
            commit.map(|commit| SyncMark { change, commit }).filter(|mark| is_whole && Some(*mark) != last)
        {
            self.store.write(|writer| writer.set_mark(&route, mark))?;
        }
        Ok(surveyed)
    }

    fn disturbed_since(&self, commit: Option<Commit>) -> Result<Vec<SessionId>> {
        self.remote.as_folder().zip(commit).map_or(Ok(Vec::new()), |(folder, commit)| folder.disturbed_since(commit))
    }

    /// A session whose project cannot be read is reported, so that the mark does not move past it.
    fn ids_to_push(&mut self, last: Option<SyncMark>, project: Option<&[String]>) -> Result<Vec<SessionId>> {
        let mut ids = self.disturbed_since(last.map(|last| last.commit))?;
        if let Some(folder) = self.remote.as_folder() {
            ids.extend(folder.sessions_with_own_waiting_version()?);
        }
        for (id, readability) in changed_here(self.store, last.map(|last| last.change), project)? {
            match readability {
                Ok(()) => ids.push(id),
                Err(error) => self.note_failure(&id, error)?,
            }
        }
        Ok(ids)
    }

    /// Returns all their members.
    fn move_families(
        &mut self,
        direction: Direction,
        mut families: Vec<Family>,
        task: &Task,
    ) -> Result<Vec<SessionId>> {
        let members = families.iter().flat_map(|family| &family.members).map(|pair| pair.id.clone()).collect();
        for family in &families {
            if let Some(error) = family.failure() {
                self.note_failure(&family.root, error.clone())?;
            }
        }
        families.retain(|family| family.failure().is_none() && family.weight(direction) > 0);
        let meter = task.meter(families.iter().map(|family| family.weight(direction)).sum());
        let mut rest = &families[..];
        while !rest.is_empty() {
            let (mut count, mut weight) = (0, 0);
            while count < rest.len() && weight < BATCH_WEIGHT {
                weight += rest[count].weight(direction);
                count += 1;
            }
            let batch = rest.split_off(..count).unwrap_or_default();
            meter.share(weight, || self.move_batch(direction, batch, &meter))?;
        }
        if direction == Direction::Push && !self.forks.is_empty() {
            let forks = std::mem::take(&mut self.forks);
            self.move_families(direction, self.survey(&forks)?, &task.quietly())?;
        }
        Ok(members)
    }

    /// One family's failure does not stop the others.
    fn move_batch(&mut self, direction: Direction, batch: &[Family], meter: &Meter<'_>) -> Result<()> {
        let pairs = batch.iter().flat_map(|family| family.members.iter().cloned()).collect();
        match (self.move_persistently(direction, pairs, meter), batch) {
            (Ok(()), _) => Ok(()),
            (Err(error), [only]) => self.note_failure(&only.root, error),
            (Err(error), _) if error.stops_all() => Err(error),
            (Err(_), _) => batch.chunks(1).try_for_each(|alone| self.move_batch(direction, alone, meter)),
        }
    }

    /// Reports a family that cannot be moved, or gives the error back if no other can be moved either.
    fn note_failure(&mut self, root: &SessionId, error: Error) -> Result<()> {
        if error.stops_all() {
            return Err(error);
        }
        let code = match error.kind {
            ErrorKind::Storage => ProblemCode::Unreadable,
            ErrorKind::Busy => ProblemCode::Conflict,
            other => other.into(),
        };
        self.note_problem(root, code, &error);
        Ok(())
    }

    /// It takes the place of the session's earlier problem.
    pub fn note_problem(&mut self, id: &SessionId, code: ProblemCode, error: &Error) {
        let mut message = error.to_string();
        if self.unsearched.contains(id) {
            message
                .push_str("; it may still hold an erased secret, so purge it, or mend it and erase the secret again");
        }
        self.report.problems.retain(|earlier| earlier.session_id != *id);
        self.report.problems.push(SessionProblem { session_id: id.clone(), code, message });
    }

    fn move_persistently(&mut self, direction: Direction, mut pairs: Vec<Pair>, meter: &Meter<'_>) -> Result<()> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            match self.move_once(direction, &pairs, meter) {
                Err(error) if error.kind == ErrorKind::Conflict && attempts < ATTEMPTS => {}
                outcome => return outcome,
            }
            self.exchange_erasures(direction, &|| meter.advance(0))?;
            pairs = self.look_again(&pairs)?;
        }
    }

    fn move_once(&mut self, direction: Direction, pairs: &[Pair], meter: &Meter<'_>) -> Result<()> {
        let after_purges = self.settle_purges(direction, pairs)?.then(|| self.look_again(pairs)).transpose()?;
        let pairs = after_purges.as_deref().unwrap_or(pairs);
        let ids: BTreeSet<_> = pairs.iter().filter(|pair| pair.has_news(direction)).map(|pair| &pair.id).collect();
        let ids: Vec<_> = ids.into_iter().cloned().collect();
        match direction {
            _ if ids.is_empty() => Ok(()),
            Direction::Pull => self.pull(&ids, pairs, meter),
            Direction::Push => self.push(&ids, pairs, meter),
        }
    }

    /// A push takes in the remote's erasures too, or it could bring a secret back.
    pub fn exchange_erasures(&mut self, direction: Direction, go_on: &dyn Fn() -> Result<()>) -> Result<()> {
        if let Some(folder) = self.remote.as_folder() {
            folder.look_again()?;
            if direction == Direction::Push {
                folder.erase_in_late_packs()?;
            }
        }
        loop {
            let (theirs, their_secrets) = self.remote.erasures()?;
            self.remote_erasures = theirs.count() + their_secrets.count();
            if self.exchange_secrets(direction, &their_secrets, go_on)? {
                continue;
            }
            self.tombstones = self.store.read(|reader| reader.tombstones())?;
            let news = theirs.beyond(&self.tombstones);
            if !news.is_empty() {
                erase::erase_bodies(self.store, &news)?;
                self.tombstones = self.store.read(|reader| reader.tombstones())?;
            }
            let owed = if direction == Direction::Push { self.tombstones.beyond(&theirs) } else { Vec::new() };
            if owed.is_empty() {
                self.report.erasure_count += news.len();
                return Ok(());
            }
            // Each side erases an entry's other revisions with it, so there may be more to learn.
            self.remote.erase(&owed)?;
            self.report.erasure_count += news.len() + owed.len();
        }
    }
}

/// Whether a project has changed here since it was last pushed. The remote is not asked.
pub fn has_unsent(store: &Store, address: &Address, folder: &str) -> Result<bool> {
    let project = &project_keys::here(store, folder)?;
    let last = store.read(|reader| reader.mark(&route(Direction::Push, address, Some(project))))?;
    Ok(!changed_here(store, last.map(|last| last.change), Some(project))?.is_empty())
}

/// What a mark is kept under. A project that gains a key gets a new mark, so the older sessions of that key are seen.
fn route(direction: Direction, address: &Address, project: Option<&[String]>) -> String {
    format!("{direction:?} {address} {}", project.unwrap_or_default().join("\n"))
}

/// Other projects' sessions are left out here, so that the remote does not even learn their ids. Each id comes with
/// the error, if any, that keeps its project from being known.
fn changed_here(store: &Store, since: Option<i64>, project: Option<&[String]>) -> Result<Vec<(SessionId, Result<()>)>> {
    store.read(|reader| {
        let is_wanted = |id: &SessionId| -> Result<bool> {
            let Some(keys) = project else { return Ok(true) };
            Ok(reader.root_of(id)?.1.is_some_and(|key| keys.contains(&key)) || reader.find(id)?.is_none())
        };
        let judge = |id| match is_wanted(&id) {
            Ok(false) => None,
            outcome => Some((id, outcome.map(drop))),
        };
        Ok(reader.changed_since(since)?.into_iter().filter_map(judge).collect())
    })
}

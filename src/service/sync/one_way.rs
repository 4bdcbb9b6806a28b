//! Runs a push or a pull: finds the sessions that differ, moves them in batches, and stores how far it got.

use std::collections::BTreeSet;

use super::context::{Direction, Scope, SyncContext};
use super::project_keys;
use super::trees::{SessionPair, SessionTree};
use crate::model::error::{Advice, Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::sync::Commit;
use crate::remote::Address;
use crate::service::projects;
use crate::service::task::{Meter, Task};
use crate::store::{Store, SyncPosition};

/// How often to look again when another writer gets in between.
const ATTEMPTS: usize = 8;
/// Whole session trees share a transaction, up to this [`SessionTree::weight`].
const BATCH_WEIGHT: u64 = 8_000;

impl SyncContext<'_> {
    pub fn sync_both_ways(&mut self, task: &Task) -> Result<()> {
        self.sync_one_way(Direction::Pull, &task.part(0..50))?;
        self.sync_one_way(Direction::Push, &task.part(50..100))?;
        if !self.report.pushed.is_empty() {
            // Others may have pushed meanwhile. This pull also moves the sync position past our own push.
            self.sync_one_way(Direction::Pull, &task.quietly())?;
        }
        Ok(())
    }

    pub fn sync_one_way(&mut self, direction: Direction, task: &Task) -> Result<()> {
        self.exchange_erasures(direction, &|| task.check())?;
        if direction == Direction::Push {
            projects::add_missing_sightings(self.store)?;
        }
        self.merge_concurrent_pushes(direction, task)?;
        let examined = match &self.scope {
            Scope::Session(id) => self.move_session(direction, id.clone(), task)?,
            Scope::Project(project) => self.move_changes(direction, project.clone().as_deref(), task)?,
        };
        if let Some(folder) = self.remote.as_folder() {
            if direction == Direction::Push {
                folder.tidy(if self.report.problems.is_empty() { &examined } else { &[] })?;
            }
            self.remove_abandoned_scratch();
            self.report.waiting = folder.waiting()?;
        }
        Ok(())
    }

    /// Moves the trees that `ids` are in, whatever the scope.
    pub fn move_trees_of(&mut self, direction: Direction, ids: &[SessionId], task: &Task) -> Result<()> {
        self.exchange_erasures(direction, &|| task.check())?;
        self.move_trees(direction, self.load_trees(ids)?, task)?;
        Ok(())
    }

    fn move_session(&mut self, direction: Direction, id: SessionId, task: &Task) -> Result<Vec<SessionId>> {
        let trees = self.load_trees(std::slice::from_ref(&id))?;
        if !trees.iter().flat_map(|tree| &tree.members).any(|pair| pair.id == id && pair.is_known()) {
            return Err(Error::not_found(format!("there is no session {id} here or on the remote"))
                .advising(Advice::ListRemote));
        }
        self.move_trees(direction, trees, task)
    }

    /// Moves what has changed since the last time, in the project `folder` or in all. It returns the sessions that it
    /// examined.
    fn move_changes(&mut self, direction: Direction, folder: Option<&str>, task: &Task) -> Result<Vec<SessionId>> {
        let all_keys = folder.map(|it| project_keys::on_both_sides(self.store, self.remote, it)).transpose()?;
        let keys = match direction {
            Direction::Pull => all_keys.clone(),
            Direction::Push => folder.map(|folder| project_keys::here(self.store, folder)).transpose()?,
        };
        let project = keys.as_deref();
        let route = route(direction, self.address, project);
        let (last, change) = self.store.read(|reader| Ok((reader.sync_position(&route)?, reader.latest_change()?)))?;
        let mut commit = self.remote.latest_commit()?;
        // The stored position is of no use if the remote has since been replaced, or restored from a backup.
        let last = match last {
            Some(last) if commit == Some(last.commit) || self.remote.has(last.commit)? => Some(last),
            _ => None,
        };
        let ids = match direction {
            Direction::Pull => self.remote.changed_since(last.map(|last| last.commit), project)?,
            Direction::Push => self.ids_to_push(last, project)?,
        };
        let mut trees = self.load_trees(&ids)?;
        trees.retain(|tree| all_keys.as_ref().is_none_or(|keys| tree.is_in(keys)));
        let examined = self.move_trees(direction, trees, task)?;

        // The position moves past our own push, unless a folder has lost files meanwhile. We have not looked at those
        // sessions yet.
        if direction == Direction::Push && self.disturbed_since(commit)?.is_empty() && !ids.is_empty() {
            commit = self.remote.latest_commit()?;
        }
        let is_whole = self.report.problems.is_empty() && !(self.has_spared && direction == Direction::Pull);
        let position = commit.map(|commit| SyncPosition { change, commit });
        if is_whole
            && position != last
            && let Some(position) = position
        {
            self.store.write(|writer| writer.set_sync_position(&route, position))?;
        }
        Ok(examined)
    }

    /// The sessions whose files in a folder have come or gone since `commit`. A database has none.
    fn disturbed_since(&self, commit: Option<Commit>) -> Result<Vec<SessionId>> {
        match (self.remote.as_folder(), commit) {
            (Some(folder), Some(commit)) => folder.disturbed_since(commit),
            _ => Ok(Vec::new()),
        }
    }

    /// The sessions that a push has to examine. One whose project cannot be read is reported as a problem, so that the
    /// sync position does not move past it.
    fn ids_to_push(&mut self, last: Option<SyncPosition>, project: Option<&[String]>) -> Result<Vec<SessionId>> {
        let mut ids = self.disturbed_since(last.map(|last| last.commit))?;
        if let Some(folder) = self.remote.as_folder() {
            ids.extend(folder.sessions_with_local_waiting_version()?);
        }
        for (id, readability) in changed_here(self.store, last.map(|last| last.change), project)? {
            match readability {
                Ok(()) => ids.push(id),
                Err(error) => self.report_failure(&id, error)?,
            }
        }
        Ok(ids)
    }

    /// Moves `trees` in batches. It returns the ids of all their sessions, moved or not.
    fn move_trees(&mut self, direction: Direction, mut trees: Vec<SessionTree>, task: &Task) -> Result<Vec<SessionId>> {
        let members = trees.iter().flat_map(|tree| &tree.members).map(|pair| pair.id.clone()).collect();
        for tree in &trees {
            if let Some(error) = tree.failure() {
                self.report_failure(&tree.root, error.clone())?;
            }
        }
        trees.retain(|tree| tree.failure().is_none() && tree.weight(direction) > 0);
        let meter = task.meter(trees.iter().map(|tree| tree.weight(direction)).sum());
        let mut rest = &trees[..];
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
            self.move_trees(direction, self.load_trees(&forks)?, &task.quietly())?;
        }
        Ok(members)
    }

    /// Moves `batch` in one transaction. If that fails, each tree is tried alone, so that one cannot stop the others.
    fn move_batch(&mut self, direction: Direction, batch: &[SessionTree], meter: &Meter<'_>) -> Result<()> {
        let pairs = batch.iter().flat_map(|tree| tree.members.iter().cloned()).collect();
        match (self.move_with_retries(direction, pairs, meter), batch) {
            (Ok(()), _) => Ok(()),
            (Err(error), [only]) => self.report_failure(&only.root, error),
            (Err(error), _) if error.stops_all() => Err(error),
            (Err(_), _) => batch.chunks(1).try_for_each(|alone| self.move_batch(direction, alone, meter)),
        }
    }

    fn move_with_retries(
        &mut self,
        direction: Direction,
        mut pairs: Vec<SessionPair>,
        meter: &Meter<'_>,
    ) -> Result<()> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            match self.move_once(direction, &pairs, meter) {
                Err(error) if error.kind == ErrorKind::Conflict && attempts < ATTEMPTS => {}
                outcome => return outcome,
            }
            self.exchange_erasures(direction, &|| meter.advance(0))?;
            pairs = self.reload_pairs(&pairs)?;
        }
    }

    fn move_once(&mut self, direction: Direction, pairs: &[SessionPair], meter: &Meter<'_>) -> Result<()> {
        let reloaded;
        let pairs = if self.settle_purges(direction, pairs)? {
            reloaded = self.reload_pairs(pairs)?;
            &reloaded
        } else {
            pairs
        };
        let ids: BTreeSet<_> = pairs.iter().filter(|pair| pair.has_news(direction)).map(|pair| &pair.id).collect();
        let ids: Vec<_> = ids.into_iter().cloned().collect();
        if ids.is_empty() {
            return Ok(());
        }
        match direction {
            Direction::Pull => self.pull(&ids, pairs, meter),
            Direction::Push => self.push(&ids, pairs, meter),
        }
    }
}

/// Whether a project has changed here since it was last pushed. The remote is not asked.
pub fn has_unsent(store: &Store, address: &Address, folder: &str) -> Result<bool> {
    let project = &project_keys::here(store, folder)?;
    let last = store.read(|reader| reader.sync_position(&route(Direction::Push, address, Some(project))))?;
    Ok(!changed_here(store, last.map(|last| last.change), Some(project))?.is_empty())
}

/// The key under which a sync position is stored. If a project gains a folder, it gets a new key, so that the older
/// sessions in that folder are examined too.
fn route(direction: Direction, address: &Address, project: Option<&[String]>) -> String {
    format!("{direction:?} {address} {}", project.unwrap_or_default().join("\n"))
}

/// The sessions that have changed here after the change `since`. Each comes with the error, if any, that keeps us from
/// telling its project.
///
/// Other projects' sessions are left out at this point, so that the remote does not even learn their ids.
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

//! `threadkeep restore`: brings back all that it can of a damaged or lost database. It is not a method of the protocol,
//! since such a database may not even open.
//!
//! It first mends the sessions that the database still knows of. Then `missing` imports those of which it has no trace.

mod missing;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::agents::AGENTS;
use crate::agents::kit::SearchScope;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::service::Service;
use crate::service::connection::initialize::InitializeParams;
use crate::service::connection::locations::Locations;
use crate::service::import::repair::copies::Copies;
use crate::service::import::repair::foreign::{self, Foreign};
use crate::service::import::repair::rebuild;
use crate::service::import::repair::session::{InPlace, Mended, mend_in_place};
use crate::service::import::tree::ImportOptions;
use crate::service::import::{ImportParams, database};
use crate::service::sync::SyncParams;
use crate::service::task::Task;
use crate::store::{Backups, Store, has_damaged_wal};

use missing::OtherStore;
pub use report::{RestoreReport, RestoredSession, Wholeness};

const AGENTS_FILES: &str = "the agent's files";
const REMOTE: &str = "the remote";

pub enum Condition {
    Sound,
    /// With the first problem.
    Damaged(String),
}

pub fn examine(locations: &Locations, task: &Task) -> Result<Condition> {
    let database = locations.database()?;
    // Without this, a store that we may not write to would pass for a damaged one.
    Store::check_writable(&database)?;
    if Store::is_emptied(&database) {
        return Ok(Condition::Damaged("the database's file is empty or gone".to_owned()));
    }
    // Opening the database would drop the commits after the damage.
    if has_damaged_wal(&database) {
        return Ok(Condition::Damaged("the write-ahead log is damaged".to_owned()));
    }
    match open(locations).and_then(|service| service.verify(task)) {
        Ok(checked) => {
            Ok(checked.problems.into_iter().next().map_or(Condition::Sound, |it| Condition::Damaged(it.message)))
        }
        Err(error) if matches!(error.kind, ErrorKind::Cancelled | ErrorKind::InvalidSettings) => Err(error),
        Err(error) => Ok(Condition::Damaged(error.message)),
    }
}

/// `file` is one more place to take sessions from: a backup, a damaged database, a bundle or an agent's files.
pub fn restore(
    locations: &Locations,
    condition: &Condition,
    file: Option<&Path>,
    task: &Task,
) -> Result<RestoreReport> {
    let database = locations.database()?;
    let mut restoring =
        Restoring { locations, task, others: Vec::new(), scratch: Copies::default(), warnings: Vec::new() };
    if let Some(file) = file.filter(|file| file.canonicalize().ok() != database.canonicalize().ok()) {
        restoring.read_named(file)?;
    }
    for backup in Backups::of(&database).all() {
        let read = foreign::read(&backup, None, task);
        let other = restoring.unless_failed("a backup cannot be read", read)?;
        restoring.others.extend(other.map(|contents| OtherStore { path: backup, is_automatic_backup: true, contents }));
    }

    let (damaged_file, mut mended, knows_every_id) = match condition {
        Condition::Damaged(_) => {
            let (kept, rebuilt) = rebuild::in_place(&database, |ids: &[SessionId]| restoring.copies_of(ids), task)?;
            (Some(kept.to_string_lossy().into_owned()), rebuilt.sessions, rebuilt.knows_every_id)
        }
        Condition::Sound => {
            let store = Store::open(&database)?;
            // An empty store may have taken the place of one that was deleted.
            (None, restoring.fill_gaps(&store)?, !store.read(|reader| reader.is_empty())?)
        }
    };
    let service = open(locations)?;
    restoring.take_from_other_stores(&*service.store_for_long_call()?, condition, &mut mended)?;
    restoring.take_from_agents_and_remote(&service, &mut mended, knows_every_id)?;
    let sessions = service.store().read(|reader| report::sessions(reader, mended))?;
    Ok(RestoreReport { sessions, damaged_file, warnings: restoring.warnings })
}

struct Restoring<'a> {
    locations: &'a Locations,
    task: &'a Task,
    others: Vec<OtherStore>,
    /// It keeps the scratch store that the named file was read into.
    scratch: Copies,
    warnings: Vec<String>,
}

impl Restoring<'_> {
    fn read_named(&mut self, file: &Path) -> Result<()> {
        let imported = |path: &Path| {
            let params = ImportParams { path: Some(file.to_owned()), ..ImportParams::default() };
            open_at(self.locations, path)?.import(params, &self.task.quietly())?;
            database::trees(Store::open_foreign(path)?, &file.to_string_lossy(), None)
        };
        let contents = if Store::is_at(file) {
            foreign::read(file, None, self.task)?
        } else {
            match self.scratch.in_scratch_store(imported) {
                Ok(trees) => Foreign { trees, ..Foreign::default() },
                // It may be a database that has lost its header.
                Err(error) => match foreign::read(file, None, self.task) {
                    Ok(salvaged) if !salvaged.trees.is_empty() => salvaged,
                    _ => return Err(error),
                },
            }
        };
        self.others.push(OtherStore { path: file.to_owned(), is_automatic_backup: false, contents });
        Ok(())
    }

    fn copies_of(&mut self, ids: &[SessionId]) -> Result<Copies> {
        let mut copies = Copies::default();
        let locations = self.locations;
        let task = &self.task.quietly();
        for other in &self.others {
            copies.add(&other.origin(), other.sessions());
        }
        let ids = BTreeSet::from_iter(ids.iter().cloned());
        let from_agents = copies
            .add_from_scratch_store(AGENTS_FILES, |path| import_agents(&open_at(locations, path)?, Some(&ids), task));
        self.unless_failed("the agents' files cannot be read", from_agents)?;
        let from_remote =
            copies.add_from_scratch_store(REMOTE, |path| pull(&open_at(locations, path)?, Some(&ids), task));
        self.unless_failed("the remote cannot be read", from_remote)?;
        Ok(copies)
    }

    /// Looks again for what an earlier restore could not find.
    fn fill_gaps(&mut self, store: &Store) -> Result<BTreeMap<SessionId, Mended>> {
        let ids = store.read(|reader| reader.sessions_with_gaps())?;
        let copies = if ids.is_empty() { Copies::default() } else { self.copies_of(&ids)? };
        let fill = |id: SessionId| match mend_in_place(store, &id, copies.of(&id))? {
            InPlace::Written(mended) => Ok((id, mended)),
            InPlace::LeftAsItWas(losses) => Ok((id, Mended { losses, ..Mended::default() })),
        };
        ids.into_iter().map(fill).collect()
    }

    /// Turns a failure into a warning, since the other places may have what we need. A cancellation stays an error.
    fn unless_failed<T>(&mut self, what: &str, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.kind != ErrorKind::Cancelled => {
                let warning = format!("{what}: {}", error.message);
                if !self.warnings.contains(&warning) {
                    self.warnings.push(warning);
                }
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}

/// Imports the agents' copies of `ids`, or of all sessions.
fn import_agents(service: &Service, ids: Option<&BTreeSet<SessionId>>, task: &Task) -> Result<()> {
    if ids.is_some_and(BTreeSet::is_empty) {
        return Ok(());
    }
    for &agent in AGENTS {
        let (_, mut batch) = service.find_in(agent, agent.layout().paths()?, SearchScope::All, task)?;
        batch.findings.trees.retain(|tree| ids.is_none_or(|ids| tree.copies().any(|copy| ids.contains(&copy.id))));
        service.import_batch(batch, ImportOptions { respects_purges: true, ..ImportOptions::default() }, task)?;
    }
    Ok(())
}

/// Pulls `ids`, or all sessions, if the settings name a remote.
fn pull(service: &Service, ids: Option<&BTreeSet<SessionId>>, task: &Task) -> Result<()> {
    if service.settings.remote.is_none() {
        return Ok(());
    }
    let pull = |session_id| match service.pull(SyncParams { session_id, ..SyncParams::default() }, task) {
        Err(error) if error.stops_all() => Err::<(), Error>(error),
        // The remote does not have it, or has it damaged.
        _ => Ok(()),
    };
    let Some(ids) = ids else { return pull(None) };
    for id in ids {
        pull(Some(id.clone()))?;
    }
    Ok(())
}

fn open(locations: &Locations) -> Result<Service> {
    Service::open(locations, InitializeParams::of_command_line())
}

fn open_at(locations: &Locations, database: &Path) -> Result<Service> {
    open(&Locations { database: Some(database.to_owned()), ..locations.clone() })
}

//! Syncs the projects that `config.toml` names, for as long as a sidecar runs.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use super::Target;
use super::context::{Direction, Scope, SyncContext};
use super::one_way;
use crate::model::error::{ErrorKind, Result};
use crate::model::project::FolderMap;
use crate::model::time::Time;
use crate::remote::{Address, Purpose};
use crate::service::connection::locations::{BackgroundSync, Folder};
use crate::service::task::{Task, Worker};
use crate::service::upkeep::erase_secret::finish_scrub;
use crate::service::{Service, lock};
use crate::store::Store;

/// How often we look for local changes. It is also the shortest time between two syncs.
const POLL: Duration = Duration::from_secs(1);
/// For this long after its last use, somebody is taken to be at work in a session.
const IN_USE: Duration = Duration::from_secs(10 * 60);

pub(in crate::service) struct Syncer {
    target: Target,
    /// The store's last change when this started.
    first_seen: Option<i64>,
    worker: Mutex<Option<Worker>>,
}

/// What another thread needs for a connection of its own.
struct Database {
    path: PathBuf,
    folder_map: FolderMap,
}

impl Database {
    fn open(&self) -> Result<Store> {
        Ok(Store::open(&self.path)?.with_folder_map(self.folder_map.clone()))
    }
}

impl Service {
    fn database_to_sync(&self) -> Database {
        Database { path: self.database.clone(), folder_map: self.settings.folder_map() }
    }

    /// Does nothing unless the settings name projects. A failure is logged, and never reaches a caller.
    pub fn sync_in_background(&self) {
        let (settings, database) = (self.settings.sync.clone(), self.database_to_sync());
        if settings.projects.is_empty() {
            return;
        }
        let target = match self.target(None) {
            Ok(target) => target,
            Err(_) if !self.has_remote() => {
                tracing::warn!("config.toml names projects to sync, and no `remote`");
                return;
            }
            Err(error) => {
                tracing::warn!(%error, "there is no background sync");
                return;
            }
        };
        self.syncer.get_or_init(|| Syncer {
            target: target.clone(),
            first_seen: self.store().read(|reader| reader.latest_change()).ok(),
            worker: Mutex::new(Some(Worker::spawn(move |task| keep_in_sync(&database, &target, &settings, task)))),
        });
    }

    /// Ends the background sync, and pushes what it has not sent yet. Call it before the process exits.
    pub fn finish_background_sync(&self) {
        let Some(Syncer { target, first_seen, worker }) = self.syncer.get() else { return };
        drop(lock(worker).take());
        let BackgroundSync { projects, exit_wait_seconds, .. } = self.settings.sync.clone();
        // A process that has seen no change does not keep its user waiting for a remote that is out of reach.
        if exit_wait_seconds == 0 || self.store().read(|reader| reader.latest_change()).ok() == *first_seen {
            return;
        }
        let (database, target) = (self.database_to_sync(), target.clone());
        let (sender, outcome) = mpsc::channel();
        let _pusher = Worker::spawn(move |task| drop(sender.send(push_unsent(&database, &target, &projects, task))));
        match outcome.recv_timeout(Duration::from_secs(exit_wait_seconds.into())) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!(%error, "the last changes are left for the next sync"),
            Err(_) => tracing::warn!("the last changes are left for the next sync, as `exit_wait_seconds` have passed"),
        }
    }
}

/// Pushes the projects that have changed here. It does not wait for the background lock, since the process that holds
/// that may be about to end too.
fn push_unsent(database: &Database, target: &Target, projects: &[Folder], task: &Task) -> Result<()> {
    let store = database.open()?;
    let address = target.address()?;
    let mut unsent = Vec::new();
    for folder in projects {
        if one_way::has_unsent(&store, &address, &folder.0)? {
            unsent.push(folder.clone());
        }
    }
    if unsent.is_empty() {
        return Ok(());
    }
    for_each_project(&store, &address, &unsent, task, |context| context.sync_one_way(Direction::Push, task))
}

fn keep_in_sync(database: &Database, target: &Target, settings: &BackgroundSync, task: &Task) {
    let interval = Duration::from_secs(settings.interval_seconds.get().into());
    let mut last_complaint = None;
    while task.check().is_ok() {
        let Err(error) = on_each_change(database, interval, task, |store| {
            let address = target.address()?;
            for_each_project(store, &address, &settings.projects, task, |context| context.sync_both_ways(task))?;
            last_complaint = None;
            Ok(())
        });
        if error.kind != ErrorKind::Cancelled && last_complaint.as_ref() != Some(&error.message) {
            tracing::warn!(%error, "the background sync failed, and will be tried again");
            last_complaint = Some(error.message);
        }
        pause(interval, task).ok();
    }
}

/// Runs `sync` at once, after each local change and after each `interval`, until something fails.
fn on_each_change(
    database: &Database,
    interval: Duration,
    task: &Task,
    mut sync: impl FnMut(&Store) -> Result<()>,
) -> Result<Infallible> {
    let store = database.open()?;
    // One sidecar does it for all that share the database, and another takes over when that one ends.
    let _lock = loop {
        match store.try_sync_lock()? {
            Some(lock) => break lock,
            None => pause(POLL, task)?,
        }
    };
    finish_scrub(&store)?;
    loop {
        let started = Instant::now();
        let seen = store.read(|reader| reader.latest_change())?;
        sync(&store)?;
        pause(POLL, task)?;
        while started.elapsed() < interval && store.read(|reader| reader.latest_change())? == seen {
            pause(POLL, task)?;
        }
    }
}

fn for_each_project(
    store: &Store,
    address: &Address,
    projects: &[Folder],
    task: &Task,
    work: impl Fn(&mut SyncContext<'_>) -> Result<()>,
) -> Result<()> {
    let remote = super::connect(address, Purpose::Write, task)?;
    let sync = |Folder(folder): &Folder| {
        let mut context = SyncContext::new(store, (&*remote, address), Scope::Project(Some(folder.clone())));
        context.spares_used_since = jiff::Timestamp::now().checked_sub(IN_USE).ok().map(Time::from);
        work(&mut context)?;
        Ok(context.report)
    };
    let reports = projects.iter().map(sync).collect::<Result<Vec<_>>>()?;
    for report in reports {
        super::conclude(report, Ok(()))?;
    }
    Ok(())
}

fn pause(time: Duration, task: &Task) -> Result<()> {
    task.check()?;
    std::thread::park_timeout(time);
    task.check()
}

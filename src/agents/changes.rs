//! Tells where the agents have written, by the system's file notifications.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::SystemTime;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::{AGENTS, Agent, Place};

pub struct ChangeWatcher {
    watcher: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    places: Vec<Watched>,
}

struct Watched {
    agent: &'static dyn Agent,
    path: PathBuf,
    is_database: bool,
    /// The path as events spell it, while it is watched.
    watched_as: Option<PathBuf>,
    /// Tells the watched folder from one that takes its place when a folder above it is moved, which gives no event.
    identity: Option<(u64, Option<SystemTime>)>,
}

impl ChangeWatcher {
    pub fn watch() -> anyhow::Result<Self> {
        let (sender, events) = mpsc::channel();
        // Our own reading is no change, and no link below a place is followed.
        let config = Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        let mut changes = Self { watcher: RecommendedWatcher::new(sender, config)?, events, places: Vec::new() };
        for &agent in AGENTS {
            let place =
                |Place { path, is_database }| Watched { agent, path, is_database, watched_as: None, identity: None };
            changes.places.extend(agent.layout().places()?.into_iter().map(place));
        }
        changes.take().map(|_| changes)
    }

    /// The databases and folders in which each agent has written since the last call, as far as that can be narrowed
    /// down without parting a session from its other files. An error means that notifications cannot be relied on.
    pub fn take(&mut self) -> anyhow::Result<Vec<(&'static dyn Agent, Vec<PathBuf>)>> {
        let (mut paths, mut has_lost_some) = (HashSet::new(), false);
        for event in self.events.try_iter() {
            let event = event?;
            has_lost_some |= event.need_rescan();
            paths.extend(event.paths);
        }
        let mut changed = Vec::new();
        for place in &mut self.places {
            let is_new = place.follow(&mut self.watcher, &paths)?;
            let mut own: BTreeSet<_> = paths.iter().filter_map(|path| place.part_with(path)).collect();
            if is_new || has_lost_some || own.contains(&place.path) {
                own = BTreeSet::from([place.path.clone()]);
            }
            changed.extend((!own.is_empty()).then(|| (place.agent, Vec::from_iter(own))));
        }
        Ok(changed)
    }
}

impl Watched {
    /// Starts to watch it once it exists, and again if it has been replaced. Returns whether it did so now.
    fn follow(&mut self, watcher: &mut RecommendedWatcher, changed: &HashSet<PathBuf>) -> anyhow::Result<bool> {
        // SQLite writes to a log beside the database.
        let (folder, mode) = match (self.is_database, self.path.parent()) {
            (true, Some(folder)) => (folder, RecursiveMode::NonRecursive),
            _ => (&*self.path, RecursiveMode::Recursive),
        };
        let identity = identity_of(folder);
        if identity == self.identity && self.watched_as.as_ref().is_some_and(|watched| !changed.contains(watched)) {
            return Ok(false);
        }
        if let Some(old) = &self.watched_as {
            // It fails if the system has ended that watch already.
            watcher.unwatch(old).ok();
        }
        self.identity = identity;
        self.watched_as = folder.canonicalize().ok();
        self.watched_as.iter().try_for_each(|folder| watcher.watch(folder, mode))?;
        Ok(self.watched_as.is_some())
    }

    /// The database, or the folder just below the place, that the changed `path` belongs to.
    fn part_with(&self, path: &Path) -> Option<PathBuf> {
        let first = path.strip_prefix(self.watched_as.as_ref()?).ok()?.iter().next()?;
        if self.is_database {
            let suffix = first.as_encoded_bytes().strip_prefix(self.path.file_name()?.as_encoded_bytes())?;
            return matches!(suffix, b"" | b"-wal").then(|| self.path.clone());
        }
        let part = self.path.join(first);
        // A path that is named may be a link, and one that is hidden is passed over only by a search.
        let is_plain =
            part.symlink_metadata().is_ok_and(|it| it.is_dir()) && !first.as_encoded_bytes().starts_with(b".");
        Some(if is_plain { part } else { self.path.clone() })
    }
}

fn identity_of(folder: &Path) -> Option<(u64, Option<SystemTime>)> {
    let metadata = folder.metadata().ok()?;
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
    #[cfg(not(unix))]
    let inode = 0;
    Some((inode, metadata.created().ok()))
}

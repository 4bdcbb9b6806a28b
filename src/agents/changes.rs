//! Watches the agents' folders and databases with the system's file notifications, and says which have changed.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::SystemTime;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::{AGENTS, Agent, Place};

pub struct ChangeWatcher {
    watcher: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    places: Vec<WatchedPlace>,
}

struct WatchedPlace {
    agent: &'static dyn Agent,
    path: PathBuf,
    is_database: bool,
    /// The watched folder with its links resolved, as it appears in events. `None` while it is not watched.
    watched_as: Option<PathBuf>,
    /// The folder's inode and creation time. If a folder above it is moved, no event comes, and only this shows that
    /// another folder has taken its place.
    folder_identity: Option<(u64, Option<SystemTime>)>,
}

impl ChangeWatcher {
    pub fn watch() -> anyhow::Result<Self> {
        let (sender, events) = mpsc::channel();
        // We want no events for reads, since we cause those ourselves. Like an import, the watcher follows no links.
        let config = Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        let mut changes = Self { watcher: RecommendedWatcher::new(sender, config)?, events, places: Vec::new() };
        for &agent in AGENTS {
            for Place { path, is_database } in agent.layout().places()? {
                changes.places.push(WatchedPlace { agent, path, is_database, watched_as: None, folder_identity: None });
            }
        }
        // The first call starts the watches.
        changes.take()?;
        Ok(changes)
    }

    /// The databases and folders in which each agent has written since the last call. A folder is a whole place or one
    /// directly inside it, so it has all of a session's files. After an error, the caller has to poll instead.
    pub fn take(&mut self) -> anyhow::Result<Vec<(&'static dyn Agent, Vec<PathBuf>)>> {
        let (mut paths, mut has_missed_events) = (HashSet::new(), false);
        for event in self.events.try_iter() {
            let event = event?;
            has_missed_events |= event.need_rescan();
            paths.extend(event.paths);
        }
        let mut changed = Vec::new();
        for place in &mut self.places {
            let is_newly_watched = place.ensure_watched(&mut self.watcher, &paths)?;
            let mut changed_parts: BTreeSet<_> = paths.iter().filter_map(|path| place.part_containing(path)).collect();
            if is_newly_watched || has_missed_events || changed_parts.contains(&place.path) {
                changed_parts = BTreeSet::from([place.path.clone()]);
            }
            if !changed_parts.is_empty() {
                changed.push((place.agent, Vec::from_iter(changed_parts)));
            }
        }
        Ok(changed)
    }
}

impl WatchedPlace {
    /// Starts to watch the place once it exists, and again if it has been replaced. Returns whether it has just done
    /// so.
    fn ensure_watched(&mut self, watcher: &mut RecommendedWatcher, changed: &HashSet<PathBuf>) -> anyhow::Result<bool> {
        // SQLite writes to a log beside the database.
        let (folder, mode) = match (self.is_database, self.path.parent()) {
            (true, Some(folder)) => (folder, RecursiveMode::NonRecursive),
            _ => (&*self.path, RecursiveMode::Recursive),
        };
        let folder_identity = identity_of(folder);
        if folder_identity == self.folder_identity
            && self.watched_as.as_ref().is_some_and(|watched| !changed.contains(watched))
        {
            return Ok(false);
        }
        if let Some(old) = &self.watched_as {
            // It fails if the system has ended that watch already.
            watcher.unwatch(old).ok();
        }
        self.folder_identity = folder_identity;
        self.watched_as = folder.canonicalize().ok();
        let Some(folder) = &self.watched_as else { return Ok(false) };
        watcher.watch(folder, mode)?;
        Ok(true)
    }

    /// The database, or the folder just below the place, that the changed `path` belongs to.
    fn part_containing(&self, path: &Path) -> Option<PathBuf> {
        let first = path.strip_prefix(self.watched_as.as_ref()?).ok()?.iter().next()?;
        if self.is_database {
            let suffix = first.as_encoded_bytes().strip_prefix(self.path.file_name()?.as_encoded_bytes())?;
            return matches!(suffix, b"" | b"-wal").then(|| self.path.clone());
        }
        let part = self.path.join(first);
        // An import follows a link or enters a hidden folder if it is given that very path. So for those, the whole
        // place is returned, whose search leaves them out.
        let is_ordinary_folder = part.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
            && !first.as_encoded_bytes().starts_with(b".");
        Some(if is_ordinary_folder { part } else { self.path.clone() })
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

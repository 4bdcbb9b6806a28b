//! The automatic backups, in a folder beside the database.
//!
//! A backup must not be removed while it may hold something that the store has lost. To tell, the store gets a random
//! *mark* just before each backup. A store that still has a backup's mark also has all that the backup has.

use std::cell::Cell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::files::{self, create_private};
use super::migrations::MIGRATIONS;
use super::{Reader, Store, Writer};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::os::files::sync_folder;
use crate::os::paths;

const KEPT: usize = 3;
const MEGABYTE: u64 = 1 << 20;
/// The pause between two backups grows with their size, so that they write a megabyte a minute at most.
const PAUSE_PER_MEGABYTE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 60 * 60);

/// A backup is named after its time, which starts with the day.
const NAME: &str = "%Y%m%dT%H%M%S%.3fZ.db";
const DAY_LENGTH: usize = 8;
const UNFINISHED: &str = "unfinished";
const LAST_ATTEMPT: &str = "last-attempt";
/// While this file is there, the backups hold something that has since been erased or purged.
const OUTDATED: &str = "outdated";

pub struct Backups {
    database: PathBuf,
    folder: PathBuf,
    /// When the copying of the current backup began. A later write makes the next backup due.
    copied_at: Cell<Option<SystemTime>>,
}

#[derive(Serialize, Deserialize)]
struct Attempt {
    database_bytes: u64,
    problem: Option<String>,
}

impl Backups {
    pub fn of(database: &Path) -> Self {
        let database = paths::real(database).unwrap_or_else(|_| database.to_owned());
        // The folder's name does not start with the database's, so that `rm -r sessions.db*` leaves it.
        let folder = database.with_file_name(format!("backups-of-{}", name_of(&database).replace('.', "-")));
        Self { folder, database, copied_at: Cell::new(None) }
    }

    /// The newest first. The copies that upgrades have made come last.
    pub fn all(&self) -> Vec<PathBuf> {
        let before_upgrades = (1..MIGRATIONS.len()).map(|version| files::copy_before_upgrade(&self.database, version));
        let mut all: Vec<_> = before_upgrades.filter(|copy| copy.exists()).collect();
        all.extend(self.rotating());
        all.reverse();
        all
    }

    /// Why the last attempt made no backup, if it did not.
    pub fn problem(&self) -> Option<String> {
        self.last_attempt()?.0.problem
    }

    pub fn database_bytes(&self) -> u64 {
        size_of(&self.database)
    }

    /// Whether it is time for a backup. It looks only at sizes and times, and opens no database.
    pub fn is_due(&self) -> bool {
        let Some((last, at)) = self.last_attempt() else { return true };
        let pause = PAUSE_PER_MEGABYTE.mul_f64(last.database_bytes as f64 / MEGABYTE as f64).min(LONGEST_PAUSE);
        // A time in the future must not put all backups off.
        let has_paused_enough = at.elapsed().ok().is_none_or(|since| since >= pause);
        let has_doubled = self.database_bytes() >= 2 * last.database_bytes;
        has_doubled || (has_paused_enough && modified(&self.database) > Some(at))
    }

    /// Makes a backup and removes those that are then too many, unless another process is at it.
    pub fn make(&self, store: &Store, max_megabytes: u64) -> Result<Option<PathBuf>> {
        let lock = self.lock_file()?;
        if lock.try_lock().is_err() {
            return Ok(None);
        }
        self.record_attempt(|| {
            if self.is_outdated() {
                return self.replace_all(store);
            }
            let max_bytes = max_megabytes.saturating_mul(MEGABYTE);
            let too_large =
                || Error::storage(format!("it would not fit within `max_megabytes`, which is {max_megabytes}"));
            let (irreplaceable, mut replaceable): (Vec<_>, Vec<_>) =
                self.rotating().into_iter().partition(|backup| may_have_more(backup, store));
            let room = max_bytes.saturating_sub(irreplaceable.iter().map(|backup| size_of(backup)).sum());
            if store.read(|reader| reader.used_size())? > room {
                return Err(too_large());
            }
            // An erasure waits for the lock, and will replace this backup anyway.
            let check_cancelled =
                || if self.is_outdated() { Err(Error::conflict("an erasure came first")) } else { Ok(()) };
            let made = self.add(store, &check_cancelled)?;
            replaceable.extend(made.clone());
            while let Some(index) = next_to_remove(&replaceable, room) {
                remove(&replaceable.remove(index))?;
            }
            Ok(made)
        })
    }

    /// Replaces all backups with one of the store as it is now, which is without what has been erased or purged.
    pub(super) fn renew(&self, store: &Store) -> Result<()> {
        if self.all().is_empty() && !self.folder.exists() {
            return Ok(());
        }
        create_private(&self.folder.join(OUTDATED)).map_err(Error::storage)?;
        let lock = self.lock_file()?;
        lock.lock().map_err(Error::storage)?;
        self.record_attempt(|| self.replace_all(store))
            .map(drop)
            .map_err(|error| error.context("a backup still holds it"))
    }

    /// The backups that may hold something which the store has lost. None is removed before a restore has read it.
    pub fn irreplaceable(&self, store: &Store) -> Vec<PathBuf> {
        self.all().into_iter().filter(|backup| may_have_more(backup, store)).collect()
    }

    /// Notes that the store has taken all that `backups` hold.
    pub fn note_restored(backups: &[&Path], store: &Store) -> Result<()> {
        let mut marks = backups.iter().filter_map(|backup| mark_of(backup));
        store.write(|writer| marks.try_for_each(|mark| writer.add_backup_mark(&mark)))
    }

    /// Notes that the store has lost something, which any backup may have.
    pub fn note_loss(store: &Store) -> Result<()> {
        store.write(|writer| writer.execute("DELETE FROM backup_marks", []).map(drop))
    }

    fn replace_all(&self, store: &Store) -> Result<Option<PathBuf>> {
        let (old, irreplaceable) = (self.all(), self.irreplaceable(store));
        let made = if old.is_empty() { None } else { self.add(store, &|| Ok(()))? };
        for backup in &old {
            if !irreplaceable.contains(backup) {
                remove(backup)?;
            }
        }
        match irreplaceable.first() {
            None => remove(&self.folder.join(OUTDATED)).map(|()| made),
            Some(backup) => Err(Error::storage(format!(
                "{} may have what the store has lost; run `threadkeep restore`, or delete that file",
                backup.display()
            ))),
        }
    }

    /// Makes one backup, unless the store is empty.
    fn add(&self, store: &Store, check_cancelled: &dyn Fn() -> Result<()>) -> Result<Option<PathBuf>> {
        if store.read(|reader| reader.is_empty())? {
            return Ok(None);
        }
        let unfinished = self.folder.join(UNFINISHED);
        let backup = self.folder.join(jiff::Timestamp::now().strftime(NAME).to_string());
        let in_use = Json::of(&Vec::from_iter(self.rotating().iter().filter_map(|backup| mark_of(backup))));
        store.write(|writer| {
            writer.execute(
                "DELETE FROM backup_marks WHERE mark NOT IN (SELECT value FROM json_each(?))",
                [in_use.text()],
            )?;
            writer.add_backup_mark(&uuid::Uuid::now_v7().to_string())
        })?;
        // Writing the mark changes the file. That has to be over first, or each backup would make the next one due.
        store.checkpoint_wal()?;
        self.copied_at.set(Some(SystemTime::now()));
        remove(&unfinished)?;
        create_private(&unfinished).map_err(Error::storage)?;
        let publish = || {
            File::options().write(true).open(&unfinished)?.sync_all()?;
            std::fs::rename(&unfinished, &backup)?;
            // The new name must be durable before an old backup goes.
            sync_folder(&self.folder)
        };
        let outcome =
            store.verified_copy_into(&unfinished, check_cancelled).and_then(|()| publish().map_err(Error::storage));
        remove(&unfinished).and(outcome).map(|()| Some(backup))
    }

    /// Runs `work`, and notes its time and outcome. So the next attempt waits after a failure too.
    fn record_attempt(&self, work: impl FnOnce() -> Result<Option<PathBuf>>) -> Result<Option<PathBuf>> {
        let (started, database_bytes) = (SystemTime::now(), self.database_bytes());
        let outcome = work();
        let attempt = Attempt { database_bytes, problem: outcome.as_ref().err().map(ToString::to_string) };
        let path = self.folder.join(LAST_ATTEMPT);
        let save = || {
            std::fs::write(&path, Json::of(&attempt).text())?;
            let time = self.copied_at.take().unwrap_or(started);
            File::options().write(true).open(&path)?.set_modified(time)
        };
        save().map_err(Error::storage)?;
        outcome
    }

    fn last_attempt(&self) -> Option<(Attempt, SystemTime)> {
        let path = self.folder.join(LAST_ATTEMPT);
        serde_json::from_slice(&std::fs::read(&path).ok()?).ok().zip(modified(&path))
    }

    /// The backups in the folder, the oldest first.
    fn rotating(&self) -> Vec<PathBuf> {
        let is_backup = |path: &PathBuf| jiff::fmt::strtime::parse(NAME, name_of(path)).is_ok();
        files::files_in(&self.folder).into_iter().filter(is_backup).collect()
    }

    fn is_outdated(&self) -> bool {
        self.folder.join(OUTDATED).exists()
    }

    fn lock_file(&self) -> Result<File> {
        let path = self.folder.join("lock");
        create_private(&path).and_then(|()| File::options().write(true).open(&path)).map_err(Error::storage)
    }
}

/// Which of `backups`, oldest first, is to go next. The last of each day stays the longest, and the newest always.
fn next_to_remove(backups: &[PathBuf], room: u64) -> Option<usize> {
    let is_within_limits = backups.len() <= KEPT && backups.iter().map(|backup| size_of(backup)).sum::<u64>() <= room;
    if is_within_limits || backups.len() < 2 {
        return None;
    }
    let is_one_day = |pair: &[PathBuf]| name_of(&pair[0]).get(..DAY_LENGTH) == name_of(&pair[1]).get(..DAY_LENGTH);
    Some(backups.windows(2).position(is_one_day).unwrap_or(0))
}

/// Whether `backup` may hold something that `store` has lost. The store lacks the backup's mark if it was deleted,
/// replaced by an older copy or damaged since.
fn may_have_more(backup: &Path, store: &Store) -> bool {
    let has_mark =
        |mark| store.read(|reader| reader.value::<bool>("SELECT 1 FROM backup_marks WHERE mark = ?", [mark]));
    mark_of(backup).is_some_and(|mark| has_mark(mark) != Ok(Some(true))) || has_missing_sessions(backup, store)
}

/// The mark that was made for `backup`. The copy that an upgrade made has none.
fn mark_of(backup: &Path) -> Option<String> {
    let last = |reader: &Reader<'_>| reader.value("SELECT mark FROM backup_marks ORDER BY rowid DESC LIMIT 1", []);
    Store::open_foreign(backup).ok()?.read(last).ok().flatten()
}

impl Writer<'_> {
    fn add_backup_mark(&self, mark: &str) -> Result<()> {
        self.execute("INSERT INTO backup_marks VALUES (?)", [mark]).map(drop)
    }
}

/// Whether `backup` has a session that `store` neither has nor has purged, as after the database was deleted.
fn has_missing_sessions(backup: &Path, store: &Store) -> bool {
    let ids =
        Store::open_foreign(backup).and_then(|backup| backup.read(|reader| reader.every_id())).unwrap_or_default();
    let is_missing = |reader: &Reader<'_>, id: &SessionId| reader.is_missing_without_purge(id).unwrap_or(true);
    store.read(|reader| Ok(ids.iter().any(|id| is_missing(reader, id)))).unwrap_or(true)
}

fn remove(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(Error::storage(format!("cannot remove {}: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn size_of(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

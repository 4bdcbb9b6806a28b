//! The agents' folders and databases that the user has imported whole. Commands import what is new in them.

use std::fs::File;

use super::files::lock_file;
use super::{Reader, Store, Writer};
use crate::model::error::{Error, Result};
use crate::os::paths::with_suffix;

/// A process that imports in the background holds a lock on this file beside the database.
const BACKGROUND_LOCK: &str = "-background";

#[derive(PartialEq, Eq)]
pub struct FollowedPlace {
    pub agent: String,
    pub path: String,
    /// One for each file that was there at the last look.
    pub fingerprints: Vec<u8>,
}

impl Reader<'_> {
    pub fn followed_places(&self) -> Result<Vec<FollowedPlace>> {
        self.rows("SELECT agent, path, fingerprints FROM followed_places", [], |row| {
            let (agent, path, fingerprints) = row.try_into()?;
            Ok(FollowedPlace { agent, path, fingerprints })
        })
    }
}

impl Writer<'_> {
    pub fn follow(&self, place: &FollowedPlace) -> Result<()> {
        let sql = "INSERT INTO followed_places VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET fingerprints = ?3";
        self.execute(sql, (&place.agent, &place.path, &place.fingerprints)).map(drop)
    }

    /// Copies the places from a damaged store. This one may lack sessions, so every file has to be looked at again.
    pub fn copy_followed_places(&self, damaged: &Reader<'_>) -> Result<()> {
        for place in damaged.followed_places()? {
            self.follow(&FollowedPlace { fingerprints: Vec::new(), ..place })?;
        }
        Ok(())
    }
}

impl Store {
    /// Background imports take turns by locking this file.
    pub fn background_lock(&self) -> Result<File> {
        lock_file(&self.path, BACKGROUND_LOCK).map_err(Error::storage)
    }

    /// Waits until no import runs in the background.
    pub fn wait_for_background(&self) {
        let lock = self.path.canonicalize().and_then(|database| File::open(with_suffix(&database, BACKGROUND_LOCK)));
        lock.and_then(|lock| lock.lock_shared()).ok();
    }
}

//! Chores that run once nobody writes: folding the WAL into the database, and making a backup.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;

use crate::model::error::Result;
use crate::os::paths::{self, with_suffix};
use crate::service::Service;
use crate::service::connection::locations::Locations;
use crate::store::{Backups, Store};

/// Does the chores for one database. It holds no connection, so it works even before a client has opened the database.
pub struct Caretaking {
    locations: Locations,
    pub database: PathBuf,
}

#[derive(Debug, Serialize)]
pub struct BackupHealth {
    pub enabled: bool,
    /// The newest first.
    pub files: Vec<String>,
    pub warnings: Vec<String>,
}

impl Caretaking {
    pub fn new(locations: &Locations) -> Result<Self> {
        let database = locations.database()?;
        Ok(Self { locations: locations.clone(), database: paths::real(&database).unwrap_or(database) })
    }

    /// When anybody last wrote, if the WAL holds anything.
    pub fn last_write(&self) -> Option<SystemTime> {
        with_suffix(&self.database, "-wal").metadata().ok().filter(|wal| wal.len() > 0)?.modified().ok()
    }

    /// Afterwards a copy of the database file alone holds all that has been written.
    pub fn settle(&self) -> Result<()> {
        match Store::open_existing(&self.database)? {
            Some(store) => store.checkpoint_wal(),
            None => Ok(()),
        }
    }

    /// The size of the database, if a backup of it is due.
    pub fn bytes_to_back_up(&self) -> Result<Option<u64>> {
        let backups = Backups::of(&self.database);
        if !self.database.exists() || !backups.is_due() || !self.locations.settings()?.backups.enabled {
            return Ok(None);
        }
        let Some(store) = Store::open_existing(&self.database)? else { return Ok(None) };
        if store.read(|reader| reader.is_empty())? {
            return Ok(None);
        }
        drop(store);
        Ok(Some(backups.database_bytes()))
    }

    /// Makes a backup and returns its path. It makes none of an empty store, or while another process is making one.
    pub fn back_up(&self) -> Result<Option<PathBuf>> {
        let Some(store) = Store::open_existing(&self.database)? else { return Ok(None) };
        Backups::of(&self.database).make(&store, self.locations.settings()?.backups.max_megabytes)
    }
}

impl Service {
    pub fn has_backup_with_more(&self) -> bool {
        !Backups::of(&self.database).irreplaceable(&self.store()).is_empty()
    }

    pub fn backup_health(&self) -> Result<BackupHealth> {
        let backups = Backups::of(&self.database);
        let enabled = self.settings.backups.enabled;
        let store = self.store_for_long_call()?;
        let gaps = store.read(|reader| reader.sessions_with_gaps()).unwrap_or_default().into_iter().map(|id| {
            format!("session {id} has gaps from earlier damage; `threadkeep restore` looks for a copy that fills them")
        });
        let failure = if enabled {
            backups.problem().map(|why| format!("the last automatic backup failed: {why}"))
        } else {
            None
        };
        let missing = backups.irreplaceable(&store).into_iter().map(|backup| {
            format!("{} may have what the store has lost; `threadkeep restore` takes it back", backup.display())
        });
        let files = backups.all().iter().map(|backup| backup.to_string_lossy().into_owned()).collect();
        Ok(BackupHealth { enabled, files, warnings: failure.into_iter().chain(missing).chain(gaps).collect() })
    }
}

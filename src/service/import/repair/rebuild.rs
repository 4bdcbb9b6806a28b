//! Makes a new store of what a damaged database still holds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::copies::Copies;
use super::session::{Mended, is_whole, mend};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::service::task::{Task, TaskEvent};
use crate::store::{Backups, Reader, Remains, Salvage, Store};

pub struct Rebuilt {
    pub sessions: BTreeMap<SessionId, Mended>,
    /// False if the list of sessions is damaged, so that there may have been more.
    pub knows_every_id: bool,
}

/// Gives the copies of the sessions that need some.
pub trait FindCopies: FnOnce(&[SessionId]) -> Result<Copies> {}
impl<F: FnOnce(&[SessionId]) -> Result<Copies>> FindCopies for F {}

/// Rebuilds the database in use. It also returns where the damaged file is kept.
pub fn in_place(database: &Path, find_copies: impl FindCopies, task: &Task) -> Result<(PathBuf, Rebuilt)> {
    let backups: Vec<_> =
        Backups::of(database).all().iter().filter_map(|path| Store::open_foreign(path).ok()).collect();
    let new = Store::temporary()?;
    let rebuilt = new.replace(database, |damaged| {
        let rebuilt = into(&new, (damaged, &backups), find_copies, task)?;
        if !rebuilt.knows_every_id || rebuilt.sessions.values().any(|it| it.lacks_anything()) {
            Backups::note_loss(&new)?;
        }
        Ok(rebuilt)
    })?;
    let store = Store::open(database)?;
    store.change_damage_notes(|ids| ids.clear());
    store.shrink()?;
    Ok(rebuilt)
}

/// Fills the empty store `new` from the file `damaged`. Its own `backups` help where a page of bookkeeping is lost.
pub fn into(
    new: &Store,
    (damaged, backups): (&Path, &[Store]),
    find_copies: impl FindCopies,
    task: &Task,
) -> Result<Rebuilt> {
    task.tell(TaskEvent::Lengthy);
    let salvage = Salvage::of(damaged)?;
    for backup in backups {
        // If the backup is damaged too, we do without it.
        backup.read(|backup| salvage.name_logs_as(backup)).ok();
    }
    let (catalog_rows, mut sessions) = (salvage.catalog_rows()?, BTreeMap::new());
    let meter = task.meter(catalog_rows.len() as u64);
    salvage.store.read(|salvaged| {
        new.write(|writer| writer.copy_erased_secrets(salvaged))?;
        new.write(|writer| {
            writer.copy_removals(salvaged).and_then(|()| writer.continue_numbering_after(&catalog_rows))
        })?;
        new.write(|writer| writer.copy_backup_marks(salvaged).and_then(|()| writer.copy_followed_places(salvaged)))?;
        // The page that remembered an erasure may be lost, and no copy must bring the text back.
        for backup in backups {
            backup.read(|backup| new.write(|writer| writer.copy_removals(backup))).ok();
        }
        let mut in_need = Vec::new();
        for catalog_row in &catalog_rows {
            let remains = salvaged.remains(catalog_row.clone())?;
            if is_whole(&remains) {
                sessions.insert(catalog_row.id.clone(), write(new, salvaged, &remains, &Copies::default())?);
                meter.advance(1)?;
            } else {
                in_need.push(remains);
            }
        }
        if in_need.is_empty() {
            return Ok(());
        }
        let mut copies = find_copies(&Vec::from_iter(in_need.iter().map(|remains| remains.catalog_row.id.clone())))?;
        copies.add_kept_files(salvaged, &in_need, &catalog_rows, task)?;
        for remains in &in_need {
            sessions.insert(remains.catalog_row.id.clone(), write(new, salvaged, remains, &copies)?);
            meter.advance(1)?;
        }
        Ok(())
    })?;
    Ok(Rebuilt { sessions, knows_every_id: salvage.knows_every_id() })
}

fn write(new: &Store, salvaged: &Reader<'_>, remains: &Remains, copies: &Copies) -> Result<Mended> {
    let id = &remains.catalog_row.id;
    let written = new.write(|writer| {
        writer.copy_local_state(salvaged, id)?;
        let mended = mend(salvaged, remains, copies.of(id), writer)?;
        if mended.is_lost {
            writer.drop_local_state(id)?;
        }
        Ok(mended)
    });
    match written {
        // One session must not keep all the others from coming back.
        Err(error) if !error.stops_all() => {
            tracing::warn!("session {id} cannot be mended: {error}");
            Ok(Mended { is_lost: true, ..Mended::default() })
        }
        written => written,
    }
}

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
    /// Otherwise the list of sessions is damaged, and there may have been more.
    pub knows_every_id: bool,
}

/// Gives the copies of the sessions that need some.
pub trait FindCopies: FnOnce(&[SessionId]) -> Result<Copies> {}
impl<F: FnOnce(&[SessionId]) -> Result<Copies>> FindCopies for F {}

/// Rebuilds the database in use. It also returns where the damaged file is kept.
pub fn in_place(database: &Path, find_copies: impl FindCopies, task: &Task) -> Result<(PathBuf, Rebuilt)> {
    let new = Store::temporary()?;
    let find_copies = |ids: &[SessionId]| {
        // The page that remembered an erasure may be lost, and no copy must bring the text back.
        for backup in Backups::of(database).all().iter().filter_map(|path| Store::open_foreign(path).ok()) {
            backup.read(|backup| new.write(|writer| writer.take_removals(backup))).ok();
        }
        find_copies(ids)
    };
    let rebuilt = new.replace(database, |damaged| into(&new, damaged, find_copies, task))?;
    let store = Store::open(database)?;
    store.change_damage_notes(|ids| ids.clear());
    store.shrink().map(|()| rebuilt)
}

/// Fills the empty store `new` from the file `damaged`.
pub fn into(new: &Store, damaged: &Path, find_copies: impl FindCopies, task: &Task) -> Result<Rebuilt> {
    task.tell(TaskEvent::Lengthy);
    let salvage = Salvage::of(damaged)?;
    let (listings, mut sessions) = (salvage.listings()?, BTreeMap::new());
    let meter = task.meter(listings.len() as u64);
    salvage.store.read(|salvaged| {
        new.write(|writer| writer.take_erased_secrets(salvaged))?;
        new.write(|writer| writer.take_removals(salvaged).and_then(|()| writer.count_on_from(&listings)))?;
        let mut in_need = Vec::new();
        for listing in &listings {
            let remains = salvaged.remains(listing.clone())?;
            if is_whole(&remains) {
                sessions.insert(listing.id.clone(), write(new, salvaged, &remains, &Copies::default())?);
                meter.advance(1)?;
            } else {
                in_need.push(remains);
            }
        }
        if in_need.is_empty() {
            return Ok(());
        }
        let mut copies = find_copies(&Vec::from_iter(in_need.iter().map(|remains| remains.listing.id.clone())))?;
        copies.add_kept_files(salvaged, &in_need, &listings, task)?;
        in_need.iter().try_for_each(|remains| {
            sessions.insert(remains.listing.id.clone(), write(new, salvaged, remains, &copies)?);
            meter.advance(1)
        })
    })?;
    Ok(Rebuilt { sessions, knows_every_id: salvage.knows_every_id() })
}

fn write(new: &Store, salvaged: &Reader<'_>, remains: &Remains, copies: &Copies) -> Result<Mended> {
    let id = &remains.listing.id;
    let written = new.write(|writer| {
        writer.take_local_state(salvaged, id)?;
        let mended = mend(salvaged, remains, copies.of(id), writer)?;
        if mended.is_lost { writer.drop_local_state(id).map(|()| mended) } else { Ok(mended) }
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

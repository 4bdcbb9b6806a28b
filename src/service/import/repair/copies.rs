//! Collects other copies of damaged sessions, to mend them from. Wherever a copy comes from, it becomes a saved
//! session.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::Path;

use crate::agents::discover::discover;
use crate::agents::kit::{SearchScope, Tree};
use crate::formats::bundle::SavedSession;
use crate::formats::scratch::Scratch;
use crate::model::attribute::Profile;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::service::import::cache::ImportCache;
use crate::service::import::database;
use crate::service::import::tree::{self, ImportOptions};
use crate::service::task::Task;
use crate::store::{CatalogRow, FileRemains, Reader, Remains, Store};

pub struct Copy {
    /// Where it is from, in words for a report.
    pub origin: String,
    pub session: SavedSession,
}

#[derive(Default)]
pub struct Copies {
    by_id: HashMap<SessionId, Vec<Copy>>,
    /// The databases that some of the copies are read from.
    scratch_folders: Vec<Scratch>,
}

impl Copies {
    /// The copies of the session `id`, in the order in which they were added.
    pub fn of(&self, id: &SessionId) -> &[Copy] {
        self.by_id.get(id).map_or(&[], Vec::as_slice)
    }

    pub fn add<'a>(&mut self, origin: &str, sessions: impl IntoIterator<Item = &'a SavedSession>) {
        for session in sessions {
            let copy = Copy { origin: origin.to_owned(), session: session.clone() };
            self.by_id.entry(session.id.clone()).or_default().push(copy);
        }
    }

    /// Adds the sessions that `fill` puts into a new database at the path that it is given.
    pub fn add_from_scratch_store(&mut self, origin: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let read = |path: &Path| fill(path).and_then(|()| database::trees(Store::open_foreign(path)?, origin, None));
        let trees = self.in_scratch_store(read)?;
        self.add(origin, trees.iter().flatten());
        Ok(())
    }

    /// Gives `work` the path for a new database, which stays for as long as these copies do.
    pub fn in_scratch_store<T>(&mut self, work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let folder = scratch_folder()?;
        let value = work(&folder.path().join("copies.db"))?;
        self.scratch_folders.push(folder);
        Ok(value)
    }

    /// Adds the sessions in agents' files, by importing them into a scratch store. A file that cannot be read is
    /// skipped.
    pub fn add_agent_files(&mut self, origin: &str, trees: &[&Tree], task: &Task) -> Result<()> {
        if trees.is_empty() {
            return Ok(());
        }
        self.add_from_scratch_store(origin, |path| {
            let (store, quiet) = (Store::open(path)?, task.quietly());
            let mut cache = ImportCache::load(&store, std::iter::empty())?;
            for tree in trees {
                match tree::import_copies(&store, tree, ImportOptions::default(), &mut cache, &quiet.meter(0)) {
                    Err(error) if error.stops_all() => return Err(error),
                    _ => {}
                }
            }
            Ok(())
        })
    }

    /// Adds the sessions that the kept files of `damaged` yield. Those files lie on other pages of the database than
    /// the records, so they may have survived.
    pub fn add_kept_files(
        &mut self,
        reader: &Reader<'_>,
        damaged: &[Remains],
        all: &[CatalogRow],
        task: &Task,
    ) -> Result<()> {
        let (homes, mut trees) = (scratch_folder()?, Vec::new());
        for (index, remains) in damaged.iter().enumerate() {
            let home = homes.path().join(index.to_string());
            // A subagent's files can be found, and get their id, only beside the files of its ancestors.
            let mut parent = parent_of(remains);
            let mut seen = vec![remains.catalog_row.id.clone()];
            write_kept_files(reader, remains, &home);
            while let Some(catalog_row) =
                all.iter().find(|it| Some(&it.id) == parent.as_ref() && !seen.contains(&it.id))
            {
                let above = reader.remains(catalog_row.clone())?;
                write_kept_files(reader, &above, &home);
                parent = parent_of(&above);
                seen.push(catalog_row.id.clone());
            }
            trees.extend(discover(&home, None, SearchScope::All, &|_| task.check().map(|()| None))?.trees);
        }
        self.add_agent_files("its kept files", &Vec::from_iter(&trees), task)
    }
}

fn parent_of(remains: &Remains) -> Option<SessionId> {
    let mut profile = Profile::default();
    remains.attributes.iter().try_for_each(|version| profile.absorb(version)).ok();
    profile.parent
}

/// Writes a session's kept files below `home`, where its agent would have them. A file that cannot be written is
/// skipped.
fn write_kept_files(reader: &Reader<'_>, remains: &Remains, home: &Path) {
    for file in remains.files.values() {
        let FileRemains::Whole(info) = file else { continue };
        let path = home.join(info.path.as_str());
        let write = || {
            std::fs::create_dir_all(path.parent().unwrap_or(home))?;
            io::copy(&mut remains.open_file(reader, info), &mut File::create(&path)?)
        };
        if info.name.is_original()
            && let Err(error) = write()
        {
            tracing::warn!(%error, "a kept file cannot be read again");
        }
    }
}

fn scratch_folder() -> Result<Scratch> {
    Scratch::inside(&std::env::temp_dir()).map_err(|error| Error::storage(format!("no scratch folder: {error}")))
}

//! Tells which of an agent's files have changed, with one `stat` for each and without opening any.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::Agent;
use super::discover::searched_listing;
use super::kit::{DiskFile, FileOrFolder, Folder, walk};
use crate::model::hash::Hash;

/// A sum of the stamps of a file and its side files, so it changes when any of them does.
type Fingerprint = u64;

/// The files in one of an agent's folders, or its database. A file that has only just changed has no fingerprint, and
/// so always counts as changed.
pub struct Inventory {
    files: Vec<(DiskFile, Option<Fingerprint>)>,
}

impl Inventory {
    /// Lists the files at `place`. It leaves out what it cannot list, since an import will report that.
    pub fn of(agent: &dyn Agent, place: &Path) -> Self {
        let mut inventory = Self { files: Vec::new() };
        match walk::open(place) {
            Ok(FileOrFolder::Folder(folder)) => inventory.add_folder(agent, &folder),
            Ok(FileOrFolder::File(database)) => {
                // SQLite writes to a log beside the database.
                let log = database.folder.look_up(&format!("{}-wal", database.name())).unwrap_or_default().files;
                let fingerprint = sum(log.iter().chain([&database]).map(fingerprint_of));
                inventory.files.push((database, fingerprint));
            }
            Err(_) => {}
        }
        // A newer reader may find more in the same files, so a new version has to change every fingerprint.
        let version = format!("{} {}", env!("CARGO_PKG_VERSION"), agent.reader_version());
        let version = Fingerprint::from_le_bytes(Hash::of(version.as_bytes()).prefix());
        for fingerprint in inventory.files.iter_mut().filter_map(|(_, fingerprint)| fingerprint.as_mut()) {
            *fingerprint ^= version;
        }
        inventory
    }

    fn add_folder(&mut self, agent: &dyn Agent, folder: &Folder) {
        let listing = searched_listing(folder).unwrap_or_default();
        let mut folders: HashMap<_, _> = listing.folders.into_iter().map(|folder| (folder.name(), folder)).collect();
        let has_side_file_folders = !folders.is_empty() && agent.layout().has_side_file_folders;
        for file in listing.files {
            let mut fingerprint = fingerprint_of(&file);
            if has_side_file_folders && let Some(side_files) = folders.remove(&file.stem()) {
                fingerprint = sum([fingerprint, fingerprint_below(&side_files)].into_iter());
            }
            self.files.push((file, fingerprint));
        }
        for folder in folders.values() {
            self.add_folder(agent, folder);
        }
    }

    /// Encodes the fingerprints for storing. The files that `look_at_again` picks are left out, so that they count as
    /// changed next time.
    pub fn to_bytes(&self, look_at_again: impl Fn(&DiskFile) -> bool) -> Vec<u8> {
        let kept = self.files.iter().filter(|(file, _)| !look_at_again(file));
        let mut fingerprints: Vec<_> = kept.filter_map(|(_, fingerprint)| *fingerprint).collect();
        fingerprints.sort_unstable();
        fingerprints.into_iter().flat_map(Fingerprint::to_le_bytes).collect()
    }

    /// The files that are new or different since [`Self::to_bytes`] gave `earlier`.
    pub fn changed_since(&self, earlier: &[u8]) -> Vec<DiskFile> {
        let known: HashSet<_> = earlier.as_chunks().0.iter().copied().map(Fingerprint::from_le_bytes).collect();
        let changed = self
            .files
            .iter()
            .filter(|(_, fingerprint)| fingerprint.is_none_or(|fingerprint| !known.contains(&fingerprint)));
        changed.map(|(file, _)| file.clone()).collect()
    }
}

fn fingerprint_of(file: &DiskFile) -> Option<Fingerprint> {
    file.stamp().map(|stamp| Fingerprint::from_le_bytes(stamp.prefix()))
}

fn fingerprint_below(folder: &Folder) -> Option<Fingerprint> {
    let listing = folder.list_where(|_| true).unwrap_or_default();
    sum(listing.files.iter().map(fingerprint_of).chain(listing.folders.iter().map(fingerprint_below)))
}

/// `None` if any of the fingerprints is.
fn sum(mut fingerprints: impl Iterator<Item = Option<Fingerprint>>) -> Option<Fingerprint> {
    fingerprints.try_fold(0, |sum: Fingerprint, next| Some(sum.wrapping_add(next?)))
}

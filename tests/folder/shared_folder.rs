//! An encrypted folder that all machines see at once, as they would a network drive.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use age::pq::Identity;
use age::secrecy::ExposeSecret;
use serde_json::Value;

use crate::packs::Pack;
use crate::support::{Home, files, write};

pub type Files = BTreeMap<PathBuf, Vec<u8>>;

pub struct SharedFolder {
    drive: Home,
    key: Identity,
}

impl SharedFolder {
    pub fn start() -> Self {
        let folder = Self { drive: Home::new(), key: Identity::generate() };
        fs::create_dir(folder.path()).unwrap();
        folder
    }

    pub fn path(&self) -> PathBuf {
        self.drive.path("Sync")
    }

    /// A place on the same drive.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.drive.path(name)
    }

    pub fn files(&self) -> Files {
        files(&self.path())
    }

    pub fn size(&self) -> usize {
        self.files().values().map(Vec::len).sum()
    }

    /// The files that `work` adds.
    pub fn added_by<T>(&self, work: impl FnOnce() -> T) -> Files {
        let before = self.files();
        work();
        self.files().into_iter().filter(|(name, _)| !before.contains_key(name)).collect()
    }

    pub fn add(&self, files: &Files) {
        for (name, bytes) in files {
            write(self.path().join(name), bytes);
        }
    }

    /// Takes out the files that `work` adds, as if they had not left their machine yet.
    pub fn held_back<T>(&self, work: impl FnOnce() -> T) -> Files {
        let added = self.added_by(work);
        added.keys().for_each(|name| fs::remove_file(self.path().join(name)).unwrap());
        added
    }

    pub fn packs(&self) -> Vec<Pack> {
        self.files().values().map(|file| Pack::read(file, &self.key)).collect()
    }

    fn items(&self) -> impl Iterator<Item = Value> {
        self.packs().into_iter().flat_map(|pack| pack.items)
    }
}

/// What the tests in `tests/sync` ask of any remote.
impl SharedFolder {
    pub fn url(&self) -> String {
        self.path().to_str().unwrap().to_owned()
    }

    pub fn home_with_access(&self) -> Home {
        let home = Home::new();
        write(home.key_file(), self.key.to_string().expose_secret());
        home
    }

    pub fn pusher_name(&self) -> String {
        whoami::hostname().unwrap()
    }

    /// Whether somebody with the key finds the text in any file.
    pub fn holds(&self, text: &str) -> bool {
        self.packs().iter().any(|pack| pack.text.contains(text))
    }

    pub fn session_ids(&self) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(self.items().map(|item| item["session"].as_str().unwrap().to_owned())))
    }

    pub fn has_records(&self) -> bool {
        self.items().any(|item| item["kind"]["piece"]["of"] == "log")
    }

    pub fn has_files(&self) -> bool {
        self.items().any(|item| item["kind"]["piece"]["of"] == "file")
    }

    pub fn backup(&self) -> Files {
        self.files()
    }

    pub fn restore(&self, backup: &Files) {
        self.clear();
        self.add(backup);
    }

    pub fn clear(&self) {
        fs::remove_dir_all(self.path()).unwrap();
        fs::create_dir(self.path()).unwrap();
    }

    pub fn go_offline(&mut self) {
        fs::rename(self.path(), self.beside("unmounted")).unwrap();
    }

    #[cfg(unix)]
    pub fn come_back(&mut self) {
        fs::rename(self.beside("unmounted"), self.path()).unwrap();
    }
}

impl Home {
    pub fn key_file(&self) -> PathBuf {
        self.settings_file().with_file_name("sync.key")
    }
}

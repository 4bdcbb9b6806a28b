//! A stand-in for a sync tool, at its worst. Each machine has its own copy of the folder, and the courier carries
//! files between them: late, out of order, cut short, twice, or under the name of a conflict copy.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use crate::shared_folder::{Files, SharedFolder};
use crate::support::{files, write};

pub struct Courier<'a> {
    /// Its path is where every machine expects the folder. Machines take turns, and each one's copy is put there.
    folder: &'a SharedFolder,
    /// rsync does not, unless it is told to.
    carries_removals: bool,
    /// For each machine, the names that its copy had when the courier last looked or delivered.
    seen: Vec<BTreeSet<PathBuf>>,
    on_the_way: Vec<Parcel>,
    rng: Rng,
}

struct Parcel {
    to: usize,
    name: PathBuf,
    /// None for a removal.
    bytes: Option<Vec<u8>>,
}

impl<'a> Courier<'a> {
    pub fn new(folder: &'a SharedFolder, mut rng: Rng) -> Self {
        fs::remove_dir(folder.path()).unwrap();
        Self { folder, carries_removals: rng.u8(..3) > 0, seen: Vec::new(), on_the_way: Vec::new(), rng }
    }

    /// A new machine, whose copy starts with `start`. All that the others have is sent to it.
    pub fn add_machine(&mut self, start: &Files) {
        let new = self.seen.len();
        fs::create_dir(self.copy_of(new)).unwrap();
        for (name, bytes) in start {
            write(self.copy_of(new).join(name), bytes);
        }
        self.seen.push(start.keys().cloned().collect());
        let is_whole = |name: &Path, bytes: &[u8]| name.to_string_lossy().contains(&blake3::hash(bytes).to_hex()[..32]);
        let underway = self.on_the_way.iter().filter_map(|parcel| Some((parcel.name.clone(), parcel.bytes.clone()?)));
        let mut all = Files::from_iter(underway);
        all.extend((0..new).flat_map(|other| self.files_of(other)).filter(|(name, bytes)| is_whole(name, bytes)));
        self.on_the_way.extend(all.into_iter().map(|(name, bytes)| Parcel { to: new, name, bytes: Some(bytes) }));
    }

    pub fn files_of(&self, machine: usize) -> Files {
        files(&self.copy_of(machine))
    }

    /// Lets a machine work on its copy, and then picks up what it has changed.
    pub fn on_machine<T>(&mut self, machine: usize, work: impl FnOnce() -> T) -> T {
        fs::rename(self.copy_of(machine), self.folder.path()).unwrap();
        let value = work();
        fs::rename(self.folder.path(), self.copy_of(machine)).unwrap();
        self.pick_up(machine);
        value
    }

    /// Lets a machine work while its drive is not mounted, so that the folder is an empty one. What it writes is lost.
    pub fn on_empty_mount_point(&self, work: impl FnOnce()) {
        fs::create_dir(self.folder.path()).unwrap();
        work();
        fs::remove_dir_all(self.folder.path()).unwrap();
    }

    pub fn deliver_some(&mut self) {
        for _ in 0..self.rng.usize(..=self.on_the_way.len()).min(self.rng.usize(..12)) {
            let parcel = self.on_the_way.swap_remove(self.rng.usize(..self.on_the_way.len()));
            let (name, bytes) = match (self.rng.u8(..10), &parcel.bytes) {
                (0, Some(bytes)) => (parcel.name.clone(), &bytes[..self.rng.usize(..bytes.len())]),
                (1, Some(bytes)) => (self.conflict_name(&parcel.name), &bytes[..]),
                (2, Some(bytes)) => (parcel.name.clone(), &bytes[..]),
                _ => {
                    self.deliver(parcel);
                    continue;
                }
            };
            // The parcel itself comes again later.
            self.deliver(Parcel { to: parcel.to, name, bytes: Some(bytes.to_vec()) });
            self.on_the_way.push(parcel);
        }
    }

    /// Returns whether there was anything to deliver.
    pub fn deliver_all(&mut self) -> bool {
        let mut parcels = std::mem::take(&mut self.on_the_way);
        self.rng.shuffle(&mut parcels);
        let has_any = !parcels.is_empty();
        parcels.into_iter().for_each(|parcel| self.deliver(parcel));
        has_any
    }

    fn pick_up(&mut self, from: usize) {
        let now = self.files_of(from);
        let before = std::mem::replace(&mut self.seen[from], now.keys().cloned().collect());
        let added = now.iter().filter(|(name, _)| !before.contains(*name)).map(|(name, bytes)| (name, Some(bytes)));
        let removed = before.iter().filter(|name| self.carries_removals && !now.contains_key(*name));
        for (name, bytes) in Vec::from_iter(added.chain(removed.map(|name| (name, None)))) {
            // A tool does not bother to finish a file that has been removed meanwhile.
            if bytes.is_none() && self.rng.bool() {
                self.on_the_way.retain(|parcel| parcel.name != *name);
            }
            let others = (0..self.seen.len()).filter(|&to| to != from);
            self.on_the_way.extend(others.map(|to| Parcel { to, name: name.clone(), bytes: bytes.cloned() }));
        }
    }

    fn deliver(&mut self, Parcel { to, name, bytes }: Parcel) {
        let path = self.copy_of(to).join(&name);
        match bytes {
            Some(bytes) => {
                write(path, bytes);
                self.seen[to].insert(name);
            }
            None if self.seen[to].remove(&name) => fs::remove_file(path).unwrap(),
            None => {}
        }
    }

    fn conflict_name(&mut self, name: &Path) -> PathBuf {
        let words = [".sync-conflict-20260102-030405-ABCDEFG", " (laptop's conflicted copy 2026-01-02)", " 2"];
        format!("{}{}.age", name.file_stem().unwrap().display(), self.rng.choice(words).unwrap()).into()
    }

    fn copy_of(&self, machine: usize) -> PathBuf {
        self.folder.beside(&format!("copy-{machine}"))
    }
}

//! Scans the folder: which packs have come, which have gone, and whether we have the key for them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind as IoKind;

use super::Folder;
use super::files::{self, PackFile, PackId};
use super::index::Cause;
use super::item::Item;
use super::pack::{self, Contents, Pack, PackReader, Unreadable};
use crate::model::error::{Error, Result};
use crate::model::sync_report::Waiting;

type Arrival = (Pack, Vec<Item>);

impl Folder {
    /// Brings the index up to date. A pack that has gone only takes its items out of the folder. It never removes a
    /// session from a machine, since only a purge in a pack can say that.
    pub fn rescan(&self) -> Result<()> {
        let mut unseen = self.list_files()?;
        let mut present = self.still_there(&mut unseen)?;
        let mut replaced = self.replaced_by(&present);
        unseen.retain(|id, _| !replaced.contains(id));

        let mut arrivals = Vec::new();
        for (id, files) in &unseen {
            (self.check_cancelled)()?;
            arrivals.extend(files.iter().find_map(|file| self.read_if_whole(id, file).transpose()).transpose()?);
        }
        unseen.retain(|id, _| arrivals.iter().all(|(pack, _)| pack.id != *id));
        self.pass_over_plain_packs(&mut arrivals)?;
        replaced.extend(arrivals.iter().flat_map(|(pack, _)| pack.cover.replaces.iter().cloned()));
        arrivals.retain(|(pack, _)| !replaced.contains(&pack.id));
        present.retain(|id| !replaced.contains(id));
        self.partial_files.set(unseen.keys().filter(|id| !replaced.contains(id)).count());

        let gone = Vec::from_iter(self.packs.borrow().keys().filter(|id| !present.contains(id)).cloned());
        if arrivals.is_empty() && gone.is_empty() {
            Ok(())
        } else {
            self.change_index(arrivals, &gone, Cause::Elsewhere)
        }
    }

    /// Reads every file again, and fails if one is not whole.
    pub fn verify(&self) -> Result<()> {
        let ids = Vec::from_iter(self.packs.borrow().keys().cloned());
        ids.iter().try_for_each(|id| self.distrust(id))?;
        self.rescan()?;
        match self.partial_files.get() {
            0 => Ok(()),
            count => Err(self.failure(format_args!("{count} of its files are cut short or damaged"))),
        }
    }

    /// Makes the next scan check the pack's file, even though that seems unchanged.
    pub(super) fn distrust(&self, id: &PackId) -> Result<()> {
        self.readers.borrow_mut().remove(id);
        self.update_pack(id, |pack| pack.file.size = 0)
    }

    /// Counts the files and sessions that have not fully arrived. It is `None` if there are none, as far as we can
    /// tell.
    pub fn waiting(&self) -> Result<Option<Waiting>> {
        let session_count = self.index.value("SELECT count(*) FROM sessions WHERE is_waiting", [])?;
        Ok(Some(Waiting { file_count: self.partial_files.get(), session_count }).filter(|it| *it != Waiting::default()))
    }

    /// Checks that this machine has the folder's key. Otherwise it could add files that the others cannot open, or that
    /// are not encrypted.
    pub(super) fn check_key(&self) -> Result<()> {
        let packs = self.packs.borrow();
        if self.key.is_some() {
            let encrypted = packs.values().find(|pack| pack.is_encrypted).map(|pack| &pack.file.name);
            return match encrypted.map(|name| (name, PackReader::open(&self.path.join(name), self.key.as_ref()))) {
                Some((name, Err(why @ Unreadable::WrongKey))) => Err(self.refusal(name, why)),
                _ => Ok(()),
            };
        }
        if self.was_encrypted()? {
            return Err(self.refusal("", Unreadable::MissingKey));
        }
        if !self.index.value::<bool>("SELECT was_warned FROM machine", [])? {
            tracing::warn!(
                "the folder {} is not encrypted, so whoever can read it can read your sessions; `threadkeep key` makes a key",
                self.path.display()
            );
            self.index.execute("UPDATE machine SET was_warned = 1", [])?;
        }
        Ok(())
    }

    pub(super) fn list_files(&self) -> Result<BTreeMap<PackId, Vec<PackFile>>> {
        files::packs_in(&self.path).map_err(|error| self.failure(format_args!("cannot be read: {error}")))
    }

    /// The packs that any of `packs` replaces.
    pub(super) fn replaced_by(&self, packs: &BTreeSet<PackId>) -> BTreeSet<PackId> {
        let known = self.packs.borrow();
        packs.iter().filter_map(|id| known.get(id)).flat_map(|pack| pack.cover.replaces.iter().cloned()).collect()
    }

    /// The known packs that are still whole. They are taken out of `found`.
    fn still_there(&self, found: &mut BTreeMap<PackId, Vec<PackFile>>) -> Result<BTreeSet<PackId>> {
        let known = Vec::from_iter(self.packs.borrow().values().map(|pack| (pack.id.clone(), pack.file.clone())));
        let mut present = BTreeSet::new();
        for (id, known_file) in known {
            let Some(files) = found.get(&id) else { continue };
            if !files.contains(&known_file) {
                (self.check_cancelled)()?;
                let is_whole = |file: &&PackFile| pack::is_whole(&self.path.join(&file.name), &id).unwrap_or(false);
                let Some(file) = files.iter().find(is_whole) else { continue };
                self.readers.borrow_mut().remove(&id);
                self.update_pack(&id, |pack| pack.file = file.clone())?;
            }
            found.remove(&id);
            present.insert(id);
        }
        Ok(present)
    }

    fn read_if_whole(&self, id: &PackId, file: &PackFile) -> Result<Option<Arrival>> {
        let path = self.path.join(&file.name);
        let read = || -> Result<Arrival, Unreadable> {
            // Opening finds most files that are cut short, without reading them through.
            let opened = PackReader::open(&path, self.key.as_ref());
            let found = opened.and_then(|mut reader| Ok((reader.contents()?, reader.is_encrypted)));
            // Damage can look like another key, or like a newer format.
            if matches!(found, Err(Unreadable::NotWhole)) || !pack::is_whole(&path, id)? {
                return Err(Unreadable::NotWhole);
            }
            let (Contents { cover, items }, is_encrypted) = found?;
            let is_inside = |item: &Item| item.offset.checked_add(item.length).is_some_and(|end| end <= file.size);
            if !items.iter().all(is_inside) || cover.generation > u64::from(u32::MAX) {
                return Err(Unreadable::NotWhole);
            }
            Ok((Pack { id: id.clone(), file: file.clone(), is_encrypted, cover }, items))
        };
        match read() {
            Ok(arrival) => Ok(Some(arrival)),
            Err(Unreadable::NotWhole) => Ok(None),
            Err(Unreadable::Failed(error)) if error.kind() == IoKind::NotFound => Ok(None),
            Err(why) => Err(self.refusal(&file.name, why)),
        }
    }

    /// Anybody who can write to the folder can make a plain pack. So once there are encrypted ones, a new plain one is
    /// not believed. The machine that wrote it has seen it before, and encrypts it as soon as it has the key.
    fn pass_over_plain_packs(&self, arrivals: &mut Vec<Arrival>) -> Result<()> {
        if self.was_encrypted()? || arrivals.iter().any(|(pack, _)| pack.is_encrypted) {
            let plain = Vec::from_iter(arrivals.extract_if(.., |(pack, _)| !pack.is_encrypted));
            let is_replaced = |id: &PackId| arrivals.iter().any(|(pack, _)| pack.cover.replaces.contains(id));
            let count = plain.iter().filter(|(pack, _)| !is_replaced(&pack.id)).count();
            if count > 0 && !self.has_warned_of_plain_packs.replace(true) {
                tracing::warn!(
                    "{count} files in {} are not encrypted, and are passed over; give the key to the machine that wrote them",
                    self.path.display()
                );
            }
        }
        Ok(())
    }

    fn was_encrypted(&self) -> Result<bool> {
        self.index.value("SELECT was_encrypted FROM machine", [])
    }

    fn key_opens_any_file(&self) -> bool {
        let mut files = self.list_files().unwrap_or_default().into_values().flatten();
        files
            .any(|file| PackReader::open(&self.path.join(file.name), self.key.as_ref()).is_ok_and(|it| it.is_encrypted))
    }

    /// Why the file `name` keeps us from using the folder.
    pub(super) fn refusal(&self, name: &str, why: Unreadable) -> Error {
        let key_file = self.key_file.as_ref().map_or("`key_file` in config.toml".into(), |it| it.to_string_lossy());
        self.failure(match why {
            Unreadable::MissingKey => {
                format!("is encrypted, and this machine has no key; copy the other machine's to {key_file}")
            }
            Unreadable::WrongKey if self.key_opens_any_file() => format!(
                "its files have different keys, and {key_file} does not open {name}; give all machines the same key, \
                 and then remove that file, so that its machine pushes again"
            ),
            Unreadable::WrongKey => {
                format!("{name} was encrypted with another key than {key_file}; all machines need the same one")
            }
            Unreadable::NewerFormat => format!("{name} was written by a newer Threadkeep; upgrade this one"),
            Unreadable::NotWhole => format!("{name} is cut short or damaged"),
            Unreadable::Failed(error) => format!("{name} cannot be read: {error}"),
        })
    }
}

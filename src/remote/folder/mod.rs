//! A folder as a remote. The user's own tool moves its files, late and in any order, and nobody can lock it.
//!
//! Each update writes one new file, a *pack*. That holds a new *version* of each session that it changes, and the
//! *pieces* that those add to logs and kept files. A version counts once all its pieces have arrived.
//!
//! Versions that were pushed without knowing of each other are *concurrent*. One of them, the *winner*, counts as the
//! session, and `service::sync` merges the others into it. docs/folder-format.md has the whole design.

mod arrivals;
mod catalog;
mod concurrent_pushes;
mod description;
mod erase;
mod erasures;
mod files;
mod history;
mod index;
mod item;
mod key;
mod pack;
mod pack_writer;
mod pieces;
mod place;
mod reading;
mod snapshot;
mod tidy;
mod update;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::io::{self, ErrorKind as IoKind};
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use concurrent_pushes::ConcurrentPush;
pub use key::KeyFile;
pub use place::Address;

use super::{Purpose, Reading, Remote, Writing};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::masking::Secrets;
use crate::os::paths::with_suffix;
use concurrent_pushes::View;
use erasures::Erasures;
use files::PackId;
use history::History;
use index::{Cause, Index};
use item::Item;
use key::Key;
use pack::{Cover, Pack, PackReader};
use pack_writer::PackWriter;

/// What the names of a folder's index and lock have after the database's name.
pub const INDEX_SUFFIX: &str = "-folder-";

pub struct Folder {
    path: PathBuf,
    key: Option<Key>,
    key_file: Option<PathBuf>,
    /// The id under which this machine writes. Only tidying uses it, so it does no harm if a cloned machine has the
    /// same.
    writer: String,
    index: Index,
    /// The whole packs that were there at the last look, as the index has them.
    packs: RefCell<BTreeMap<PackId, Pack>>,
    /// How many others were cut short or damaged.
    partial_files: Cell<usize>,
    has_warned_of_plain_packs: Cell<bool>,
    view: RefCell<View>,
    // These three are caches.
    histories: RefCell<HashMap<SessionId, Rc<History>>>,
    readers: RefCell<HashMap<PackId, Rc<RefCell<PackReader>>>>,
    project_keys: RefCell<HashMap<Hash, Option<String>>>,
    check_cancelled: Box<dyn Fn() -> Result<()>>,
}

impl Folder {
    pub fn open(address: &Address, purpose: Purpose, check_cancelled: Box<dyn Fn() -> Result<()>>) -> Result<Self> {
        let Address { path, local } = address;
        let name = Hash::of_parts(&[index::LAYOUT.as_bytes(), path.as_os_str().as_encoded_bytes()]).to_string();
        let index_path = with_suffix(&local.database, &format!("{INDEX_SUFFIX}{}", &name[..12]));
        let key = local.key_file.as_ref().map(KeyFile::load).transpose()?.flatten();
        address.prepare(purpose, index_path.exists())?;
        let index = Index::open(&index_path, &check_cancelled)?;
        let folder = Self {
            path: path.clone(),
            key,
            key_file: local.key_file.as_ref().map(|file| file.path.clone()),
            writer: index.value("SELECT writer FROM machine", [])?,
            packs: RefCell::new(index.packs()?.into_iter().map(|pack| (pack.id.clone(), pack)).collect()),
            index,
            partial_files: Cell::default(),
            has_warned_of_plain_packs: Cell::default(),
            view: RefCell::default(),
            histories: RefCell::default(),
            readers: RefCell::default(),
            project_keys: RefCell::default(),
            check_cancelled,
        };
        folder.rescan()?;
        folder.check_key()?;
        Ok(folder)
    }

    /// All that the packs pass on.
    fn all_erasures(&self) -> Erasures {
        Erasures::union(self.packs.borrow().values().map(|pack| &pack.cover.erasures))
    }

    fn history(&self, session: &SessionId) -> Result<Rc<History>> {
        if let Some(history) = self.histories.borrow().get(session) {
            return Ok(Rc::clone(history));
        }
        let mut history = self.index.history(session)?;
        self.view.borrow().apply(session, &mut history);
        let history = Rc::new(history);
        let mut histories = self.histories.borrow_mut();
        if histories.len() >= HISTORIES_KEPT {
            histories.clear();
        }
        histories.insert(session.clone(), Rc::clone(&history));
        Ok(history)
    }

    fn new_pack(&self) -> Result<PackWriter> {
        PackWriter::create(&self.path, &self.writer, self.key.as_ref()).map_err(|error| self.unwritable(error))
    }

    /// The cover for a new pack. It says that the pack holds nothing which the folder's erasures erase.
    fn new_cover(&self) -> Cover {
        Cover { writer: self.writer.clone(), free_of: self.all_erasures().digest(), ..Cover::default() }
    }

    /// Gives the pack its name. The files that it replaces are removed by the next tidying.
    fn publish(&self, writer: PackWriter, cover: Cover) -> Result<()> {
        let replaced = cover.replaces.clone();
        let written = writer.finish(cover).map_err(|error| self.unwritable(error))?;
        self.change_index(vec![written], &replaced, Cause::LocalWrite)
    }

    fn change_index(&self, added: Vec<(Pack, Vec<Item>)>, removed: &[PackId], cause: Cause) -> Result<()> {
        if added.iter().any(|(pack, _)| pack.is_encrypted) {
            self.index.execute("UPDATE machine SET was_encrypted = 1 WHERE NOT was_encrypted", [])?;
        }
        self.index.change(&added, removed, cause)?;
        let mut packs = self.packs.borrow_mut();
        packs.retain(|id, _| !removed.contains(id));
        packs.extend(added.into_iter().map(|(pack, _)| (pack.id.clone(), pack)));
        self.histories.borrow_mut().clear();
        self.readers.borrow_mut().retain(|id, _| packs.contains_key(id));
        Ok(())
    }

    /// Changes what this machine knows of a pack.
    fn update_pack(&self, id: &PackId, change: impl FnOnce(&mut Pack)) -> Result<()> {
        let mut packs = self.packs.borrow_mut();
        let Some(pack) = packs.get_mut(id) else { return Ok(()) };
        change(pack);
        self.index.describe_pack(pack)
    }

    fn unwritable(&self, error: io::Error) -> Error {
        match error.kind() {
            // Another machine has erased something, and with it our unfinished file.
            IoKind::NotFound if self.path.is_dir() => Error::conflict("the folder was tidied meanwhile; try again"),
            _ => self.failure(format_args!("cannot be written: {error}")),
        }
    }

    /// An error after which this remote is of no use.
    fn failure(&self, why: impl Display) -> Error {
        failure(&self.path, why)
    }
}

/// A batch has fewer sessions than this.
const HISTORIES_KEPT: usize = 2_000;

impl Remote for Folder {
    fn with_snapshot(&self, read: Reading<'_>) -> Result<()> {
        read(self)
    }

    fn with_update(&self, _: &[SessionId], known_erasures: usize, write: Writing<'_>) -> Result<()> {
        let erasures = self.all_erasures();
        if erasures.tombstones().count() + erasures.secrets().count() != known_erasures {
            return Err(Error::conflict("something was erased in the folder meanwhile; try again"));
        }
        let update = update::NewPack::begin(self)?;
        write(&update)?;
        update.commit()
    }

    fn erase(&self, bodies: &[(EntryId, Hash)]) -> Result<()> {
        let unsearched = self.erase_everywhere(&Erasures::of_bodies(bodies.iter().cloned()))?;
        erase::warn_of(&unsearched);
        Ok(())
    }

    fn mask_and_list_secrets(&self, secrets: &Secrets) -> Result<Vec<(SessionId, Error)>> {
        self.erase_everywhere(&Erasures::of_secrets(secrets))
    }

    fn as_folder(&self) -> Option<&Folder> {
        Some(self)
    }
}

fn failure(path: &Path, why: impl Display) -> Error {
    Error::new(ErrorKind::Remote, format!("the folder {}: {why}", path.display()))
}

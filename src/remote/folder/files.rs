//! The names of our files in the folder. Any other file there is left alone.

use std::collections::BTreeMap;
use std::fs::{self, DirEntry};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::os::files::sync_folder;

const PREFIX: &str = "tk-";
const ID_DIGITS: usize = 32;
const UNFINISHED_PREFIX: &str = ".tk-";
const UNFINISHED_SUFFIX: &str = ".tmp";
/// No push takes this long, so such an unfinished file is from a machine that was stopped.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// The start of the hash of a pack's file. So two machines never give one name to different files, not even a machine
/// and its clone, and anybody can tell whether a file is whole.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PackId(pub String);

impl PackId {
    pub fn of(hash: blake3::Hash) -> Self {
        Self(hash.to_hex()[..ID_DIGITS].to_owned())
    }

    pub fn file_name(&self, is_encrypted: bool) -> String {
        format!("{PREFIX}{}.{}", self.0, if is_encrypted { "age" } else { "pack" })
    }

    /// A sync tool puts words around the name of a conflict copy, and hides a file that it is still fetching.
    fn in_name(name: &str) -> Option<Self> {
        let digits = name.split_once(PREFIX)?.1.get(..ID_DIGITS)?;
        let is_id = digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        (is_id && !name.starts_with(['.', '~'])).then(|| Self(digits.to_owned()))
    }
}

/// A file that is named as a pack. While all of this stays the same, it is taken to be unchanged.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackFile {
    pub name: String,
    pub size: u64,
    pub modified: Option<SystemTime>,
}

impl PackFile {
    pub fn of(name: String, metadata: &fs::Metadata) -> Self {
        // JSON has no form for a time before the epoch.
        let modified = metadata.modified().ok().filter(|time| *time >= SystemTime::UNIX_EPOCH);
        Self { name, size: metadata.len(), modified }
    }
}

/// All the files of each pack: the one that was written, and any copies of it.
pub fn packs_in(folder: &Path) -> io::Result<BTreeMap<PackId, Vec<PackFile>>> {
    let mut packs = BTreeMap::<_, Vec<_>>::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let Ok(name) = entry.file_name().into_string() else { continue };
        // A file may go at any moment.
        if let Some(id) = PackId::in_name(&name)
            && let Some(metadata) = entry.metadata().ok().filter(fs::Metadata::is_file)
        {
            packs.entry(id).or_default().push(PackFile::of(name, &metadata));
        }
    }
    Ok(packs)
}

pub fn has_packs(folder: &Path) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_str().and_then(PackId::in_name).is_some())
}

/// A hidden file that becomes a pack once it is whole. Without encryption it is for its owner alone.
pub fn unfinished_file(folder: &Path, writer: &str, is_encrypted: bool) -> io::Result<NamedTempFile> {
    let prefix = format!("{UNFINISHED_PREFIX}{writer}-");
    let mut builder = tempfile::Builder::new();
    if is_encrypted {
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    builder.prefix(&prefix).suffix(UNFINISHED_SUFFIX).tempfile_in(folder)
}

/// Whose unfinished files are to go.
pub enum Unfinished<'a> {
    /// Those of this writer, and those that others have abandoned.
    LeftBy(&'a str),
    /// A machine that is writing one finds it gone, and starts again.
    All,
}

pub fn remove_unfinished(folder: &Path, which: Unfinished<'_>) -> io::Result<()> {
    let is_abandoned = |entry: &DirEntry| {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        age.is_some_and(|age| age > ABANDONED_AFTER)
    };
    for entry in fs::read_dir(folder)?.flatten() {
        let name = entry.file_name().into_string().unwrap_or_default();
        if !name.ends_with(UNFINISHED_SUFFIX) {
            continue;
        }
        let Some(owner) = name.strip_prefix(UNFINISHED_PREFIX) else { continue };
        let is_to_go = match which {
            Unfinished::LeftBy(writer) => owner.starts_with(writer) || is_abandoned(&entry),
            Unfinished::All => true,
        };
        if is_to_go {
            remove(&entry.path())?;
        }
    }
    Ok(())
}

/// Removes `file`. It is no error if another machine has removed it already.
pub fn remove(file: &Path) -> io::Result<()> {
    fs::remove_file(file).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Makes a new name last through a power cut. Some network file systems cannot be asked to.
pub fn flush_names(folder: &Path) {
    sync_folder(folder).ok();
}

//! Lists and opens files for an import. All access to an agent's session files goes through this module.
//!
//! A *root* is a folder that is opened by its path, so it may be a link. Everything below a root is opened relative to
//! its parent's handle, one name at a time and without following links. So neither a link nor a rename during the
//! import can lead outside the root.

use std::ffi::OsString;
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, Metadata, OpenOptions};

use crate::formats::input::{Input, unreadable};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::report::Skipped;
use crate::os::paths;

/// Far deeper than any agent nests, and shallow enough for recursion.
const MAX_DEPTH: usize = 64;

/// What an agent adds to the name of a transcript that it has compressed.
pub const COMPRESSED: &str = ".zst";

/// A root, or a folder below one. It holds no open handle, because a search may have thousands of these at once.
#[derive(Clone)]
pub struct Folder {
    root: Arc<Path>,
    /// The names that lead from the root to this folder.
    below: Vec<OsString>,
}

/// A regular file.
#[derive(Clone)]
pub struct DiskFile {
    pub folder: Folder,
    name: OsString,
    size: u64,
    stamp: Option<Hash>,
    /// A hash of the path and the inode. It changes when another file takes this one's place.
    identity: Hash,
}

/// What a folder holds, by name.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<DiskFile>,
    pub folders: Vec<Folder>,
    /// Links, pipes, sockets and devices.
    pub passed_over: Vec<Skipped>,
}

/// What a path that the user named turned out to be.
pub enum FileOrFolder {
    File(DiskFile),
    Folder(Folder),
}

/// Opens `path` as a root. For a file, its folder becomes the root.
pub fn open(path: &Path) -> Result<FileOrFolder> {
    let failed = |error: io::Error| unreadable(&path.to_string_lossy(), error);
    let metadata = path.metadata().map_err(failed)?;
    // A link to a file is resolved, because the side files lie beside the real file.
    let is_link = path.is_symlink() && !metadata.is_dir();
    let path = if is_link { paths::real(path) } else { std::path::absolute(path) }.map_err(failed)?;
    match (path.parent(), path.file_name()) {
        _ if metadata.is_dir() => Ok(FileOrFolder::Folder(Folder::root(&path))),
        (Some(folder), Some(name)) if metadata.is_file() => Ok(FileOrFolder::File(DiskFile::new(
            Folder::root(folder),
            name.to_owned(),
            &Metadata::from_just_metadata(metadata),
        ))),
        _ => Err(failed(io::Error::other("it is neither a regular file nor a folder"))),
    }
}

impl Folder {
    fn root(path: &Path) -> Self {
        Self { root: path.into(), below: Vec::new() }
    }

    pub fn path(&self) -> PathBuf {
        self.below.iter().fold(self.root.to_path_buf(), |path, name| path.join(name))
    }

    pub fn name(&self) -> String {
        self.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Whether the folder has this name. It is faster than [`Self::name`], but always false for a root.
    pub fn is_named(&self, name: &str) -> bool {
        self.below.last().is_some_and(|last_name| last_name == name)
    }

    /// Opens the folder at `relative` as a new root. Returns `None` only if nothing is there.
    pub fn open_following_links(&self, relative: &str) -> Result<Option<Folder>> {
        let path = paths::usual_spelling(&self.path().join(relative));
        match path.metadata() {
            Ok(_) => Ok(Some(Self::root(&path))),
            Err(error) if is_absent(&error) && !path.is_symlink() => Ok(None),
            Err(error) => Err(unreadable(&path.to_string_lossy(), error)),
        }
    }

    /// Opens the folder at `relative`. Returns `None` if it is missing or unreadable, or if a link lies on the way.
    pub fn open_without_links(&self, relative: &str) -> Option<Folder> {
        // An unreadable folder is reported once, by the scan that follows.
        relative.split('/').try_fold(self.clone(), |folder, name| folder.look_up(name).ok()?.folders.pop())
    }

    /// Lists the names that `wanted` accepts.
    pub fn list_where(&self, wanted: impl Fn(&str) -> bool) -> Result<Listing> {
        self.try_list(wanted).map_err(|error| self.unreadable(error))
    }

    /// Looks up one name, without listing the folder. The listing has at most one item.
    pub fn look_up(&self, name: &str) -> Result<Listing> {
        let mut listing = Listing::default();
        match self.handle().map_err(|error| self.unreadable(error))?.symlink_metadata(name) {
            Ok(metadata) => listing.add(self, name.into(), &metadata),
            Err(error) if is_absent(&error) => {}
            Err(error) => return Err(unreadable(&self.path().join(name).to_string_lossy(), error)),
        }
        Ok(listing)
    }

    /// Whether the folder has a regular file of this name.
    pub fn has_file(&self, name: &str) -> bool {
        self.look_up(name).is_ok_and(|found| !found.files.is_empty())
    }

    fn try_list(&self, wanted: impl Fn(&str) -> bool) -> io::Result<Listing> {
        let handle = self.handle()?;
        let mut names = handle.entries()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        names.sort();
        let mut listing = Listing::default();
        for name in names.into_iter().filter(|name| wanted(&name.to_string_lossy())) {
            match handle.symlink_metadata(&name) {
                Ok(metadata) => listing.add(self, name, &metadata),
                // A running agent removes its temporary files.
                Err(error) if is_absent(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(listing)
    }

    fn handle(&self) -> io::Result<Dir> {
        if self.below.len() > MAX_DEPTH {
            return Err(io::Error::other(format!("it lies more than {MAX_DEPTH} folders deep")));
        }
        let root = Dir::open_ambient_dir(&self.root, ambient_authority())?;
        self.below.iter().try_fold(root, |folder, name| folder.open_dir_nofollow(name))
    }

    fn unreadable(&self, error: io::Error) -> Error {
        unreadable(&self.path().to_string_lossy(), error)
    }
}

/// When a file last changed. Returns `None` if that was within the last tick of the file system's clock, because
/// another change could then still get the same time.
fn last_change(metadata: &Metadata) -> Option<Duration> {
    // Unlike the time of modification, no program can set this one back.
    #[cfg(unix)]
    let at = {
        use cap_std::fs::MetadataExt;
        Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?)
    };
    #[cfg(not(unix))]
    let at = metadata.modified().ok()?.into_std().duration_since(UNIX_EPOCH).ok()?;
    let tick = if at.subsec_nanos() == 0 { Duration::from_secs(2) } else { Duration::from_millis(50) };
    let age = UNIX_EPOCH.elapsed().ok()?.checked_sub(at)?;
    (age > tick).then_some(at)
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory | io::ErrorKind::InvalidFilename)
}

impl Listing {
    fn add(&mut self, folder: &Folder, name: OsString, metadata: &Metadata) {
        if metadata.is_file() {
            self.files.push(DiskFile::new(folder.clone(), name, metadata));
        } else if metadata.is_dir() {
            let mut child = folder.clone();
            child.below.push(name);
            self.folders.push(child);
        } else {
            let reason = if metadata.is_symlink() { "a symbolic link is not followed" } else { "not a regular file" };
            let path = folder.path().join(&name).to_string_lossy().into_owned();
            self.passed_over.push(Skipped { path, reason: reason.to_owned() });
        }
    }
}

impl DiskFile {
    fn new(folder: Folder, name: OsString, metadata: &Metadata) -> Self {
        let path = folder.path().join(&name);
        #[cfg(unix)]
        let inode = cap_std::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0_u64;
        let identity = Hash::of_parts(&[path.as_os_str().as_encoded_bytes(), &inode.to_le_bytes()]);
        let size = metadata.len();
        let stamp = last_change(metadata)
            .map(|at| Hash::of_parts(&[&identity.0, &size.to_le_bytes(), &at.as_nanos().to_le_bytes()]));
        Self { folder, name, size, stamp, identity }
    }

    pub fn name(&self) -> String {
        self.name.to_string_lossy().into_owned()
    }

    /// The name without its last extension.
    pub fn stem(&self) -> String {
        Path::new(&self.name).file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join(&self.name)
    }

    /// A hash of the file's identity, size and change time. A file that has only just changed has none.
    pub fn stamp(&self) -> Option<Hash> {
        self.stamp
    }

    /// The file's bytes. A compressed transcript is decompressed, so that it counts as the same source as before.
    pub fn input(&self) -> Input {
        let is_compressed = self.name().strip_suffix(COMPRESSED).is_some_and(|name| name.ends_with(".jsonl"));
        if is_compressed && self.size > 0 { self.bytes().decompressed() } else { self.bytes() }
    }

    /// Opens the file for writing. Only an erasure does that.
    pub fn open_to_change(&self) -> io::Result<std::fs::File> {
        self.open_with(OpenOptions::new().read(true).write(true))
    }

    fn open_with(&self, options: &mut OpenOptions) -> io::Result<std::fs::File> {
        // Without `nonblock`, a pipe swapped in since the listing would hang the open.
        let opened = self.folder.handle()?.open_with(&self.name, options.follow(FollowSymlinks::No).nonblock(true))?;
        if !opened.metadata()?.is_file() {
            return Err(io::Error::other("it is no longer a regular file"));
        }
        Ok(opened.into_std())
    }

    fn bytes(&self) -> Input {
        let file = self.clone();
        Input::new(self.path().to_string_lossy().into_owned(), self.size, move |offset| {
            let mut opened = file.open_with(OpenOptions::new().read(true))?;
            opened.seek(SeekFrom::Start(offset))?;
            Ok(Box::new(opened))
        })
        .marked(self.stamp, Some(self.identity))
    }
}

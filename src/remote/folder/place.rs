//! Where the folder is: making it, and refusing a place that would do harm.

use std::fs;
use std::io::ErrorKind as IoKind;
use std::path::{Path, PathBuf};

use super::{failure, files};
use crate::model::error::Result;
use crate::remote::{LocalFiles, Purpose};

pub struct Address {
    pub(in crate::remote) path: PathBuf,
    pub(in crate::remote) local: LocalFiles,
}

impl Address {
    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Whether it is missing, or has none of our files.
    pub fn is_unused(&self) -> bool {
        !files::has_packs(&self.path)
    }

    /// Sees to it that the folder is there, and holds nothing that has to stay on this machine.
    pub(super) fn prepare(&self, purpose: Purpose, was_used_before: bool) -> Result<()> {
        let path = &self.path;
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => self.check_private_files(),
            Ok(_) => Err(failure(path, "is a file; name a folder")),
            Err(error) if error.kind() == IoKind::NotFound => self.create(purpose, was_used_before),
            Err(error) => Err(failure(path, error)),
        }
    }

    /// Makes the folder, unless it is more likely to be on a drive that is not mounted.
    fn create(&self, purpose: Purpose, was_used_before: bool) -> Result<()> {
        let path = &self.path;
        let is_in_home = std::env::home_dir().is_some_and(|home| path.starts_with(home));
        if was_used_before {
            Err(failure(path, "is not there any more; mount its drive, or make the folder to have it filled again"))
        } else if let Some(link) = path.ancestors().find(|each| each.is_symlink() && !each.exists()) {
            Err(failure(
                path,
                format_args!("is not there, as the link {} leads nowhere; mount its drive", link.display()),
            ))
        } else if purpose == Purpose::Read {
            Err(failure(path, "is not there; the first push or sync makes it"))
        } else if !is_in_home && !path.parent().is_some_and(Path::is_dir) {
            Err(failure(path, "is not there, nor is the folder above it; mount its drive, or make that folder"))
        } else {
            fs::create_dir_all(path).map_err(|error| failure(path, format_args!("cannot be made: {error}")))
        }
    }

    fn check_private_files(&self) -> Result<()> {
        let LocalFiles { database, key_file } = &self.local;
        let why = if self.holds(database) {
            format!("holds the database {}, which a sync tool would damage; keep the two apart", database.display())
        } else if let Some(key) = key_file.as_ref().and_then(|file| self.key_inside(&file.path)) {
            format!("holds the key {}, so it hides nothing; take the key out of it", key.display())
        } else {
            return Ok(());
        };
        Err(failure(&self.path, why))
    }

    /// The key file itself, or a copy that was left in the folder on its way to another machine.
    fn key_inside(&self, key: &Path) -> Option<PathBuf> {
        if self.holds(key) {
            return Some(key.to_owned());
        }
        let copy = self.path.join(key.file_name()?);
        (copy.is_file() && fs::read(&copy).ok()? == fs::read(key).ok()?).then_some(copy)
    }

    fn holds(&self, file: &Path) -> bool {
        matches!((file.canonicalize(), self.path.canonicalize()), (Ok(file), Ok(folder)) if file.starts_with(&folder))
    }
}

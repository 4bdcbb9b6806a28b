//! Writes exported files so that each is whole or absent, even after a crash.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use super::scratch::Scratch;
use crate::model::error::{Advice, Error, Result};
use crate::model::limits;
use crate::os::files::sync_folder;

/// A file that is complete on disk, but not yet under its name. Dropping it leaves nothing behind.
pub struct PendingFile {
    temporary: TempPath,
    path: PathBuf,
    scratch: Arc<Scratch>,
}

impl PendingFile {
    /// Writes the file beside `path`, readable by its owner alone.
    pub fn write(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Self> {
        Self::write_among(&[], path, write)
    }

    /// Like [`Self::write`], for one of many files. It shares a scratch folder with `others` if it can, because each
    /// scratch folder keeps a file open.
    pub fn write_among(others: &[Self], path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Self> {
        Self::fill_among(others, path, |empty| {
            let failed = |error: io::Error| unwritable(path, error);
            let mut file = BufWriter::with_capacity(256 << 10, File::create(empty).map_err(failed)?);
            write(&mut file)?;
            file.flush().map_err(failed)
        })
    }

    /// Like [`Self::write`], for a writer that opens the file itself. `fill` is given the path of an empty file.
    pub fn fill(path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<Self> {
        Self::fill_among(&[], path, fill)
    }

    fn fill_among(others: &[Self], path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<Self> {
        let failed = |error: io::Error| unwritable(path, error);
        let path = std::path::absolute(path).map_err(failed)?;
        let folder = match path.parent() {
            Some(folder) if !path.is_dir() => folder,
            _ => return Err(unwritable(&path, "it is a folder")),
        };
        std::fs::create_dir_all(folder).map_err(failed)?;
        let scratch = match others.iter().rfind(|other| other.path.parent() == Some(folder)) {
            Some(neighbour) => Arc::clone(&neighbour.scratch),
            None => Arc::new(Scratch::inside(folder).map_err(failed)?),
        };
        // Unlike the standard library, `tempfile` can use a long path on Windows only in its canonical form.
        let canonical = scratch.path().canonicalize().map_err(failed)?;
        let temporary = tempfile::Builder::new().suffix(".tmp").tempfile_in(canonical);
        let (file, temporary) = temporary.map_err(failed)?.into_parts();
        fill(&temporary)?;
        file.sync_all().map_err(failed)?;
        Ok(Self { temporary, path, scratch })
    }

    /// Renames the file to its final path, and returns that path.
    pub fn commit(self, overwrite: bool) -> Result<PathBuf> {
        let Self { temporary, path, scratch: _scratch } = self;
        let named = if overwrite { replace(&path, temporary) } else { add(&path, temporary) };
        named.map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => already_exists_error(&path),
            _ => unwritable(&path, error),
        })?;
        if let Some(folder) = path.parent() {
            sync_folder(folder).map_err(|error| unwritable(&path, error))?;
        }
        Ok(path)
    }
}

/// On Windows, `persist` cannot replace a file that an agent has open, and the standard library can.
fn replace(path: &Path, temporary: TempPath) -> io::Result<()> {
    std::fs::rename(temporary.keep()?, path)
}

fn add(path: &Path, temporary: TempPath) -> io::Result<()> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
    Ok(temporary.persist_noclobber(folder.canonicalize()?.join(name))?)
}

/// Fails if something is at `path`, before any work is spent on it.
pub fn refuse_existing(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() { Err(already_exists_error(path)) } else { Ok(()) }
}

fn already_exists_error(path: &Path) -> Error {
    if path.is_dir() {
        return Error::export(format!("{} is a folder; name a file in it", path.display()));
    }
    Error::export(format!("{} exists", path.display())).advising(Advice::Overwrite)
}

pub fn unwritable(path: &Path, cause: impl Display) -> Error {
    Error::export(format!("cannot write {}: {cause}", path.display()))
}

/// Collects what `write` writes as a string, for an export that is returned in the reply.
pub fn inline(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<String> {
    struct Bounded(Vec<u8>);

    impl Write for Bounded {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if self.0.len() + bytes.len() > limits::INLINE_BYTES {
                return Err(io::Error::other(Error::too_large("an inline export is limited to 31 MiB; give a `path`")));
            }
            self.0.write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut file = Bounded(Vec::new());
    write(&mut file)?;
    String::from_utf8(file.0).map_err(Error::export)
}

/// Describes a failure of the writer that [`PendingFile::write`] or [`inline`] handed out.
pub fn write_failed(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| Error::export(format!("cannot write the export: {error}")))
}

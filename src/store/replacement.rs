//! Giving a damaged database new contents while other processes have it open.
//!
//! Renaming a new file into its place would leave them writing to the old one. SQLite's backup API writes through the
//! database's own locks and journal, so they see the change as one transaction.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use rusqlite::backup::{Backup, StepResult};

use super::files::{self, create_private};
use super::salvage::{PAGE_BYTES, read_at};
use super::{Store, open};
use crate::model::error::{Error, Result};
use crate::os::paths::{self, with_suffix};

const KEPT: &str = ".damaged-";

impl Store {
    /// Copies the database at `path` aside, lets `fill` fill this store from that copy, and puts the result in its place.
    ///
    /// Nobody else writes meanwhile, so no acknowledged write is left behind. It returns where the copy is.
    pub fn replace<T>(&self, path: &Path, fill: impl FnOnce(&Path) -> Result<T>) -> Result<(PathBuf, T)> {
        create_private(path).map_err(Error::storage)?;
        let path = &paths::real(path).map_err(Error::storage)?;
        if Self::is_emptied(path) {
            // One page of zeros keeps SQLite from taking the file for a new one.
            let mut file = File::options().append(true).open(path).map_err(Error::storage)?;
            file.write_all(&[0; PAGE_BYTES]).map_err(Error::storage)?;
        }
        let staging = files::lock_file(path, "-staging").map_err(Error::storage)?;
        staging.lock().map_err(Error::storage)?;
        let mut damaged = open::connect_to_overwrite(path)?;
        let overwriting = Backup::new(&self.db, &mut damaged)?;
        let still_in_use = || Error::storage("another process does not release the database; try again");
        // A step of no pages takes the write lock, and keeps it.
        if overwriting.step(0)? != StepResult::More {
            return Err(still_in_use());
        }

        let kept = with_suffix(path, &format!("{KEPT}{}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ")));
        let filled =
            copy_aside(path, &kept).map_err(|error| Error::storage(format!("cannot keep the damaged file: {error}")));
        let replaced = filled.and_then(|()| fill(&kept)).and_then(|value| match overwriting.step(-1)? {
            StepResult::Done => Ok(value),
            _ => Err(still_in_use()),
        });
        if replaced.is_err() {
            std::fs::remove_file(&kept).and_then(|()| std::fs::remove_file(with_suffix(&kept, "-wal"))).ok();
        }
        Ok((kept, replaced?))
    }

    /// Whether the file was removed or cut to nothing while it was in use. SQLite would take it for a new one, and delete its WAL.
    pub fn is_emptied(path: &Path) -> bool {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        !path.metadata().is_ok_and(|file| file.len() > 0) && with_suffix(&path, "-wal").exists()
    }

    /// Fails if the file cannot be written. It looks only at the permissions, and a file that is not there yet passes.
    pub fn check_writable(path: &Path) -> Result<()> {
        let opened = if path.exists() { open::check_writable(path) } else { Ok(()) };
        opened.map_err(|error| error.context(format_args!("cannot open {}", path.display())))
    }

    /// The copies of this database that restores have kept.
    pub fn damaged_copies(&self) -> Vec<PathBuf> {
        files::siblings(&self.path, |suffix| suffix.starts_with(KEPT) && suffix.ends_with('Z'))
    }
}

fn copy_aside(database: &Path, kept: &Path) -> io::Result<()> {
    // Closing any handle on the database would drop all of this process's locks on it, so this one stays open.
    copy_what_is_readable(Box::leak(Box::new(File::open(database)?)), kept)?;
    match File::open(with_suffix(database, "-wal")) {
        Ok(wal) if wal.metadata()?.len() > 0 => copy_what_is_readable(&wal, &with_suffix(kept, "-wal")),
        _ => Ok(()),
    }
}

/// A sector that the disk cannot read becomes zeros.
fn copy_what_is_readable(file: &File, to: &Path) -> io::Result<()> {
    create_private(to)?;
    let (length, mut copy) = (file.metadata()?.len(), BufWriter::new(File::create(to)?));
    for offset in (0..length).step_by(PAGE_BYTES) {
        let wanted = (length - offset).min(PAGE_BYTES as u64) as usize;
        let mut page = read_at(file, offset, wanted);
        page.resize(wanted, 0);
        copy.write_all(&page)?;
    }
    copy.into_inner()?.sync_all()
}

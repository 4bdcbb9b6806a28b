//! Reads and replaces a file of the user's, which stays the same kind of file.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::formats::output::{PendingFile, unwritable};
use crate::os::paths;

/// None if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    match path.metadata() {
        Ok(found) => ensure!(found.is_file(), "it is not a regular file"),
        Err(error) if error.kind() != ErrorKind::NotFound => bail!("it cannot be read: {error}"),
        Err(_) if path.is_symlink() => bail!("it is a link that leads nowhere"),
        Err(_) => return Ok(None),
    }
    let bytes = std::fs::read(path).context("it cannot be read")?;
    String::from_utf8(bytes).map(Some).map_err(|_| anyhow!("it is not UTF-8"))
}

/// Replacing a file needs only a writable folder, but a file that is marked read-only is meant to stay.
pub fn check_writable(path: &Path) -> Result<()> {
    ensure!(!path.metadata().is_ok_and(|found| found.permissions().readonly()), "it is read-only");
    Ok(())
}

/// Replaces the file whole or not at all. A link stays a link, and the file keeps its owner and permissions.
pub fn write(path: &Path, text: &str) -> Result<()> {
    let target = paths::real(path).unwrap_or_else(|_| path.to_owned());
    let fill = |new: &Path| -> io::Result<()> {
        std::fs::write(new, text)?;
        let Ok(old) = target.metadata() else { return Ok(()) };
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, chown};
            // Only root may give a file away.
            chown(new, Some(old.uid()), Some(old.gid())).ok();
        }
        std::fs::set_permissions(new, old.permissions())
    };
    PendingFile::fill(&target, |new| fill(new).map_err(|error| unwritable(&target, error)))?.commit(true)?;
    Ok(())
}

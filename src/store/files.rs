//! The files that go with a database.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use crate::os::paths::{self, with_suffix};

/// Where a database with this schema `version` is copied to before it is upgraded.
pub fn copy_before_upgrade(database: &Path, version: usize) -> PathBuf {
    with_suffix(database, &format!(".v{version}.backup"))
}

/// Opens a lock file beside the database. On NFS, only a file that is open for writing can be locked exclusively.
pub fn lock_file(database: &Path, suffix: &str) -> io::Result<File> {
    let path = with_suffix(&database.canonicalize()?, suffix);
    create_private(&path)?;
    File::options().read(true).write(true).open(path)
}

/// Creates `path` and its folders for the owner alone, unless it exists.
///
/// An existing file is not opened: closing it would drop this process's POSIX locks on it.
pub fn create_private(path: &Path) -> io::Result<()> {
    let (mut folders, mut file) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    if let Some(folder) = path.parent() {
        folders.recursive(true).create(folder)?;
    }
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// The files beside `database` whose names are its own with a suffix that `is_wanted`, in order.
pub fn siblings(database: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let Ok(database) = paths::real(database) else { return Vec::new() };
    let has_suffix = |path: &PathBuf| {
        let suffix = path.as_os_str().as_encoded_bytes().strip_prefix(database.as_os_str().as_encoded_bytes());
        suffix.and_then(|suffix| str::from_utf8(suffix).ok()).is_some_and(&is_wanted)
    };
    files_in(database.parent().unwrap_or(&database)).into_iter().filter(has_suffix).collect()
}

/// In order. A folder that cannot be read has none.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path()).collect();
    files.sort();
    files
}

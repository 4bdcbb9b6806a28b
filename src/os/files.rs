//! File operations that the standard library lacks.

use std::fs::File;
use std::io;
use std::path::Path;

/// Makes the names in `folder` survive a power cut. Call it after giving a finished file its name.
///
/// It does nothing on Windows, which cannot open a folder for that.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(windows) {
        return Ok(());
    }
    File::open(folder)?.sync_all()
}

//! An input as many files, since a session may have subagents, sidecars and ancestors.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path};

use tempfile::TempDir;

/// Writes `bytes` to a scratch folder. A line `==> path <==`, as `head -v` prints it, starts the next file.
pub fn unpack(bytes: &[u8]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut file = None;
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        match (path_in(line), &mut file) {
            (Some(path), _) => file = create(&folder.path().join(path)),
            (None, Some(file)) => file.write_all(line).unwrap(),
            (None, None) => {}
        }
    }
    folder
}

/// Only a path that stays below the folder counts.
fn path_in(line: &[u8]) -> Option<&Path> {
    let path = Path::new(str::from_utf8(line.strip_prefix(b"==> ")?.strip_suffix(b" <==\n")?).ok()?);
    path.components().all(|part| matches!(part, Component::Normal(_))).then_some(path)
}

/// None for a name that the file system refuses.
fn create(path: &Path) -> Option<File> {
    fs::create_dir_all(path.parent()?).and_then(|()| File::create(path)).ok()
}

//! Finds a git repository's settings without running git, which may be missing and would be slow.

use std::path::Path;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Returns the top folder of the clone or worktree that `folder` is in.
pub fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}

/// Reads the file `config` of the repository at `top`.
pub fn config(top: &Path) -> Option<String> {
    let mut git_folder = top.join(".git");
    // In a worktree or a submodule, `.git` is a file that names the folder.
    if let Some(pointer) = read_small_file(&git_folder) {
        git_folder = top.join(pointer.strip_prefix("gitdir:")?.trim());
    }
    // A worktree shares the settings of its clone.
    if let Some(shared) = read_small_file(&git_folder.join("commondir")) {
        git_folder.push(shared.trim());
    }
    read_small_file(&git_folder.join("config"))
}

/// Reads only a plain file, since reading a pipe or a device could block for ever.
fn read_small_file(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return None;
    }
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}

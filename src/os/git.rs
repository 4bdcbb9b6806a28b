//! Finds a git repository's settings without running git, which may be missing and would be slow.

use std::path::Path;

const LARGEST_FILE: u64 = 1 << 20;

/// The top of the clone or worktree that `folder` is in.
pub fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}

/// The text of the file `config` of the repository at `top`.
pub fn config(top: &Path) -> Option<String> {
    let mut git_folder = top.join(".git");
    // In a worktree or a submodule, `.git` is a file that names the folder.
    if let Some(pointer) = text_of(&git_folder) {
        git_folder = top.join(pointer.strip_prefix("gitdir:")?.trim());
    }
    // A worktree shares the settings of its clone.
    if let Some(shared) = text_of(&git_folder.join("commondir")) {
        git_folder.push(shared.trim());
    }
    text_of(&git_folder.join("config"))
}

/// Reading anything but a plain file could wait for ever.
fn text_of(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}

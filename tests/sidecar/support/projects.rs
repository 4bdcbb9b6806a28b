//! Projects' folders in a scratch home.

use super::{Home, write};

impl Home {
    /// Makes a folder, and gives its path.
    pub fn folder(&self, relative: &str) -> String {
        std::fs::create_dir_all(self.path(relative)).unwrap();
        self.path(relative).to_str().unwrap().to_owned()
    }

    /// Makes a folder that looks like a git clone of `url`.
    pub fn clone_of(&self, url: &str, relative: &str) -> String {
        write(
            self.path(relative).join(".git/config"),
            format!("[core]\n\tbare = false\n[remote \"origin\"]\n\turl = {url}\n"),
        );
        self.folder(relative)
    }
}

//! Where an agent keeps its sessions, which its own environment variable can change.

use std::path::{Path, PathBuf};

use crate::model::error::{Error, Result};

/// In a session folder `root/*/name`, each folder in the root has sessions in `name` alone.
pub(super) const ANY_FOLDER: &str = "/*/";

/// An agent's places. All paths are relative to a home folder.
#[derive(Default)]
pub struct Layout {
    pub session_folders: &'static [&'static str],
    /// SQLite files. Nothing beside them is opened.
    pub databases: &'static [&'static str],
    /// An environment variable, and the folder that it moves. If that is empty, the variable names another home.
    pub moved_by: Option<(&'static str, &'static str)>,
    /// Whether a transcript's sidecars lie in a folder named after it.
    pub has_sidecar_folders: bool,
    /// JSON Lines files that all of its sessions share. Lines are only ever added to them.
    pub shared_files: &'static [&'static str],
    /// For an agent that takes sessions in with a command of its own: the folder that an export puts them
    /// in, and a tidier one for a home that is in use.
    pub inbox: Option<(&'static str, &'static str)>,
}

impl Layout {
    /// The agent's home, as this process's environment has it.
    pub fn home(&self) -> Result<AgentHome> {
        let user = std::env::home_dir().ok_or_else(|| Error::not_found("there is no home folder; set HOME"))?;
        let mut home = AgentHome::at(user.clone());
        if let Some((variable, moved)) = self.moved_by
            && let Some(named) = std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
        {
            let named = named.strip_prefix("~").map_or(named.clone(), |below| user.join(below));
            let named = std::path::absolute(named).map_err(|error| Error::not_found(format!("{variable}: {error}")))?;
            if moved.is_empty() { home.root = named } else { home.moved.push((moved, named)) }
        }
        let inbox = self.inbox.map(|(plain, tidy)| (plain, home.locate(tidy)));
        home.moved.extend(inbox);
        Ok(home)
    }

    /// The folders and databases that hold its sessions on this machine, if it has any.
    pub fn places(&self) -> Result<Vec<PathBuf>> {
        let home = self.home()?;
        Ok(self.roots().chain(self.databases.iter().copied()).map(|place| home.locate(place)).collect())
    }

    /// The session folders, each up to any `*`.
    pub(super) fn roots(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.session_folders.iter().map(|folder| folder.split_once(ANY_FOLDER).map_or(*folder, |(root, _)| root))
    }
}

/// A home folder, parts of which may lie elsewhere.
#[derive(Clone)]
pub struct AgentHome {
    root: PathBuf,
    moved: Vec<(&'static str, PathBuf)>,
}

impl AgentHome {
    pub fn at(root: PathBuf) -> Self {
        Self { root, moved: Vec::new() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn locate(&self, below_home: &str) -> PathBuf {
        let moved =
            self.moved.iter().find_map(|(from, to)| Some(to.join(Path::new(below_home).strip_prefix(from).ok()?)));
        moved.unwrap_or_else(|| self.root.join(below_home))
    }
}

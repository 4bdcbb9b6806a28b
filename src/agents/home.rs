//! Where an agent keeps its sessions, which its own environment variable can change.

use crate::model::json::Json;
use std::path::{Path, PathBuf};

use crate::model::error::{Error, Result};
use crate::os::paths;

/// In a session folder `root/*/name`, each folder in the root has sessions in `name` alone.
pub(super) const ANY_FOLDER: &str = "/*/";

/// An agent's places. All paths are relative to a home folder.
#[derive(Default)]
pub struct Layout {
    pub session_folders: &'static [&'static str],
    /// SQLite files. Nothing beside them is opened. A `*` in a file's name stands for any text.
    pub databases: &'static [&'static str],
    /// An environment variable, and the folder that it moves. If that is empty, the variable names another home.
    pub moved_by: Option<(&'static str, &'static str)>,
    /// Applies any further variable or setting of the agent's that says where sessions are.
    pub follow_settings: Option<fn(&mut AgentHome)>,
    /// Names of files and folders among its sessions that are known to be none. Any other is worth a warning.
    /// A `*` stands for any text.
    pub other_files: &'static [&'static str],
    /// Whether a transcript's sidecars lie in a folder named after it.
    pub has_sidecar_folders: bool,
    /// Whether its places hold an editor's other state too. An erasure then searches only the sessions there, and never
    /// writes to a database.
    pub is_among_editor_state: bool,
    /// JSON Lines files that all of its sessions share. Lines are only ever added to them.
    pub shared_files: &'static [&'static str],
    /// Other files and folders with text from conversations, such as a history of prompts. An erasure searches them too.
    /// A `*` in the last name stands for any text.
    pub other_conversation_files: &'static [&'static str],
    /// For an agent that takes sessions in with a command of its own: the folder that an export puts them
    /// in, and a tidier one for a home that is in use.
    pub inbox: Option<(&'static str, &'static str)>,
}

/// A folder or a database that may hold sessions.
#[derive(Clone, PartialEq, Eq)]
pub struct Place {
    pub path: PathBuf,
    pub is_database: bool,
}

impl Layout {
    /// The agent's home, as this process's environment has it.
    pub fn home(&self) -> Result<AgentHome> {
        let user = std::env::home_dir().ok_or_else(|| Error::not_found("there is no home folder; set HOME"))?;
        let mut home = AgentHome::at(user);
        if let Some((variable, moved)) = self.moved_by
            && let Some(named) = std::env::var_os(variable).filter(|value| !value.is_empty())
        {
            let named = std::path::absolute(home.expand(named));
            let named = named.map_err(|error| Error::not_found(format!("{variable}: {error}")))?;
            if moved.is_empty() { home.root = named } else { home.moved.push((moved, named)) }
        }
        let inbox = self.inbox.map(|(plain, tidy)| (plain, home.locate(tidy)));
        home.moved.extend(inbox);
        if let Some(follow_settings) = self.follow_settings {
            follow_settings(&mut home);
        }
        Ok(home)
    }

    /// Where it keeps sessions on this machine, if it has any. The places that its settings name come first, and then
    /// its databases, which may have in full what a folder has abridged.
    pub fn places(&self) -> Result<Vec<Place>> {
        let home = self.home()?;
        let folders = self.roots().map(|root| Place { path: home.locate(root), is_database: false });
        let databases = self.databases.iter().flat_map(|pattern| {
            // No link in a session folder is followed. The search of that folder reports it.
            let is_among_sessions = self.separate_databases().all(|separate| separate != *pattern);
            let files = matching_files(&home.locate(pattern));
            files.into_iter().filter(move |path| !(is_among_sessions && path.is_symlink()))
        });
        let mut places = home.named_places.clone();
        for place in databases.map(|path| Place { path, is_database: true }).chain(folders) {
            if !places.contains(&place) {
                places.push(place);
            }
        }
        Ok(places)
    }

    /// The paths of [`Self::places`].
    pub fn paths(&self) -> Result<Vec<PathBuf>> {
        Ok(self.places()?.into_iter().map(|place| place.path).collect())
    }

    /// Its usual places for sessions, and all else that has text from them.
    pub(super) fn conversation_paths(&self) -> Result<Vec<PathBuf>> {
        let home = self.home()?;
        // A setting can put sessions into a folder that has other uses.
        let is_own = |root: &&str| home.flattened.as_ref().is_none_or(|(usual, _)| usual != root);
        let others = self
            .shared_files
            .iter()
            .chain(self.other_conversation_files)
            .copied()
            .chain(self.inbox.map(|(inbox, _)| inbox));
        Ok(self
            .roots()
            .filter(is_own)
            .chain(others)
            .flat_map(|pattern| matching_files(&home.locate(pattern)))
            .collect())
    }

    /// The databases that a search of its session folders does not come across.
    pub(super) fn separate_databases(&self) -> impl Iterator<Item = &'static str> + use<> {
        let folders = self.session_folders;
        let is_among_sessions = move |place: &str| place.rsplit_once('/').is_some_and(|(up, _)| folders.contains(&up));
        self.databases.iter().copied().filter(move |place| !is_among_sessions(place))
    }

    /// Whether SQLite keeps a file of this name beside one of its databases.
    pub(super) fn is_part_of_database(&self, name: &str) -> bool {
        let database = ["-wal", "-shm", "-journal"].iter().find_map(|suffix| name.strip_suffix(suffix));
        database.is_some_and(|database| self.databases.iter().any(|place| fits(last_names(place, 1), database)))
    }

    /// The session folders, each up to any `*`.
    pub(super) fn roots(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.session_folders.iter().map(|folder| folder.split_once(ANY_FOLDER).map_or(*folder, |(root, _)| root))
    }
}

/// The end of `place` that has `count` names, which is at least one.
pub(super) fn last_names(place: &str, count: usize) -> &str {
    place.rmatch_indices('/').nth(count - 1).map_or(place, |(at, _)| &place[at + 1..])
}

/// Whether `name` fits `pattern`, which may have one `*`.
pub(super) fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    }
}

/// The file that `pattern` names without its `*`, be it there or not, and then the others that fit it.
fn matching_files(pattern: &Path) -> Vec<PathBuf> {
    let name = pattern.file_name().unwrap_or_default().to_string_lossy();
    let beside = pattern.parent().filter(|_| name.contains('*')).and_then(|folder| folder.read_dir().ok());
    let found = beside.into_iter().flatten().flatten().filter(|file| fits(&name, &file.file_name().to_string_lossy()));
    let mut paths: Vec<_> = found.map(|file| file.path()).collect();
    paths.sort();
    paths.insert(0, pattern.with_file_name(name.replace('*', "")));
    paths
}

/// A home folder, parts of which may lie elsewhere.
#[derive(Clone)]
pub struct AgentHome {
    root: PathBuf,
    moved: Vec<(&'static str, PathBuf)>,
    /// A session folder, and the one that takes its files in its place, without their project folders.
    flattened: Option<(&'static str, PathBuf)>,
    named_places: Vec<Place>,
}

impl AgentHome {
    pub fn at(root: PathBuf) -> Self {
        Self { root, moved: Vec::new(), flattened: None, named_places: Vec::new() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// `path` with the home folder in place of a leading `~`.
    pub fn expand(&self, path: impl Into<PathBuf>) -> PathBuf {
        let path = path.into();
        path.strip_prefix("~").map_or(path.clone(), |below| paths::usual_spelling(&self.root.join(below)))
    }

    /// New sessions go straight into `folder`, and not below `usual`. Those that are there are still found.
    pub fn keep_sessions_in(&mut self, usual: &'static str, folder: PathBuf) {
        self.named_places.push(Place { path: folder.clone(), is_database: false });
        self.flattened = Some((usual, folder));
    }

    /// It overrides an earlier move of a folder above `usual`.
    pub fn move_folder(&mut self, usual: &'static str, folder: PathBuf) {
        self.moved.push((usual, folder));
    }

    pub fn is_moved(&self, usual: &str) -> bool {
        self.moved.iter().any(|(moved, _)| *moved == usual)
    }

    /// The text of one of the agent's settings files. It is empty if the file cannot be read, which is the agent's
    /// business to report.
    pub fn settings_text(&self, below_home: &str) -> String {
        let path = Some(self.locate(below_home)).filter(|path| path.is_file());
        path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default()
    }

    /// The same for a JSON file.
    pub fn settings(&self, below_home: &str) -> Json {
        Json::parse(self.settings_text(below_home).trim_start_matches('\u{feff}')).unwrap_or_else(|_| Json::null())
    }

    /// A `*` in the file's name stands for any text.
    pub fn has_file(&self, pattern: &str) -> bool {
        matching_files(&self.locate(pattern)).iter().any(|path| path.is_file())
    }

    pub fn add_database(&mut self, path: PathBuf) {
        self.named_places.push(Place { path, is_database: true });
    }

    pub fn locate(&self, below_home: &str) -> PathBuf {
        let below = |from: &str| Path::new(below_home).strip_prefix(from).ok();
        let flattened = self.flattened.as_ref().and_then(|(from, to)| Some(to.join(below(from)?.file_name()?)));
        let moved = || self.moved.iter().rev().find_map(|(from, to)| Some(to.join(below(from)?)));
        paths::usual_spelling(&flattened.or_else(moved).unwrap_or_else(|| self.root.join(below_home)))
    }
}

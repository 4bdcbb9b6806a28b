//! Where an agent keeps its files. A [`Layout`] gives the usual paths below a home folder. An [`AgentHome`] gives the
//! real ones on this machine, which the agent's environment variables and settings can move.

use std::path::{Path, PathBuf};

use crate::model::error::{Error, Result};
use crate::model::json::Json;
use crate::os::paths;

/// Stands for each project's folder in [`Layout::session_folders`].
pub(super) const ANY_FOLDER: &str = "/*/";

/// Where an agent usually keeps its files. All paths are relative to a home folder.
#[derive(Default)]
pub struct Layout {
    /// The folders to search for sessions. With `root/*/name`, only `name` is searched in each folder of `root`.
    pub session_folders: &'static [&'static str],
    /// The SQLite files with sessions. The files beside them are not opened. A `*` in a name stands for any text.
    pub databases: &'static [&'static str],
    /// An environment variable, and the folder that it moves, as in `("CODEX_HOME", ".codex")`. If the folder is `""`,
    /// the variable moves the whole home.
    pub moved_by: Option<(&'static str, &'static str)>,
    /// Applies the agent's other variables and settings that move its sessions, if `moved_by` is not enough.
    pub follow_settings: Option<fn(&mut AgentHome)>,
    /// The names of files and folders that lie among the sessions, but are known not to be sessions. Any other unread
    /// file there causes a warning. A `*` stands for any text.
    pub other_files: &'static [&'static str],
    /// Whether a transcript's side files lie in a folder that is named after it.
    pub has_side_file_folders: bool,
    /// Whether the sessions lie among an editor's other data. An erasure then searches only the sessions, and never
    /// writes to the editor's database.
    pub is_among_editor_state: bool,
    /// JSON Lines files that all sessions share, such as an index of titles. An export only ever adds lines to them.
    pub shared_files: &'static [&'static str],
    /// Other files and folders with text from conversations, such as a history of prompts. An erasure searches them
    /// too. A `*` in the last name stands for any text.
    pub other_conversation_files: &'static [&'static str],
    /// For an agent that imports files with a command of its own: the folders where we leave such files. The first is
    /// used in an export's folder, and the second in the user's real home.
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
            let folder = std::path::absolute(home.expand(named))
                .map_err(|error| Error::not_found(format!("{variable}: {error}")))?;
            if moved.is_empty() {
                home.root = folder;
            } else {
                home.move_folder(moved, folder);
            }
        }
        if let Some((in_export, in_real_home)) = self.inbox {
            home.move_folder(in_export, home.locate(in_real_home));
        }
        if let Some(follow_settings) = self.follow_settings {
            follow_settings(&mut home);
        }
        Ok(home)
    }

    /// Where the agent keeps sessions on this machine. The places that its settings name come first. Databases come
    /// before folders, because a database may have the full copy of a session that a folder has abridged.
    pub fn places(&self) -> Result<Vec<Place>> {
        let home = self.home()?;
        let mut usual_places = Vec::new();
        for pattern in self.databases {
            let is_in_session_folder = self.separate_databases().all(|separate| separate != *pattern);
            for path in matching_files(&home.locate(pattern)) {
                // No link in a session folder is followed. The search of that folder reports it.
                if !(is_in_session_folder && path.is_symlink()) {
                    usual_places.push(Place { path, is_database: true });
                }
            }
        }
        usual_places.extend(self.roots().map(|root| Place { path: home.locate(root), is_database: false }));

        let mut places = home.named_places.clone();
        for place in usual_places {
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

    /// The files and folders that hold nothing but conversations, and which an erasure may therefore search whole.
    pub(super) fn conversation_paths(&self) -> Result<Vec<PathBuf>> {
        let home = self.home()?;
        let mut patterns: Vec<_> = self.roots().collect();
        if let Some((replaced_root, _)) = &home.flattened {
            // The folder that a setting names in its place may have other uses.
            patterns.retain(|root| root != replaced_root);
        }
        patterns.extend(self.shared_files);
        patterns.extend(self.other_conversation_files);
        patterns.extend(self.inbox.map(|(inbox, _)| inbox));
        Ok(patterns.into_iter().flat_map(|pattern| matching_files(&home.locate(pattern))).collect())
    }

    /// The databases that do not lie in one of the session folders.
    pub(super) fn separate_databases(&self) -> impl Iterator<Item = &'static str> + use<> {
        let folders = self.session_folders;
        let is_among_sessions = move |place: &str| place.rsplit_once('/').is_some_and(|(up, _)| folders.contains(&up));
        self.databases.iter().copied().filter(move |place| !is_among_sessions(place))
    }

    /// Whether `name` is that of a log or journal which SQLite keeps beside one of the agent's databases.
    pub(super) fn is_part_of_database(&self, name: &str) -> bool {
        let database = ["-wal", "-shm", "-journal"].iter().find_map(|suffix| name.strip_suffix(suffix));
        database
            .is_some_and(|database| self.databases.iter().any(|place| matches_pattern(last_names(place, 1), database)))
    }

    /// The session folders, each up to any `*`.
    pub(super) fn roots(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.session_folders.iter().map(|folder| folder.split_once(ANY_FOLDER).map_or(*folder, |(root, _)| root))
    }
}

/// The last `count` names of a path: `last_names("a/b/c", 2)` is `b/c`. `count` must be at least one.
pub(super) fn last_names(place: &str, count: usize) -> &str {
    place.rmatch_indices('/').nth(count - 1).map_or(place, |(at, _)| &place[at + 1..])
}

/// Whether `name` fits `pattern`, which may have one `*`.
pub(super) fn matches_pattern(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    }
}

/// The files that match `pattern`, whose last name may have a `*`. The first is always `pattern` without the `*`, even
/// if that file does not exist.
fn matching_files(pattern: &Path) -> Vec<PathBuf> {
    let name = pattern.file_name().unwrap_or_default().to_string_lossy();
    let mut paths = Vec::new();
    if name.contains('*')
        && let Some(folder) = pattern.parent()
        && let Ok(files) = folder.read_dir()
    {
        let matching = files.flatten().filter(|file| matches_pattern(&name, &file.file_name().to_string_lossy()));
        paths.extend(matching.map(|file| file.path()));
    }
    paths.sort();
    paths.insert(0, pattern.with_file_name(name.replace('*', "")));
    paths
}

/// A home folder as one agent sees it. The agent's variables and settings may have moved some of its folders elsewhere.
#[derive(Clone)]
pub struct AgentHome {
    root: PathBuf,
    /// The usual path of each moved folder, and where it really is. A later move overrides an earlier one.
    moved: Vec<(&'static str, PathBuf)>,
    /// A session folder, and the folder that replaces it. There the files lie side by side, without project folders.
    flattened: Option<(&'static str, PathBuf)>,
    /// The places that the agent's settings add to the usual ones.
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

    /// Records that the folder `usual` is really at `folder`. This overrides an earlier move of a folder above it.
    pub fn move_folder(&mut self, usual: &'static str, folder: PathBuf) {
        self.moved.push((usual, folder));
    }

    pub fn is_moved(&self, usual: &str) -> bool {
        self.moved.iter().any(|(moved, _)| *moved == usual)
    }

    /// The text of one of the agent's settings files. It is empty if the file cannot be read: the agent will report
    /// that.
    pub fn settings_text(&self, below_home: &str) -> String {
        let path = self.locate(below_home);
        if !path.is_file() {
            return String::new();
        }
        std::fs::read_to_string(path).unwrap_or_default()
    }

    /// The value in a JSON settings file, or null if it cannot be read or parsed.
    pub fn settings(&self, below_home: &str) -> Json {
        Json::parse(self.settings_text(below_home).trim_start_matches('\u{feff}')).unwrap_or_else(|_| Json::null())
    }

    /// Whether a file matches `pattern`, whose last name may have a `*`.
    pub fn has_file(&self, pattern: &str) -> bool {
        matching_files(&self.locate(pattern)).iter().any(|path| path.is_file())
    }

    pub fn add_database(&mut self, path: PathBuf) {
        self.named_places.push(Place { path, is_database: true });
    }

    /// The real path of a file or folder whose usual path is `below_home`.
    pub fn locate(&self, below_home: &str) -> PathBuf {
        let below = |from: &str| Path::new(below_home).strip_prefix(from).ok();
        let flattened = self.flattened.as_ref().and_then(|(from, to)| Some(to.join(below(from)?.file_name()?)));
        let moved = || self.moved.iter().rev().find_map(|(from, to)| Some(to.join(below(from)?)));
        paths::usual_spelling(&flattened.or_else(moved).unwrap_or_else(|| self.root.join(below_home)))
    }
}

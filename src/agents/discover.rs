//! Searches a path for sessions. It tells each file's format, and then lets each agent group its files into sessions.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::home::{ANY_FOLDER, last_names, matches_pattern};
use super::identify::{Identity, identify};
use super::kit::{
    DiskFile, FileOrFolder, Findings, Folder, Input, Listing, SearchScope, UnreadData, database,
    is_named_like_credentials, walk,
};
use super::{AGENTS, Agent, Format};
use crate::model::error::Result;
use crate::model::problem::{FileProblem, ProblemCode};

/// A callback that runs before each file is opened. It returns the file's format if an earlier import has noted that,
/// and an error to stop the search.
pub type BeforeReading<'a> = &'a dyn Fn(&Input) -> Result<Option<Format>>;

/// Finds the sessions in a file or folder. `only` leaves out the other formats.
pub fn discover(
    path: &Path,
    only: Option<Format>,
    scope: SearchScope,
    before_reading: BeforeReading<'_>,
) -> Result<Findings> {
    let formats = match only {
        Some(format) => vec![format],
        None => Format::all().filter(|format| format.can_import()).collect(),
    };
    let mut search =
        Search { formats, before_reading, files: BTreeMap::new(), findings: Findings { scope, ..Findings::default() } };
    match search.findings.note_failure(walk::open(path)) {
        None => {}
        Some(FileOrFolder::File(file)) => {
            search.findings.is_single_file = true;
            search.examine(file, Reached::NamedByUser)?;
        }
        // Listing it first gives one error for an unreadable folder, and not one for each agent's folder inside it.
        Some(FileOrFolder::Folder(folder)) => match folder.list_where(|_| false) {
            Ok(_) => search.enter(&folder, Reached::NamedByUser)?,
            Err(error) => search.findings.failures.push(error),
        },
    }
    Ok(search.gather())
}

/// Finds the sessions that `files` belong to. Catching up calls it with the files of `agent` that have changed.
pub fn discover_among(
    agent: &'static dyn Agent,
    files: Vec<DiskFile>,
    before_reading: BeforeReading<'_>,
) -> Result<Findings> {
    let findings = Findings { scope: SearchScope::Latest, ..Findings::default() };
    let mut search = Search { formats: vec![Format::Agent(agent)], before_reading, files: BTreeMap::new(), findings };
    for file in files.into_iter().filter(may_hold_sessions) {
        search.examine(file, Reached::BySearch)?;
    }
    Ok(search.gather())
}

/// Lists `folder` without what a search ignores: hidden names, `node_modules`, and an agent's private files.
pub(super) fn searched_listing(folder: &Folder) -> Result<Listing> {
    let mut listing = match session_folder_in(folder) {
        Some(session_folder) => folder.list_where(|name| name == session_folder)?,
        None => folder.list_where(|name| !name.starts_with('.'))?,
    };
    listing.folders.retain(|folder| !folder.is_named("node_modules"));
    Ok(listing)
}

/// How the search came to a file or a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reached {
    /// The user gave its path. Links to agents' folders are then followed, and a file that is no session is an error.
    NamedByUser,
    BySearch,
}

impl Reached {
    /// Opens an agent's folder at `relative` below `folder`.
    fn open_below(self, folder: &Folder, relative: &str) -> Result<Option<Folder>> {
        match self {
            Self::NamedByUser => folder.open_following_links(relative),
            Self::BySearch => Ok(folder.open_without_links(relative)),
        }
    }
}

struct Search<'a> {
    formats: Vec<Format>,
    before_reading: BeforeReading<'a>,
    /// The files that have been recognised, by the name of their format.
    files: BTreeMap<&'static str, Vec<DiskFile>>,
    findings: Findings,
}

impl Search<'_> {
    /// Lets each format make sessions of its files.
    fn gather(self) -> Findings {
        let Search { formats, mut files, mut findings, .. } = self;
        for format in formats {
            match (files.remove(format.name()), format.agent()) {
                (Some(files), Some(agent)) => agent.gather(files, &mut findings),
                (Some(files), None) => findings.bundles.extend(files.iter().map(DiskFile::input)),
                (None, _) => {}
            }
        }
        findings.skipped.sort();
        findings.skipped.dedup();
        findings
    }

    /// Searches `folder`. If it is a home folder or an agent's folder, only the places for sessions are searched, since
    /// the rest is private.
    fn enter(&mut self, folder: &Folder, reached: Reached) -> Result<()> {
        let folder_name = folder.name();
        // Turns a path below a home into one below `folder`, which may itself lie on that path, as `.claude` does.
        let relative_to_folder = |place: &'static str| match place.rsplit_once('/') {
            // A home may by chance have the name of a folder on the path, such as `goose`.
            Some((parent, _)) if folder.open_without_links(parent).is_some() => place,
            _ => path_after_folder(&folder_name, place),
        };

        let mut is_home = false;
        let mut session_folders = Vec::new();
        let mut seen_databases = HashSet::new();
        for &agent in AGENTS {
            let is_wanted = self.wants(Format::Agent(agent));
            for root in agent.layout().roots() {
                let below_folder = root.strip_prefix(&format!("{folder_name}/")).unwrap_or(root);
                is_home |= !matches!(reached.open_below(folder, below_folder), Ok(None));
                // Editors name their folders alike, so several roots may give the same path.
                let relative = relative_to_folder(root);
                if is_wanted && !session_folders.contains(&relative) {
                    session_folders.push(relative);
                }
            }
            for relative in agent.layout().separate_databases().map(relative_to_folder) {
                if !seen_databases.insert(relative) {
                    continue;
                }
                let databases = list_databases(folder, relative, reached);
                is_home |=
                    !databases.as_ref().is_ok_and(|found| found.files.is_empty() && found.passed_over.is_empty());
                if is_wanted {
                    self.examine_all(databases)?;
                }
            }
        }
        if !is_home {
            return self.scan(folder);
        }

        for relative in session_folders {
            if let Some(Some(root)) = self.findings.note_failure(reached.open_below(folder, relative)) {
                self.scan(&root)?;
            }
        }
        self.scan_inboxes(folder)
    }

    /// Finds the files that an export has left for an agent to import. See [`Layout::inbox`](super::Layout::inbox).
    fn scan_inboxes(&mut self, home: &Folder) -> Result<()> {
        for agent in self.agents() {
            if let Some(inbox) = agent.layout().inbox.and_then(|(inbox, _)| home.open_without_links(inbox)) {
                self.examine_all(inbox.list_where(|name| agent.is_transcript_name(name)))?;
            }
        }
        Ok(())
    }

    fn examine_all(&mut self, listing: Result<Listing>) -> Result<()> {
        let listing = self.findings.note_failure(listing).unwrap_or_default();
        for file in self.findings.files_in(listing) {
            self.examine(file, Reached::BySearch)?;
        }
        Ok(())
    }

    fn wants(&self, format: Format) -> bool {
        self.formats.contains(&format)
    }

    fn agents(&self) -> Vec<&'static dyn Agent> {
        self.formats.iter().filter_map(|format| format.agent()).collect()
    }

    /// Gathers the sessions of a database. They count only if all of it could be read.
    fn examine_database(&mut self, file: &DiskFile, reached: Reached) {
        let mut in_database = Findings::default();
        let is_known = database::read(file, |connection| {
            in_database = Findings { scope: self.findings.scope, ..Findings::default() };
            for agent in self.agents() {
                if agent.gather_database(connection, file, &mut in_database)? {
                    return Ok(true);
                }
            }
            in_database.unread.extend(UnreadData::tables(connection, file, |_| true)?);
            Ok(false)
        });
        self.findings.unread.append(&mut in_database.unread);
        let why = "it is an SQLite database, but its tables are not recognised";
        match self.findings.note_failure(is_known) {
            Some(false) if reached == Reached::NamedByUser => {
                let problem = FileProblem::new(&file.input().path, None, ProblemCode::Unrecognised, why);
                self.findings.failures.push(problem.into());
            }
            Some(false) => self.findings.skip(&file.path(), why),
            Some(true) => self.findings.absorb(in_database),
            None => {}
        }
    }

    /// Examines every file in `folder`, and enters every folder in it.
    fn scan(&mut self, folder: &Folder) -> Result<()> {
        let Some(listing) = self.findings.note_failure(searched_listing(folder)) else {
            return Ok(());
        };
        let (files, mut folders) = self.findings.without_links(listing);
        let (files, others): (Vec<_>, _) = files.into_iter().partition(may_hold_sessions);
        self.findings.unread.extend(others.into_iter().map(UnreadData::File));
        for file in files {
            let (name, stem) = (file.name(), file.stem());
            let format = self.examine(file, Reached::BySearch)?;
            let is_file_of = |agent: &'static dyn Agent| match format {
                Some(format) => format == Format::Agent(agent),
                None => agent.is_transcript_name(&name),
            };
            // A transcript's side files are for its agent to gather, so the search stays out of their folder.
            if !folders.is_empty()
                && AGENTS.iter().any(|&agent| agent.layout().has_side_file_folders && is_file_of(agent))
            {
                folders.retain(|folder| !folder.is_named(&stem));
            }
        }
        folders.iter().try_for_each(|folder| self.enter(folder, Reached::BySearch))
    }

    /// Tells a file's format, and keeps the file for [`Self::gather`]. Any other file is skipped or reported.
    fn examine(&mut self, file: DiskFile, reached: Reached) -> Result<Option<Format>> {
        let named_by_user = reached == Reached::NamedByUser;
        let known = (self.before_reading)(&file.input())?.filter(|&known| self.wants(known));
        let by_place = || self.agents().into_iter().find(|agent| agent.recognises_by_path(&file)).map(Format::Agent);
        if let Some(format) = known.or_else(by_place) {
            self.files.entry(format.name()).or_default().push(file);
            return Ok(Some(format));
        }
        // A file that cannot be opened is reported below.
        if (named_by_user || is_named_as_database(&file)) && database::is_database(&file).unwrap_or(false) {
            self.examine_database(&file, reached);
            return Ok(None);
        }
        let name = file.name();
        let is_expected = named_by_user || self.formats.iter().any(|format| format.is_file_name(&name));
        let mut identity = identify(&file, &self.formats, is_expected);
        if matches!(identity, Ok(Identity::NoConversation(_) | Identity::Unrecognised(_)))
            && let Some(claimant) =
                self.agents().into_iter().find(|agent| agent.claims_unrecognised_file(&file, self.formats.len() == 1))
        {
            identity = Ok(Identity::Session(Format::Agent(claimant)));
        }
        match identity {
            Ok(Identity::Session(format)) => {
                self.files.entry(format.name()).or_default().push(file);
                return Ok(Some(format));
            }
            Ok(Identity::NoConversation(reason)) if !named_by_user => self.findings.skip(&file.path(), reason),
            Ok(Identity::Unrecognised(_)) if !is_expected => {
                self.findings.skip(&file.path(), "not a session file");
                self.findings.unread.push(UnreadData::File(file));
            }
            Ok(Identity::NoConversation(reason)) => self.findings.failures.push(file.input().refuse(None, reason)),
            Ok(Identity::Unrecognised(damage)) => {
                let problem = self.unrecognised_problem(&file, damage);
                if problem.code != ProblemCode::Unfinished {
                    self.findings.unread.push(UnreadData::File(file));
                }
                self.findings.failures.push(problem.into());
            }
            Err(error) => self.findings.failures.push(error),
        }
        Ok(None)
    }

    /// The problem to report for a file that should have been a session. `damage` is its first damaged line.
    fn unrecognised_problem(&self, file: &DiskFile, damage: Option<FileProblem>) -> FileProblem {
        let formats: Vec<_> = self.formats.iter().map(|format| format.name()).collect();
        let why = format!("nothing in it is recognised as {}", formats.join(", "));
        let Some(damage) = damage else {
            return FileProblem::new(&file.input().path, None, ProblemCode::Unrecognised, why);
        };
        let code =
            if damage.code == ProblemCode::Unfinished { ProblemCode::Unfinished } else { ProblemCode::Unrecognised };
        FileProblem { code, message: format!("{}, and {why}", damage.message), ..damage }
    }
}

/// Lists the databases at `relative` below `folder`. The file's name in `relative` may have a `*`.
fn list_databases(folder: &Folder, relative: &str, reached: Reached) -> Result<Listing> {
    let (parent, pattern) = match relative.rsplit_once('/') {
        Some((parent, pattern)) => (reached.open_below(folder, parent)?, pattern),
        None => (Some(folder.clone()), relative),
    };
    match parent {
        Some(parent) => parent.list_where(|name| matches_pattern(pattern, name)),
        None => Ok(Listing::default()),
    }
}

/// For a layout such as `.gemini/tmp/*/chats`: returns `chats` if `folder` is one that the `*` stands for.
fn session_folder_in(folder: &Folder) -> Option<&'static str> {
    let path = folder.path();
    let mut patterns =
        AGENTS.iter().flat_map(|agent| agent.layout().session_folders).filter_map(|root| root.split_once(ANY_FOLDER));
    let parent = path.parent()?;
    // A variable may have moved the start of a root, so only its last two names are compared.
    let (_, name) = patterns.find(|&(root, _)| parent.ends_with(last_names(root, 2)))?;
    Some(name)
}

/// The part of `path` after the first folder that has this name, or all of it if there is none.
fn path_after_folder(folder_name: &str, path: &'static str) -> &'static str {
    let mut rest = path;
    while let Some((name, after)) = rest.split_once('/') {
        if name == folder_name {
            return after;
        }
        rest = after;
    }
    path
}

fn may_hold_sessions(file: &DiskFile) -> bool {
    let name = &file.name();
    [".jsonl", ".jsonl.zst", ".json", ".ndjson", ".bundle"].iter().any(|extension| name.ends_with(extension))
        && !is_named_like_credentials(name)
        || is_named_as_database(file)
        || AGENTS.iter().any(|agent| agent.recognises_by_path(file))
}

fn is_named_as_database(file: &DiskFile) -> bool {
    /// Our own store has this name too, and opening that file would release our locks on it. So a file of this name
    /// counts only at an agent's own path.
    const COMMON_NAME: &str = "sessions.db";
    let name = file.name();
    AGENTS.iter().map(|agent| agent.layout()).any(|layout| {
        let is_at = |place: &str| {
            file.path().ends_with(last_names(place, 3))
                || layout.paths().is_ok_and(|paths| paths.contains(&file.path()))
        };
        layout
            .databases
            .iter()
            .any(|place| matches_pattern(last_names(place, 1), &name) && (name != COMMON_NAME || is_at(place)))
    })
}

//! Searches a path for sessions, and hands each file to its format.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::home::{ANY_FOLDER, fits, last_names};
use super::identify::{Identity, identify};
use super::kit::{
    DiskFile, FileOrFolder, Findings, Folder, Input, Listing, SearchScope, UnreadData, database,
    is_named_like_credentials, walk,
};
use super::{AGENTS, Agent, Format};
use crate::model::error::Result;
use crate::model::problem::{FileProblem, ProblemCode};

/// Is asked before each file is opened. It may know the file's format already, and its error ends the search.
pub type BeforeReading<'a> = &'a dyn Fn(&Input) -> Result<Option<Format>>;

/// Finds the sessions in a file or folder. `only` leaves out the other formats.
pub fn discover(
    path: &Path,
    only: Option<Format>,
    depth: SearchScope,
    before_reading: BeforeReading<'_>,
) -> Result<Findings> {
    let formats = only.map_or_else(|| Format::all().filter(|format| format.can_import()).collect(), |only| vec![only]);
    let mut search =
        Search { formats, before_reading, files: BTreeMap::new(), findings: Findings { depth, ..Findings::default() } };
    match search.findings.note_failure(walk::open(path)) {
        None => {}
        Some(FileOrFolder::File(file)) => {
            search.findings.is_single_file = true;
            search.examine(file, true)?;
        }
        // If it is unreadable, that must be said of it, and not of each agent's folder in it.
        Some(FileOrFolder::Folder(folder)) => match folder.list_where(|_| false) {
            Ok(_) => search.enter(&folder, true)?,
            Err(error) => search.findings.failures.push(error),
        },
    }
    Ok(search.gather())
}

/// Finds the sessions that some of the files at an agent's place belong to.
pub fn discover_among(
    agent: &'static dyn Agent,
    files: Vec<DiskFile>,
    before_reading: BeforeReading<'_>,
) -> Result<Findings> {
    let findings = Findings { depth: SearchScope::Latest, ..Findings::default() };
    let mut search = Search { formats: vec![Format::Agent(agent)], before_reading, files: BTreeMap::new(), findings };
    for file in files.into_iter().filter(may_hold_sessions) {
        search.examine(file, false)?;
    }
    Ok(search.gather())
}

/// What a search looks at in `folder`.
pub(super) fn searched_listing(folder: &Folder) -> Result<Listing> {
    let only = session_folder_in(folder);
    let mut listing = folder.list_where(|name| only.map_or(!name.starts_with('.'), |only| only == name))?;
    listing.folders.retain(|folder| !folder.is_named("node_modules"));
    Ok(listing)
}

struct Search<'a> {
    formats: Vec<Format>,
    before_reading: BeforeReading<'a>,
    /// By the name of their format.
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

    /// In a home folder, or an agent's own, only the session folders are searched: the rest is private.
    fn enter(&mut self, folder: &Folder, named_by_user: bool) -> Result<()> {
        let (mut is_home, mut roots, mut databases) = (false, Vec::new(), HashSet::new());
        let own = folder.name();
        let root_at = |way| if named_by_user { folder.linked_root(way) } else { Ok(folder.unlinked(way)) };
        // A home may by chance have the name of a folder on the way, such as `goose`.
        let way_to = |place: &'static str| match place.rsplit_once('/') {
            Some((above, _)) if folder.unlinked(above).is_some() => place,
            _ => way_from(&own, place),
        };
        for &agent in AGENTS {
            let is_wanted = self.wants(Format::Agent(agent));
            for root in agent.layout().roots() {
                is_home |= !matches!(root_at(root.strip_prefix(&format!("{own}/")).unwrap_or(root)), Ok(None));
                // Editors name their folders alike, so several roots may lead the same way from here.
                let way = way_to(root);
                if is_wanted && !roots.contains(&way) {
                    roots.push(way);
                }
            }
            for way in agent.layout().separate_databases().map(way_to) {
                if databases.insert(way) {
                    is_home |= self.enter_database(folder, way, named_by_user, is_wanted)?;
                }
            }
        }
        if !is_home {
            return self.scan(folder);
        }
        for way in roots {
            if let Some(Some(root)) = self.findings.note_failure(root_at(way)) {
                self.scan(&root)?;
            }
        }
        self.scan_inboxes(folder)
    }

    /// Reads the database that `way` leads to from `folder`. Returns whether it is there.
    fn enter_database(&mut self, folder: &Folder, way: &str, named_by_user: bool, is_wanted: bool) -> Result<bool> {
        let (way, name) = way.rsplit_once('/').unwrap_or(("", way));
        let found = match way {
            "" => Ok(Some(folder.clone())),
            way if named_by_user => folder.linked_root(way),
            way => Ok(folder.unlinked(way)),
        };
        let listing =
            found.and_then(|root| root.map_or(Ok(Listing::default()), |root| root.list_where(|own| fits(name, own))));
        let is_there = !listing.as_ref().is_ok_and(|found| found.files.is_empty() && found.passed_over.is_empty());
        if is_wanted {
            self.examine_all(listing)?;
        }
        Ok(is_there)
    }

    fn scan_inboxes(&mut self, home: &Folder) -> Result<()> {
        for agent in self.agents() {
            if let Some(inbox) = agent.layout().inbox.and_then(|(inbox, _)| home.unlinked(inbox)) {
                self.examine_all(inbox.list_where(|name| agent.is_transcript_name(name)))?;
            }
        }
        Ok(())
    }

    fn examine_all(&mut self, listing: Result<Listing>) -> Result<()> {
        let listing = self.findings.note_failure(listing).unwrap_or_default();
        self.findings.without_links(listing).0.into_iter().try_for_each(|file| self.examine(file, false).map(drop))
    }

    fn wants(&self, format: Format) -> bool {
        self.formats.contains(&format)
    }

    fn agents(&self) -> Vec<&'static dyn Agent> {
        self.formats.iter().filter_map(|format| format.agent()).collect()
    }

    /// Gathers the sessions of a database. They count only if all of it could be read.
    fn examine_database(&mut self, file: &DiskFile, named_by_user: bool) {
        let mut own = Findings::default();
        let is_known = database::read(file, |connection| {
            own = Findings { depth: self.findings.depth, ..Findings::default() };
            for agent in self.agents() {
                if agent.gather_database(connection, file, &mut own)? {
                    return Ok(true);
                }
            }
            own.unread.extend(UnreadData::tables(connection, file, |_| true)?);
            Ok(false)
        });
        self.findings.unread.append(&mut own.unread);
        let why = "it is an SQLite database, but its tables are not recognised";
        match self.findings.note_failure(is_known) {
            Some(false) if named_by_user => self
                .findings
                .failures
                .push(FileProblem::new(&file.input().path, None, ProblemCode::Unrecognised, why).into()),
            Some(false) => self.findings.skip(&file.path(), why),
            Some(true) => self.findings.absorb(own),
            None => {}
        }
    }

    fn scan(&mut self, folder: &Folder) -> Result<()> {
        let Some(listing) = self.findings.note_failure(searched_listing(folder)) else {
            return Ok(());
        };
        let (files, mut folders) = self.findings.without_links(listing);
        let (files, others): (Vec<_>, _) = files.into_iter().partition(may_hold_sessions);
        self.findings.unread.extend(others.into_iter().map(UnreadData::File));
        for file in files {
            let (name, stem) = (file.name(), file.stem());
            let format = self.examine(file, false)?;
            let is_its = |agent: &'static dyn Agent| {
                format.map_or_else(|| agent.is_transcript_name(&name), |format| format == Format::Agent(agent))
            };
            if !folders.is_empty() && AGENTS.iter().any(|&agent| agent.layout().has_sidecar_folders && is_its(agent)) {
                folders.retain(|folder| !folder.is_named(&stem));
            }
        }
        folders.iter().try_for_each(|folder| self.enter(folder, false))
    }

    fn examine(&mut self, file: DiskFile, named_by_user: bool) -> Result<Option<Format>> {
        let known = (self.before_reading)(&file.input())?.filter(|&known| self.wants(known));
        let by_place = || self.agents().into_iter().find(|agent| agent.recognises_by_path(&file)).map(Format::Agent);
        if let Some(format) = known.or_else(by_place) {
            self.files.entry(format.name()).or_default().push(file);
            return Ok(Some(format));
        }
        // A file that cannot be opened is reported below.
        if (named_by_user || is_named_as_database(&file)) && database::is_database(&file).unwrap_or(false) {
            self.examine_database(&file, named_by_user);
            return Ok(None);
        }
        let name = file.name();
        let is_expected = named_by_user || self.formats.iter().any(|format| format.names_file(&name));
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
                let formats: Vec<_> = self.formats.iter().map(|format| format.name()).collect();
                let why = format!("nothing in it is recognised as {}", formats.join(", "));
                let problem = match damage {
                    Some(damage) if damage.code == ProblemCode::Unfinished => {
                        FileProblem { message: format!("{}, and {why}", damage.message), ..damage }
                    }
                    Some(damage) => FileProblem {
                        code: ProblemCode::Unrecognised,
                        message: format!("{}, and {why}", damage.message),
                        ..damage
                    },
                    None => FileProblem::new(&file.input().path, None, ProblemCode::Unrecognised, why),
                };
                if problem.code != ProblemCode::Unfinished {
                    self.findings.unread.push(UnreadData::File(file));
                }
                self.findings.failures.push(problem.into());
            }
            Err(error) => self.findings.failures.push(error),
        }
        Ok(None)
    }
}

/// The one name in `folder` that holds sessions, if a root says that the rest is private.
fn session_folder_in(folder: &Folder) -> Option<&'static str> {
    let path = folder.path();
    let mut patterns =
        AGENTS.iter().flat_map(|agent| agent.layout().session_folders).filter_map(|root| root.split_once(ANY_FOLDER));
    // A variable may have moved the start of a root.
    patterns.find(|&(root, _)| path.parent().is_some_and(|up| up.ends_with(last_names(root, 2)))).map(|(_, name)| name)
}

/// What is left of `place`, a path below a home, after a folder with this name. It is all of it if there is none.
fn way_from(folder: &str, place: &'static str) -> &'static str {
    let mut rests = place.match_indices('/').map(|(at, _)| (&place[..at], &place[at + 1..]));
    rests.find(|(start, _)| start.rsplit('/').next() == Some(folder)).map_or(place, |(_, rest)| rest)
}

fn may_hold_sessions(file: &DiskFile) -> bool {
    let name = &file.name();
    [".jsonl", ".jsonl.zst", ".json", ".ndjson", ".bundle"].iter().any(|extension| name.ends_with(extension))
        && !is_named_like_credentials(name)
        || is_named_as_database(file)
        || AGENTS.iter().any(|agent| agent.recognises_by_path(file))
}

fn is_named_as_database(file: &DiskFile) -> bool {
    /// Our own store has this name too, and opening that would drop our locks on it. So its place has to fit as well.
    const COMMON_NAME: &str = "sessions.db";
    let name = file.name();
    AGENTS.iter().map(|agent| agent.layout()).any(|layout| {
        let is_at = |place: &str| {
            file.path().ends_with(last_names(place, 3)) || layout.paths().is_ok_and(|own| own.contains(&file.path()))
        };
        layout.databases.iter().any(|place| fits(last_names(place, 1), &name) && (name != COMMON_NAME || is_at(place)))
    })
}

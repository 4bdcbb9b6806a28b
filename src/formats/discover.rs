//! Finds the sessions at a path, telling formats apart by content.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use super::database::{self, DatabaseImporter};
use super::incoming::Tree;
use super::input::Input;
use super::lines::{self, Found, Lines, Place};
use super::walk::{self, DiskFile, Folder, Listing, Named};
use super::{DATABASES, Format, IMPORTERS, bobbit};
use crate::model::backfill::Member;
use crate::model::error::{Error, Result};
use crate::model::json::{self, Node, Object};
use crate::model::limits;
use crate::model::report::Skipped;

/// How far to look into a file that nothing marks as a transcript.
const LINES_OF_A_STRANGER: u64 = 500;
const ANY_FOLDER: &str = "/*/";

/// What discovery needs to know of a format.
pub(super) struct Importer {
    pub format: Format,
    /// Where its agent keeps sessions, below a home folder. In `root/*/name`, each folder in the root has
    /// sessions in `name` alone.
    pub roots: &'static [&'static str],
    /// Whether its agent gives transcripts this name. Such a file is an error if nothing in it is recognised.
    pub names_transcript: fn(&str) -> bool,
    /// Whether a transcript's sidecars lie in a folder named after it.
    pub has_sidecar_folder: bool,
    pub recognise: fn(&Object<'_>) -> Recognition,
    /// Makes trees of the files that it recognised, finding whatever else belongs to them.
    pub gather: fn(Vec<DiskFile>, &mut Findings),
}

/// What one record says about its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Recognition {
    /// The file is a session in this format.
    Session,
    /// The format has such records, but they alone make no session.
    Bookkeeping,
    Foreign,
}

/// Everything at a path.
#[derive(Default)]
pub struct Findings {
    pub trees: Vec<Tree>,
    /// What could not be read. Each fails the import.
    pub failures: Vec<Error>,
    pub skipped: Vec<Skipped>,
    /// The folders of the bobbit registries that were found.
    pub(super) bobbit_states: Vec<Folder>,
    /// The user named one file, so its neighbours have not been looked at.
    pub(super) is_single_file: bool,
}

impl Findings {
    /// The staff that lies beside the bobbit registries, pooled as bobbit pools it.
    pub fn bobbit_staff(&self) -> Result<Vec<Member>> {
        self.bobbit_states.iter().map(bobbit::staff).collect::<Result<Vec<_>>>().map(|each| each.concat())
    }

    pub fn add(&mut self, tree: Result<Tree>) {
        if let Some(tree) = self.note_failure(tree) {
            self.trees.push(tree);
        }
    }

    pub(super) fn note_failure<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.failures.push(error)).ok()
    }

    pub(super) fn skip(&mut self, path: &Path, reason: &str) {
        self.skipped.push(Skipped { path: path.to_string_lossy().into_owned(), reason: reason.to_owned() });
    }

    /// Reports the links in `listing`, and returns the rest.
    pub(super) fn without_links(&mut self, listing: Listing) -> (Vec<DiskFile>, Vec<Folder>) {
        self.skipped.extend(listing.passed_over);
        (listing.files, listing.folders)
    }
}

/// Is asked before each file is opened. It may know the file's format already, and its error ends the search.
pub type BeforeReading<'a> = &'a dyn Fn(&Input) -> Result<Option<Format>>;

/// Finds the sessions in a file or folder. `only` leaves out the other formats.
pub fn discover(path: &Path, only: Option<Format>, before_reading: BeforeReading<'_>) -> Result<Findings> {
    let importers: Vec<_> =
        IMPORTERS.iter().copied().filter(|each| only.is_none_or(|only| only == each.format)).collect();
    if let (Some(format), []) = (only, &importers[..]) {
        return Err(Error::invalid_param("format", format!("{format} can be exported, but not imported")));
    }
    let mut search = Search { importers, before_reading, files: BTreeMap::new(), findings: Findings::default() };
    match search.findings.note_failure(walk::open(path)) {
        None => {}
        Some(Named::File(file)) => {
            search.findings.is_single_file = true;
            search.examine(file, true)?;
        }
        // If it is unreadable, that must be said of it, and not of each agent's folder in it.
        Some(Named::Folder(folder)) => match folder.list_where(|_| false) {
            Ok(_) => search.enter(&folder, true)?,
            Err(error) => search.findings.failures.push(error),
        },
    }

    let Search { importers, mut files, mut findings, .. } = search;
    for importer in importers {
        if let Some(files) = files.remove(&importer.format) {
            (importer.gather)(files, &mut findings);
        }
    }
    findings.skipped.sort();
    findings.skipped.dedup();
    Ok(findings)
}

struct Search<'a> {
    importers: Vec<&'static Importer>,
    before_reading: BeforeReading<'a>,
    files: BTreeMap<Format, Vec<DiskFile>>,
    findings: Findings,
}

impl Search<'_> {
    /// In a home folder, or an agent's own, only the session folders are searched: the rest is private.
    fn enter(&mut self, folder: &Folder, named_by_user: bool) -> Result<()> {
        let mut is_home = false;
        for importer in IMPORTERS {
            let is_wanted = self.importers.iter().any(|wanted| wanted.format == importer.format);
            for root in importer.roots {
                let root = root.split_once(ANY_FOLDER).map_or(*root, |(root, _)| root);
                let root = root.strip_prefix(&format!("{}/", folder.name())).unwrap_or(root);
                let found = if named_by_user { folder.linked_root(root) } else { Ok(unlinked(folder, root)) };
                is_home |= !matches!(found, Ok(None));
                if is_wanted && let Some(Some(root)) = self.findings.note_failure(found) {
                    self.scan(&root)?;
                }
            }
        }
        for importer in DATABASES {
            for place in importer.places {
                is_home |= self.enter_database(importer, folder, place, named_by_user)?;
            }
        }
        if is_home { self.scan_inboxes(folder) } else { self.scan(folder) }
    }

    /// Reads the database at `place`, if `folder` is a home or lies on the way from one. Returns whether it is there.
    fn enter_database(
        &mut self,
        importer: &DatabaseImporter,
        folder: &Folder,
        place: &str,
        named_by_user: bool,
    ) -> Result<bool> {
        let mut names: Vec<_> = place.split('/').collect();
        let (name, own) = (names.pop().unwrap_or_default(), folder.name());
        let found = match names[names.iter().position(|name| *name == own).map_or(0, |at| at + 1)..].join("/") {
            way if way.is_empty() => Ok(Some(folder.clone())),
            way if named_by_user => folder.linked_root(&way),
            way => Ok(unlinked(folder, &way)),
        };
        let listing = found.and_then(|root| root.map_or(Ok(Listing::default()), |root| root.look_up(name)));
        let is_there = !listing.as_ref().is_ok_and(|found| found.files.is_empty() && found.passed_over.is_empty());
        if self.wants(importer.format) {
            self.examine_all(listing)?;
        }
        Ok(is_there)
    }

    fn scan_inboxes(&mut self, home: &Folder) -> Result<()> {
        for importer in self.importers.clone() {
            let inbox = DATABASES.iter().find(|each| each.format == importer.format).and_then(|each| each.inbox);
            if let Some(inbox) = inbox.and_then(|inbox| unlinked(home, inbox)) {
                self.examine_all(inbox.list_where(importer.names_transcript))?;
            }
        }
        Ok(())
    }

    fn examine_all(&mut self, listing: Result<Listing>) -> Result<()> {
        let listing = self.findings.note_failure(listing).unwrap_or_default();
        self.findings.without_links(listing).0.into_iter().try_for_each(|file| self.examine(file, false).map(drop))
    }

    fn wants(&self, format: Format) -> bool {
        self.importers.iter().any(|importer| importer.format == format)
    }

    /// Gathers the sessions of a database. They count only if all of it could be read.
    fn examine_database(&mut self, file: &DiskFile, named_by_user: bool) {
        let mut own = Findings::default();
        let is_known = database::read(file, |connection| {
            for importer in DATABASES.iter().filter(|importer| self.wants(importer.format)) {
                if (importer.recognise)(connection).map_err(|error| file.input().unreadable(error))? {
                    return (importer.gather)(connection, file, &mut own).map(|()| true);
                }
            }
            Ok(false)
        });
        let why = "it is an SQLite database, but its tables are not recognised";
        match self.findings.note_failure(is_known) {
            Some(false) if named_by_user => self.findings.failures.push(file.input().refuse(None, why)),
            Some(false) => self.findings.skip(&file.path(), why),
            Some(true) => {
                self.findings.trees.append(&mut own.trees);
                self.findings.failures.append(&mut own.failures);
                self.findings.skipped.append(&mut own.skipped);
            }
            None => {}
        }
    }

    fn scan(&mut self, folder: &Folder) -> Result<()> {
        let only = session_folder_in(folder);
        let is_wanted = |name: &str| only.map_or(!name.starts_with('.'), |only| only == name);
        let Some(listing) = self.findings.note_failure(folder.list_where(is_wanted)) else {
            return Ok(());
        };
        let (files, mut folders) = self.findings.without_links(listing);
        for file in files.into_iter().filter(|file| may_hold_sessions(&file.name())) {
            let (name, stem) = (file.name(), file.stem());
            let format = self.examine(file, false)?;
            let is_its = |importer: &Importer| format == Some(importer.format) || (importer.names_transcript)(&name);
            if !folders.is_empty() && IMPORTERS.iter().any(|each| each.has_sidecar_folder && is_its(each)) {
                folders.retain(|folder| !folder.is_named(&stem));
            }
        }
        folders
            .iter()
            .filter(|folder| !folder.is_named("node_modules"))
            .try_for_each(|folder| self.enter(folder, false))
    }

    fn examine(&mut self, file: DiskFile, named_by_user: bool) -> Result<Option<Format>> {
        if let Some(format) = (self.before_reading)(&file.input())?.filter(|&known| self.wants(known)) {
            self.files.entry(format).or_default().push(file);
            return Ok(Some(format));
        }
        // A file that cannot be opened is reported below.
        if (named_by_user || is_named_as_database(&file.name())) && database::is_database(&file).unwrap_or(false) {
            self.examine_database(&file, named_by_user);
            return Ok(None);
        }
        let name = file.name();
        let is_expected = named_by_user || self.importers.iter().any(|importer| (importer.names_transcript)(&name));
        let mut identity = identify(&file, &self.importers, is_expected);
        if matches!(identity, Ok(Identity::NoConversation(_) | Identity::Unrecognised(_)))
            && let Some(format) = claimant(&file, &self.importers)
        {
            identity = Ok(Identity::Session(format));
        }
        match identity {
            Ok(Identity::Session(format)) => {
                self.files.entry(format).or_default().push(file);
                return Ok(Some(format));
            }
            Ok(Identity::NoConversation(reason)) if !named_by_user => self.findings.skip(&file.path(), reason),
            Ok(Identity::Unrecognised(_)) if !is_expected => self.findings.skip(&file.path(), "not a session file"),
            Ok(Identity::NoConversation(reason)) => self.findings.failures.push(file.input().refuse(None, reason)),
            Ok(Identity::Unrecognised(damage)) => {
                let formats: Vec<_> = self.importers.iter().map(|importer| importer.format.to_string()).collect();
                let (line, cause) = damage.map(|(line, cause)| (line, format!("{cause}, and "))).unzip();
                let why = format!("{}nothing in it is recognised as {}", cause.unwrap_or_default(), formats.join(", "));
                self.findings.failures.push(file.input().refuse(line, why));
            }
            Err(error) => self.findings.failures.push(error),
        }
        Ok(None)
    }
}

/// The format that wants a file although nothing in it is recognised.
fn claimant(file: &DiskFile, importers: &[&Importer]) -> Option<Format> {
    importers.iter().map(|importer| importer.format).find(|format| match format {
        // A tape has no header, so only the user can say that an empty file is one.
        Format::Agentkit => importers.len() == 1 && file.name().ends_with(".jsonl") && file.input().size() == 0,
        // A registry that cannot be read may have a backup that can.
        Format::Bobbit => bobbit::claims(file),
        _ => false,
    })
}

/// The one name in `folder` that holds sessions, if a root says that the rest is private.
fn session_folder_in(folder: &Folder) -> Option<&'static str> {
    let path = folder.path();
    let mut patterns = IMPORTERS.iter().flat_map(|each| each.roots).filter_map(|root| root.split_once(ANY_FOLDER));
    patterns.find(|(root, _)| path.parent().is_some_and(|up| up.ends_with(root))).map(|(_, name)| name)
}

/// The folder at `relative`, if no link lies on the way.
pub(super) fn unlinked(folder: &Folder, relative: &str) -> Option<Folder> {
    // An unreadable folder is reported once, by the scan that follows.
    relative.split('/').try_fold(folder.clone(), |folder, name| folder.look_up(name).ok()?.folders.pop())
}

fn may_hold_sessions(name: &str) -> bool {
    [".jsonl", ".json", ".ndjson", ".bundle"].iter().any(|extension| name.ends_with(extension))
        && !may_hold_secrets(name)
        || is_named_as_database(name)
}

fn is_named_as_database(name: &str) -> bool {
    DATABASES.iter().flat_map(|importer| importer.places).any(|place| place.rsplit('/').next() == Some(name))
}

/// Whether a file beside transcripts is of the kind that holds keys or tokens. Those are never opened.
pub(super) fn may_hold_secrets(name: &str) -> bool {
    const STEMS: [&str; 9] =
        ["auth", "config", "google_accounts", "mcp", "models", "opencode", "settings", "token", "tokens"];
    const WORDS: [&str; 6] = ["credential", "creds", "oauth", "-auth", "secret", "apikey"];
    let name = name.to_ascii_lowercase();
    let is_settings = name.split('.').next().is_some_and(|stem| STEMS.contains(&stem));
    let is_transcript = name.ends_with(".jsonl");
    name.starts_with('.')
        || name.contains(".json") && !is_transcript && (is_settings || WORDS.iter().any(|w| name.contains(w)))
}

pub(super) enum Identity {
    Session(Format),
    NoConversation(&'static str),
    /// With the first damaged line, if there is one.
    Unrecognised(Option<(u64, String)>),
}

/// Reads `file` until a record gives its format away.
pub(super) fn identify(file: &DiskFile, importers: &[&Importer], is_expected: bool) -> Result<Identity> {
    if let Some(identity) = identify_document(file, importers)? {
        return Ok(identity);
    }
    let mut verdict = Identity::NoConversation("it is empty");
    let format = lines::each_record(&file.input(), |line, found| {
        let answers = |record| importers.iter().map(move |each| (each.format, (each.recognise)(record)));
        match found {
            _ if line > LINES_OF_A_STRANGER && !is_expected => return Ok(ControlFlow::Break(None)),
            Found::Record(record) => {
                if let Some((format, _)) = answers(record).find(|(_, answer)| *answer == Recognition::Session) {
                    return Ok(ControlFlow::Break(Some(format)));
                }
                let is_known = answers(record).any(|(_, answer)| answer == Recognition::Bookkeeping);
                if let Identity::NoConversation(_) = verdict {
                    let harmless = Identity::NoConversation("it holds no conversation");
                    verdict = if is_known { harmless } else { Identity::Unrecognised(None) };
                }
            }
            Found::Damage(_) if matches!(verdict, Identity::Unrecognised(Some(_))) => {}
            Found::Damage(cause) => verdict = Identity::Unrecognised(Some((line, cause.to_owned()))),
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(format.flatten().map_or(verdict, Identity::Session))
}

/// What a file is that holds one JSON value on many lines, or an array. An array goes by its first object.
fn identify_document(file: &DiskFile, importers: &[&Importer]) -> Result<Option<Identity>> {
    let input = file.input();
    let mut lines = Lines::open(&input, Place::default(), limits::MESSAGE_BYTES)?;
    let starts_one = |line: &[u8]| line.starts_with(b"[") || line.starts_with(b"{") && !line.ends_with(b"}");
    let is_named_so = file.name().ends_with(".json");
    match lines.next_line()? {
        Some((_, line)) if line == b"{" || line == b"[" || is_named_so && starts_one(line) => {}
        _ => return Ok(None),
    }
    let document = match lines::document(&input)? {
        Ok(document) => document,
        Err(_) if !is_named_so => return Ok(None),
        Err(error) => {
            let cause = format!("the file is not valid JSON ({})", json::without_position(&error));
            return Ok(Some(Identity::Unrecognised(Some((error.line() as u64, cause)))));
        }
    };
    let first = || document.node().array().into_iter().find_map(Node::as_object);
    let record = document.node().as_object().or_else(first).unwrap_or_default();
    let importer = importers.iter().find(|importer| (importer.recognise)(&record) == Recognition::Session);
    Ok(Some(importer.map_or(Identity::Unrecognised(None), |importer| Identity::Session(importer.format))))
}

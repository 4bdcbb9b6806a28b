//! `session/import`. Each tree is planned against the store, staged unseen, and published at once.

pub mod agents;
mod continuation;
pub(super) mod copies;
pub(super) mod database;
mod erasures;
pub(super) mod incoming;
mod memory;
mod plan;
pub(super) mod tree;

use std::cell::Cell;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Service;
use super::sessions::backfill::{self, BackfillParams};
use super::task::{Meter, Task, TaskEvent};
use crate::agents::Format;
use crate::agents::discover::discover;
use crate::agents::kit::{Findings, MemberList};
use crate::formats::input::Input;
use crate::model::backfill::Member;
use crate::model::error::{Details, Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::problem::FileProblem;
use crate::model::report::{BackfillReport, ImportReport, Imported};
use crate::store::Store;
use incoming::{Tree, open_bundle};
use memory::Memory;

/// From this many bytes or files on, other calls should not wait for an import.
const LENGTHY_BYTES: u64 = 2 << 20;
const LENGTHY_FILES: u32 = 100;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ImportParams {
    /// A file, another Threadkeep database or a backup, or a folder to search.
    /// In a home folder only the agents' session folders are searched.
    pub path: Option<PathBuf>,
    /// The text of a bundle, instead of `path`.
    pub content: Option<String>,
    /// Take only this format. By default each file's is detected from its content.
    pub format: Option<Format>,
    /// Take only the session with this id or native id, with its subagents.
    pub only: Option<SessionId>,
    /// Fill in missing bindings from the agent's own list of members, if it keeps one, as `session/backfill` does.
    pub backfill: Option<bool>,
    /// Refuse a damaged session instead of bridging the damage.
    pub strict: Option<bool>,
}

impl Service {
    pub fn import(&self, params: ImportParams, task: &Task) -> Result<ImportReport> {
        self.import_chosen(params, None, task).and_then(|(report, failures)| conclude(report, failures))
    }

    /// Imports what `choose` leaves of the findings, which may be nothing. Returns the failures beside the report.
    fn import_chosen(
        &self,
        params: ImportParams,
        choose: Option<&mut dyn FnMut(&mut Tree) -> bool>,
        task: &Task,
    ) -> Result<(ImportReport, Vec<Error>)> {
        let (strict, wants_backfill, only) =
            (params.strict == Some(true), params.backfill == Some(true), params.only.clone());
        // Closing a second handle on the live file would drop this process's locks on it.
        if params.path.as_deref().is_some_and(|path| self.is_own_file(path)) {
            return Err(Error::invalid_param("path", "is the database in use"));
        }
        // It would take the write lock and a core from this import, and is started again after it.
        self.stop_indexer();
        let store = self.own_store()?;
        let mut memory = Memory::new(&store);
        let (path, mut trees, findings) = find(params, &memory, task)?;
        let Findings { mut failures, skipped, member_lists, .. } = findings;
        let members = wants_backfill
            .then(|| member_lists.iter().map(|list| (list.read)()).collect::<Result<Vec<_>>>())
            .transpose()?;
        if let Some(only) = only {
            trees.retain(|tree| tree.root.id == only || tree.root.native_id == only.as_str());
            if trees.is_empty() && failures.is_empty() {
                return Err(Error::not_found(format!("there is no session {only} in {path}")));
            }
        }
        let needs_sessions = choose.map(|choose| trees.retain_mut(choose)).is_none();
        task.tell(TaskEvent::Concerns(trees.iter().flat_map(Tree::sessions).map(|each| each.id.clone()).collect()));
        if needs_sessions && trees.is_empty() && failures.is_empty() {
            failures.push(Error::import("no sessions were found there").in_file(&path, None));
        }

        store.reclaim()?;
        let mut report = ImportReport { skipped, ..ImportReport::default() };
        // Each byte is handled twice: read for its records, and kept.
        let meter = task.meter(2 * trees.iter().map(Tree::size).sum::<u64>());
        for tree in &trees {
            match meter.share(2 * tree.size(), || import_unless_known(&store, &mut memory, tree, strict, &meter)) {
                Ok((imported, problems)) => {
                    report.sessions.push(imported);
                    report.problems.extend(problems);
                }
                Err(error) if matches!(error.kind, ErrorKind::Cancelled | ErrorKind::Storage) => {
                    return Err(error.with_details(Details::Import(report)));
                }
                Err(error) => failures.push(error.in_file(&tree.root.path, None)),
            }
        }
        memory.save()?;
        if let Some(members) = members {
            report.backfill = Some(fill_in_bindings(&store, &report, member_lists.first(), members.concat())?);
        }
        if let Err(error) = store.reclaim() {
            tracing::warn!(%error, "replaced logs are left for the next import to reclaim");
        }
        Ok((report, failures))
    }
}

fn import_unless_known(
    store: &Store,
    memory: &mut Memory<'_>,
    tree: &Tree,
    strict: bool,
    meter: &Meter<'_>,
) -> Result<(Imported, Vec<FileProblem>)> {
    meter.advance(0)?;
    if let Some(imported) = memory.unchanged(tree)? {
        return Ok((imported, Vec::new()));
    }
    let (imported, problems) = tree::import(store, tree, strict, meter)?;
    if problems.is_empty() {
        memory.remember(tree, &imported)?;
    }
    Ok((imported, problems))
}

/// What there is to import, and what to call its place.
fn find(params: ImportParams, memory: &Memory<'_>, task: &Task) -> Result<(String, Vec<Tree>, Findings)> {
    if let Some(format) = params.format.filter(|format| !format.can_import()) {
        return Err(Error::invalid_param("format", format!("{format:?} can be exported, but not imported")));
    }
    let seen = Cell::new((0_u32, 0_u64));
    let before_reading = |size: u64| {
        let (files, bytes) = seen.get();
        seen.set((files.saturating_add(1), bytes.saturating_add(size)));
        let is_lengthy = |(files, bytes)| files > LENGTHY_FILES || bytes > LENGTHY_BYTES;
        if is_lengthy(seen.get()) && !is_lengthy((files, bytes)) {
            task.tell(TaskEvent::Lengthy);
        }
        task.check()
    };
    match (params.path, params.content) {
        (Some(path), None) => {
            let (mut findings, mut trees) = (Findings::default(), Vec::new());
            if params.format.is_none_or(|format| format == Format::Bundle) && Store::is_at(&path) {
                before_reading(path.metadata().map_or(0, |file| file.len()))?;
                trees = database::trees(&path, params.only.as_ref())?;
            } else {
                findings = discover(&path, params.format, &|file| {
                    before_reading(file.size()).and_then(|()| memory.format_of(file))
                })?;
            }
            for input in std::mem::take(&mut findings.bundles) {
                trees.extend(findings.note_failure(open_bundle(&input)));
            }
            trees.extend(findings.trees.drain(..).map(Tree::from));
            // Subagents and sidecars are known only now.
            if trees.iter().map(Tree::size).sum::<u64>() > LENGTHY_BYTES {
                task.tell(TaskEvent::Lengthy);
            }
            Ok((path.to_string_lossy().into_owned(), trees, findings))
        }
        (None, Some(_)) if params.format.is_some_and(|format| format != Format::Bundle) => {
            Err(Error::invalid_param("format", "only a bundle can be given as `content`"))
        }
        (None, Some(content)) => {
            let input = Input::memory("(content)", content.into_bytes());
            before_reading(input.size())?;
            let mut findings = Findings::default();
            let trees = Vec::from_iter(findings.note_failure(open_bundle(&input)));
            Ok((input.path, trees, findings))
        }
        _ => Err(Error::invalid_param("path", "give either `path` or `content`")),
    }
}

/// Any failure fails the call, whose error then holds the whole report.
fn conclude(mut report: ImportReport, failures: Vec<Error>) -> Result<ImportReport> {
    let error = match (&failures[..], report.sessions.len()) {
        ([], _) => return Ok(report),
        ([only], 0) if only.kind == ErrorKind::TooLarge => only.clone(),
        ([only], 0) => Error { kind: ErrorKind::ImportFailed, ..only.clone() },
        ([first, ..], imported) => Error { kind: ErrorKind::ImportFailed, ..first.clone() }
            .context(format_args!("{imported} imported and {} failed; the first failure", failures.len())),
    };
    report.problems.extend(failures.iter().flat_map(Error::file_problems).cloned());
    Err(error.with_details(Details::Import(report)))
}

/// Backfills the imported sessions of the agent that `list` is of.
fn fill_in_bindings(
    store: &Store,
    report: &ImportReport,
    list: Option<&MemberList>,
    registry: Vec<Member>,
) -> Result<BackfillReport> {
    let Some(list) = list else { return Ok(BackfillReport::default()) };
    let roots = report.sessions.iter().filter(|imported| imported.format == list.agent);
    let trees = store.read(|reader| roots.map(|root| reader.tree(&root.session_id)).collect::<Result<Vec<_>>>())?;
    let sessions: Vec<_> = trees.into_iter().flatten().map(|session| session.id).collect();
    backfill::heal(store, &sessions, &BackfillParams { binding: list.binding.to_owned(), registry, dry_run: None })
}

//! `session/import`, and the code that `source/append` and a sync share with it.
//!
//! An import first finds what there is at a path, and then handles one session tree at a time:
//!
//! 1. `tree` skips the tree if `cache` says that its files have not changed.
//! 2. Each session of the tree is compared with the store: by `copy` if it is in an agent's files, and by `saved` if
//!    another Threadkeep stored it.
//! 3. `importer` stages what is new where no caller sees it, and then publishes the whole tree in one transaction.
//!
//! Before that, `repair` mends a session that is damaged here, and `reread` updates one that an older reader made.

pub(super) mod base_session;
pub(super) mod cache;
pub(super) mod copy;
pub(super) mod database;
mod erasures;
pub(super) mod followed_places;
pub(super) mod importer;
pub(super) mod outcome;
mod purged;
pub(super) mod repair;
pub(super) mod reread;
pub(super) mod saved;
pub(super) mod sources;
mod translate;
pub(super) mod tree;

use std::cell::Cell;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::Service;
use super::sessions::backfill::{self, BackfillParams};
use super::task::{Task, TaskEvent};
use super::upkeep::erase_secret::adopt_erased_secrets;
use crate::agents::Format;
use crate::agents::discover::discover;
use crate::agents::kit::{Findings, MemberList, SearchScope, Tree};
use crate::formats::bundle::{self, SavedSession};
use crate::formats::input::Input;
use crate::model::backfill::Member;
use crate::model::error::{Details, Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::masking::Secrets;
use crate::model::problem::FileProblem;
use crate::model::report::{BackfillReport, ImportReport, ImportStatus, Imported, Skipped};
use crate::store::Store;
use cache::ImportCache;
use followed_places::PlaceBeforeImport;
use tree::ImportOptions;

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

/// What there is to import at a place.
pub(super) struct Batch {
    /// Session trees from bundles and from other Threadkeep databases.
    pub saved: Vec<Vec<SavedSession>>,
    /// The secrets that the other store has erased, which we then erase too.
    pub secrets: Secrets,
    /// Session trees in agents' files, and the files that could not be read.
    pub findings: Findings,
}

impl Service {
    pub fn import(&self, params: ImportParams, task: &Task) -> Result<ImportReport> {
        let ImportParams { path, content, format, only, backfill, strict } = params;
        if let Some(format) = format.filter(|format| !format.can_import()) {
            return Err(Error::invalid_param("format", format!("{format:?} can be exported, but not imported")));
        }
        // After this import, commands catch up with the agents' places below `path`. They must not if `only` or
        // `strict` is set, since they would take in what those leave out.
        let mut to_follow = match &path {
            Some(path) if only.is_none() && strict != Some(true) => PlaceBeforeImport::all_below(path, format),
            _ => Vec::new(),
        };
        let (place, mut batch) = match (path, content) {
            (Some(path), None) => {
                (path.to_string_lossy().into_owned(), self.find(&path, format, only.as_ref(), SearchScope::All, task)?)
            }
            (None, Some(_)) if format.is_some_and(|format| format != Format::Bundle) => {
                return Err(Error::invalid_param("format", "only a bundle can be given as `content`"));
            }
            (None, Some(content)) => {
                let input = Input::memory("(content)", content.into_bytes());
                (input.path.clone(), Batch::of(Findings { bundles: vec![input], ..Findings::default() }, task))
            }
            _ => return Err(Error::invalid_param("path", "give either `path` or `content`")),
        };
        if let Some(only) = &only {
            batch
                .saved
                .retain(|tree| tree.first().is_some_and(|root| root.id == *only || root.native_id() == only.as_str()));
            batch.findings.trees.retain(|tree| tree.root.id == *only || tree.root.native_id == only.as_str());
        }
        if batch.saved.is_empty() && batch.findings.trees.is_empty() && batch.findings.failures.is_empty() {
            if let Some(only) = only {
                return Err(Error::not_found(format!("there is no session {only} in {place}")));
            }
            batch.findings.failures.push(Error::import("no sessions were found there").in_file(&place, None));
        }
        to_follow.retain(|place| place.was_searched(&batch.findings));
        let lists = std::mem::take(&mut batch.findings.member_lists);
        let mut members = None;
        if backfill == Some(true) {
            members = Some(lists.iter().map(|list| (list.read)()).collect::<Result<Vec<_>>>()?);
        }

        let (mut report, failures) = self.import_batch(
            batch,
            ImportOptions { is_strict: strict == Some(true), ..ImportOptions::default() },
            task,
        )?;
        self.follow(&to_follow, &Vec::from_iter(failures.iter().flat_map(Error::file_problems).cloned()))?;
        if let Some(members) = members {
            report.backfill =
                Some(fill_in_bindings(&*self.store_for_long_call()?, &report, lists.first(), members.concat())?);
        }
        conclude(report, failures)
    }

    /// Finds what there is to import at `path`. If that is another database and `only` is given, the rest is not read.
    pub(super) fn find(
        &self,
        path: &Path,
        format: Option<Format>,
        only: Option<&SessionId>,
        depth: SearchScope,
        task: &Task,
    ) -> Result<Batch> {
        // Closing a second handle on the live file would drop this process's locks on it.
        if self.is_database_file(path) {
            return Err(Error::invalid_param("path", "is the database in use"));
        }
        if format.is_none_or(|format| format == Format::Bundle) && Store::is_at(path) {
            task.tell(TaskEvent::Lengthy);
            let foreign = repair::foreign::read(path, only, task)?;
            let secrets = foreign.secrets.clone();
            let (saved, failures) = foreign.into_whole(path);
            return Ok(Batch { saved, secrets, findings: Findings { failures, ..Findings::default() } });
        }
        let (store, seen) = (self.store_for_long_call()?, Cell::new((0_u32, 0_u64)));
        let findings = discover(path, format, depth, &|file| {
            let is_lengthy = |(files, bytes)| files > LENGTHY_FILES || bytes > LENGTHY_BYTES;
            let before = seen.get();
            let (files, bytes) = before;
            seen.set((files.saturating_add(1), bytes.saturating_add(file.weight())));
            if is_lengthy(seen.get()) && !is_lengthy(before) {
                task.tell(TaskEvent::Lengthy);
            }
            task.check()?;
            // If an earlier import has seen this file, its format need not be detected again.
            let Some(stamp) = file.stamp() else { return Ok(None) };
            let agent = store.read(|reader| reader.agent_of_file(stamp))?;
            Ok(agent.and_then(|agent| Format::named(&agent)))
        })?;
        Ok(Batch::of(findings, task))
    }

    /// Imports each tree of `batch`. One tree's failure does not stop the others, so the failures are returned beside
    /// the report.
    pub(super) fn import_batch(
        &self,
        mut batch: Batch,
        options: ImportOptions,
        task: &Task,
    ) -> Result<(ImportReport, Vec<Error>)> {
        batch.findings.prefer_full_copies();
        let Batch { saved, secrets, findings: Findings { trees, mut failures, skipped, .. } } = batch;
        // The indexer would compete with this import for the write lock and a core. It is started again afterwards.
        self.stop_indexer();
        let store = self.store_for_long_call()?;
        if !secrets.is_empty() {
            adopt_erased_secrets(&store, &secrets, &|| task.check())?;
        }
        let ids = saved.iter().flatten().map(|it| &it.id).chain(trees.iter().flat_map(Tree::copies).map(|it| &it.id));
        task.tell(TaskEvent::Concerns(ids.cloned().collect()));
        let load_cache = || ImportCache::load(&store, trees.iter().flat_map(Tree::copies));
        let mut cache = load_cache()?;
        let suspects = repair::Suspects::among(&store, &saved, &trees, &cache, !options.respects_purges);
        let healing = repair::heal(&store, &suspects, task)?;
        if !healing.healed.is_empty() {
            cache = load_cache()?;
        }
        failures
            .extend(healing.failures.into_iter().map(|error| error.in_file(&self.database.to_string_lossy(), None)));
        store.reclaim()?;

        // Each byte is handled twice: read for its records, and kept.
        let weight =
            |tree: &[SavedSession]| 2 * tree.iter().flat_map(|it| &it.sources).map(|it| it.input.size()).sum::<u64>();
        let meter = task.meter(saved.iter().map(|it| weight(it)).chain(trees.iter().map(|it| 2 * it.weight())).sum());
        let mut report = ImportReport { skipped, ..ImportReport::default() };
        let mut add_to_report = |path: &str, outcome: Result<Option<(Imported, Vec<FileProblem>)>>| {
            match outcome {
                Ok(Some((mut imported, problems))) => {
                    imported.healed = healing.healed.contains(&imported.session_id);
                    if imported.healed && imported.status == ImportStatus::Unchanged {
                        imported.status = ImportStatus::Extended;
                    }
                    report.sessions.push(imported);
                    report.problems.extend(problems);
                }
                Ok(None) => {
                    let reason = "it was purged; import it by its path to have it back".to_owned();
                    report.skipped.push(Skipped { path: path.to_owned(), reason });
                }
                Err(error) if error.stops_all() => return Err(error.with_details(Details::Import(report.clone()))),
                Err(error) => failures.push(error.in_file(path, None)),
            }
            meter.advance(0).map_err(|error| error.with_details(Details::Import(report.clone())))
        };
        for tree in &saved {
            let outcome = meter.share(weight(tree), || tree::import_saved(&store, tree, &meter));
            add_to_report(tree.first().map_or("", |root| &root.path), outcome.map(|it| Some((it, Vec::new()))))?;
        }
        // A tree may hold its bytes in memory, so each is dropped once it is in.
        for tree in trees {
            let outcome =
                meter.share(2 * tree.weight(), || tree::import_copies(&store, &tree, options, &mut cache, &meter));
            add_to_report(tree.root.path(), outcome)?;
            cache.save_if_many(&store)?;
        }
        cache.save(&store)?;
        let has_written_much = report.sessions.iter().filter(|it| it.status != ImportStatus::Unchanged).count() > 1;
        let mut tidied = store.reclaim();
        if tidied.is_ok() && has_written_much {
            tidied = store.checkpoint_wal();
        }
        if let Err(error) = tidied {
            tracing::warn!(%error, "tidying up is left for the next import");
        }
        Ok((report, failures))
    }
}

impl Batch {
    fn of(mut findings: Findings, task: &Task) -> Self {
        // Only now do we know the subagents and side files, which may make the import a long one.
        let weights = findings.bundles.iter().map(Input::size).chain(findings.trees.iter().map(Tree::weight));
        if weights.sum::<u64>() > LENGTHY_BYTES {
            task.tell(TaskEvent::Lengthy);
        }
        let bundles = std::mem::take(&mut findings.bundles);
        Self {
            saved: bundles.iter().filter_map(|input| findings.note_failure(bundle::open(input))).collect(),
            secrets: Secrets::default(),
            findings,
        }
    }
}

/// Turns the failures of an import into the call's error, if there are any. That error holds the whole report.
pub(super) fn conclude(mut report: ImportReport, failures: Vec<Error>) -> Result<ImportReport> {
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
    backfill::fill_in_binding(
        store,
        &sessions,
        &BackfillParams { binding: list.binding.to_owned(), registry, dry_run: None },
    )
}

//! Finds a few sessions in the agents' folders and imports what those have gained. That is much quicker than importing
//! everything.

use crate::model::json::Json;
use std::cmp::Reverse;
use std::num::NonZeroU32;
use std::path::Path;

use crate::agents::kit::{SearchScope, Tree};
use crate::agents::{self, Program};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::report::ImportStatus;
use crate::os::git;
use crate::service::Service;
use crate::service::import::tree::ImportOptions;
use crate::service::sessions::list::ListParams;
use crate::service::task::Task;

/// The copies of a session that were found, and what importing them did.
#[derive(Default)]
pub struct CaughtUp {
    pub(super) copies: Vec<Tree>,
    /// The agents that had added turns.
    pub extended_by: Vec<&'static str>,
    pub warnings: Vec<String>,
}

pub struct LastUsed {
    pub id: SessionId,
    /// Present if it was found in a folder where it has been resumed, and which is not its own.
    pub moved_to: Option<String>,
}

/// What to do with the copies that are found.
#[derive(Clone, Copy)]
pub(super) enum TakeIn {
    Nothing,
    /// What they have gained, as any import does.
    News,
    /// The same, but every byte is compared of the copies that are about to be written to: this agent's, or else all.
    BeforeWriting(Option<&'static dyn Program>),
}

impl CaughtUp {
    /// What a user who is about to resume should hear.
    pub fn into_warnings(self) -> Vec<String> {
        let imported = self.extended_by.iter().map(|agent| format!("what {agent} had added was imported first"));
        imported.chain(self.warnings).collect()
    }
}

impl Service {
    /// Imports what the agents have added to their copies of the session.
    pub fn catch_up(&self, id: &SessionId, task: &Task) -> Result<CaughtUp> {
        self.find_copies(id, TakeIn::News, &task.quietly())
    }

    pub(super) fn find_copies(&self, id: &SessionId, take_in: TakeIn, task: &Task) -> Result<CaughtUp> {
        let links = self.store().read(|reader| reader.links_of(id))?;
        let mut all = CaughtUp::default();
        for agent in agents::programs() {
            if links.iter().all(|link| link.agent.as_ref().is_some_and(|linked| linked != agent.name())) {
                continue;
            }
            let (places, mut batch) = self.find_in(agent, agent.layout().paths()?, SearchScope::All, task)?;
            batch.findings.trees.retain(|tree| links.iter().any(|link| link.copy_id == tree.root.id));
            all.copies.extend(batch.findings.trees.iter().cloned());
            let is_thorough = match take_in {
                TakeIn::Nothing => continue,
                TakeIn::News => false,
                TakeIn::BeforeWriting(target) => target.is_none_or(|target| target.name() == agent.name()),
            };
            let (report, failures) = self.import_batch(
                batch,
                ImportOptions { is_thorough, respects_purges: true, ..ImportOptions::default() },
                task,
            )?;
            for imported in &report.sessions {
                match imported.status {
                    ImportStatus::Extended => all.extended_by.push(agent.name()),
                    ImportStatus::Forked => all.warnings.push(format!(
                        "the copy in {} went another way, and is kept as session {}",
                        agent.name(),
                        imported.session_id
                    )),
                    ImportStatus::Created | ImportStatus::Unchanged => {}
                }
            }
            let is_about_a_copy =
                |path: &String| places.contains(path) || all.copies.iter().any(|copy| copy.root.path() == path);
            let failures = failures.iter().flat_map(Error::file_problems).filter(|it| is_about_a_copy(&it.path));
            all.warnings.extend(failures.map(|failure| format!("later turns may be missing: {failure}")));
        }
        Ok(all)
    }

    /// The session that was used last in the folder `cwd`, or else at the top of its git repository, or else anywhere.
    pub fn find_last_used(&self, cwd: Option<&str>, task: &Task) -> Result<LastUsed> {
        let top = cwd.and_then(|cwd| git::top_of(Path::new(cwd))?.to_str());
        let folders: Vec<_> = cwd.into_iter().chain(top).collect();
        self.import_some(SearchScope::Latest, task, |agent, trees| {
            // A database has been asked for its latest sessions already.
            if agent.layout().databases.is_empty() {
                keep_latest(trees, &folders);
            }
        })?;
        for folder in folders {
            let listed = self.last_listed(Some(folder))?;
            if let Some(id) = self.store().read(|reader| reader.last_written_for(folder, listed.as_ref()))? {
                return Ok(LastUsed { id, moved_to: Some(folder.to_owned()) });
            }
            if let Some(id) = listed {
                return Ok(LastUsed { id, moved_to: None });
            }
        }
        let none = || Error::not_found("there is no session yet, here or in an agent's folder");
        Ok(LastUsed { id: self.last_listed(None)?.ok_or_else(none)?, moved_to: None })
    }

    fn last_listed(&self, folder: Option<&str>) -> Result<Option<SessionId>> {
        let params =
            ListParams { cwd: folder.map(str::to_owned), limit: Some(NonZeroU32::MIN), ..ListParams::default() };
        Ok(self.list(params)?.sessions.pop().map(|session| session.session_id))
    }

    /// Imports the sessions whose id in their agent starts with `prefix`.
    pub fn import_native(&self, prefix: &str, task: &Task) -> Result<()> {
        self.import_some(SearchScope::All, task, |_, trees| {
            trees.retain(|tree| tree.root.native_id.starts_with(prefix));
            // Two are enough to show that the prefix is too short.
            trees.truncate(2);
        })
    }

    /// Imports each agent's sessions, but only those that `choose` leaves in the list. Files that cannot be read are
    /// not reported here, since a full import does that.
    fn import_some(
        &self,
        depth: SearchScope,
        task: &Task,
        choose: impl Fn(&dyn Program, &mut Vec<Tree>),
    ) -> Result<()> {
        let task = &task.quietly();
        for agent in agents::programs() {
            let (_, mut batch) = self.find_in(agent, agent.layout().paths()?, depth, task)?;
            choose(agent, &mut batch.findings.trees);
            self.import_batch(batch, ImportOptions { respects_purges: true, ..ImportOptions::default() }, task)?;
        }
        Ok(())
    }
}

/// Keeps the few sessions that changed last, and the few of those that seem to be in one of `folders`.
fn keep_latest(trees: &mut Vec<Tree>, folders: &[&str]) {
    const FEW: usize = 3;
    const MOST_TO_LOOK_INTO: usize = 500;
    trees.sort_by_cached_key(|tree| Reverse(std::fs::metadata(tree.root.path()).and_then(|file| file.modified()).ok()));
    let names_folder = |tree: &Tree| {
        // The folder is named at the start of the main file, or beside it.
        let start = tree.root.main().and_then(|main| main.read_range(0, 32 << 10)).unwrap_or_default();
        folders.iter().map(Json::of).any(|folder| {
            memchr::memmem::find(&start, folder.text().as_bytes()).is_some()
                || tree.root.search_context.attributes.iter().any(|change| change.value == folder)
                || tree
                    .root
                    .agent
                    .project_of(&folder.node().to_plain_text())
                    .is_some_and(|it| tree.root.path().contains(&it))
        })
    };
    let older = trees.split_off(FEW.min(trees.len()));
    trees.extend(older.into_iter().take(MOST_TO_LOOK_INTO).filter(names_folder).take(FEW));
}

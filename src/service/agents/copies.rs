//! Finds sessions in the agents' folders and takes in what those have gained, without a whole import.

use std::cmp::Reverse;
use std::num::NonZeroU32;

use crate::agents::kit::{Depth, Tree};
use crate::agents::{self, Program};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::report::ImportStatus;
use crate::service::Service;
use crate::service::import::tree::Terms;
use crate::service::sessions::list::ListParams;
use crate::service::task::Task;

/// How many of an agent's latest sessions can be the last one: of all, and of those in the current folder.
const LATEST: usize = 8;

/// What taking in a session's copies came to.
#[derive(Default)]
pub struct CaughtUp {
    pub(super) copies: Vec<Tree>,
    /// The agents that had added turns.
    pub extended_by: Vec<&'static str>,
    pub warnings: Vec<String>,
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
    pub fn into_notes(self) -> Vec<String> {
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
        let (links, mut all) = (self.store().read(|reader| reader.links_of(id))?, CaughtUp::default());
        for agent in agents::programs() {
            if links.iter().all(|link| link.agent.as_ref().is_some_and(|linked| linked != agent.name())) {
                continue;
            }
            let (places, mut batch) = self.find_in(agent, agent.layout().paths()?, Depth::All, task)?;
            batch.findings.trees.retain(|tree| links.iter().any(|link| link.copy_id == tree.root.id));
            all.copies.extend(batch.findings.trees.iter().cloned());
            let is_thorough = match take_in {
                TakeIn::Nothing => continue,
                TakeIn::News => false,
                TakeIn::BeforeWriting(target) => target.is_none_or(|target| target.name() == agent.name()),
            };
            let (report, failures) =
                self.import_batch(batch, Terms { is_thorough, respects_purges: true, ..Terms::default() }, task)?;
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

    /// The session that was used last in the folder `cwd`, or if that has none, anywhere.
    pub fn find_last_used(&self, cwd: Option<&str>, task: &Task) -> Result<SessionId> {
        self.import_some(Depth::Latest, task, |agent, trees| {
            let changed = |tree: &Tree| std::fs::metadata(tree.root.path()).and_then(|file| file.modified()).ok();
            trees.sort_by_cached_key(|tree| Reverse(changed(tree)));
            let project = cwd.and_then(|cwd| agent.project_of(cwd));
            let is_here = |tree: &Tree| {
                project.as_ref().is_some_and(|it| tree.root.path().split(['/', '\\']).any(|name| name == it))
            };
            // A database has been asked for its latest sessions already.
            let (is_database, mut seen) = (!agent.layout().databases.is_empty(), [0, 0]);
            trees.retain(|tree| {
                let seen = &mut seen[usize::from(is_here(tree))];
                *seen += 1;
                is_database || *seen <= LATEST
            });
        })?;
        for cwd in [cwd.map(str::to_owned), None] {
            if let Some(last) =
                self.list(ListParams { cwd, limit: Some(NonZeroU32::MIN), ..ListParams::default() })?.sessions.pop()
            {
                return Ok(last.session_id);
            }
        }
        Err(Error::not_found("there is no session yet, here or in an agent's folder"))
    }

    /// Imports the sessions whose id in their agent starts with `prefix`.
    pub fn import_native(&self, prefix: &str, task: &Task) -> Result<()> {
        self.import_some(Depth::All, task, |_, trees| {
            trees.retain(|tree| tree.root.native_id.starts_with(prefix));
            // Two are enough to show that the prefix is too short.
            trees.truncate(2);
        })
    }

    /// Imports the sessions of each agent that `choose` leaves. One that cannot be read is for `import` to report.
    fn import_some(&self, depth: Depth, task: &Task, choose: impl Fn(&dyn Program, &mut Vec<Tree>)) -> Result<()> {
        let task = &task.quietly();
        for agent in agents::programs() {
            let (_, mut batch) = self.find_in(agent, agent.layout().paths()?, depth, task)?;
            choose(agent, &mut batch.findings.trees);
            self.import_batch(batch, Terms { respects_purges: true, ..Terms::default() }, task)?;
        }
        Ok(())
    }
}

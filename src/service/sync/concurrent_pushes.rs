//! Merges what two machines have pushed to a folder without knowing of each other.
//!
//! A database would have made the second machine wait, and then compare. A folder cannot, so we replay that machine's
//! push afterwards. A scratch store pulls its version, which makes the store a stand-in for that machine, and then
//! pushes by the usual code. So both kinds of remote follow the same rules.

use std::collections::BTreeSet;

use super::context::{Direction, Scope, SyncContext};
use crate::formats::scratch::Scratch;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::problem::SessionProblem;
use crate::model::sync_report::SyncStatus;
use crate::remote::folder::{ConcurrentPush, Folder};
use crate::service::task::Task;
use crate::store::Store;

/// Each round takes in one machine's versions. With a folder that keeps changing, the rest waits for the next sync.
const MOST_ROUNDS: usize = 100;

impl SyncContext<'_> {
    pub fn merge_concurrent_pushes(&mut self, direction: Direction, task: &Task) -> Result<()> {
        let Some(folder) = self.remote.as_folder() else { return Ok(()) };
        let mut failed = BTreeSet::new();
        for _ in 0..MOST_ROUNDS {
            let Some(concurrent) = folder.next_concurrent_push(&failed)? else { break };
            match self.push_again(folder, &concurrent, &mut failed, task) {
                Ok(problems) => self.report.problems.extend(problems),
                // Files that have come meanwhile must be searched for erased text before a tidying takes them over.
                Err(error) if error.kind == ErrorKind::Conflict => {
                    self.exchange_erasures(direction, &|| task.check())?
                }
                // A machine that may only read the folder still pulls the winning versions.
                Err(error) if error.kind == ErrorKind::Remote && direction == Direction::Pull => {
                    tracing::warn!(%error, "two machines have changed a session, and one's change is left for later");
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// A killed sync may have left its scratch store, with text that has since been erased or purged.
    pub fn remove_abandoned_scratch(&self) {
        let has_purged = self.report.pulled.iter().chain(&self.report.pushed).any(|it| it.status == SyncStatus::Purged);
        if has_purged || self.report.erasure_count > 0 {
            // Making a scratch folder removes those whose owners are gone.
            self.scratch().ok();
        }
    }

    /// Makes a scratch folder beside the database. A copy of sessions may be large, and has to be as private as the
    /// database.
    fn scratch(&self) -> Result<Scratch> {
        let beside = self.store.path().parent().map_or_else(std::env::temp_dir, ToOwned::to_owned);
        Scratch::inside(&beside).map_err(|error| Error::storage(format!("no scratch folder: {error}")))
    }

    /// Replays `concurrent` from a scratch store. A session that has a problem is added to `failed` with its whole
    /// tree, and stays unmerged.
    fn push_again(
        &self,
        folder: &Folder,
        concurrent: &ConcurrentPush,
        failed: &mut BTreeSet<SessionId>,
        task: &Task,
    ) -> Result<Vec<SessionProblem>> {
        let scratch = self.scratch()?;
        let store = Store::open(&scratch.path().join("concurrent.db"))?;
        let mut stand_in = SyncContext::new(&store, (self.remote, self.address), Scope::Project(None));
        stand_in.unshared_subagents = folder.subagents_of(concurrent)?;

        let (ids, task) = (concurrent.ids(), task.quietly());
        folder.showing(concurrent, || stand_in.move_trees_of(Direction::Pull, &ids, &task))?;
        folder.hiding(concurrent, || stand_in.move_trees_of(Direction::Push, &ids, &task))?;

        let problems = std::mem::take(&mut stand_in.report.problems);
        let troubled = Vec::from_iter(problems.iter().map(|problem| problem.session_id.clone()));
        // A fork that could not be pushed has the only other copy of its turns.
        let is_fork_troubled =
            troubled.iter().any(|id| stand_in.report.pushed.iter().any(|it| it.fork_id.as_ref() == Some(id)));
        for tree in stand_in.load_trees(if is_fork_troubled { &ids } else { &troubled })? {
            failed.extend(tree.members.into_iter().map(|member| member.id));
        }
        folder.settle(concurrent, failed)?;
        Ok(problems)
    }
}

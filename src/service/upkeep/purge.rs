//! `session/purge` and `session/prune`: removing sessions for good, and giving their space back.

use std::collections::HashMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::session::Shelf;
use crate::model::sync::{Outline, Purge};
use crate::model::time::Time;
use crate::service::Service;
use crate::service::sessions::list;
use crate::service::task::{Task, TaskEvent};
use crate::store::{Filter, Reader, Store, StoredSession};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PurgeParams {
    /// A session in the trash.
    pub session_id: Option<SessionId>,
    /// The whole trash, in place of `sessionId`.
    pub all: Option<bool>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PruneParams {
    /// Sessions that were last updated before this time, with their subagents.
    pub before: Time,
    pub cwd: Option<String>,
    /// By default, all but the archive, which is where a user puts what is to be kept.
    pub shelves: Option<Vec<Shelf>>,
    /// Without it, this is a preview that changes nothing.
    pub confirm: Option<bool>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RemovalResult {
    /// What was removed, or in a preview would be. Subagents go with their parent.
    pub sessions: Vec<Removed>,
    /// How much smaller the database has become.
    pub freed_bytes: u64,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Removed {
    pub session_id: SessionId,
    pub display_title: Option<String>,
    pub updated_at: Time,
}

impl Service {
    pub fn purge(&self, params: PurgeParams, task: &Task) -> Result<RemovalResult> {
        if params.session_id.is_some() == (params.all == Some(true)) {
            return Err(Error::invalid_param("sessionId", "give either `sessionId` or `all: true`"));
        }
        self.remove(task, |reader| match &params.session_id {
            Some(id) if reader.session(id)?.is_trashed => Ok(vec![id.clone()]),
            Some(id) => Err(Error::conflict(format!("session {id} is not in the trash; delete it first"))),
            None => {
                let trashed = reader.session_ids(&Filter { shelves: &[Shelf::Trashed], ..Filter::default() }, false)?;
                let parents = trashed.iter().map(|id| Ok(reader.profile(id)?.parent)).collect::<Result<Vec<_>>>()?;
                let goes_alone =
                    |parent: &Option<SessionId>| parent.as_ref().is_none_or(|id| trashed.binary_search(id).is_err());
                Ok(trashed
                    .iter()
                    .zip(&parents)
                    .filter(|(_, parent)| goes_alone(parent))
                    .map(|(id, _)| id.clone())
                    .collect())
            }
        })
    }

    pub fn prune(&self, params: PruneParams, task: &Task) -> Result<RemovalResult> {
        let keys = self.project_keys(params.cwd.as_deref())?;
        let filter = Filter {
            shelves: list::shelves(&params.shelves, &[Shelf::Active, Shelf::Trashed])?,
            projects: keys.as_deref(),
            updated_before: Some(&params.before),
            ..Filter::default()
        };
        let choose = |reader: &Reader<'_>| {
            let mut old = Vec::new();
            for root in reader.session_ids(&filter, true)? {
                let members = reader
                    .tree(&root)?
                    .into_iter()
                    .map(|member| reader.describe(member))
                    .collect::<Result<Vec<_>>>()?;
                if members.iter().all(|member| member.updated_at.instant() < params.before.instant()) {
                    old.push(root);
                }
            }
            Ok(old)
        };
        if params.confirm == Some(true) {
            return self.remove(task, choose);
        }
        self.store_for_long_call()?
            .read(|reader| Ok(RemovalResult { sessions: describe(reader, &choose(reader)?)?, freed_bytes: 0 }))
    }

    /// Purges the sessions that `choose` gives. They vanish in one transaction. Their rows are deleted afterwards, or
    /// by a later import if that is cut short.
    pub(in crate::service) fn remove(
        &self,
        task: &Task,
        choose: impl Fn(&Reader<'_>) -> Result<Vec<SessionId>>,
    ) -> Result<RemovalResult> {
        let store = self.store_for_long_call()?;
        // Making an outline means reading a whole log, so we do that before we take the write lock.
        let (before, mut outlines) = store.read(|reader| {
            let trees = choose(reader)?.iter().map(|root| reader.tree(root)).collect::<Result<Vec<_>>>()?;
            let outlined = |each: StoredSession| Ok(((each.id.clone(), each.log.state.head), outline(reader, &each)?));
            Ok((reader.size()?, trees.into_iter().flatten().map(outlined).collect::<Result<HashMap<_, _>>>()?))
        })?;
        let (sessions, withdrawn) = store.write(|writer| {
            let roots = choose(writer)?;
            let (sessions, mut withdrawn) = (describe(writer, &roots)?, Vec::new());
            for root in roots {
                // This root may have gone already, as a subagent of an earlier one.
                if writer.find(&root)?.is_none() {
                    continue;
                }
                for member in writer.tree(&root)? {
                    let known = outlines.remove(&(member.id.clone(), member.log.state.head));
                    let outline = known.map_or_else(|| outline(writer, &member), Ok)?;
                    writer.record_purge(&member.id, &Purge { count: writer.purge_count(&member.id)? + 1, outline })?;

                    writer.withdraw(&member)?;
                    withdrawn.push(member);
                }
            }
            Ok((sessions, withdrawn))
        })?;
        self.deactivate(&withdrawn.iter().map(|session| session.id.clone()).collect::<Vec<_>>());
        task.tell(TaskEvent::Concerns(Default::default()));

        free_space(&store, &withdrawn)?;
        Ok(RemovalResult { sessions, freed_bytes: before.saturating_sub(store.read(|reader| reader.size())?) })
    }
}

pub(in crate::service) fn outline(reader: &Reader<'_>, session: &StoredSession) -> Result<Outline> {
    Ok(Outline::of(
        &reader.profile(&session.id)?,
        &reader.attributes(&session.id)?,
        &reader.fingerprints(&session.log)?,
    ))
}

pub(in crate::service) fn free_space(store: &Store, withdrawn: &[StoredSession]) -> Result<()> {
    for session in withdrawn {
        store.discard(&session.log)?;
    }
    if withdrawn.is_empty() {
        store.reclaim()?;
        store.compact_index()?;
    } else if let Err(error) = store.scrub(Duration::ZERO) {
        // The sessions are gone either way, and a rewrite needs room on the disk.
        tracing::warn!(%error, "the purged text may stay in a backup or unused parts of the file until the next purge");
    }
    if !withdrawn.is_empty() {
        for copy in store.damaged_copies() {
            tracing::warn!("{}, which a restore has kept, may hold the purged text; delete it", copy.display());
        }
    }
    store.shrink()
}

fn describe(reader: &Reader<'_>, ids: &[SessionId]) -> Result<Vec<Removed>> {
    let mut removed = Vec::new();
    for id in ids {
        let session = reader.describe(reader.session(id)?)?;
        removed.push(Removed {
            session_id: session.session_id,
            display_title: session.display_title,
            updated_at: session.updated_at,
        });
    }
    Ok(removed)
}

//! `session/archive`, `session/delete` and `session/undelete`. None of them removes anything.

use schemars::JsonSchema;
use serde::Deserialize;

use super::get::{SessionParams, SessionResult};
use crate::model::attribute::{Change, Profile, key};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::session::Shelf;
use crate::model::time::Time;
use crate::service::Service;
use crate::store::Writer;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ArchiveParams {
    pub session_id: SessionId,
    /// False brings it back into the lists. The default is true.
    pub archived: Option<bool>,
}

impl Service {
    pub fn archive(&self, params: ArchiveParams) -> Result<SessionResult> {
        let id = &params.session_id;
        let archived = params.archived.unwrap_or(true).then_some(true);
        self.store().write(|writer| {
            let log = writer.live_session(id)?.log;
            writer.change_attributes(id, vec![Change::new(key::ARCHIVED, &archived)], Some(&Time::now()))?;
            Ok(SessionResult { session: writer.publish(id, &log)? })
        })
    }

    pub fn delete(&self, params: SessionParams) -> Result<SessionResult> {
        let (result, moved) = self.store().write(|writer| move_tree(writer, &params.session_id, Some(Time::now())))?;
        self.deactivate(&moved);
        Ok(result)
    }

    pub fn undelete(&self, params: SessionParams) -> Result<SessionResult> {
        self.store().write(|writer| move_tree(writer, &params.session_id, None)).map(|(result, _)| result)
    }
}

/// Takes `id` out of the trash, and before it each of its ancestors that is there too.
pub(in crate::service) fn bring_back(writer: &Writer<'_>, id: &SessionId) -> Result<()> {
    let mut ancestors = vec![id.clone()];
    while let Some(parent) = writer.profile(&ancestors[0])?.parent.filter(|parent| !ancestors.contains(parent))
        && writer.shelf(&parent)? == Some(Shelf::Trashed)
    {
        ancestors.insert(0, parent);
    }
    for id in &ancestors {
        move_tree(writer, id, None)?;
    }
    Ok(())
}

/// Moves a session and its subagents into the trash, or out of it if `trashed_at` is `None`. A subagent that was
/// deleted separately stays as it is. It also returns the sessions that it has moved.
fn move_tree(
    writer: &Writer<'_>,
    root: &SessionId,
    trashed_at: Option<Time>,
) -> Result<(SessionResult, Vec<SessionId>)> {
    let (tree, mut moved) = (writer.tree(root)?, Vec::new());
    let Profile { trashed_at: before, parent, .. } = writer.profile(root)?;
    // A subagent cannot leave the trash before its parent, since a purge of the parent would take it along.
    if trashed_at.is_none()
        && let Some(parent) = parent
        && tree.iter().all(|member| member.id != parent)
        && writer.find(&parent)?.is_some_and(|parent| parent.is_trashed)
    {
        return Err(Error::conflict(format!("its parent {parent} is in the trash; undelete that")));
    }
    let changes_shelf = before.is_some() != trashed_at.is_some();
    for member in tree {
        if changes_shelf && writer.profile(&member.id)?.trashed_at == before {
            writer.change_attributes(
                &member.id,
                vec![Change::new(key::TRASHED_AT, &trashed_at)],
                Some(&Time::now()),
            )?;
            writer.publish(&member.id, &member.log)?;
            moved.push(member.id);
        }
    }
    Ok((SessionResult { session: writer.describe(writer.session(root)?)? }, moved))
}

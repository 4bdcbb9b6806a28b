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
        let (id, archived) = (&params.session_id, params.archived.unwrap_or(true).then_some(true));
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

/// Takes `id` out of the trash, with its parent if that is there too.
pub(in crate::service) fn bring_back(writer: &Writer<'_>, id: &SessionId) -> Result<()> {
    let mut line = vec![id.clone()];
    while let Some(parent) = writer.profile(&line[0])?.parent.filter(|parent| !line.contains(parent))
        && writer.shelf(&parent)? == Some(Shelf::Trashed)
    {
        line.insert(0, parent);
    }
    line.iter().try_for_each(|id| move_tree(writer, id, None).map(drop))
}

/// Moves a session into or out of the trash. A subagent that was deleted by itself stays as it is.
fn move_tree(
    writer: &Writer<'_>,
    root: &SessionId,
    trashed_at: Option<Time>,
) -> Result<(SessionResult, Vec<SessionId>)> {
    let (tree, mut moved) = (writer.tree(root)?, Vec::new());
    let Profile { trashed_at: before, parent, .. } = writer.profile(root)?;
    // The parent's purge would take it along.
    if let Some(parent) = parent.filter(|id| trashed_at.is_none() && tree.iter().all(|each| each.id != *id))
        && writer.find(&parent)?.is_some_and(|parent| parent.is_trashed)
    {
        return Err(Error::conflict(format!("its parent {parent} is in the trash; undelete that")));
    }
    for member in tree.into_iter().filter(|_| before.is_some() != trashed_at.is_some()) {
        if writer.profile(&member.id)?.trashed_at == before {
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

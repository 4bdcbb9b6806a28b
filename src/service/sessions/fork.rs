//! `session/fork`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::create::refuse_taken;
use super::get::SessionResult;
use crate::model::attribute::{Change, ForkOrigin, key};
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};
use crate::model::record::Record;
use crate::model::session::Session;
use crate::model::time::Time;
use crate::service::Service;
use crate::service::task::Task;
use crate::store::{Staging, Store, Writer};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ForkParams {
    pub session_id: SessionId,
    /// The fork's last entry, on any branch. It gets the window and config as of that entry. By default it
    /// is the session as it is now.
    pub at_entry_id: Option<EntryId>,
    /// The fork's id. Generated if absent.
    pub new_session_id: Option<SessionId>,
    /// By default, the original's.
    pub title: Option<String>,
}

impl Service {
    pub fn fork(&self, params: ForkParams, task: &Task) -> Result<SessionResult> {
        fork_then(&*self.store_for_long_call()?, params, task, |_, session| Ok(SessionResult { session }))
    }
}

/// Makes the fork, and runs `last` in the transaction that publishes it.
pub(in crate::service) fn fork_then<T>(
    store: &Store,
    params: ForkParams,
    task: &Task,
    last: impl FnOnce(&Writer<'_>, Session) -> Result<T>,
) -> Result<T> {
    let ForkParams { session_id: original, at_entry_id, new_session_id, title } = params;
    let (log, point, profile, partial_states) = store.read(|reader| {
        let log = reader.live_session(&original)?.log;
        let point = reader.fork_point(&log, at_entry_id.as_ref())?;
        Ok((log, point, reader.profile(&original)?, reader.partial_states(&original)?))
    })?;
    let start = store.fork_start(point, || task.check())?;

    let mut staging = Staging::new(store);
    let draft = staging.draft();
    staging.fill(draft, |packer| {
        packer.start_fork(start)?;
        packer.push(Record::inherit())
    })?;

    let (id, now) = (new_session_id.unwrap_or_else(SessionId::generate), Time::now());
    let origin = ForkOrigin { session_id: original.clone(), entry_id: at_entry_id.or(log.state.tip.entry) };
    let attributes = vec![
        Change::new(key::CREATED_AT, &now),
        Change::new(key::FORKED_FROM, &origin),
        Change::new(key::TITLE, &title.or(profile.title)),
        Change::new(key::AUTO_TITLE, &profile.auto_title),
        Change::new(key::CWD, &profile.cwd),
        Change::new(key::PERSONA, &profile.persona),
        Change::new(key::CLIENT, &profile.client),
        Change::new(key::BINDINGS, &profile.bindings),
        Change::new(key::PLANS, &profile.plans),
        Change::new(key::TAGS, &profile.tags),
        Change::new(key::METADATA, &profile.metadata),
        Change::new(key::REDACTED, &profile.redacted.then_some(true)),
    ];
    staging.finish(|writer, drafts| {
        refuse_taken(writer, &id)?;
        writer.inherit_consents(&id, &original)?;
        writer.change_attributes(&id, attributes, Some(&now))?;
        let sightings = writer.attribute(&original, key::SIGHTINGS)?;
        writer.change_attributes(&id, vec![Change::new(key::SIGHTINGS, &sightings)], None)?;
        for state in &partial_states {
            writer.merge_attribute(&id, state)?;
        }
        last(writer, writer.publish(&id, &drafts.log(draft))?)
    })
}

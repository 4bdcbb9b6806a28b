//! `checkpoint/create`, `list`, `restore` and `delete`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rewind::{RewindResult, Target};
use super::window::window_of;
use crate::model::attribute::Change;
use crate::model::checkpoint::Checkpoint;
use crate::model::config::{ConfigField, Overrides};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::limits;
use crate::model::time::Time;
use crate::service::Service;
use crate::service::sessions::config::RestoreOptions;
use crate::service::sessions::get::SessionParams;
use crate::store::Reader;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CreateCheckpointParams {
    pub session_id: SessionId,
    pub name: String,
    /// Where its window starts, if not where the session's does now.
    pub window_start: Option<u64>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CheckpointParams {
    pub session_id: SessionId,
    pub name: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RestoreCheckpointParams {
    pub session_id: SessionId,
    pub name: String,
    /// As in `session/switch`.
    pub overrides: Option<Overrides>,
    pub accept: Option<Vec<ConfigField>>,
    pub expected_head: Option<Hash>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct CheckpointResult {
    pub checkpoint: Checkpoint,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct CheckpointsResult {
    /// Oldest first.
    pub checkpoints: Vec<Checkpoint>,
}

impl Service {
    pub fn create_checkpoint(&self, params: CreateCheckpointParams) -> Result<CheckpointResult> {
        let CreateCheckpointParams { session_id: id, name, window_start } = params;
        if name.trim().is_empty() || name.len() > limits::ID_BYTES {
            return Err(Error::invalid_param(
                "name",
                format!("must be 1 to {} bytes, and not blank", limits::ID_BYTES),
            ));
        }
        self.store().write(|writer| {
            let log = writer.live_session(&id)?.log;
            if writer.checkpoints(&id)?.iter().any(|other| other.name == name) {
                return Err(Error::conflict(format!("checkpoint {name:?} exists; delete it, or choose another name")));
            }
            // This refuses a `windowStart` that lies past the end of the branch.
            window_of(writer, &log, window_start)?;
            let checkpoint = Checkpoint {
                name,
                entry_id: log.state.tip.entry.clone(),
                window_start: window_start.or(log.state.tip.marks.restored_start),
                config: log.state.config.clone(),
                created_at: Time::now(),
            };
            writer.change_attributes(
                &id,
                vec![Change::new(&checkpoint.key(), &checkpoint)],
                Some(&checkpoint.created_at),
            )?;
            writer.publish(&id, &log)?;
            Ok(CheckpointResult { checkpoint })
        })
    }

    pub fn checkpoints(&self, params: SessionParams) -> Result<CheckpointsResult> {
        let id = &params.session_id;
        self.store().read(|reader| Ok(CheckpointsResult { checkpoints: reader.checkpoints(&reader.session(id)?.id)? }))
    }

    pub fn restore_checkpoint(&self, params: RestoreCheckpointParams) -> Result<RewindResult> {
        let RestoreCheckpointParams { session_id, name, overrides, accept, expected_head } = params;
        self.restore_point(&session_id, RestoreOptions::new(&overrides, &accept), expected_head, |reader, _| {
            let Checkpoint { entry_id, window_start, config, .. } = named(reader, &session_id, &name)?;
            Ok(Target { entry: entry_id, window_start, config })
        })
    }

    pub fn delete_checkpoint(&self, params: CheckpointParams) -> Result<CheckpointResult> {
        let id = &params.session_id;
        self.store().write(|writer| {
            let log = writer.live_session(id)?.log;
            let checkpoint = named(writer, id, &params.name)?;
            // A null value clears the attribute.
            writer.change_attributes(id, vec![Change::new(&checkpoint.key(), &())], Some(&Time::now()))?;
            writer.publish(id, &log)?;
            Ok(CheckpointResult { checkpoint })
        })
    }
}

fn named(reader: &Reader<'_>, session: &SessionId, name: &str) -> Result<Checkpoint> {
    let found = reader.checkpoints(session)?.into_iter().find(|checkpoint| checkpoint.name == name);
    found.ok_or_else(|| Error::not_found(format!("the session has no checkpoint {name:?}")))
}

//! `project/relocate`: telling the store that a folder has moved.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::attribute::{Change, key};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::project;
use crate::service::Service;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RelocateParams {
    /// The old folder, however it is spelled. Sessions in folders below it move too.
    pub from: String,
    pub to: String,
    /// Answer, but change nothing.
    pub dry_run: Option<bool>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RelocateResult {
    pub sessions: Vec<Relocated>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Relocated {
    pub session_id: SessionId,
    /// Its new folder.
    pub cwd: String,
}

impl Service {
    pub fn relocate(&self, params: RelocateParams) -> Result<RelocateResult> {
        let RelocateParams { from, to, dry_run } = params;
        if let Some((field, _)) =
            [("from", &from), ("to", &to)].iter().find(|(_, folder)| project::key(folder).is_empty())
        {
            return Err(Error::invalid_param(*field, "must name a folder"));
        }
        self.store().write(|writer| {
            let moved = writer.folders()?.into_iter().filter_map(|(session_id, old)| {
                Some(Relocated { session_id, cwd: project::moved(&old, &from, &to).filter(|new| *new != old)? })
            });
            let sessions: Vec<_> = moved.collect();
            for Relocated { session_id, cwd } in sessions.iter().filter(|_| dry_run != Some(true)) {
                // A move is no work on the session, so it takes the time of the last.
                let updated_at = writer.describe(writer.session(session_id)?)?.updated_at;
                writer.change_attributes(session_id, vec![Change::new(key::CWD, cwd)], Some(&updated_at))?;
                writer.publish(session_id, &writer.session(session_id)?.log)?;
            }
            Ok(RelocateResult { sessions })
        })
    }
}

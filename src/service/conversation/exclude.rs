//! `session/exclude`: taking entries out of the window without deleting them.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};
use crate::model::record::Record;
use crate::model::time::Time;
use crate::service::Service;
use crate::service::sessions::get::SessionResult;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExcludeParams {
    pub session_id: SessionId,
    pub entry_ids: Vec<EntryId>,
    /// False puts them back. The default is true.
    pub excluded: Option<bool>,
}

impl Service {
    pub fn exclude(&self, params: ExcludeParams) -> Result<SessionResult> {
        let (excluded, now) = (params.excluded.unwrap_or(true), Time::now());
        self.store().write(|writer| {
            let mut session = writer.live_session(&params.session_id)?;
            for id in params.entry_ids {
                if writer.named_entry(&session.log, &id)?.excluded != excluded {
                    writer.append(&mut session.log, vec![Record::exclude(id, excluded, Some(now.clone()))])?;
                }
            }
            Ok(SessionResult { session: writer.publish(&session.id, &session.log)? })
        })
    }
}

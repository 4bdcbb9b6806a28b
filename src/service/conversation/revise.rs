//! `session/revise`: replacing an entry that is still being streamed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::additions::Additions;
use super::check::check_entry;
use super::retry::{Earlier, is_retry};
use crate::model::entry::Entry;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::partial;
use crate::model::record::Record;
use crate::model::restore::Warning;
use crate::model::time::Time;
use crate::service::Service;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReviseParams {
    pub session_id: SessionId,
    /// An entry that was appended with `partial: true`, and has not been finished.
    pub entry_id: EntryId,
    /// Its whole new state. Leaving `partial` out finishes it. It keeps its place and its time.
    pub entry: Entry,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ReviseResult {
    /// It moves only when the entry is finished.
    pub head: Hash,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

impl Service {
    pub fn revise(&self, params: ReviseParams) -> Result<ReviseResult> {
        let ReviseParams { session_id, entry_id: id, entry } = params;
        if entry.id.as_ref().is_some_and(|given| *given != id) {
            return Err(Error::invalid_param("entry.id", "differs from `entryId`"));
        }
        self.store().write(|writer| {
            let session = writer.live_session(&session_id)?;
            let mut log = session.log.clone();
            let head = log.state.head;
            let Some(placeholder) = writer.placeholder(&log, &id)? else {
                // The entry is finished, so only a retry of the finishing revision may succeed. Its time does not
                // count, since an entry keeps the time of its append.
                let is_repeated =
                    !entry.partial && is_retry(writer, Entry { at: None, ..entry }, Earlier::Stored(&session, &id))?;
                if is_repeated {
                    return Ok(ReviseResult { head, warnings: Vec::new() });
                }
                return Err(Error::conflict(format!("entry {id} is not partial, so it cannot be revised")));
            };
            if let Some(field) = partial::changed_field(&placeholder, &entry) {
                return Err(Error::invalid_param(format!("entry.{field}"), "must stay as it was appended"));
            }
            let is_keepable = |kept: &EntryId| {
                let place = writer.named_node(&log, &id)?.tip.length;
                Ok(writer.position(&log, kept)?.is_some_and(|position| position < place))
            };
            let warnings = check_entry(&entry, "entry", is_keepable)?;

            let mut additions = Additions::new(&session_id, &log);
            if entry.excluded && !placeholder.excluded {
                additions.record(Record::exclude(id.clone(), true, Some(Time::now())));
            }
            additions.revise(id, entry);
            additions.write(writer, &mut log)?;
            if log.state.head == head {
                // Only the partial state has changed. The append marked the session as used a moment ago, and doing
                // that again would write three more pages.
                writer.announce_change(&session_id)?;
            } else {
                writer.save_state(&log)?;
                writer.mark_used(&session_id, &log)?;
            }
            Ok(ReviseResult { head: log.state.head, warnings })
        })
    }
}

//! `session/entries`.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::entry::EncodedEntry;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::service::Service;
use crate::service::paging::{self, EntryPage, NextEntry};

const CURSOR: &str = "entries";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EntriesParams {
    pub session_id: SessionId,
    /// By default, as many as fit on a page.
    pub limit: Option<NonZeroU32>,
    /// Start with the last page, and go backwards. Each page is still oldest first.
    pub from_end: Option<bool>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EntriesResult {
    /// The active branch, oldest first.
    pub entries: Vec<EncodedEntry>,
    pub next_cursor: Option<String>,
}

impl Service {
    pub fn entries(&self, params: EntriesParams) -> Result<EntriesResult> {
        let cursor = params.cursor.map(|cursor| paging::decode::<(bool, NextEntry)>(CURSOR, &cursor)).transpose()?;
        let from_end = cursor.as_ref().map_or(params.from_end == Some(true), |(from_end, _)| *from_end);
        self.store().read(|reader| {
            let session = reader.session(&params.session_id)?;
            let (log, resume_at) = (&session.log, cursor.map(|(_, next)| next.position(reader, &session)).transpose()?);
            let mut page = EntryPage::new(&session.id, params.limit);
            if from_end {
                reader.each_entry_before(log, resume_at.map_or(log.state.tip.length, |at| at + 1), |entry| {
                    Ok(page.offer(entry))
                })?;
                page.entries.reverse();
            } else {
                let rest = resume_at.unwrap_or(0)..log.state.tip.length;
                reader.each_entry(log, &[rest], |entry| Ok(page.offer(entry)))?;
            }
            let next_cursor = page.next.map(|next| paging::encode(CURSOR, &(from_end, next)));
            Ok(EntriesResult { entries: page.entries, next_cursor })
        })
    }
}

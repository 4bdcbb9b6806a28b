//! `session/entries`.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Service;
use super::paging::{self, NextEntry, Room};
use crate::model::entry::EncodedEntry;
use crate::model::error::Result;
use crate::model::id::SessionId;

const CURSOR: &str = "entries";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EntriesParams {
    pub session_id: SessionId,
    /// By default, as many as fit on a page.
    pub limit: Option<NonZeroU32>,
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
        let cursor: Option<NextEntry> = params.cursor.map(|cursor| paging::decode(CURSOR, &cursor)).transpose()?;
        self.store().read(|reader| {
            let session = reader.session(&params.session_id)?;
            let start = cursor.map_or(Ok(0), |next| next.position(reader, &session))?;
            let rest = start..session.log.state.tip.length;
            let (entries, next) = paging::entry_page(reader, &session, &[rest], Room::new(params.limit), |_| true)?;
            Ok(EntriesResult { entries, next_cursor: next.map(|next| paging::encode(CURSOR, &next)) })
        })
    }
}

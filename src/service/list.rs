//! `session/list`.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Service;
use super::paging::{self, Room};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::session::Session;
use crate::store::Listing;

const CURSOR: &str = "list";
const DEFAULT_LIMIT: u32 = 100;
/// More than fit on a page.
const MAX_LIMIT: u32 = 10_000;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ListParams {
    /// Only this project's sessions, however its folder is spelled.
    pub cwd: Option<String>,
    /// This session's subagents, instead of the top-level sessions.
    pub parent_session_id: Option<SessionId>,
    /// The default is 100.
    pub limit: Option<NonZeroU32>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListResult {
    /// Last used first.
    pub sessions: Vec<Session>,
    pub next_cursor: Option<String>,
}

impl Service {
    pub fn list(&self, params: ListParams) -> Result<ListResult> {
        let limit = params.limit.map_or(DEFAULT_LIMIT, NonZeroU32::get).min(MAX_LIMIT);
        let listing = Listing {
            parent: params.parent_session_id.as_ref(),
            folder: params.cwd.as_deref(),
            after: params.cursor.map(|cursor| paging::decode(CURSOR, &cursor)).transpose()?,
            // One more tells whether there is another page.
            limit: limit as usize + 1,
        };
        self.store().read(|reader| {
            listing.parent.map(|parent| reader.session(parent)).transpose()?;
            let (mut room, mut sessions, mut last) = (Room::new(NonZeroU32::new(limit)), Vec::new(), None);
            for stored in reader.list(&listing)? {
                let (place, session) = (stored.list_place(), reader.describe(stored)?);
                if !room.take(Json::of(&session).text().len()) {
                    return Ok(ListResult { sessions, next_cursor: last.map(|last| paging::encode(CURSOR, &last)) });
                }
                sessions.push(session);
                last = Some(place);
            }
            Ok(ListResult { sessions, next_cursor: None })
        })
    }
}

//! `remote/list`.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::project_keys;
use crate::model::error::Result;
use crate::model::json::Json;
use crate::model::session::Shelf;
use crate::model::sync_report::RemoteSession;
use crate::remote::{ListPlace, Purpose, RemoteUrl};
use crate::service::Service;
use crate::service::paging::{self, Room};
use crate::service::sessions::list;
use crate::service::task::Task;

const CURSOR: &str = "remote";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RemoteListParams {
    /// By default, `remote` in `config.toml`.
    pub remote: Option<RemoteUrl>,
    /// The project's folder, on this machine, or as its sessions have it.
    pub cwd: Option<String>,
    /// The default is `["active"]`.
    pub shelves: Option<Vec<Shelf>>,
    /// The default is 100.
    pub limit: Option<NonZeroU32>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RemoteListResult {
    /// Without subagents.
    pub sessions: Vec<RemoteSession>,
    pub next_cursor: Option<String>,
}

impl Service {
    pub fn list_remote(&self, params: RemoteListParams, task: &Task) -> Result<RemoteListResult> {
        let after: Option<ListPlace> = params.cursor.map(|cursor| paging::decode(CURSOR, &cursor)).transpose()?;
        let shelves = list::shelves(&params.shelves, &[Shelf::Active])?;
        let limit = paging::count(params.limit, 100);
        let remote = super::connect(&self.address(params.remote.as_ref())?, Purpose::Read, task)?;
        let keys = params
            .cwd
            .map(|cwd| project_keys::on_both_sides(&*self.store_for_long_call()?, &*remote, &cwd))
            .transpose()?;

        // We ask for one session too many, to learn whether there is another page.
        let mut sessions = remote.list(keys.as_deref(), shelves, after.as_ref(), limit + 1)?;
        let mut room = Room::new(NonZeroU32::new(limit as u32));
        let left_out = sessions.iter().position(|session| !room.take(Json::of(session).text().len()));
        sessions.truncate(left_out.unwrap_or(limit));
        let next_cursor = left_out.and(sessions.last()).map(|last| paging::encode(CURSOR, &ListPlace::from(last)));
        Ok(RemoteListResult { sessions, next_cursor })
    }
}

//! `session/branches`.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::content::excerpt;
use crate::model::error::{Error, Result};
use crate::model::id::{EntryId, SessionId};
use crate::model::search;
use crate::model::time::Time;
use crate::service::{Service, paging};

const CURSOR: &str = "branches";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BranchesParams {
    pub session_id: SessionId,
    /// The default is 100.
    pub limit: Option<NonZeroU32>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BranchesResult {
    /// The one with the latest entry first.
    pub branches: Vec<Branch>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Branch {
    /// Its last entry. Rewind to that to return to the branch.
    pub entry_id: EntryId,
    pub entry_count: u64,
    pub active: bool,
    /// The last entry that it shares with the active branch.
    pub branch_point: Option<EntryId>,
    /// The time and the start of its last entry.
    pub at: Option<Time>,
    pub preview: String,
}

impl Service {
    pub fn branches(&self, params: BranchesParams) -> Result<BranchesResult> {
        let cursor: Option<(SessionId, u32)> =
            params.cursor.map(|cursor| paging::decode(CURSOR, &cursor)).transpose()?;
        if cursor.as_ref().is_some_and(|(session, _)| *session != params.session_id) {
            return Err(Error::invalid_param("cursor", "belongs to another session"));
        }
        let limit = paging::count(params.limit, 100);
        self.store().read(|reader| {
            let log = reader.session(&params.session_id)?.log;
            let ends = reader.branch_ends(&log, cursor.map_or(u32::MAX, |(_, before)| before).into(), limit + 1)?;
            let (mut branches, mut last) = (Vec::new(), 0);
            for id in ends.iter().take(limit) {
                let (node, entry) = (reader.named_node(&log, id)?, reader.named_entry(&log, id)?);
                branches.push(Branch {
                    entry_id: id.clone(),
                    entry_count: node.tip.length,
                    active: node.is_active,
                    branch_point: reader.branch_point(&log, id)?,
                    preview: excerpt(&search::texts(&entry.item).join(" ")),
                    at: entry.at,
                });
                last = node.seq;
            }
            let next_cursor = (ends.len() > limit).then(|| paging::encode(CURSOR, &(&params.session_id, last)));
            Ok(BranchesResult { branches, next_cursor })
        })
    }
}

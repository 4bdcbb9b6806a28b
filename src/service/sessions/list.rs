//! `session/list`.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::session::{Session, Shelf};
use crate::model::time::Time;
use crate::service::Service;
use crate::service::paging::{self, Room};
use crate::store::{Filter, ListPlace, unless_damaged};

const CURSOR: &str = "list";

/// A session must meet every filter that is given.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ListParams {
    /// The project's folder, however it is spelled. Its sessions from other machines count too.
    pub cwd: Option<String>,
    /// This session's subagents, instead of the top-level sessions.
    pub parent_session_id: Option<SessionId>,
    /// The default is `["active"]`.
    pub shelves: Option<Vec<Shelf>>,
    /// The format that the session was imported from.
    pub agent: Option<String>,
    pub provider: Option<String>,
    pub persona: Option<String>,
    pub binding: Option<BindingFilter>,
    pub plan_id: Option<String>,
    pub tag: Option<String>,
    /// A part of `displayTitle`, in any case.
    pub title: Option<String>,
    /// `updatedAt` is this or later.
    pub since: Option<Time>,
    /// `updatedAt` is earlier than this.
    pub before: Option<Time>,
    /// The default is 100.
    pub limit: Option<NonZeroU32>,
    pub cursor: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BindingFilter {
    pub name: String,
    /// By default, any value will do.
    pub value: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListResult {
    /// Last used first, as of the first page.
    pub sessions: Vec<Session>,
    pub next_cursor: Option<String>,
}

impl Service {
    pub fn list(&self, params: ListParams) -> Result<ListResult> {
        let keys = self.project_keys(params.cwd.as_deref())?;
        let filter = Filter {
            shelves: shelves(&params.shelves, &[Shelf::Active])?,
            projects: keys.as_deref(),
            agent: params.agent.as_deref(),
            provider: params.provider.as_deref(),
            persona: params.persona.as_deref(),
            binding: params.binding.as_ref().map(|binding| (binding.name.as_str(), binding.value.as_deref())),
            plan: params.plan_id.as_deref(),
            tag: params.tag.as_deref(),
            title: params.title.as_deref(),
            updated_since: params.since.as_ref(),
            updated_before: params.before.as_ref(),
            ..Filter::default()
        };
        let after: Option<ListPlace> =
            params.cursor.as_ref().map(|cursor| paging::decode(CURSOR, cursor)).transpose()?;
        let parent = params.parent_session_id.as_ref();
        let limit = paging::count(params.limit, 100);
        self.store().read(|reader| {
            if let Some(parent) = parent {
                // This fails if the parent does not exist.
                reader.session(parent)?;
            }
            // Later pages keep the first page's order, for which we need the journal of changes since then.
            if let Some(after) = &after
                && !reader.has_changes_since(after.as_of)?
            {
                return Err(paging::stale());
            }
            let mut room = Room::new(NonZeroU32::new(limit as u32));
            let mut sessions = Vec::new();
            let mut last = None;
            // We ask for one session too many, to learn whether there is another page. Damaged sessions are skipped, so
            // filling the page may take several rounds.
            let mut places = reader.list(parent, &filter, after.as_ref(), limit + 1)?;
            while let Some(end) = places.last().cloned() {
                let is_all = places.len() <= limit;
                for place in places {
                    let described = reader.listed_session(&place.id).and_then(|stored| reader.describe(stored));
                    let Some(session) = unless_damaged(described)? else { continue };
                    if !room.take(Json::of(&session).text().len()) {
                        return Ok(ListResult {
                            sessions,
                            next_cursor: last.map(|last| paging::encode(CURSOR, &last)),
                        });
                    }
                    sessions.push(session);
                    last = Some(place);
                }
                places = if is_all { Vec::new() } else { reader.list(parent, &filter, Some(&end), limit + 1)? };
            }
            Ok(ListResult { sessions, next_cursor: None })
        })
    }
}

/// The `shelves` param of any method.
pub(in crate::service) fn shelves<'a>(given: &'a Option<Vec<Shelf>>, default: &'a [Shelf]) -> Result<&'a [Shelf]> {
    match given.as_deref() {
        Some([]) => Err(Error::invalid_param("shelves", "must name at least one shelf")),
        given => Ok(given.unwrap_or(default)),
    }
}

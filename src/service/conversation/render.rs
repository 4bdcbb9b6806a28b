//! `session/render`: a part of a transcript as HTML, for a frontend that shows sessions of any length.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::window::window_of;
use crate::formats::page::STYLE;
use crate::formats::page::fragments::{self, Fragment, Stretch};
use crate::model::entry::Entry;
use crate::model::error::{Error, Result};
use crate::model::id::{EntryId, SessionId};
use crate::model::limits;
use crate::model::session::Session;
use crate::service::Service;
use crate::service::task::{Task, TaskEvent};
use crate::store::{Log, Reader};

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;
/// How far past each end of the part a call or its result is looked for.
const MARGIN: u64 = 32;
/// However large they are, this many entries are read on each side, so that a viewer can always move on.
const MIN_NEIGHBOURS: usize = 4;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RenderParams {
    pub session_id: SessionId,
    /// The entry in the middle of the part, on any branch. By default the part is the session's start.
    pub around: Option<EntryId>,
    /// Give the session's end.
    pub from_end: Option<bool>,
    /// The most entries. The default is 100, and more than 1,000 count as that.
    pub limit: Option<NonZeroU32>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RenderResult {
    pub session: Session,
    /// A link to `#session-N` means the session at index N here. The first is this one, and the others are its subagents.
    pub linked_session_ids: Vec<SessionId>,
    /// The style sheet of the HTML export.
    pub style: String,
    /// The session's title, facts and subagents, as HTML.
    pub header: String,
    /// Oldest first.
    pub fragments: Vec<Fragment>,
    /// How many entries come before this part.
    pub earlier_count: u64,
    /// How many entries come after it.
    pub later_count: u64,
    /// False if `around` is on a branch that a rewind has left. The part and the counts then cover only what was left.
    pub is_active_branch: bool,
}

impl Service {
    pub fn render(&self, params: RenderParams, task: &Task) -> Result<RenderResult> {
        let RenderParams { session_id, around, from_end, limit } = params;
        if around.is_some() && from_end == Some(true) {
            return Err(Error::invalid_param("around", "give only one of `fromEnd` and `around`"));
        }
        let limit = u64::from(limit.map_or(DEFAULT_LIMIT, NonZeroU32::get).min(MAX_LIMIT));
        self.store_for_long_call()?.read(|reader| {
            let log = &reader.session(&session_id)?.log;
            // Highlighting is slow enough to hold up other calls.
            task.tell(TaskEvent::Lengthy);
            let (branch, middle) = match &around {
                Some(id) => Branch::with_entry(reader, log, id)?,
                None if from_end == Some(true) => (Branch::Active, log.state.tip.length.saturating_sub(1)),
                None => (Branch::Active, 0),
            };
            let length = branch.length(log);
            let start = middle.saturating_sub(limit / 2).min(length.saturating_sub(limit));
            let end = length.min(start + limit);

            let earlier = (start.saturating_sub(MARGIN)..middle).rev();
            let mut entries = branch.read(reader, log, earlier, task)?;
            entries.reverse();
            let first = middle - entries.len() as u64;
            entries.extend(branch.read(reader, log, middle..length.min(end + MARGIN), task)?);
            let (start, end) = (start.max(first), end.min(first + entries.len() as u64));

            let is_active_branch = matches!(branch, Branch::Active);
            let window_start = if is_active_branch { window_of(reader, log, None)?.start } else { 0 };
            let index_of = |position: u64| (position - first) as usize;
            let stretch = Stretch {
                entries,
                shown: index_of(start)..index_of(end),
                window_start: (window_start >= start.max(1)).then(|| index_of(window_start)),
            };
            let sessions = reader.tree(&session_id)?.into_iter().map(|stored| reader.describe(stored));
            let sessions = sessions.collect::<Result<Vec<_>>>()?;
            Ok(RenderResult {
                session: sessions[0].clone(),
                linked_session_ids: sessions.iter().map(|session| session.session_id.clone()).collect(),
                style: STYLE.to_owned(),
                header: fragments::header(&sessions),
                fragments: fragments::fragments(&sessions, &stretch),
                earlier_count: start,
                later_count: length - end,
                is_active_branch,
            })
        })
    }
}

enum Branch {
    Active,
    /// The entries that it does not share with the active one.
    Abandoned(Vec<EntryId>),
}

impl Branch {
    /// The branch that has the entry `id`, and the entry's position in it.
    fn with_entry(reader: &Reader<'_>, log: &Log, id: &EntryId) -> Result<(Self, u64)> {
        let node = reader.named_node(log, id)?;
        if node.is_active {
            return Ok((Self::Active, node.tip.length - 1));
        }
        let ids = reader.abandoned_branch(log, id)?;
        let position = ids.iter().take_while(|other| *other != id).count();
        Ok((Self::Abandoned(ids), position as u64))
    }

    fn length(&self, log: &Log) -> u64 {
        match self {
            Self::Active => log.state.tip.length,
            Self::Abandoned(ids) => ids.len() as u64,
        }
    }

    /// The entries at `positions`, as far as they fit in half a page.
    fn read(
        &self,
        reader: &Reader<'_>,
        log: &Log,
        positions: impl Iterator<Item = u64>,
        task: &Task,
    ) -> Result<Vec<Entry>> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for position in positions {
            if bytes > limits::PAGE_BYTES / 2 && entries.len() >= MIN_NEIGHBOURS {
                break;
            }
            task.check()?;
            let stored = match self {
                Self::Active => reader.entry_at(log, position)?,
                Self::Abandoned(ids) => reader.named_stored_entry(log, &ids[position as usize])?,
            };
            bytes += stored.text.as_str().len();
            entries.push(stored.decode()?);
        }
        Ok(entries)
    }
}

//! `session/entries`.

use std::num::NonZeroU32;
use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::entry::EncodedEntry;
use crate::model::error::{Error, Result};
use crate::model::id::{EntryId, SessionId};
use crate::model::limits;
use crate::service::Service;
use crate::service::paging::{self, EntryPage, NextEntry};
use crate::store::{Reader, StoredSession};

const CURSOR: &str = "entries";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EntriesParams {
    pub session_id: SessionId,
    /// By default, as many as fit on a page.
    pub limit: Option<NonZeroU32>,
    /// Start with the last page, and go backwards. Each page is still oldest first.
    pub from_end: Option<bool>,
    /// Start with the entry after this one.
    pub after: Option<EntryId>,
    /// Start with a page that has this entry in its middle.
    pub around: Option<EntryId>,
    pub cursor: Option<String>,
}

impl EntriesParams {
    /// Asks for the first page.
    pub fn new(session_id: SessionId) -> Self {
        Self { session_id, limit: None, from_end: None, after: None, around: None, cursor: None }
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EntriesResult {
    /// The active branch, oldest first.
    pub entries: Vec<EncodedEntry>,
    pub next_cursor: Option<String>,
    /// With `around`: the cursor for the pages before this one, which go backwards. Absent if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_cursor: Option<String>,
}

/// Which way a cursor goes.
#[derive(Serialize, Deserialize)]
enum Direction {
    Forwards,
    Backwards,
}

impl Service {
    pub fn entries(&self, params: EntriesParams) -> Result<EntriesResult> {
        let EntriesParams { session_id, limit, from_end, after, around, cursor } = params;
        let starts_given = u8::from(from_end == Some(true)) + u8::from(after.is_some()) + u8::from(around.is_some());
        if starts_given > 1 {
            let field = if around.is_some() { "around" } else { "after" };
            return Err(Error::invalid_param(field, "give only one of `fromEnd`, `after` and `around`"));
        }
        let cursor = cursor.map(|cursor| paging::decode::<(Direction, NextEntry)>(CURSOR, &cursor)).transpose()?;
        self.store().read(|reader| {
            let session = reader.session(&session_id)?;
            let branch = Branch { reader, session: &session, limit };
            match (cursor, after, around) {
                (Some((Direction::Backwards, next)), ..) => branch.before(next.position(reader, &session)? + 1),
                (Some((Direction::Forwards, next)), ..) => branch.from(next.position(reader, &session)?),
                (None, Some(id), _) => branch.from(branch.position(&id)? + 1),
                (None, _, Some(id)) => branch.around(branch.position(&id)?),
                _ if from_end == Some(true) => branch.before(session.log.state.tip.length),
                _ => branch.from(0),
            }
        })
    }
}

/// Reads pages of a session's active branch.
struct Branch<'a> {
    reader: &'a Reader<'a>,
    session: &'a StoredSession,
    limit: Option<NonZeroU32>,
}

impl Branch<'_> {
    fn position(&self, id: &EntryId) -> Result<u64> {
        let node = self.reader.named_node(&self.session.log, id)?;
        if !node.is_active {
            return Err(Error::conflict(format!("entry {id} is on another branch; read the session from its start")));
        }
        Ok(node.tip.length - 1)
    }

    fn from(&self, start: u64) -> Result<EntriesResult> {
        let log = &self.session.log;
        let mut page = EntryPage::new(&self.session.id, self.limit);
        let rest = start..log.state.tip.length;
        self.reader.each_entry(log, &[rest], |entry| page.offer(entry))?;
        let next_cursor = page.next.map(|next| paging::encode(CURSOR, &(Direction::Forwards, next)));
        Ok(EntriesResult { entries: page.entries, next_cursor, previous_cursor: None })
    }

    fn before(&self, end: u64) -> Result<EntriesResult> {
        let mut page = EntryPage::new(&self.session.id, self.limit);
        self.reader.each_entry_before(&self.session.log, end, |entry| page.offer(entry))?;
        page.entries.reverse();
        let next_cursor = page.next.map(|next| paging::encode(CURSOR, &(Direction::Backwards, next)));
        Ok(EntriesResult { entries: page.entries, next_cursor, previous_cursor: None })
    }

    /// Earlier entries get half of the page, and more where the branch ends too soon to fill the rest.
    fn around(&self, middle: u64) -> Result<EntriesResult> {
        let log = &self.session.log;
        let from_middle = log.state.tip.length - middle;
        let most = self.limit.map_or(u64::MAX, |limit| u64::from(limit.get()));
        let earliest = middle.saturating_sub((most / 2).max(most.saturating_sub(from_middle)));
        let mut start = middle;
        let mut bytes = 0;
        let mut previous = None;
        self.reader.each_entry_before(log, middle + 1, |entry| {
            bytes += entry.text.as_str().len() + 1;
            if entry.position < middle && (entry.position < earliest || bytes > limits::PAGE_BYTES / 2) {
                previous = Some(NextEntry(self.session.id.clone(), entry.id));
                return Ok(ControlFlow::Break(()));
            }
            start = entry.position;
            Ok(ControlFlow::Continue(()))
        })?;
        let previous_cursor = previous.map(|next| paging::encode(CURSOR, &(Direction::Backwards, next)));
        Ok(EntriesResult { previous_cursor, ..self.from(start)? })
    }
}

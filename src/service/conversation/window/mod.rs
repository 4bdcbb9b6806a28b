//! `session/window`.

mod messages;
mod resolve;

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::api::{ApiFormat, Rendering};
use crate::model::entry::EncodedEntry;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::window::WindowMarks;
use crate::service::Service;
use crate::service::paging::{self, EntryPage, NextEntry};
use crate::store::{Reader, StoredSession};

pub(in crate::service) use resolve::{whole_window, window_of};

const CURSOR: &str = "window";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WindowParams {
    pub session_id: SessionId,
    /// Start at this position of `session/entries`, from 0 to `entryCount`, whatever the anchors say.
    pub window_start: Option<u64>,
    /// Give `messages` that this API accepts, in place of `entries`.
    pub format: Option<ApiFormat>,
    /// With `format`: whose signed reasoning may be sent. By default, the format's vendor.
    pub provider: Option<String>,
    pub cursor: Option<String>,
}

/// What a model gets on resume: `entries`, or with a `format`, `messages` and `repairs`.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WindowResult {
    /// Present unless a `format` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entries: Option<Vec<EncodedEntry>>,
    #[serde(flatten)]
    pub rendering: Rendering,
    /// The position in `session/entries` of the window's earliest entry.
    pub window_start: u64,
    pub next_cursor: Option<String>,
}

/// A page of the entries that a model gets on resume.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WindowPage {
    pub entries: Vec<EncodedEntry>,
    /// The position in `session/entries` of the window's earliest entry.
    pub window_start: u64,
    pub next_cursor: Option<String>,
}

/// Pages fit together only while they are pages of one window.
#[derive(Serialize, Deserialize)]
struct Cursor {
    explicit_start: Option<u64>,
    marks: WindowMarks,
    next: NextEntry,
}

impl Service {
    pub fn window(&self, params: WindowParams) -> Result<WindowResult> {
        if let Some(format) = params.format {
            return self.api_window(format, params);
        }
        if params.provider.is_some() {
            return Err(Error::invalid_param("provider", "has a meaning only with `format`"));
        }
        let cursor: Option<Cursor> = params.cursor.map(|cursor| paging::decode(CURSOR, &cursor)).transpose()?;
        let start = cursor.as_ref().map_or(params.window_start, |cursor| cursor.explicit_start);
        if params.window_start.is_some_and(|given| Some(given) != start) {
            return Err(Error::invalid_param("windowStart", "differs from that of the cursor's first page"));
        }
        let WindowPage { entries, window_start, next_cursor } =
            self.store().read(|reader| page(reader, &reader.session(&params.session_id)?, start, cursor))?;
        Ok(WindowResult { entries: Some(entries), rendering: Rendering::default(), window_start, next_cursor })
    }
}

pub(in crate::service) fn first_page(reader: &Reader<'_>, session: &StoredSession) -> Result<WindowPage> {
    page(reader, session, None, None)
}

fn page(
    reader: &Reader<'_>,
    session: &StoredSession,
    explicit_start: Option<u64>,
    cursor: Option<Cursor>,
) -> Result<WindowPage> {
    let marks = session.log.state.tip.marks;
    let resume_at = cursor.as_ref().map(|cursor| cursor.next.position(reader, session)).transpose()?;
    if cursor.is_some_and(|cursor| cursor.marks != marks) {
        return Err(paging::stale());
    }
    let window = window_of(reader, &session.log, explicit_start)?;
    let runs = resume_at.map_or(Some(window.runs().to_vec()), |at| window.runs_from(at)).ok_or_else(paging::stale)?;
    let mut page = EntryPage::new(&session.id, None);
    reader.each_entry(&session.log, &runs, |entry| {
        let is_shown = window.shows(entry.position, entry.visibility, entry.excluded);
        Ok(if is_shown { page.offer(entry) } else { ControlFlow::Continue(()) })
    })?;
    let EntryPage { entries, next, .. } = page;
    let next_cursor = next.map(|next| paging::encode(CURSOR, &Cursor { explicit_start, marks, next }));
    Ok(WindowPage { entries, window_start: window.start, next_cursor })
}

//! `session/window`.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Service;
use super::paging::{self, EntryPage, NextEntry};
use crate::formats::api::{ApiFormat, Rendering};
use crate::model::content::{Content, Part};
use crate::model::entry::{EncodedEntry, Entry, Item, Kept};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::window::{KeptPositions, Window, WindowMarks};
use crate::store::{Log, Reader, StoredEntry, StoredSession};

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

pub(super) fn first_page(reader: &Reader<'_>, session: &StoredSession) -> Result<WindowPage> {
    page(reader, session, None, None)
}

/// All of the window, decoded.
pub(super) fn whole_window(reader: &Reader<'_>, log: &Log) -> Result<Vec<Entry>> {
    entries_of(reader, log, &window_of(reader, log, None)?)
}

pub(super) fn entries_of(reader: &Reader<'_>, log: &Log, window: &Window) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    reader.each_entry(log, window.runs(), |entry| {
        if window.shows(entry.position, entry.visibility, entry.excluded) {
            entries.push(with_signers(reader, log, &entry)?);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(entries)
}

/// Reasoning that names no provider is from the one of its time, which the session may since have left.
fn with_signers(reader: &Reader<'_>, log: &Log, stored: &StoredEntry) -> Result<Entry> {
    let mut entry = stored.decode()?;
    if let Item::Message { content: Content::Blocks(blocks), .. } = &mut entry.item {
        for block in blocks {
            if let Part::Thinking(thinking) = &mut block.part
                && thinking.signature.is_some()
                && thinking.provider.is_none()
            {
                thinking.provider = reader.config_at(log, &stored.id)?.and_then(|config| config.provider());
            }
        }
    }
    Ok(entry)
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

pub(super) fn window_of(reader: &Reader<'_>, log: &Log, explicit_start: Option<u64>) -> Result<Window> {
    let (length, marks) = (log.state.tip.length, log.state.tip.marks);
    let anchor = match (explicit_start.or(marks.pinned_start), marks.handoff) {
        (Some(start), _) if start > length => {
            return Err(Error::invalid_param("windowStart", format!("must be from 0 to {length}, the entry count")));
        }
        (None, Some(anchor)) => anchor,
        (start, handoff) => return Ok(Window::starting_at(start.unwrap_or(0), length, handoff)),
    };
    let entry = reader.entry_at(log, anchor)?.decode()?;
    let kept = entry.item.as_handoff().unwrap_or(&Kept::Nothing {});
    let positions =
        kept.ids().iter().filter_map(|id| reader.position(log, id).transpose()).collect::<Result<Vec<_>>>()?;
    let kept = match (kept, &positions[..]) {
        (Kept::From { .. }, &[first]) => KeptPositions::From(first),
        _ => KeptPositions::Listed(positions),
    };
    Ok(Window::after_handoff(anchor, kept, length))
}

//! `session/window`: the entries that a model gets when a session goes on.
//!
//! `resolve` finds which entries those are, and this file pages through them as they are stored. With `format` or
//! `maxTokens`, `transformed` does the paging instead, and uses `fitted` to adapt the entries.

mod fitted;
mod resolve;
mod transformed;

use crate::model::fit::Size;
use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::api::{ApiFormat, Rendering};
use crate::model::entry::EncodedEntry;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::record::Visibility;
use crate::model::replay::PendingApproval;
use crate::model::window::WindowMarks;
use crate::service::Service;
use crate::service::paging::{self, EntryPage, NextEntry};
use crate::store::{Reader, StoredSession};

pub(in crate::service) use fitted::{Fitted, GAP_TOKENS, Recipient};
pub(in crate::service) use resolve::{WindowEntries, readable_window, whole_window, window_of};
pub(in crate::service) use transformed::{UnsentPages, first_api_page};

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
    /// Without `format`: leave the approvals and events, which a model never sees, in their places among `entries`.
    pub include_unseen: Option<bool>,
    /// Fit the window into about this many tokens: old tool output is shortened first, and then the oldest turns are
    /// left out. 0 means no limit.
    pub max_tokens: Option<u64>,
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
    /// With `maxTokens`: the size of all pages together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    /// The position in `session/entries` of the window's earliest entry.
    pub window_start: u64,
    /// The calls that wait for approval. It is on the first page, if the window has any `approval` entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_approvals: Option<Vec<PendingApproval>>,
    pub next_cursor: Option<String>,
}

/// A page of the entries that a model gets on resume.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WindowPage {
    pub entries: Vec<EncodedEntry>,
    /// The position in `session/entries` of the window's earliest entry.
    pub window_start: u64,
    /// The calls that wait for approval. It is on the first page, if the window has any `approval` entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_approvals: Option<Vec<PendingApproval>>,
    pub next_cursor: Option<String>,
}

/// Which window a caller has asked for.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct View {
    explicit_start: Option<u64>,
    includes_unseen: bool,
}

/// A cursor remembers what decided the window. If that has changed, the next page would not fit the earlier ones.
#[derive(Serialize, Deserialize)]
struct Cursor {
    view: View,
    marks: WindowMarks,
    /// How many runs the window had. It changes when an entry is pinned, which would come before the pages already
    /// sent.
    runs: usize,
    next: NextEntry,
}

impl Service {
    /// The `windowStart` of `session/window`, without its entries.
    pub fn window_start(&self, id: &SessionId) -> Result<u64> {
        self.store().read(|reader| Ok(window_of(reader, &reader.session(id)?.log, None)?.start))
    }

    pub fn window(&self, params: WindowParams) -> Result<WindowResult> {
        if params.format.is_none() && params.provider.is_some() {
            return Err(Error::invalid_param("provider", "has a meaning only with `format`"));
        }
        let continues_transformed =
            params.cursor.as_deref().is_some_and(|cursor| transformed::Cursor::decode(cursor).is_ok());
        if params.format.is_some() || params.max_tokens.is_some() || continues_transformed {
            if params.include_unseen == Some(true) {
                return Err(Error::invalid_param(
                    "includeUnseen",
                    "has a meaning only without `format` and `maxTokens`",
                ));
            }
            return self.transformed_window(params);
        }
        let cursor: Option<Cursor> = params.cursor.map(|cursor| paging::decode(CURSOR, &cursor)).transpose()?;
        let asked = View { explicit_start: params.window_start, includes_unseen: params.include_unseen == Some(true) };
        let view = cursor.as_ref().map_or(asked, |cursor| cursor.view);
        if params.window_start.is_some_and(|given| Some(given) != view.explicit_start) {
            return Err(Error::invalid_param("windowStart", "differs from that of the cursor's first page"));
        }
        let WindowPage { entries, window_start, pending_approvals, next_cursor } =
            self.store().read(|reader| page(reader, &reader.session(&params.session_id)?, view, cursor))?;
        Ok(WindowResult {
            entries: Some(entries),
            rendering: Rendering::default(),
            size: None,
            window_start,
            pending_approvals,
            next_cursor,
        })
    }
}

pub(in crate::service) fn first_page(reader: &Reader<'_>, session: &StoredSession) -> Result<WindowPage> {
    page(reader, session, View::default(), None)
}

fn page(reader: &Reader<'_>, session: &StoredSession, view: View, cursor: Option<Cursor>) -> Result<WindowPage> {
    let (log, marks) = (&session.log, session.log.state.tip.marks);
    let resume_at = cursor.as_ref().map(|cursor| cursor.next.position(reader, session)).transpose()?;
    if cursor.as_ref().is_some_and(|cursor| cursor.marks != marks) {
        return Err(paging::stale());
    }
    let window = window_of(reader, log, view.explicit_start)?;
    let runs = window.runs().len();
    let rest = match resume_at {
        None => window.runs().to_vec(),
        Some(at) => {
            if cursor.is_none_or(|cursor| cursor.runs != runs) {
                return Err(paging::stale());
            }
            window.runs_from(at).ok_or_else(paging::stale)?
        }
    };
    let mut page = EntryPage::new(&session.id, None);
    reader.each_entry(log, &rest, |entry| {
        let is_asked_for = view.includes_unseen && entry.visibility == Visibility::Never && !entry.excluded;
        let is_shown = is_asked_for || window.shows(entry.position, entry.visibility, entry.excluded);
        if is_shown { page.offer(entry) } else { Ok(ControlFlow::Continue(())) }
    })?;
    let EntryPage { entries, next, .. } = page;
    let next_cursor = next.map(|next| paging::encode(CURSOR, &Cursor { view, marks, runs, next }));
    let pending_approvals = if resume_at.is_none() { resolve::pending_approvals(reader, log, &window)? } else { None };
    Ok(WindowPage { entries, window_start: window.start, pending_approvals, next_cursor })
}

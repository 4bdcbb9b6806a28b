//! `session/window` with a `format` or with `maxTokens`. Either needs the whole window, so we transform all of it
//! first, and then hand it out in pages.

use std::collections::VecDeque;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::fitted::{Fitted, GAP_TOKENS, Recipient};
use super::resolve::{dropped_instructions, pending_approvals, readable_window, window_of};
use super::{WindowParams, WindowResult};
use crate::formats::api::{ApiFormat, Piece, Rendering, Source};
use crate::model::config::Config;
use crate::model::entry::{EncodedEntry, Entry, Item};
use crate::model::error::{Error, Result};
use crate::model::fit::Size;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::replay::{PendingApproval, Providers, Repair, RepairKind};
use crate::service::agent_configs::origin_agent;
use crate::service::paging::{self, Room};
use crate::service::{Service, lock};
use crate::store::{Log, Reader, StoredSession};

const CURSOR: &str = "apiWindow";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor {
    session_id: SessionId,
    format: Option<ApiFormat>,
    provider: Option<String>,
    explicit_start: Option<u64>,
    max_tokens: Option<u64>,
    /// Even an append can change earlier pages, since a late result moves up to its call.
    head: Hash,
    /// How many pieces the earlier pages held.
    sent: usize,
}

/// The pages that a caller has not asked for yet. Without them, each page would cost as much as the whole window.
pub struct UnsentPages {
    next: Cursor,
    /// The log's generation. An erasure changes it but not the head, and makes these pages stale.
    generation: i64,
    window_start: u64,
    size: Option<Size>,
    pending_approvals: Option<Vec<PendingApproval>>,
    pieces: VecDeque<Piece>,
}

impl Cursor {
    pub(super) fn decode(cursor: &str) -> Result<Self> {
        paging::decode(CURSOR, cursor)
    }

    fn first(session: &StoredSession, format: Option<ApiFormat>, provider: Option<String>) -> Self {
        let (session_id, head) = (session.id.clone(), session.log.state.head);
        let provider = provider.or(format.and_then(ApiFormat::vendor).map(str::to_owned));
        Self { session_id, format, provider, explicit_start: None, max_tokens: None, head, sent: 0 }
    }

    fn check(&self, params: &WindowParams) -> Result<()> {
        if self.session_id != params.session_id {
            return Err(Error::invalid_param("cursor", "belongs to another session"));
        }
        let changes = [
            ("format", params.format != self.format),
            ("provider", params.provider.is_some() && params.provider != self.provider),
            ("windowStart", params.window_start.is_some() && params.window_start != self.explicit_start),
            ("maxTokens", params.max_tokens.is_some() && params.max_tokens != self.max_tokens),
        ];
        match changes.into_iter().find(|&(_, is_changed)| is_changed) {
            Some((field, _)) => Err(Error::invalid_param(field, "differs from that of the cursor's first page")),
            None => Ok(()),
        }
    }
}

impl Service {
    pub(super) fn transformed_window(&self, params: WindowParams) -> Result<WindowResult> {
        let given = params.cursor.as_deref().map(Cursor::decode).transpose()?;
        if let Some(cursor) = &given {
            cursor.check(&params)?;
        }
        let unsent = lock(&self.unsent_pages).take();
        let mut pages = self.store().read(|reader| {
            let session = reader.session(&params.session_id)?;
            let cursor = given.unwrap_or_else(|| {
                let first = Cursor::first(&session, params.format, params.provider);
                Cursor { explicit_start: params.window_start, max_tokens: params.max_tokens, ..first }
            });
            if cursor.head != session.log.state.head {
                return Err(paging::stale());
            }
            let generation = reader.generation(&session.log)?;
            match unsent {
                Some(pages) if pages.next == cursor && pages.generation == generation => Ok(pages),
                _ => UnsentPages::starting_at(reader, &session.log, cursor),
            }
        })?;
        let page = pages.take_page();
        *lock(&self.unsent_pages) = page.next_cursor.is_some().then_some(pages);
        Ok(page)
    }
}

pub(in crate::service) fn first_api_page(
    reader: &Reader<'_>,
    session: &StoredSession,
    format: ApiFormat,
    provider: Option<String>,
) -> Result<WindowResult> {
    Ok(UnsentPages::starting_at(reader, &session.log, Cursor::first(session, Some(format), provider))?.take_page())
}

impl UnsentPages {
    fn starting_at(reader: &Reader<'_>, log: &Log, cursor: Cursor) -> Result<Self> {
        let session_provider = log.state.config.as_ref().and_then(Config::provider);
        let (window, unreadable) = match cursor.format {
            // Chat Completions has no item for an encrypted summary, so no provider can read one there.
            Some(ApiFormat::OpenaiChat) => readable_window(reader, log, cursor.explicit_start, None)?,
            Some(_) => readable_window(reader, log, cursor.explicit_start, cursor.provider.as_deref())?,
            None => (window_of(reader, log, cursor.explicit_start)?, None),
        };
        let provider = if cursor.format.is_some() { cursor.provider.clone() } else { session_provider.clone() };
        let recipient =
            Recipient { provider, images: cursor.format.and_then(ApiFormat::image_limits), adapt: Rc::new(Some) };
        let mut fitted = Fitted::measure(reader, log, window.clone(), recipient)?;
        let limit = cursor.max_tokens.filter(|&limit| limit > 0);
        if let Some(limit) = limit.filter(|&limit| fitted.plan.tokens() > limit) {
            fitted.plan.fit(limit.saturating_sub(GAP_TOKENS))?;
        }
        let tokens = fitted.plan.tokens() + if fitted.plan.gap().is_some() { GAP_TOKENS } else { 0 };
        if cursor.format == Some(ApiFormat::AnthropicMessages) {
            fitted.unbind_reasoning(changed_until(reader, log, &cursor, &fitted)?)?;
        }

        let mut repairs =
            Vec::from_iter(unreadable.map(|id| Repair { kind: RepairKind::UnreadableSummary, entry_id: Some(id) }));
        let entries = fitted.entries(Ok, |repair| repairs.push(repair)).collect::<Result<Vec<_>>>()?;
        let (pieces, pending_approvals) = match cursor.format {
            Some(format) => {
                let has_approvals = entries.iter().any(|entry| matches!(entry.item, Item::Approval { .. }));
                let providers = Providers { target: cursor.provider.as_deref(), session: session_provider.as_deref() };
                let mut replay = format.replay(entries, providers);
                replay.repairs.splice(..0, dropped_instructions(reader, log, &window)?.into_iter().chain(repairs));
                let pending = has_approvals.then(|| std::mem::take(&mut replay.pending_approvals));
                (format.pieces(&cursor.source(), replay), pending)
            }
            None => {
                let is_shown = |entry: &&Entry| entry.id.is_some() && !matches!(entry.item, Item::Approval { .. });
                let shown = entries.iter().filter(is_shown).map(|entry| Piece::Entry(EncodedEntry::of(entry)));
                (
                    shown.chain(repairs.into_iter().map(Piece::Repair)).collect(),
                    pending_approvals(reader, log, &window)?,
                )
            }
        };
        Ok(Self {
            generation: reader.generation(log)?,
            window_start: window.start,
            size: cursor.max_tokens.map(|_| Size { tokens, limit }),
            pending_approvals: if cursor.sent == 0 { pending_approvals } else { None },
            pieces: pieces.into_iter().skip(cursor.sent).collect(),
            next: cursor,
        })
    }

    fn take_page(&mut self) -> WindowResult {
        let mut room = Room::new(None);
        let page: Vec<_> = std::iter::from_fn(|| self.pieces.pop_front_if(|piece| room.take(piece.bytes()))).collect();
        self.next.sent += page.len();
        let (entries, rendering) = Rendering::of(self.next.format, &self.next.source(), page);
        WindowResult {
            entries,
            rendering,
            window_start: self.window_start,
            size: self.size,
            pending_approvals: self.pending_approvals.take(),
            next_cursor: (!self.pieces.is_empty()).then(|| paging::encode(CURSOR, &self.next)),
        }
    }
}

impl Cursor {
    fn source(&self) -> Source<'_> {
        Source { session_id: &self.session_id, head: self.head }
    }
}

/// The position before which replies were made with another history than this window gives them.
fn changed_until(reader: &Reader<'_>, log: &Log, cursor: &Cursor, fitted: &Fitted<'_>) -> Result<u64> {
    // An agent has its own system prompt and tools.
    let is_from_agent =
        origin_agent(reader, &cursor.session_id)?.is_some() || !reader.links_of(&cursor.session_id)?.is_empty();
    let is_cut =
        fitted.plan.tokens() < fitted.plan.whole_tokens || cursor.explicit_start.is_some_and(|start| start > 0);
    let is_all_changed =
        is_from_agent || is_cut || reader.has_excluded_entries(log)? || reader.has_changed_bodies(log)?;
    Ok(if is_all_changed { log.state.tip.length } else { log.state.tip.marks.handoff.unwrap_or(0) })
}

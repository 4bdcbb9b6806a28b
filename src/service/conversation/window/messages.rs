//! `session/window` with a `format`.

use serde::{Deserialize, Serialize};

use super::resolve::{dropped_instructions, entries_of, window_of};
use super::{WindowParams, WindowResult};
use crate::formats::api::{ApiFormat, Source};
use crate::model::config::Config;
use crate::model::entry::Item;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::replay::Providers;
use crate::service::Service;
use crate::service::paging::{self, Room};
use crate::store::{Log, Reader, StoredSession};

const CURSOR: &str = "apiWindow";

#[derive(Serialize, Deserialize)]
struct Cursor {
    session_id: SessionId,
    format: ApiFormat,
    provider: Option<String>,
    explicit_start: Option<u64>,
    /// Even an append can change earlier pages, since a late result moves up to its call.
    head: Hash,
    /// How many pieces the earlier pages held.
    sent: usize,
}

impl Cursor {
    fn first(session: &StoredSession, format: ApiFormat, provider: Option<String>) -> Self {
        let (session_id, provider) = (session.id.clone(), provider.or(format.vendor().map(str::to_owned)));
        Self { session_id, format, provider, explicit_start: None, head: session.log.state.head, sent: 0 }
    }

    fn check(&self, format: ApiFormat, params: &WindowParams) -> Result<()> {
        if self.session_id != params.session_id {
            return Err(Error::invalid_param("cursor", "belongs to another session"));
        }
        let changes = [
            ("format", format != self.format),
            ("provider", params.provider.is_some() && params.provider != self.provider),
            ("windowStart", params.window_start.is_some() && params.window_start != self.explicit_start),
        ];
        match changes.into_iter().find(|&(_, is_changed)| is_changed) {
            Some((field, _)) => Err(Error::invalid_param(field, "differs from that of the cursor's first page")),
            None => Ok(()),
        }
    }
}

impl Service {
    pub(super) fn api_window(&self, format: ApiFormat, params: WindowParams) -> Result<WindowResult> {
        let given: Option<Cursor> = params.cursor.as_ref().map(|cursor| paging::decode(CURSOR, cursor)).transpose()?;
        given.as_ref().map_or(Ok(()), |cursor| cursor.check(format, &params))?;
        self.store().read(|reader| {
            let session = reader.session(&params.session_id)?;
            let cursor = given.unwrap_or_else(|| {
                let first = Cursor::first(&session, format, params.provider);
                Cursor { explicit_start: params.window_start, ..first }
            });
            page(reader, &session.log, cursor)
        })
    }
}

pub(in crate::service) fn first_api_page(
    reader: &Reader<'_>,
    session: &StoredSession,
    format: ApiFormat,
    provider: Option<String>,
) -> Result<WindowResult> {
    page(reader, &session.log, Cursor::first(session, format, provider))
}

fn page(reader: &Reader<'_>, log: &Log, mut cursor: Cursor) -> Result<WindowResult> {
    if cursor.head != log.state.head {
        return Err(paging::stale());
    }
    let (format, window) = (cursor.format, window_of(reader, log, cursor.explicit_start)?);
    let entries = entries_of(reader, log, &window)?;
    let lists_approvals = cursor.sent == 0 && entries.iter().any(|entry| matches!(entry.item, Item::Approval { .. }));
    let own_provider = log.state.config.as_ref().and_then(Config::provider);
    let mut replay =
        format.replay(entries, Providers { target: cursor.provider.as_deref(), session: own_provider.as_deref() });
    replay.repairs.splice(..0, dropped_instructions(reader, log, &window)?);
    let pending_approvals = lists_approvals.then(|| std::mem::take(&mut replay.pending_approvals));

    let source = Source { session_id: &cursor.session_id, head: cursor.head };
    let pieces = format.pieces(&source, replay);
    let (total, mut room) = (pieces.len(), Room::new(None));
    let page: Vec<_> = pieces.into_iter().skip(cursor.sent).take_while(|piece| room.take(piece.bytes())).collect();
    cursor.sent += page.len();
    let next_cursor = (cursor.sent < total).then(|| paging::encode(CURSOR, &cursor));
    let rendering = format.page(&source, page);
    Ok(WindowResult { entries: None, rendering, window_start: window.start, pending_approvals, next_cursor })
}

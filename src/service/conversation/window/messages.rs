//! `session/window` with a `format`.

use serde::{Deserialize, Serialize};

use super::resolve::{entries_of, window_of};
use super::{WindowParams, WindowResult};
use crate::formats::api::{ApiFormat, Source};
use crate::model::config::Config;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::replay::Providers;
use crate::service::Service;
use crate::service::paging::{self, Room};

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

        let (mut cursor, own_provider, window_start, entries) = self.store().read(|reader| {
            let log = reader.session(&params.session_id)?.log;
            let cursor = given.unwrap_or_else(|| Cursor {
                session_id: params.session_id,
                format,
                provider: params.provider.or_else(|| format.vendor().map(str::to_owned)),
                explicit_start: params.window_start,
                head: log.state.head,
                sent: 0,
            });
            if cursor.head != log.state.head {
                return Err(paging::stale());
            }
            let window = window_of(reader, &log, cursor.explicit_start)?;
            let own_provider = log.state.config.as_ref().and_then(Config::provider);
            Ok((cursor, own_provider, window.start, entries_of(reader, &log, &window)?))
        })?;

        let source = Source { session_id: &cursor.session_id, head: cursor.head };
        let providers = Providers { target: cursor.provider.as_deref(), session: own_provider.as_deref() };
        let pieces = format.pieces(&source, entries, providers);
        let (total, mut room) = (pieces.len(), Room::new(None));
        let page: Vec<_> = pieces.into_iter().skip(cursor.sent).take_while(|piece| room.take(piece.bytes())).collect();
        cursor.sent += page.len();
        let next_cursor = (cursor.sent < total).then(|| paging::encode(CURSOR, &cursor));
        Ok(WindowResult { entries: None, rendering: format.page(&source, page), window_start, next_cursor })
    }
}

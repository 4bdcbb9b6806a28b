//! Pages and the opaque cursors between them.

use std::num::NonZeroU32;
use std::ops::{ControlFlow, Range};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::entry::EncodedEntry;
use crate::model::error::{Error, Result};
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::limits;
use crate::store::{Reader, StoredEntry, StoredSession};

/// `list` names the method, so that no other takes the cursor for its own.
pub fn encode(list: &str, place: &impl Serialize) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Json::of(&(list, place)).text())
}

pub fn decode<T: DeserializeOwned>(list: &str, cursor: &str) -> Result<T> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(cursor).unwrap_or_default();
    match serde_json::from_slice::<(String, T)>(&bytes) {
        Ok((own, place)) if own == list => Ok(place),
        _ => Err(Error::invalid_param("cursor", "is not a `nextCursor` of this method")),
    }
}

pub fn stale() -> Error {
    Error::conflict("the cursor is stale, because the session's branch or window has changed; start again without it")
}

/// How much more a page can take.
pub struct Room {
    items: u32,
    bytes: usize,
    is_empty: bool,
}

impl Room {
    pub fn new(limit: Option<NonZeroU32>) -> Self {
        Self { items: limit.map_or(u32::MAX, NonZeroU32::get), bytes: limits::PAGE_BYTES, is_empty: true }
    }

    /// Whether an item of this size goes on the page. The first always does.
    pub fn take(&mut self, bytes: usize) -> bool {
        let fits = self.items > 0 && (bytes < self.bytes || self.is_empty);
        if fits {
            *self = Self { items: self.items - 1, bytes: self.bytes.saturating_sub(bytes + 1), is_empty: false };
        }
        fits
    }
}

/// The entry that the next page starts with.
#[derive(Serialize, Deserialize)]
pub struct NextEntry(SessionId, EntryId);

impl NextEntry {
    /// Its position, if it is still on the active branch, and with it all that came before it.
    pub fn position(&self, reader: &Reader<'_>, session: &StoredSession) -> Result<u64> {
        if self.0 != session.id {
            return Err(Error::invalid_param("cursor", "belongs to another session"));
        }
        reader.position(&session.log, &self.1)?.ok_or_else(stale)
    }
}

/// One page of the entries in `runs` that `wanted` accepts.
pub fn entry_page(
    reader: &Reader<'_>,
    session: &StoredSession,
    runs: &[Range<u64>],
    mut room: Room,
    wanted: impl Fn(&StoredEntry) -> bool,
) -> Result<(Vec<EncodedEntry>, Option<NextEntry>)> {
    let (mut entries, mut next) = (Vec::new(), None);
    reader.each_entry(&session.log, runs, |stored| {
        if wanted(&stored) {
            if !room.take(stored.entry.text().len()) {
                next = Some(NextEntry(session.id.clone(), stored.id));
                return Ok(ControlFlow::Break(()));
            }
            entries.push(stored.entry);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok((entries, next))
}

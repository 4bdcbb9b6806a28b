//! Pages and the opaque cursors between them.

use std::num::NonZeroU32;
use std::ops::ControlFlow;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::entry::EncodedEntry;
use crate::model::error::{Error, Result};
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::limits;
use crate::store::{Reader, StoredEntry, StoredSession};

/// Makes the cursor for the page that starts at `place`. `list` names the method, so that other methods refuse it.
pub fn encode(list: &str, place: &impl Serialize) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Json::of(&(list, place)).text())
}

pub fn decode<T: DeserializeOwned>(list: &str, cursor: &str) -> Result<T> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(cursor).unwrap_or_default();
    match serde_json::from_slice::<(String, T)>(&bytes) {
        Ok((made_for, place)) if made_for == list => Ok(place),
        _ => Err(Error::invalid_param("cursor", "is not a `nextCursor` of this method")),
    }
}

pub fn stale() -> Error {
    Error::conflict("the cursor is stale, because what it pages through has changed; start again without it")
}

/// Turns a `limit` param into a number of rows to read. It is capped at more rows than fit on a page.
pub fn count(limit: Option<NonZeroU32>, default: usize) -> usize {
    limit.map_or(default, |limit| limit.get().min(10_000) as usize)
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

    /// Makes room for an item of this size, or returns false if the page is full. The first item always fits.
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
pub struct NextEntry(pub SessionId, pub EntryId);

impl NextEntry {
    /// Finds the entry's position. The cursor is stale if a rewind has taken the entry off the active branch.
    pub fn position(&self, reader: &Reader<'_>, session: &StoredSession) -> Result<u64> {
        if self.0 != session.id {
            return Err(Error::invalid_param("cursor", "belongs to another session"));
        }
        reader.position(&session.log, &self.1)?.ok_or_else(stale)
    }
}

/// One page of a session's entries, filled in the order in which they are offered.
pub struct EntryPage<'a> {
    session: &'a SessionId,
    room: Room,
    pub entries: Vec<EncodedEntry>,
    pub next: Option<NextEntry>,
}

impl<'a> EntryPage<'a> {
    pub fn new(session: &'a SessionId, limit: Option<NonZeroU32>) -> Self {
        Self { session, room: Room::new(limit), entries: Vec::new(), next: None }
    }

    /// Adds `stored` to the page. If the page is full, it remembers the entry for the next page instead, and breaks.
    pub fn offer(&mut self, stored: StoredEntry) -> Result<ControlFlow<()>> {
        if self.room.take(stored.text.as_str().len()) {
            self.entries.push(stored.into_encoded()?);
            return Ok(ControlFlow::Continue(()));
        }
        self.next = Some(NextEntry(self.session.clone(), stored.id));
        Ok(ControlFlow::Break(()))
    }
}

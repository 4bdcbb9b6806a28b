//! Decides whether an entry whose id is taken is a retry.
//!
//! A client that lost our reply sends the same entry again, which must succeed and add nothing. Another entry under the
//! same id is a conflict.

use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::id::EntryId;
use crate::model::json::Json;
use crate::model::partial;
use crate::store::{Reader, StoredSession};

/// The entry that has the id already.
#[derive(Clone, Copy)]
pub enum Earlier<'a> {
    InBatch(&'a Entry),
    Stored(&'a StoredSession, &'a EntryId),
}

/// Whether `entry` is the same as `earlier`. Its keys may come in another order, and it may leave its time out.
pub fn is_retry(reader: &Reader<'_>, entry: Entry, earlier: Earlier<'_>) -> Result<bool> {
    let at = entry.at.clone();
    let (session, id) = match earlier {
        Earlier::InBatch(earlier) => {
            return Ok((at.is_none() || at == earlier.at) && has_body(earlier.clone(), &body_of(entry)));
        }
        Earlier::Stored(session, id) => (session, id),
    };
    let placeholder = entry.partial.then(|| partial::placeholder(&session.id, &entry));
    // A decoded entry can take four times the size of its text. To save memory, we drop it and compare texts first.
    let body = body_of(entry);
    let stored = reader.named_stored_entry(&session.log, id)?;
    if at.is_some() && at != stored.text.at() {
        return Ok(false);
    }
    if stored.text.has_body(&body) {
        return Ok(true);
    }
    // A partial entry may have been revised since it was appended. Its placeholder in the log tells how it began.
    if let Some(placeholder) = placeholder
        && reader.first_body(&session.log, id)?.is_some_and(|first| has_body(first, &body_of(placeholder)))
    {
        return Ok(true);
    }
    // The stored entry has any erased secret masked, so the retry is masked too before we compare.
    let masked = reader.erased_secrets()?.masked_json(&body);
    Ok(has_body(stored.decode()?, &masked.unwrap_or(body)))
}

fn has_body(entry: Entry, body: &Json) -> bool {
    body_of(entry).node().same_value(body.node())
}

fn body_of(entry: Entry) -> Json {
    Json::of(&entry.into_body())
}

//! Checksums, by which a read notices damage. SQLite notices only a broken structure, and not a changed value.
//!
//! | Column | Covers |
//! |---|---|
//! | `entries.checksum` | The row and the entry's body. A window checks this, since a body's hash takes ten times as long |
//! | `blobs.checksum` | A compressed blob's data and size, so that a push need not decompress it. Older blobs have none |
//! | `logs.checksum` | The state, and whose it is |
//! | `shares.checksum` | Which log a fork shares rows with, and how many |
//! | `catalog.checksum` | The id, its log and its shelf |
//! | `catalog.attribute_sum` | Which versions of attributes the session has. Each version has a hash of its own |
//! | `sources.checksum`, `source_chunks.checksum` | A kept file's description, and each piece of its bytes |
//! | `segments.checksum`, and both of `segment_pages` | The bytes of the search index |
//! | `erased_secrets.checksum` | All by which the secret is known again |
//! | `records.stand_in_checksum` | The body of an erased record, whose hash is that of the lost body |
//!
//! A null means that there is nothing to check against, as in a backup that version 0.1.0 made.

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;

use super::Reader;
use super::sql::damaged;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;

/// A CRC-32. It is signed, because SQLite then stores it in four bytes.
pub type Checksum = i32;

pub fn of(bytes: &[u8]) -> Checksum {
    crc32fast::hash(bytes).cast_signed()
}

pub fn check(stored: Option<Checksum>, bytes: &[u8], what: &str) -> Result<()> {
    require(stored.map(|stored| stored == of(bytes)), what)
}

/// Fails if a comparison of checksums in SQL came out false. `matches` is null if the row has no checksum.
pub fn require(matches: Option<bool>, what: &str) -> Result<()> {
    if matches == Some(false) { Err(damaged(format_args!("{what} does not match its checksum"))) } else { Ok(()) }
}

/// What the version with this hash adds to its session's `attribute_sum`.
pub fn attribute_term(hash: Hash) -> i64 {
    let [high, middle, low] = hash.prefix();
    i64::from_be_bytes([0, 0, 0, 0, 0, high, middle, low]) + 1
}

/// Adds the SQL function `checksum(seed, value, ...)`, which is the values' checksum XOR `seed`.
///
/// So applying it a second time with the same values gives the seed back. An entry's seed is its body's checksum.
pub fn add_function(db: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    db.create_scalar_function("checksum", -1, flags, |call| {
        // One long run of bytes is quicker to sum than many short ones.
        let mut bytes = Vec::with_capacity(256);
        for index in 1..call.len() {
            match call.get_raw(index) {
                ValueRef::Null => {}
                ValueRef::Integer(number) => bytes.extend(number.to_le_bytes()),
                ValueRef::Real(number) => bytes.extend(number.to_le_bytes()),
                ValueRef::Text(value) | ValueRef::Blob(value) => bytes.extend(value),
            }
            bytes.push(0xFF);
        }
        Ok(call.get::<Option<Checksum>>(0)?.map(|seed| seed ^ of(&bytes)))
    })?;
    Ok(())
}

/// SQL for the checksum of the row `e` of `entries`, with a seed.
macro_rules! entry_checksum {
    ($seed:literal) => {
        concat!(
            "checksum(",
            $seed,
            ", e.log, e.id, e.position, e.excluded, e.visibility, e.at, e.body_seq, e.window_group, e.is_partial)"
        )
    };
}
pub(super) use entry_checksum;

impl Reader<'_> {
    /// Makes an error about damage name the session whose log was being read.
    pub(super) fn naming_session<T>(&self, log: i64, read: impl FnOnce() -> Result<T>) -> Result<T> {
        read().map_err(|error| match self.session_with(log) {
            Some(id) => error.in_session(&id),
            None => error,
        })
    }

    /// The error for rows that a log lacks. That is damage, unless the log has been replaced and is being removed.
    pub(super) fn lacks(&self, log: i64, what: &str) -> Error {
        match self.session_with(log) {
            Some(id) => damaged(format_args!("{what} is missing")).in_session(&id),
            None => super::paged_reads::replaced(),
        }
    }

    pub(super) fn session_with(&self, log: i64) -> Option<SessionId> {
        self.value("SELECT id FROM catalog WHERE log = ?", [log]).ok().flatten()
    }
}

//! The batches of lines that `source/append` has added, so that a retry is known.

use rusqlite::params;

use super::{Reader, Writer};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;

impl Reader<'_> {
    /// The digest of the lines that `session` was given as `batch`.
    pub fn batch(&self, session: &SessionId, batch: &str) -> Result<Option<Hash>> {
        self.value("SELECT digest FROM batches WHERE session_id = ? AND id = ?", params![session, batch])
    }
}

impl Writer<'_> {
    pub fn add_batch(&self, session: &SessionId, batch: &str, digest: Hash) -> Result<()> {
        self.execute("INSERT INTO batches VALUES (?, ?, ?)", params![session, batch, digest]).map(drop)
    }
}

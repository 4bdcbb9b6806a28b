//! Session ids by their start.

use rusqlite::params;

use super::Reader;
use crate::model::error::Result;
use crate::model::id::SessionId;

impl Reader<'_> {
    /// Up to `limit` ids that start with `prefix`, in order.
    pub fn ids_starting_with(&self, prefix: &str, limit: usize) -> Result<Vec<SessionId>> {
        let mut ids: Vec<SessionId> =
            self.values("SELECT id FROM catalog WHERE id >= ? ORDER BY id LIMIT ?", params![prefix, limit])?;
        ids.retain(|id| id.as_str().starts_with(prefix));
        Ok(ids)
    }

    /// The ids just before and after `id`, which share more of its start than any other.
    pub fn neighbours(&self, id: &SessionId) -> Result<Vec<SessionId>> {
        let before = self.value("SELECT id FROM catalog WHERE id < ? ORDER BY id DESC LIMIT 1", [id])?;
        let after = self.value("SELECT id FROM catalog WHERE id > ? ORDER BY id LIMIT 1", [id])?;
        Ok(before.into_iter().chain(after).collect())
    }
}

//! Finds sessions by the start of their id, or by the id that an agent knows them by.

use rusqlite::params;

use super::Reader;
use crate::model::error::Result;
use crate::model::id::SessionId;

impl Reader<'_> {
    /// Up to `limit` ids that start with `prefix`, in order.
    pub fn ids_starting_with(&self, prefix: &str, limit: usize) -> Result<Vec<SessionId>> {
        let sql = "SELECT id FROM catalog WHERE id >= ? ORDER BY id LIMIT ?";
        let mut ids: Vec<SessionId> = self.values(sql, params![prefix, limit]).or_else(|_| self.every_id())?;
        ids.retain(|id| id.as_str().starts_with(prefix));
        ids.truncate(limit);
        Ok(ids)
    }

    /// Up to `limit` sessions whose native id starts with `prefix`. If some have exactly that id, only they are returned.
    /// Where several sessions came from one copy, it takes the one that has read the most of it.
    pub fn ids_by_native_id(&self, prefix: &str, limit: usize) -> Result<Vec<SessionId>> {
        let sql = "WITH named AS (
                SELECT coalesce(native_id, written ->> 'native_id') AS native, session_id, max(coalesce(reached, 0))
                FROM links WHERE substr(native, 1, length(?1)) = ?1 AND session_id IN (SELECT id FROM catalog)
                GROUP BY copy_id)
            SELECT DISTINCT session_id FROM named
            WHERE native = ?1 OR NOT EXISTS (SELECT 1 FROM named WHERE native = ?1) ORDER BY session_id LIMIT ?2";
        self.values(sql, params![prefix, limit])
    }

    /// Every session that an agent knows by exactly this id, or whose copy has it, the one that has read the furthest first.
    pub fn ids_of_native_id(&self, native_id: &str) -> Result<Vec<SessionId>> {
        let sql = "SELECT session_id FROM links
                   WHERE ?1 IN (coalesce(native_id, written ->> 'native_id'), copy_id)
                     AND session_id IN (SELECT id FROM catalog)
                   GROUP BY session_id ORDER BY max(reached) DESC";
        self.values(sql, [native_id])
    }

    /// The ids just before and after `id`, which share more of its start than any other.
    pub fn neighbours(&self, id: &SessionId) -> Result<Vec<SessionId>> {
        let before = self.value("SELECT id FROM catalog WHERE id < ? ORDER BY id DESC LIMIT 1", [id]);
        let after = self.value("SELECT id FROM catalog WHERE id > ? ORDER BY id LIMIT 1", [id]);
        match (before, after) {
            (Ok(before), Ok(after)) => Ok(before.into_iter().chain(after).collect()),
            // A neighbour's row is damaged. All other ids together serve the same purpose.
            _ => Ok(self.every_id()?.into_iter().filter(|other| other != id).collect()),
        }
    }
}

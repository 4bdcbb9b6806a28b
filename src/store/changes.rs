//! The journal of recent changes to the catalog. It feeds subscriptions, and keeps paging stable.

use rusqlite::params;

use super::{Reader, Store, Writer, sql};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::session::ChangeKind;

/// Whoever falls further behind than this has to start again.
const KEPT: i64 = 20_000;
const TRIMMED_EVERY: i64 = 1_000;

impl Store {
    /// A number that differs once another connection has committed. Asking costs next to nothing.
    pub fn data_version(&self) -> Result<i64> {
        Ok(self.db.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?)
    }
}

impl Reader<'_> {
    pub fn latest_change(&self) -> Result<i64> {
        Ok(self.value("SELECT coalesce(max(seq), 0) FROM changes", [])?.unwrap_or(0))
    }

    /// Whether the journal still has every change after `seq`.
    pub fn has_changes_since(&self, seq: i64) -> Result<bool> {
        Ok(self.value::<i64>("SELECT coalesce(min(seq), 1) FROM changes", [])?.is_some_and(|oldest| oldest - 1 <= seq))
    }

    pub fn changes_since(&self, seq: i64) -> Result<Vec<(SessionId, ChangeKind)>> {
        self.rows("SELECT session_id, kind FROM changes WHERE seq > ? ORDER BY seq", [seq], |row| {
            Ok((row.get(0)?, sql::json(row, 1)?))
        })
    }
}

impl Writer<'_> {
    /// Call it before the session's row changes, since it notes the `last_used` that the row had.
    pub(super) fn note_change(&self, id: &SessionId, kind: ChangeKind) -> Result<()> {
        self.execute(
            "INSERT INTO changes (session_id, kind, was_used) VALUES (?1, ?2, (SELECT last_used FROM catalog WHERE id = ?1))",
            params![id, Json::of(&kind).text()],
        )?;
        let seq = self.db.last_insert_rowid();
        if seq % TRIMMED_EVERY == 0 {
            self.execute("DELETE FROM changes WHERE seq <= ?", [seq - KEPT])?;
        }
        Ok(())
    }
}

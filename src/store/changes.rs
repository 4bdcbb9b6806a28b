//! The journal of recent changes to the catalog. It feeds subscriptions, and keeps paging stable.

use std::collections::{BTreeSet, HashMap};

use rusqlite::params;

use super::{Log, Reader, Store, Writer, sql};
use crate::model::change::{ChangeKind, ChangedField, SessionChange};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::record::Op;

/// How many changes are kept. A subscriber or a cursor that is further behind has to start again.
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
        let oldest = self.value::<i64>("SELECT coalesce(min(seq), 1) FROM changes", [])?;
        Ok(oldest.is_some_and(|oldest| oldest.saturating_sub(1) <= seq))
    }

    pub fn changes_since(&self, seq: i64) -> Result<Vec<SessionChange>> {
        let sql = "SELECT session_id, kind, fields, client FROM changes WHERE seq > ? ORDER BY seq";
        self.rows(sql, [seq], |row| {
            let (kind, fields) = (sql::json(row, 1)?, sql::json(row, 2)?);
            Ok(SessionChange { session_id: row.get(0)?, kind, head: None, fields, client: row.get(3)? })
        })
    }
}

/// What a transaction has changed since it last wrote to the journal.
#[derive(Default)]
pub(super) struct Touched {
    logs: HashMap<i64, BTreeSet<ChangedField>>,
    attributes: HashMap<SessionId, BTreeSet<ChangedField>>,
}

impl Writer<'_> {
    pub(super) fn touch_log(&self, log: &Log, op: &Op) {
        self.touched.borrow_mut().logs.entry(log.key).or_default().insert(ChangedField::of_record(op));
    }

    pub(super) fn touch_attribute(&self, session: &SessionId, key: &str) {
        let mut touched = self.touched.borrow_mut();
        let fields = touched.attributes.entry(session.clone()).or_default();
        fields.extend(ChangedField::of_attribute(key));
    }

    /// Tells subscribers and the next push of a change that leaves the session's row as it is.
    pub fn announce_change(&self, id: &SessionId) -> Result<()> {
        self.note_change(id, None, ChangeKind::Changed)
    }

    /// Adds a change to the journal. Call it before the session's row changes, since it reads the old `last_used` and
    /// log.
    pub(super) fn note_change(&self, id: &SessionId, log: Option<&Log>, kind: ChangeKind) -> Result<()> {
        let sql = "SELECT last_used, log FROM catalog WHERE id = ?";
        let (was_used, old_log) = self.row(sql, [id], |row| Ok(<(i64, i64)>::try_from(row)?))?.unzip();
        let mut touched = self.touched.borrow_mut();
        let mut fields = touched.attributes.remove(id).unwrap_or_default();
        fields.extend(log.and_then(|log| touched.logs.remove(&log.key)).unwrap_or_default());
        // Earlier transactions built the new log, so it is not known how it differs.
        if old_log.zip(log).is_some_and(|(old, log)| old != log.key) {
            fields.extend([ChangedField::Entries, ChangedField::Config, ChangedField::Usage]);
        }
        self.execute(
            "INSERT INTO changes (session_id, kind, was_used, fields, client) VALUES (?, ?, ?, ?, ?)",
            params![id, Json::of(&kind).text(), was_used, Json::of(&fields).text(), self.client],
        )?;
        let seq = self.db.last_insert_rowid();
        if seq % TRIMMED_EVERY == 0 {
            self.execute("DELETE FROM changes WHERE seq <= ?", [seq - KEPT])?;
        }
        Ok(())
    }
}

//! Writing a mended session, and taking over what else a damaged database held.

use std::io::{BufReader, Read};

use rusqlite::types::Value;
use rusqlite::{params, params_from_iter};

use super::packing::{Addition, Packer, Step};
use super::remains::CatalogRow;
use super::{Log, Reader, Writer};
use crate::model::attribute::Attribute;
use crate::model::error::{Error, Result};
use crate::model::growing_hash::GrowingHash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::mend::Gaps;
use crate::model::source::SourceInfo;

/// What was removed for good. It outlives its sessions.
const REMOVALS: [(&str, &str); 3] = [("tombstones", "1"), ("purges", "1"), ("links", "kind = 'purged'")];
/// What holds for a session on this machine only, and cannot be derived.
const LOCAL_TABLES: [&str; 6] = ["links", "batches", "consents", "known_configs", "last_sessions", "own_forks"];

impl Writer<'_> {
    /// Gives a staged log a file whose bytes are known to match `info`.
    pub fn keep_file(&self, log: &Log, info: &SourceInfo, bytes: impl Read) -> Result<()> {
        let mut write = |step: Step| match step.prepare()? {
            Addition::Chunk(name, offset, chunk) => self.add_chunk(log, &name, offset, &chunk),
            _ => Ok(()),
        };
        Packer::run(&mut write, |packer| {
            packer.store_source(&info.name, &mut GrowingHash::default(), BufReader::new(bytes), Error::of_reading)
        })?;
        self.describe_source(log, info)
    }

    /// Makes `log` and `attributes` all that the session has. A log that it had here is removed.
    pub fn publish_mended(
        &self,
        catalog_row: &CatalogRow,
        log: &Log,
        attributes: &[Attribute],
        gaps: Option<&Gaps>,
    ) -> Result<()> {
        let id = &catalog_row.id;
        let damaged_log = self.value::<i64>("UPDATE catalog SET attribute_sum = 0 WHERE id = ? RETURNING log", [id])?;
        for table in ["attributes", "seen_copies", "gaps"] {
            self.execute(&format!("DELETE FROM {table} WHERE session_id = ?"), [id])?;
        }
        attributes.iter().try_for_each(|version| self.merge_attribute(id, version))?;
        self.publish(id, log)?;
        let sql = "UPDATE catalog SET last_used = min(?, unixepoch() * 1000000 + 999999) WHERE id = ? AND ?1 NOTNULL";
        self.execute(sql, params![catalog_row.last_used, id])?;
        if let Some(gaps) = gaps {
            self.execute("INSERT INTO gaps VALUES (?, ?)", params![id, Json::of(gaps).text()])?;
        }
        // The tombstones may have been on a lost page.
        let sql = "INSERT OR IGNORE INTO tombstones SELECT header ->> 'id', body_hash FROM records WHERE log = ? AND is_erased";
        self.execute(sql, [log.key])?;
        damaged_log.map_or(Ok(()), |key| self.discard_small(Log { key, state: log.state.clone() }))
    }

    /// Makes a new database number its logs and changes after the old one's, which running sidecars still have in hand.
    pub fn count_on_from(&self, catalog_rows: &[CatalogRow]) -> Result<()> {
        const STAGED_LOGS: i64 = 10_000;
        let last_log =
            catalog_rows.iter().map(|catalog_row| catalog_row.log).filter(|&log| log < 1 << 32).max().unwrap_or(0);
        self.execute("INSERT INTO sqlite_sequence VALUES ('logs', ?)", [last_log + STAGED_LOGS])?;
        // No store makes a change each millisecond. The jump tells subscribers to start again.
        let sql = "INSERT INTO changes (seq, session_id, kind) SELECT unixepoch() * 1000, ?, '\"changed\"'";
        catalog_rows.first().map_or(Ok(()), |any| self.execute(sql, [&any.id]).map(drop))
    }

    /// Takes over what `other` remembers of erased entries and purges.
    pub fn take_removals(&self, other: &Reader<'_>) -> Result<()> {
        let are_readable = || self.tombstones().map(drop);
        REMOVALS.iter().try_for_each(|&(table, which)| self.take_rows(other, table, (which, None), are_readable))
    }

    /// Only for a store that is still empty: it masks nothing, and a store must never hold a secret that it lists.
    pub fn take_erased_secrets(&self, other: &Reader<'_>) -> Result<()> {
        self.take_rows(other, "erased_secrets", ("1", None), || self.erased_secrets().map(drop))
    }

    pub fn take_backup_marks(&self, other: &Reader<'_>) -> Result<()> {
        self.take_rows(other, "backup_marks", ("1", None), || Ok(()))
    }

    /// Takes over what `other`, an earlier state of this database, knew of a session on this machine.
    pub fn take_local_state(&self, other: &Reader<'_>, id: &SessionId) -> Result<()> {
        // Publishing a session gives it an empty link to its origin, which would keep the earlier, fuller one out.
        let has_links = other.links_of(id).is_ok_and(|links| links.iter().any(|link| link.written.is_none()));
        self.execute(
            "DELETE FROM links WHERE session_id = ? AND kind = 'read' AND reached = 0 AND ?",
            params![id, has_links],
        )?;
        let are_readable = || self.check_local_state(id);
        LOCAL_TABLES
            .iter()
            .try_for_each(|table| self.take_rows(other, table, ("session_id = ?", Some(id)), are_readable))
    }

    pub fn drop_local_state(&self, id: &SessionId) -> Result<()> {
        LOCAL_TABLES
            .iter()
            .try_for_each(|table| self.execute(&format!("DELETE FROM {table} WHERE session_id = ?"), [id]).map(drop))
    }

    /// Copies those rows that are not here, and after which `are_readable` still succeeds.
    fn take_rows(
        &self,
        other: &Reader<'_>,
        table: &str,
        (condition, session): (&str, Option<&SessionId>),
        are_readable: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let sql = format!("SELECT * FROM {table} WHERE {condition}");
        let all_values =
            |row: &rusqlite::Row<'_>| (0..row.as_ref().column_count()).map(|at| Ok(row.get(at)?)).collect();
        // An older backup may not have the table.
        let rows: Vec<Vec<Value>> = other.rows(&sql, params_from_iter(session), all_values).unwrap_or_default();
        let try_to_add = |rows: &[Vec<Value>]| -> Result<bool> {
            self.execute("SAVEPOINT rows", [])?;
            let add = |row: &Vec<Value>| {
                let sql = format!("INSERT OR IGNORE INTO {table} VALUES ({})", vec!["?"; row.len()].join(", "));
                self.execute(&sql, params_from_iter(row)).map(drop)
            };
            let are_added = rows.iter().try_for_each(add).and_then(|()| are_readable()).is_ok();
            self.db.execute_batch(if are_added { "RELEASE rows" } else { "ROLLBACK TO rows; RELEASE rows" })?;
            Ok(are_added)
        };
        if !rows.is_empty() && !try_to_add(&rows)? {
            rows.chunks(1).try_for_each(|row| try_to_add(row).map(drop))?;
        }
        Ok(())
    }
}

impl Reader<'_> {
    pub(super) fn check_local_state(&self, id: &SessionId) -> Result<()> {
        self.links_of(id)?;
        self.consents(id)?;
        let clients = self.values::<String>("SELECT client FROM known_configs WHERE session_id = ?", [id])?;
        clients.iter().try_for_each(|client| self.config_noted_by(id, client).map(drop))
    }
}

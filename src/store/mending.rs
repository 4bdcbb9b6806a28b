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

/// The tables that remember erasures and purges, each with the condition for its rows that do.
const REMOVALS: [(&str, &str); 3] = [("tombstones", "1"), ("purges", "1"), ("links", "kind = 'purged'")];
/// The tables with a session's local state, which cannot be derived.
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
        for version in attributes {
            self.merge_attribute(id, version)?;
        }
        self.publish(id, log)?;
        let sql = "UPDATE catalog SET last_used = min(?, unixepoch() * 1000000 + 999999) WHERE id = ? AND ?1 NOTNULL";
        self.execute(sql, params![catalog_row.last_used, id])?;
        if let Some(gaps) = gaps {
            self.execute("INSERT INTO gaps VALUES (?, ?)", params![id, Json::of(gaps).text()])?;
        }
        // The tombstones may have been on a lost page.
        let sql = "INSERT OR IGNORE INTO tombstones SELECT header ->> 'id', body_hash FROM records WHERE log = ? AND is_erased";
        self.execute(sql, [log.key])?;
        if let Some(key) = damaged_log {
            self.discard_small(Log { key, state: log.state.clone() })?;
        }
        Ok(())
    }

    /// Makes a new database number its logs and changes after the old one's, since running sidecars still hold the old
    /// numbers.
    pub fn continue_numbering_after(&self, catalog_rows: &[CatalogRow]) -> Result<()> {
        // The old database may have had staged logs, which the catalog does not name.
        const STAGED_LOGS: i64 = 10_000;
        let last_log =
            catalog_rows.iter().map(|catalog_row| catalog_row.log).filter(|&log| log < 1 << 32).max().unwrap_or(0);
        self.execute("INSERT INTO sqlite_sequence VALUES ('logs', ?)", [last_log + STAGED_LOGS])?;
        // The time in milliseconds is higher than any real count of changes. The jump tells subscribers to start again.
        let sql = "INSERT INTO changes (seq, session_id, kind) SELECT unixepoch() * 1000, ?, '\"changed\"'";
        if let Some(any) = catalog_rows.first() {
            self.execute(sql, [&any.id])?;
        }
        Ok(())
    }

    /// Takes over what `other` remembers of erased entries and purges.
    pub fn copy_removals(&self, other: &Reader<'_>) -> Result<()> {
        let are_readable = || self.tombstones().map(drop);
        for (table, condition) in REMOVALS {
            self.copy_rows(other, table, (condition, None), are_readable)?;
        }
        Ok(())
    }

    /// Copies the list of erased secrets. It masks nothing, so this store has to be empty still: a store must never
    /// hold a secret that it lists.
    pub fn copy_erased_secrets(&self, other: &Reader<'_>) -> Result<()> {
        self.copy_rows(other, "erased_secrets", ("1", None), || self.erased_secrets().map(drop))
    }

    pub fn copy_backup_marks(&self, other: &Reader<'_>) -> Result<()> {
        self.copy_rows(other, "backup_marks", ("1", None), || Ok(()))
    }

    /// Takes over what `other`, an earlier state of this database, knew of a session on this machine.
    pub fn copy_local_state(&self, other: &Reader<'_>, id: &SessionId) -> Result<()> {
        // Publishing a session gives it an empty link to its origin, which would keep the earlier, fuller one out.
        let has_links = other.links_of(id).is_ok_and(|links| links.iter().any(|link| link.written.is_none()));
        self.execute(
            "DELETE FROM links WHERE session_id = ? AND kind = 'read' AND reached = 0 AND ?",
            params![id, has_links],
        )?;
        let are_readable = || self.check_local_state(id);
        for table in LOCAL_TABLES {
            self.copy_rows(other, table, ("session_id = ?", Some(id)), are_readable)?;
        }
        Ok(())
    }

    pub fn drop_local_state(&self, id: &SessionId) -> Result<()> {
        for table in LOCAL_TABLES {
            self.execute(&format!("DELETE FROM {table} WHERE session_id = ?"), [id])?;
        }
        Ok(())
    }

    /// Copies the rows of `table` that this store lacks. A row that makes `are_readable` fail is damaged, and left out.
    fn copy_rows(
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
            for one_row in rows.chunks(1) {
                try_to_add(one_row)?;
            }
        }
        Ok(())
    }
}

impl Reader<'_> {
    pub(super) fn check_local_state(&self, id: &SessionId) -> Result<()> {
        self.links_of(id)?;
        self.consents(id)?;
        let clients = self.values::<String>("SELECT client FROM known_configs WHERE session_id = ?", [id])?;
        for client in clients {
            self.config_noted_by(id, &client)?;
        }
        Ok(())
    }
}

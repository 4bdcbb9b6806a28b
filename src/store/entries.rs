//! Reading a log's entries, by id or along its active branch.

use std::ops::{ControlFlow, Range};

use rusqlite::{Row, params};

use super::blobs::{Bodies, BodyPlace};
use super::checksums::{self, Checksum, entry_checksum};
use super::sql::{damaged, first_column};
use super::tree::no_entry;
use super::{Log, Reader};
use crate::model::config::Config;
use crate::model::entry::{EncodedEntry, Entry, EntryText};
use crate::model::error::Result;
use crate::model::id::EntryId;
use crate::model::record::{Facts, Group, Visibility};

/// An entry with its latest body.
pub struct StoredEntry {
    pub id: EntryId,
    /// Its 0-based place on its branch.
    pub position: u64,
    pub visibility: Visibility,
    pub excluded: bool,
    pub is_approval: bool,
    pub text: EntryText,
}

impl StoredEntry {
    pub fn decode(&self) -> Result<Entry> {
        self.text.decode().map_err(damaged)
    }

    pub fn into_encoded(self) -> Result<EncodedEntry> {
        self.text.into_encoded().map_err(damaged)
    }
}

/// What `decode_entry` reads of an entry `e` and the record `r` that has its body.
macro_rules! entry_columns {
    () => {
        concat!(
            "e.id, e.position, e.visibility, e.excluded, e.at, r.blob, r.offset, r.size, e.is_partial, e.log,
             e.window_group, ",
            entry_checksum!("e.checksum")
        )
    };
}
pub(super) use entry_columns;

/// The column of [`select_entries`] that has the record which added the entry.
const SEQ_COLUMN: usize = 12;

macro_rules! select_entries {
    ($rest:literal) => {
        concat!(
            "SELECT ",
            entry_columns!(),
            ", e.seq FROM entries e JOIN records r ON r.log = e.log AND r.seq = e.body_seq WHERE e.log = ?1 AND ",
            $rest
        )
    };
}

impl Reader<'_> {
    pub fn named_entry(&self, log: &Log, id: &EntryId) -> Result<Entry> {
        self.named_stored_entry(log, id)?.decode()
    }

    pub fn named_stored_entry(&self, log: &Log, id: &EntryId) -> Result<StoredEntry> {
        self.entry(log, id)?.ok_or_else(|| no_entry(id))
    }

    /// How many entries it has, on all branches.
    pub fn entry_count(&self, log: &Log) -> Result<u64> {
        self.count_in_spans(log.key, "SELECT count(*) FROM entries WHERE log = ?1 AND seq <= ?2", &[])
    }

    pub fn has_excluded_entries(&self, log: &Log) -> Result<bool> {
        let sql = "SELECT 1 FROM entries WHERE log = ?1 AND seq <= ?2 AND is_active AND excluded";
        self.exists_in_spans(log.key, sql, &[])
    }

    /// Up to `limit` ids of entries that start with `prefix`, in order.
    pub fn entry_ids_starting_with(&self, log: &Log, prefix: &str, limit: usize) -> Result<Vec<EntryId>> {
        let sql = "SELECT id FROM entries WHERE log = ?1 AND seq <= ?2 AND id >= ?3 ORDER BY id LIMIT ?4";
        let mut ids: Vec<EntryId> = self.rows_in_spans(log.key, sql, &[&prefix, &limit], first_column)?;
        ids.retain(|id| id.as_str().starts_with(prefix));
        ids.sort();
        ids.truncate(limit);
        Ok(ids)
    }

    /// The position of `id`, if it is on the active branch.
    pub fn position(&self, log: &Log, id: &EntryId) -> Result<Option<u64>> {
        let sql = "SELECT position FROM entries WHERE log = ?1 AND seq <= ?2 AND id = ?3 AND is_active";
        self.row_in_spans(log.key, sql, &[id], first_column)
    }

    /// The active branch's entries of `group` at `positions`, in order and without the excluded ones.
    pub fn group(&self, log: &Log, group: Group, positions: Range<u64>) -> Result<Vec<(u64, EntryId)>> {
        let sql = "SELECT position, id FROM entries INDEXED BY entries_by_group
                   WHERE log = ?1 AND seq <= ?2 AND window_group = ?3 AND position >= ?4 AND position < ?5
                       AND is_active AND NOT excluded
                   ORDER BY position";
        self.rows_in_spans(log.key, sql, &[&group, &positions.start, &positions.end], |row| Ok(row.try_into()?))
    }

    /// The config that was in force when the entry `id` was added.
    pub fn config_at(&self, log: &Log, id: &EntryId) -> Result<Option<Config>> {
        let sql = "SELECT config_seq FROM entries WHERE log = ?1 AND seq <= ?2 AND id = ?3 AND config_seq IS NOT NULL";
        let Some(seq) = self.row_in_spans(log.key, sql, &[id], first_column::<u64>)? else { return Ok(None) };
        let mut found = None;
        self.each_record(log, seq..=seq, |stored| {
            if let Facts::Config(config) = stored.record.facts() {
                found.clone_from(config);
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// The entry `id`, on whichever branch.
    pub fn entry(&self, log: &Log, id: &EntryId) -> Result<Option<StoredEntry>> {
        self.naming_session(log.key, || {
            self.row_in_spans(log.key, select_entries!("e.seq <= ?2 AND e.id = ?3"), &[id], |row| {
                self.decode_entry(row, &mut Bodies::default())
            })
        })
    }

    pub fn entry_at(&self, log: &Log, position: u64) -> Result<StoredEntry> {
        let sql = select_entries!("e.seq <= ?2 AND e.is_active AND e.position = ?3");
        self.naming_session(log.key, || {
            self.row_in_spans(log.key, sql, &[&position], |row| self.decode_entry(row, &mut Bodies::default()))?
                .ok_or_else(|| self.lacks(log.key, "an entry"))
        })
    }

    /// Calls `visit` with the active branch's entries at the positions in `runs`, until it breaks.
    pub fn each_entry(
        &self,
        log: &Log,
        runs: &[Range<u64>],
        mut visit: impl FnMut(StoredEntry) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let sql = select_entries!("e.is_active AND e.position >= ?2 AND e.position < ?3 ORDER BY e.position");
        self.naming_session(log.key, || {
            let (mut statement, mut bodies) = (self.db.prepare_cached(sql)?, Bodies::default());
            for run in runs {
                let mut unvisited = run.start..run.end.min(log.state.tip.length);
                for span in self.spans(log.key)?.iter() {
                    let mut rows = statement.query(params![span.owner, unvisited.start, unvisited.end])?;
                    while let Some(row) = rows.next()?
                        && row.get::<_, u64>(SEQ_COLUMN)? <= span.until
                    {
                        if visit(self.entry_expected_at(log, unvisited.next(), row, &mut bodies)?)?.is_break() {
                            return Ok(());
                        }
                    }
                }
                if !unvisited.is_empty() {
                    return Err(self.lacks(log.key, "an entry"));
                }
            }
            Ok(())
        })
    }

    /// Calls `visit` with the active branch's entries before `end`, last first, until it breaks.
    pub fn each_entry_before(
        &self,
        log: &Log,
        end: u64,
        mut visit: impl FnMut(StoredEntry) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let sql = select_entries!("e.seq <= ?2 AND e.is_active AND e.position < ?3 ORDER BY e.position DESC");
        let mut unvisited = 0..end.min(log.state.tip.length);
        self.naming_session(log.key, || {
            let (mut statement, mut bodies) = (self.db.prepare_cached(sql)?, Bodies::default());
            for span in self.spans(log.key)?.iter().rev() {
                let mut rows = statement.query(params![span.owner, span.until, unvisited.end])?;
                while let Some(row) = rows.next()? {
                    if visit(self.entry_expected_at(log, unvisited.next_back(), row, &mut bodies)?)?.is_break() {
                        return Ok(());
                    }
                }
            }
            if unvisited.is_empty() { Ok(()) } else { Err(self.lacks(log.key, "an entry")) }
        })
    }

    /// The entry in `row`, which has to be the one at `position`.
    fn entry_expected_at(
        &self,
        log: &Log,
        position: Option<u64>,
        row: &Row<'_>,
        bodies: &mut Bodies,
    ) -> Result<StoredEntry> {
        let entry = self.decode_entry(row, bodies)?;
        if Some(entry.position) == position { Ok(entry) } else { Err(self.lacks(log.key, "an entry")) }
    }

    pub(super) fn decode_entry(&self, row: &Row<'_>, bodies: &mut Bodies) -> Result<StoredEntry> {
        let (id, excluded) = (row.get(0)?, row.get(3)?);
        let at = row.get_ref(4)?.as_str_or_null().map_err(damaged)?;
        let state = if row.get(8)? { self.partial_state(row.get(9)?, &id)? } else { None };
        let body = bodies.get(self, BodyPlace::from_row(row, 5)?)?;
        let checksum: Option<Checksum> = row.get(11)?;
        checksums::check(checksum, body.as_bytes(), "an entry")?;
        let text = EntryText::new(&id, at, excluded, state.as_deref().unwrap_or(body)).map_err(damaged)?;
        let text = if checksum.is_some() && state.is_none() { text.vouched_for() } else { text };
        let is_approval = row.get::<_, Option<u8>>(10)? == Some(Group::Approval as u8);
        Ok(StoredEntry { id, position: row.get(1)?, visibility: row.get(2)?, excluded, is_approval, text })
    }
}

//! Reads entries in the order in which they were stored, whatever branch they are on.

use rusqlite::{Row, params};

use super::blobs::Bodies;
use super::checksums::entry_checksum;
use super::entries::entry_columns;
use super::sql::damaged;
use super::{Log, Reader, StoredEntry};
use crate::model::entry::{Entry, Item};
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};

/// How many entries may stand between a call and its result.
const FARTHEST: usize = 500;

/// Loads entries one by one, and keeps the last blob that it has unpacked.
pub struct EntryLoader<'a> {
    reader: &'a Reader<'a>,
    bodies: Bodies,
}

pub struct LoadedEntry {
    pub session_id: SessionId,
    /// The record that added it.
    pub seq: u64,
    pub stored: StoredEntry,
    log: i64,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Earlier,
    Later,
}

macro_rules! select_loaded {
    ($from:literal, $rest:literal) => {
        concat!(
            "SELECT ",
            entry_columns!(),
            ", c.id AS session_id, e.seq AS seq FROM ",
            $from,
            " CROSS JOIN records r ON r.log = e.log AND r.seq = e.body_seq CROSS JOIN catalog c ON c.log = e.log WHERE ",
            $rest
        )
    };
}

impl<'a> EntryLoader<'a> {
    pub fn new(reader: &'a Reader<'a>) -> Self {
        Self { reader, bodies: Bodies::default() }
    }

    /// The entry that the search index knows by `key`.
    pub fn load(&mut self, key: i64) -> Result<LoadedEntry> {
        let reader = self.reader;
        let found = reader.row(select_loaded!("entries e", "e.key = ?"), [key], |row| self.decode(row))?;
        found.ok_or_else(|| damaged("the search index names a missing entry"))
    }

    /// The entry of the same log that is nearest to `start` and `is_wanted`.
    pub fn nearest(
        &mut self,
        start: &LoadedEntry,
        direction: Direction,
        is_wanted: impl Fn(&Item) -> bool,
    ) -> Result<Option<(LoadedEntry, Entry)>> {
        // Entries have no index by their record, but records have one, and name their entries.
        macro_rules! select_by_record {
            ($rest:literal) => {
                select_loaded!(
                    "records own CROSS JOIN entries e ON e.log = own.log AND e.id = own.header ->> 'id' AND e.seq = own.seq",
                    $rest
                )
            };
        }
        let sql = match direction {
            Direction::Earlier => select_by_record!("own.log = ? AND own.seq < ? ORDER BY own.seq DESC LIMIT ?"),
            Direction::Later => select_by_record!("own.log = ? AND own.seq > ? ORDER BY own.seq LIMIT ?"),
        };
        let mut statement = self.reader.db.prepare_cached(sql)?;
        let mut rows = statement.query(params![start.log, start.seq, FARTHEST])?;
        while let Some(row) = rows.next()? {
            let loaded = self.decode(row)?;
            let entry = loaded.stored.decode()?;
            if is_wanted(&entry.item) {
                return Ok(Some((loaded, entry)));
            }
        }
        Ok(None)
    }

    fn decode(&mut self, row: &Row<'_>) -> Result<LoadedEntry> {
        let log = row.get("log")?;
        let stored = self.reader.naming_session(log, || self.reader.decode_entry(row, &mut self.bodies))?;
        Ok(LoadedEntry { session_id: row.get("session_id")?, seq: row.get("seq")?, stored, log })
    }
}

impl Reader<'_> {
    /// The ids of the entries on all branches, oldest first.
    pub fn every_entry_id(&self, log: &Log) -> Result<Vec<EntryId>> {
        self.values("SELECT id FROM entries WHERE log = ? ORDER BY seq", [log.key])
    }
}

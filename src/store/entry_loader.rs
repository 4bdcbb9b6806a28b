//! Loads the entries that a search has found, and those stored next to them, whatever branch they are on.

use rusqlite::{Row, params};

use super::blobs::Bodies;
use super::checksums::entry_checksum;
use super::entries::entry_columns;
use super::sql::{damaged, first_column};
use super::{Log, Reader, StoredEntry};
use crate::model::entry::{Entry, Item};
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};

/// How many entries may stand between a call and its result.
const MOST_ENTRIES_APART: usize = 500;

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
            ", e.seq AS seq FROM ",
            $from,
            " CROSS JOIN records r ON r.log = e.log AND r.seq = e.body_seq WHERE ",
            $rest
        )
    };
}

impl<'a> EntryLoader<'a> {
    pub fn new(reader: &'a Reader<'a>) -> Self {
        Self { reader, bodies: Bodies::default() }
    }

    /// The entry that the search index knows by `key`, as one of `log`, which has or shares it.
    pub fn load(&mut self, key: i64, log: i64) -> Result<LoadedEntry> {
        let reader = self.reader;
        let session_id = reader.session_of_log(log)?;
        let sql = select_loaded!("entries e", "e.key = ?");
        let found = reader.row(sql, [key], |row| self.decode(row, session_id, log))?;
        found.ok_or_else(|| damaged("the search index names a missing entry"))
    }

    /// The nearest entry before or after `start` in its log for which `is_wanted` holds.
    pub fn nearest(
        &mut self,
        start: &LoadedEntry,
        direction: Direction,
        is_wanted: impl Fn(&Item) -> bool,
    ) -> Result<Option<(LoadedEntry, Entry)>> {
        // `entries` has no index by `seq`, so the query walks `records`, which has one, and joins by the entry's id.
        macro_rules! select_by_record {
            ($rest:literal) => {
                select_loaded!(
                    "records added CROSS JOIN entries e ON e.log = added.log AND e.id = added.header ->> 'id' AND e.seq = added.seq",
                    $rest
                )
            };
        }
        let mut spans = self.reader.spans(start.log)?.to_vec();
        let sql = match direction {
            Direction::Earlier => {
                spans.reverse();
                select_by_record!("added.log = ?1 AND added.seq <= min(?2, ?3 - 1) ORDER BY added.seq DESC LIMIT ?4")
            }
            Direction::Later => {
                select_by_record!("added.log = ?1 AND added.seq <= ?2 AND added.seq > ?3 ORDER BY added.seq LIMIT ?4")
            }
        };
        let mut statement = self.reader.db.prepare_cached(sql)?;
        let mut left = MOST_ENTRIES_APART;
        for span in spans {
            let mut rows = statement.query(params![span.owner, span.until, start.seq, left])?;
            while let Some(row) = rows.next()? {
                left -= 1;
                let loaded = self.decode(row, start.session_id.clone(), start.log)?;
                let entry = loaded.stored.decode()?;
                if is_wanted(&entry.item) {
                    return Ok(Some((loaded, entry)));
                }
            }
        }
        Ok(None)
    }

    fn decode(&mut self, row: &Row<'_>, session_id: SessionId, log: i64) -> Result<LoadedEntry> {
        let stored = self.reader.naming_session(log, || self.reader.decode_entry(row, &mut self.bodies))?;
        Ok(LoadedEntry { session_id, seq: row.get("seq")?, stored, log })
    }
}

impl Reader<'_> {
    /// The ids of the entries on all branches, oldest first.
    pub fn every_entry_id(&self, log: &Log) -> Result<Vec<EntryId>> {
        self.rows_in_spans(
            log.key,
            "SELECT id FROM entries WHERE log = ?1 AND seq <= ?2 ORDER BY seq",
            &[],
            first_column,
        )
    }
}

//! Keeping the segments of the stem index: adding them, merging them, and dropping what is stale.

use rusqlite::{Row, params};

use super::checksums;
use super::sql::damaged;
use super::{Reader, Store, Writer};
use crate::model::error::Result;
use crate::model::search::Speaker;
use crate::model::search::segment::{Directory, Segment, SegmentBuilder};

/// This many segments of a similar size are merged into one.
const MERGED_TOGETHER: u64 = 8;
/// A segment of this size is merged no further, which bounds the memory and the time that a merge takes.
const FULL_SEGMENT_BYTES: u64 = 2 << 20;
/// Every search reads the list of stale entries, so it is kept this short.
const MOST_STALE_ENTRIES: u64 = 4_000;
/// A damaged database can claim any size, so no more than this is set aside for the directories before they are read.
const MOST_RESERVED_BYTES: usize = 64 << 20;

/// Where a segment is stored.
pub(super) struct SegmentPlace {
    pub schema: &'static str,
    pub key: i64,
    /// The number of its first entry, in the directory that it was read into.
    pub first_number: usize,
}

impl Store {
    pub(super) fn limit_stale_entries(&self) -> Result<()> {
        let count = self.read(|reader| reader.value("SELECT count(*) FROM stale_entries", []))?;
        if count > Some(MOST_STALE_ENTRIES) { self.drop_stale_entries() } else { Ok(()) }
    }

    /// Rewrites the segments that have stale entries, one in each transaction.
    pub(super) fn drop_stale_entries(&self) -> Result<()> {
        while self.write(|writer| writer.rewrite_a_stale_segment())? {
            super::open::let_others_write();
        }
        Ok(())
    }
}

impl Reader<'_> {
    /// Adds the entries of all of a schema's segments to `directory`, with the stale ones hidden.
    pub(super) fn read_directories(
        &self,
        schema: &'static str,
        directory: &mut Directory,
    ) -> Result<Vec<SegmentPlace>> {
        let stale = self.stale_entries(schema)?;
        let bytes =
            self.value::<usize>(&format!("SELECT coalesce(sum(length(directory)), 0) FROM {schema}.segments"), [])?;
        directory.reserve_for(bytes.unwrap_or(0).min(MOST_RESERVED_BYTES));
        let sql = format!("SELECT directory, checksum, key FROM {schema}.segments ORDER BY key");
        self.rows(&sql, [], |row| {
            let place = SegmentPlace { schema, key: row.get(2)?, first_number: directory.len() };
            directory.append(checked_bytes(row)?, &stale.keys_in(place.key))?;
            Ok(place)
        })
    }

    /// Calls `read` with the one page of a segment that can have `stem`.
    pub(super) fn read_page(
        &self,
        segment: &SegmentPlace,
        stem: &str,
        read: impl FnOnce(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let sql = format!(
            "SELECT bytes, checksum FROM {}.segment_pages WHERE segment = ? AND first_stem <= ?
             ORDER BY first_stem DESC LIMIT 1",
            segment.schema
        );
        self.row(&sql, params![segment.key, stem], |row| read(checked_bytes(row)?)).map(drop)
    }

    /// Fails unless every segment is whole, and no prompt that has been indexed is missing from them.
    pub fn check_segments(&self) -> Result<()> {
        let mut directory = Directory::default();
        for segment in self.read_directories("main", &mut directory)? {
            self.pages_of(segment.key)?;
        }
        directory.retain_speaker(Speaker::User);
        let visible = (0..directory.len()).filter(|&number| directory.is_visible(number)).count();
        if self.value("SELECT count(*) FROM indexed WHERE speaker = ?", [Speaker::User as u8])? == Some(visible) {
            Ok(())
        } else {
            Err(damaged("the search index lacks a segment"))
        }
    }

    fn pages_of(&self, segment: i64) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT bytes, checksum FROM segment_pages WHERE segment = ?";
        let pages = self.rows(sql, [segment], |row| checked_bytes(row).map(<[u8]>::to_vec))?;
        if self.value("SELECT pages FROM segments WHERE key = ?", [segment])? == Some(pages.len()) {
            Ok(pages)
        } else {
            Err(damaged("the search index lacks a page"))
        }
    }

    fn stale_entries(&self, schema: &str) -> Result<StaleEntries> {
        let sql = format!("SELECT key, last_segment FROM {schema}.stale_entries ORDER BY key");
        self.rows(&sql, [], |row| Ok(row.try_into()?)).map(StaleEntries)
    }
}

impl Writer<'_> {
    pub(super) fn add_segment(&self, segment: &Segment) -> Result<()> {
        if segment.is_empty() {
            return Ok(());
        }
        self.execute(
            "INSERT INTO segments (size, pages, checksum, directory) VALUES (?, ?, ?, ?)",
            params![segment.bytes(), segment.pages.len(), checksums::of(&segment.directory), segment.directory],
        )?;
        let key = self.db.last_insert_rowid();
        for page in &segment.pages {
            let sql = "INSERT INTO segment_pages (segment, first_stem, checksum, bytes) VALUES (?, ?, ?, ?)";
            self.execute(sql, params![key, page.first_stem, checksums::of(&page.bytes), page.bytes])?;
        }
        Ok(())
    }

    /// Hides an entry in all segments so far. Its key may come again in a later one.
    pub(super) fn mark_stale(&self, entry: i64) -> Result<()> {
        let sql = "REPLACE INTO stale_entries VALUES (?, (SELECT coalesce(max(key), 0) FROM segments))";
        self.execute(sql, [entry]).map(drop)
    }

    /// Keeps the number of segments low, since a search looks into each.
    pub(super) fn merge_small_segments(&self) -> Result<()> {
        loop {
            let sql = "SELECT size, key FROM segments WHERE size < ? ORDER BY size";
            let small: Vec<(u64, i64)> = self.rows(sql, [FULL_SEGMENT_BYTES], |row| Ok(row.try_into()?))?;
            let magnitude = |size: u64| size.checked_ilog(MERGED_TOGETHER);
            let mut alike = small.chunk_by(|a, b| magnitude(a.0) == magnitude(b.0));
            let Some(enough) = alike.find(|alike| alike.len() as u64 >= MERGED_TOGETHER) else { return Ok(()) };
            self.merge(enough.iter().map(|&(_, key)| key).collect())?;
        }
    }

    /// Returns whether there was one. After the last, no entry is stale any more.
    fn rewrite_a_stale_segment(&self) -> Result<bool> {
        let stale = self.stale_entries("main")?;
        for key in self.values("SELECT key FROM segments ORDER BY key", [])? {
            let (keys, directory) = (stale.keys_in(key), self.directory_of(key, &[])?);
            if directory.runs().iter().any(|run| run.numbers_of(&keys).next().is_some()) {
                return self.merge(vec![key]).map(|()| true);
            }
        }
        self.execute("DELETE FROM stale_entries", []).map(|_| false)
    }

    /// Replaces segments with one that has their entries, without the stale ones.
    fn merge(&self, mut segments: Vec<i64>) -> Result<()> {
        segments.sort_unstable();
        let (stale, mut merged) = (self.stale_entries("main")?, SegmentBuilder::default());
        for key in segments {
            merged.add(&self.directory_of(key, &stale.keys_in(key))?, &self.pages_of(key)?)?;
            self.execute("DELETE FROM segment_pages WHERE segment = ?", [key])?;
            self.execute("DELETE FROM segments WHERE key = ?", [key])?;
        }
        self.add_segment(&merged.finish())
    }

    fn directory_of(&self, segment: i64, stale: &[i64]) -> Result<Directory> {
        let (sql, mut directory) = ("SELECT directory, checksum FROM segments WHERE key = ?", Directory::default());
        self.row(sql, [segment], |row| directory.append(checked_bytes(row)?, stale))?;
        Ok(directory)
    }
}

/// Entries' keys in order, each with the last segment in which it is stale.
struct StaleEntries(Vec<(i64, i64)>);

impl StaleEntries {
    fn keys_in(&self, segment: i64) -> Vec<i64> {
        self.0.iter().filter(|&&(_, last_segment)| segment <= last_segment).map(|&(key, _)| key).collect()
    }
}

/// The bytes in a row's first column, whose checksum is in the second.
fn checked_bytes<'a>(row: &'a Row<'_>) -> Result<&'a [u8]> {
    let bytes = row.get_ref(0)?.as_blob().map_err(damaged)?;
    checksums::check(Some(row.get(1)?), bytes, "the search index").map(|()| bytes)
}

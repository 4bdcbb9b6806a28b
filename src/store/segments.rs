//! Keeping the segments of the search index: adding them, merging them, and dropping what is stale.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use rusqlite::{Row, params};

use super::sql::damaged;
use super::{Reader, Store, Writer, checksums, compression};
use crate::model::error::Result;
use crate::model::search::segment::{Directory, Merger, Page, PageBytes, PageSource, Segment};

/// This many segments of a similar size are merged into one.
const MERGED_TOGETHER: u64 = 8;
/// A segment of this size is merged no further, which bounds the memory and the time that a merge takes.
const FULL_SEGMENT_BYTES: u64 = 4 << 20;
/// Every search reads the list of stale entries, so it is kept this short.
const MOST_STALE_ENTRIES: u64 = 4_000;
/// A damaged database can claim any size, so no more than this is set aside for the directories before they are read.
const MOST_RESERVED_BYTES: usize = 64 << 20;

pub(super) struct StoredSegment<'a> {
    reader: &'a Reader<'a>,
    schema: &'static str,
    key: i64,
    /// The number of its first entry, in the directory that it was read into.
    pub first_number: usize,
}

impl PageSource for StoredSegment<'_> {
    fn each_page(
        &self,
        words: RangeInclusive<&str>,
        with_positions: bool,
        read: &mut dyn FnMut(PageBytes<'_>) -> Result<()>,
    ) -> Result<()> {
        let schema = self.schema;
        let more = if with_positions { ", positions, positions_checksum" } else { "" };
        let sql = format!(
            "SELECT words, checksum, words_size{more} FROM {schema}.segment_pages WHERE segment = ?1 AND first_word <= ?3 AND first_word >=
                 (SELECT coalesce(max(first_word), '') FROM {schema}.segment_pages WHERE segment = ?1 AND first_word <= ?2)
             ORDER BY first_word"
        );
        let read_row = |row: &Row<'_>| {
            let positions = with_positions.then(|| checked_bytes(row, 3)).transpose()?;
            read(PageBytes { words: &words_in(row)?, positions })
        };
        self.reader.rows(&sql, params![self.key, words.start(), words.end()], read_row).map(drop)
    }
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
    ) -> Result<Vec<StoredSegment<'_>>> {
        let stale = self.stale_entries(schema)?;
        let bytes =
            self.value::<usize>(&format!("SELECT coalesce(sum(length(directory)), 0) FROM {schema}.segments"), [])?;
        directory.reserve_for(bytes.unwrap_or(0).min(MOST_RESERVED_BYTES));
        let sql = format!("SELECT directory, checksum, key FROM {schema}.segments ORDER BY key");
        self.rows(&sql, [], |row| {
            let place = StoredSegment { reader: self, schema, key: row.get(2)?, first_number: directory.len() };
            directory.append(checked_bytes(row, 0)?, &stale.keys_in(place.key))?;
            Ok(place)
        })
    }

    /// Fails unless every segment is whole, and no entry that has been indexed is missing from them.
    pub fn check_segments(&self) -> Result<()> {
        let mut directory = Directory::default();
        for segment in self.read_directories("main", &mut directory)? {
            self.pages_of(segment.key)?;
        }
        let visible = (0..directory.len()).filter(|&number| directory.is_visible(number)).count();
        if self.value("SELECT count(*) FROM indexed", [])? == Some(visible) {
            Ok(())
        } else {
            Err(damaged("the search index lacks a segment"))
        }
    }

    fn pages_of(&self, segment: i64) -> Result<Vec<Page>> {
        let sql = "SELECT words, checksum, words_size, positions, positions_checksum, first_word FROM segment_pages
                   WHERE segment = ? ORDER BY first_word";
        let pages = self.rows(sql, [segment], |row| {
            let (words, positions) = (words_in(row)?.into_owned(), checked_bytes(row, 3)?.to_vec());
            Ok(Page { first_word: row.get(5)?, words, positions })
        })?;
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
    pub(super) fn add_segment(&self, Segment { directory, pages }: Segment) -> Result<()> {
        self.write_segment(&directory, |store| pages.into_iter().try_for_each(store))
    }

    /// `each_page` gives the segment's pages to the function that it is called with.
    fn write_segment(
        &self,
        directory: &Directory,
        each_page: impl FnOnce(&mut dyn FnMut(Page) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        if directory.len() == 0 {
            return Ok(());
        }
        let directory = directory.encoded();
        let sql = "INSERT INTO segments (size, pages, checksum, directory) VALUES (0, 0, ?, ?)";
        self.execute(sql, params![checksums::of(&directory), directory])?;
        let (key, mut size, mut count) = (self.db.last_insert_rowid(), directory.len(), 0);
        each_page(&mut |page| {
            // A page with just one word holds a common word's long list, which searches read whole. That is not
            // compressed.
            let compressed = if page.is_of_several_words() { compression::quickly(&page.words) } else { None };
            let Page { first_word, words, positions } = page;
            let (words_size, words) = match compressed {
                Some(compressed) => (Some(words.len()), compressed),
                None => (None, words),
            };
            size += words.len() + positions.len();
            count += 1;
            let checksums = (checksums::of(&words), checksums::of(&positions));
            let values = params![key, first_word, checksums.0, checksums.1, words_size, words, positions];
            self.execute("INSERT INTO segment_pages VALUES (?, ?, ?, ?, ?, ?, ?)", values).map(drop)
        })?;
        self.execute("UPDATE segments SET size = ?, pages = ? WHERE key = ?", params![size, count, key]).map(drop)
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

    /// Rewrites one segment that has stale entries, and returns whether there was one. If not, it empties the list of
    /// stale entries.
    fn rewrite_a_stale_segment(&self) -> Result<bool> {
        let stale = self.stale_entries("main")?;
        for key in self.values("SELECT key FROM segments ORDER BY key", [])? {
            let (keys, directory) = (stale.keys_in(key), self.directory_of(key, &[])?);
            if directory.runs().iter().any(|run| run.numbers_of(&keys).next().is_some()) {
                self.merge(vec![key])?;
                return Ok(true);
            }
        }
        self.execute("DELETE FROM stale_entries", [])?;
        Ok(false)
    }

    /// Replaces segments with one that has their entries, without the stale ones.
    fn merge(&self, mut segments: Vec<i64>) -> Result<()> {
        segments.sort_unstable();
        let (stale, mut merged) = (self.stale_entries("main")?, Merger::default());
        for key in segments {
            merged.add(Segment { directory: self.directory_of(key, &stale.keys_in(key))?, pages: self.pages_of(key)? });
            self.execute("DELETE FROM segment_pages WHERE segment = ?", [key])?;
            self.execute("DELETE FROM segments WHERE key = ?", [key])?;
        }
        self.write_segment(merged.directory(), |store| merged.each_page(store))
    }

    fn directory_of(&self, segment: i64, stale: &[i64]) -> Result<Directory> {
        let (sql, mut directory) = ("SELECT directory, checksum FROM segments WHERE key = ?", Directory::default());
        self.row(sql, [segment], |row| directory.append(checked_bytes(row, 0)?, stale))?;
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

/// A page's words, from a row that starts with `words`, `checksum` and `words_size`.
fn words_in<'a>(row: &'a Row<'_>) -> Result<Cow<'a, [u8]>> {
    let stored = checked_bytes(row, 0)?;
    match row.get(2)? {
        Some(size) => compression::decompress(stored, size).map(Cow::Owned),
        None => Ok(Cow::Borrowed(stored)),
    }
}

/// The bytes in a row's `column`, whose checksum is in the next.
fn checked_bytes<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a [u8]> {
    let bytes = row.get_ref(column)?.as_blob().map_err(damaged)?;
    checksums::check(Some(row.get(column + 1)?), bytes, "the search index").map(|()| bytes)
}

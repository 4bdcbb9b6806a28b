//! Keeping the search index up to date.
//!
//! A write only marks its log. A search first adds what is new in the marked logs.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::panic::resume_unwind;

use rusqlite::params;

use super::blobs::{Bodies, BodyPlace};
use super::sql::{self, damaged};
use super::{Index, Reader, Store, Writer, unless_damaged};
use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::record::{Header, Op};
use crate::model::recording::acp_paths;
use crate::model::search::segment::{IndexedEntry, Kind, Segment, SegmentBuilder};
use crate::model::search::{self, ThreadkeepCalls};
use crate::model::time::Time;

/// What one transaction indexes.
const BATCH_BYTES: usize = 6 << 20;
const BATCH_RECORDS: usize = 6_000;
/// How many batches are turned into segments at once, each on a thread of its own.
const BATCHES_AT_ONCE: usize = 2;
/// How many records before a batch are looked through for the calls whose results it has.
const RECORDS_FROM_CALL_TO_RESULT: u64 = 50;

/// The same tables as the stored index has.
const PRIVATE_INDEX: &str = "
    CREATE TABLE temp.indexed (key INTEGER PRIMARY KEY);
    CREATE TABLE temp.segments (key INTEGER PRIMARY KEY, size INTEGER, pages INTEGER, checksum INTEGER, directory BLOB);
    CREATE TABLE temp.segment_pages (
        segment INTEGER, first_word TEXT, checksum INTEGER, positions_checksum INTEGER, words_size INTEGER, words BLOB,
        positions BLOB, UNIQUE (segment, first_word));
    CREATE TABLE temp.stale_entries (key INTEGER PRIMARY KEY, last_segment INTEGER);";

/// The logs that the index is behind on, as of one moment. Later writes do not add to it, so busy writers cannot keep a
/// search waiting.
pub struct Backlog(Vec<PendingLog>);

#[derive(Clone, Copy)]
struct PendingLog {
    log: i64,
    /// The last record that has been read for the index.
    read: u64,
    /// The last record that has to be read.
    end: u64,
}

impl Backlog {
    pub fn records(&self) -> u64 {
        self.0.iter().map(|pending| pending.end.saturating_sub(pending.read)).sum()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    Done,
    /// Another process has indexed, rebuilt or erased some of the logs since they were read.
    Overtaken,
}

/// Records of one log that have been read for the index.
struct RecordRange {
    log: i64,
    /// The last record that the index had before this range.
    after: u64,
    /// The last record of the range.
    until: u64,
    generation: i64,
}

#[derive(Default)]
struct Batch {
    ranges: Vec<RecordRange>,
    /// By entry key, so that a segment's directory has long runs.
    documents: BTreeMap<i64, Document>,
    /// The bodies of the records just before each range, with their log.
    earlier_bodies: Vec<(i64, String)>,
    bytes: usize,
    records: usize,
}

/// A batch that is ready to be written.
struct IndexedBatch {
    ranges: Vec<RecordRange>,
    records: usize,
    segment: Segment,
}

struct Document {
    log: i64,
    at: Option<Time>,
    body: String,
}

impl Batch {
    fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES || self.records >= BATCH_RECORDS
    }

    fn of_partial_entries(entries: Vec<(i64, Document)>) -> Self {
        Self { documents: entries.into_iter().collect(), ..Self::default() }
    }

    /// Builds the batch's segment. That is the costly part, and it needs no connection.
    fn indexed(self) -> IndexedBatch {
        let (mut threadkeep_calls, mut builder) = (HashMap::<i64, ThreadkeepCalls>::new(), SegmentBuilder::default());
        for (log, body) in &self.earlier_bodies {
            if let Ok(entry) = Entry::from_stored(body) {
                threadkeep_calls.entry(*log).or_default().recognises(&entry.item);
            }
        }
        for (key, Document { log, at, body }) in self.documents {
            let (kind, texts) = kind_and_texts(&body, threadkeep_calls.entry(log).or_default());
            builder.add(IndexedEntry { log, key, time: at.map_or(0, |at| at.millis()), kind, texts: &texts });
        }
        IndexedBatch { ranges: self.ranges, records: self.records, segment: builder.finish() }
    }
}

/// A body that cannot be decoded has no text. Reporting it is verify's job.
fn kind_and_texts(body: &str, threadkeep_calls: &mut ThreadkeepCalls) -> (Kind, Vec<String>) {
    let Ok(entry) = Entry::from_stored(body) else { return (Kind::System, Vec::new()) };
    let kind = if threadkeep_calls.recognises(&entry.item) { Kind::ThreadkeepCall } else { Kind::of(&entry.item) };
    let mut texts = vec![search::searchable_text(&entry.item)];
    // A search for a file has to find a call that names it only beside its input.
    texts.extend(acp_paths(&entry));
    (kind, texts)
}

impl Store {
    /// Indexes `backlog`. `advance` is told how many records each transaction took. Once it fails, no more batches are begun.
    pub fn update_index(&self, backlog: Backlog, advance: impl Fn(u64) -> Result<()>) -> Result<()> {
        let from_scratch = || backlog.0.iter().map(|&pending| PendingLog { read: 0, ..pending }).collect();
        while self.try_to_index(from_scratch(), &advance)? == Attempt::Overtaken {}
        self.index_partial_entries()?;
        self.limit_stale_entries()
    }

    fn try_to_index(
        &self,
        mut pending_logs: VecDeque<PendingLog>,
        advance: &impl Fn(u64) -> Result<()>,
    ) -> Result<Attempt> {
        std::thread::scope(|threads| {
            let (mut under_way, mut ready) = (VecDeque::new(), None::<IndexedBatch>);
            let mut cancelled = None;
            loop {
                // The next batches are read first, so that their threads work while this one writes.
                while under_way.len() < BATCHES_AT_ONCE && !pending_logs.is_empty() {
                    let batch = self.read(|reader| Ok(reader.next_batch(&mut pending_logs, Index::Stored)))?;
                    under_way.push_back(threads.spawn(|| batch.indexed()));
                }
                if let Some(batch) = ready.take().filter(|batch| !batch.ranges.is_empty()) {
                    let records = batch.records as u64;
                    let attempt = self.write_if(|writer| writer.add_to_index(batch), |it| *it == Attempt::Done)?;
                    if attempt == Attempt::Overtaken {
                        advance(0)?;
                        return Ok(attempt);
                    }
                    // The batches under way are still written. Otherwise the search that has stopped the background
                    // indexer would have to redo them.
                    if let Err(error) = advance(records) {
                        cancelled = Some(error);
                        pending_logs.clear();
                    }
                }
                let Some(thread) = under_way.pop_front() else { return cancelled.map_or(Ok(Attempt::Done), Err) };
                ready = Some(thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
            }
        })
    }

    /// Runs `search` with a private index. While that exists, its tables shadow the stored ones of the same names.
    pub fn read_with_private_index<T>(&self, index: Index, search: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        // The transaction is rolled back, and that drops the tables.
        self.read(|reader| {
            let (backlog, partial_entries) = match index {
                Index::Private => (reader.all_logs()?, Vec::new()),
                _ => (reader.index_backlog()?, reader.unindexed_partial_entries()?),
            };
            reader.db.execute_batch(PRIVATE_INDEX)?;
            let (writer, mut pending_logs) = (Writer::new(self.reader(), None), VecDeque::from(backlog.0));
            let mut batch = Batch::of_partial_entries(partial_entries);
            loop {
                writer.index(batch.indexed().segment)?;
                if pending_logs.is_empty() {
                    return search(reader);
                }
                batch = reader.next_batch(&mut pending_logs, index);
            }
        })
    }

    /// Indexes the partial entries. A new state adds no record, so the backlog does not have them.
    fn index_partial_entries(&self) -> Result<()> {
        if self.read(|reader| reader.unindexed_partial_entries())?.is_empty() {
            return Ok(());
        }
        self.write(|writer| {
            writer.index(Batch::of_partial_entries(writer.unindexed_partial_entries()?).indexed().segment)?;
            writer.merge_small_segments()
        })
    }

    /// Rewrites the index without the words of deleted entries, which it otherwise only hides.
    pub fn compact_index(&self) -> Result<()> {
        match self.drop_stale_entries() {
            // A damaged segment cannot be rewritten, and its words must go all the same.
            Err(error) if error.is_damage() => self.write(|writer| writer.clear_index()),
            outcome => outcome,
        }
    }
}

impl Reader<'_> {
    pub fn index_backlog(&self) -> Result<Backlog> {
        let mut pending_logs = Vec::new();
        for log in self.values::<i64>("SELECT key FROM logs WHERE is_behind AND NOT staged ORDER BY key", [])? {
            let sql =
                "SELECT indexed, (SELECT coalesce(max(seq), 0) FROM records WHERE log = ?1) FROM logs WHERE key = ?1";
            let read_row = || self.row(sql, [log], |row| Ok(PendingLog { log, read: row.get(0)?, end: row.get(1)? }));
            if let Some(pending) = unless_damaged(self.naming_session(log, read_row))?.flatten()
                && pending.read < pending.end
            {
                pending_logs.push(pending);
            }
        }
        Ok(Backlog(pending_logs))
    }

    fn all_logs(&self) -> Result<Backlog> {
        let mut pending_logs = Vec::new();
        for id in self.every_id()? {
            if let Some(session) = unless_damaged(self.listed_session(&id))? {
                pending_logs.push(PendingLog { log: session.log.key, read: 0, end: session.log.state.records });
            }
        }
        Ok(Backlog(pending_logs))
    }

    fn unindexed_partial_entries(&self) -> Result<Vec<(i64, Document)>> {
        let sql = "SELECT e.key, e.log, e.id, e.at FROM entries e INDEXED BY partial_entries
                   CROSS JOIN catalog c ON c.log = e.log WHERE e.is_partial AND e.key NOT IN (SELECT key FROM indexed)";
        self.rows(sql, [], |row| {
            let (key, log, id, at) = row.try_into()?;
            Ok((key, Document { log, at, body: self.partial_state(log, &id)?.unwrap_or_default() }))
        })
    }

    /// Reads what to index next, and removes the logs that this finishes from `pending_logs`.
    fn next_batch(&self, pending_logs: &mut VecDeque<PendingLog>, index: Index) -> Batch {
        let mut batch = Batch::default();
        while !batch.is_full()
            && let Some(pending) = pending_logs.front_mut()
        {
            // One damaged session must not take search away from the others.
            if let Err(error) = self.naming_session(pending.log, || self.read_into_batch(pending, index, &mut batch)) {
                tracing::warn!("left out of the search index: {error}");
                pending.read = pending.end;
            }
            if pending.read >= pending.end || !batch.is_full() {
                pending_logs.pop_front();
            }
        }
        batch
    }

    fn read_into_batch(&self, pending: &mut PendingLog, index: Index, batch: &mut Batch) -> Result<()> {
        let log = pending.log;
        let sql = "SELECT max(iif(?, 0, indexed), ?), generation FROM logs WHERE key = ? AND NOT staged";
        let Some((start, generation)) =
            self.row(sql, params![index == Index::Private, pending.read, log], |row| Ok(row.try_into()?))?
        else {
            return Ok(());
        };
        let sql =
            "SELECT seq, header, blob, offset, size FROM records WHERE log = ? AND seq > ? AND seq <= ? ORDER BY seq";
        let (mut statement, mut bodies) = (self.db.prepare_cached(sql)?, Bodies::default());
        let mut rows = statement.query(params![log, start, pending.end])?;
        pending.read = start;
        // Damage among the earlier records must not keep later entries out of the index.
        let earlier = self.bodies_before_unindexed(log, start).unwrap_or_default();
        batch.earlier_bodies.extend(earlier.into_iter().map(|body| (log, body)));
        while !batch.is_full()
            && let Some(row) = rows.next()?
        {
            pending.read = row.get(0)?;
            batch.records += 1;
            let Header { op: Op::Entry { id, .. } | Op::Revise { id, .. }, .. } = sql::json(row, 1)? else { continue };
            let sql = "SELECT key, at, is_partial FROM entries WHERE log = ? AND id = ?";
            let found = self.row(sql, params![log, id], |row| Ok(row.try_into()?))?;
            let (key, at, is_partial): (i64, _, bool) = found.ok_or_else(|| damaged("an entry is missing"))?;
            if is_partial {
                continue;
            }
            let body = bodies.get(self, BodyPlace::from_row(row, 2)?)?.to_owned();
            batch.bytes += body.len();
            batch.documents.insert(key, Document { log, at, body });
        }
        if pending.read > start {
            batch.ranges.push(RecordRange { log, after: start, until: pending.read, generation });
        }
        Ok(())
    }

    /// The bodies of the last records that need no indexing, since a call among them may still wait for its result.
    fn bodies_before_unindexed(&self, log: i64, last_indexed: u64) -> Result<Vec<String>> {
        // A fork's shared records are indexed under its base.
        let last_shared = self.share_of(log)?.map_or(0, |share| share.until);
        let last = last_indexed.max(last_shared);
        let after = last.saturating_sub(RECORDS_FROM_CALL_TO_RESULT);
        let sql = "SELECT blob, offset, size FROM records
                   WHERE log = ?1 AND seq > ?3 AND seq <= min(?2, ?4) ORDER BY seq";
        let mut bodies = Bodies::default();
        self.rows_in_spans(log, sql, &[&after, &last], |row| {
            Ok(bodies.get(self, BodyPlace::from_row(row, 0)?)?.to_owned())
        })
    }
}

impl Writer<'_> {
    /// Writes a batch. If that returns `Overtaken`, the caller has to roll back.
    fn add_to_index(&self, batch: IndexedBatch) -> Result<Attempt> {
        for RecordRange { log, after, until, generation } in &batch.ranges {
            let sql =
                "UPDATE logs SET indexed = ?3, is_behind = EXISTS (SELECT 1 FROM records WHERE log = ?1 AND seq > ?3)
                       WHERE key = ?1 AND indexed = ?2 AND generation = ?4 AND NOT staged";
            if self.execute(sql, params![log, after, until, generation])? == 0 {
                return Ok(Attempt::Overtaken);
            }
        }
        self.index(batch.segment)?;
        self.merge_small_segments()?;
        Ok(Attempt::Done)
    }

    fn index(&self, segment: Segment) -> Result<()> {
        for key in segment.directory.runs().iter().flat_map(|run| run.keys()) {
            let was_there = self.execute("INSERT OR IGNORE INTO indexed VALUES (?)", [key])? == 0;
            if was_there {
                self.mark_stale(key)?;
            }
        }
        self.add_segment(segment)
    }

    pub(super) fn unindex(&self, entry: i64) -> Result<()> {
        if self.execute("DELETE FROM indexed WHERE key = ?", [entry])? > 0 {
            self.mark_stale(entry)?;
        }
        Ok(())
    }

    /// Empties the index, which the next search fills again.
    pub fn clear_index(&self) -> Result<()> {
        Ok(self.db.execute_batch(
            "DELETE FROM indexed; DELETE FROM segments; DELETE FROM segment_pages; DELETE FROM stale_entries;
             UPDATE logs SET indexed = 0, is_behind = 1, generation = generation + 1;",
        )?)
    }
}

//! Keeping the full-text index. Writes only mark their log, and the index catches up before a search.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::panic::resume_unwind;

use rusqlite::params;

use super::blobs::{Bodies, BodyPlace};
use super::sql::{self, damaged};
use super::{Index, Reader, Store, Writer, unless_damaged};
use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::record::{Header, Op};
use crate::model::search::{self, Speaker};
use crate::model::time::Time;

/// What one transaction indexes.
const BATCH_BYTES: usize = 6 << 20;
const BATCH_RECORDS: usize = 6_000;

/// The same two tables as the stored index has.
const PRIVATE_INDEX: &str = "
    CREATE VIRTUAL TABLE temp.search_index USING fts5 (
        terms, content = '', contentless_delete = 1, tokenize = \"ascii tokenchars '+#'\");
    CREATE TABLE temp.indexed (key INTEGER PRIMARY KEY, log INTEGER, speaker INTEGER, time INTEGER);";

/// The logs that the index is behind on. Later writes do not move the goals, so busy writers cannot keep a
/// search waiting.
pub struct Backlog(Vec<Goal>);

#[derive(Clone, Copy)]
struct Goal {
    log: i64,
    /// The last record that has been read for the index, and the last that has to be.
    read: u64,
    end: u64,
}

impl Backlog {
    pub fn records(&self) -> u64 {
        self.0.iter().map(|goal| goal.end.saturating_sub(goal.read)).sum()
    }
}

/// Records of one log that have been read for the index.
struct Stretch {
    log: i64,
    /// The last record indexed before, and after.
    seqs: (u64, u64),
    generation: i64,
}

#[derive(Default)]
struct Batch {
    stretches: Vec<Stretch>,
    /// By entry key, the order in which the index takes them fastest.
    documents: BTreeMap<i64, Document>,
    bytes: usize,
    records: usize,
}

struct Document {
    log: i64,
    time: i64,
    speaker: Speaker,
    /// The entry's body, until it is turned into its terms.
    text: String,
}

impl Document {
    fn new(log: i64, at: Option<Time>, body: String) -> Self {
        Self { log, time: at.map_or(0, |at| at.millis()), speaker: Speaker::System, text: body }
    }

    /// A body that cannot be decoded has no terms. Reporting it is verify's job.
    fn make_terms(&mut self) {
        let item = Entry::from_stored(&self.text).ok().map(|entry| entry.item);
        self.speaker = item.as_ref().map_or(Speaker::System, Speaker::of);
        self.text = item.map(|item| search::index_terms(&search::searchable_text(&item))).unwrap_or_default();
    }
}

impl Batch {
    fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES || self.records >= BATCH_RECORDS
    }

    fn with_terms(mut self) -> Self {
        self.documents.values_mut().for_each(Document::make_terms);
        self
    }
}

impl Store {
    /// Works `backlog` off. `advance` is told how many records each transaction took.
    pub fn catch_up(&self, backlog: Backlog, advance: impl Fn(u64) -> Result<()>) -> Result<()> {
        let from_scratch = || backlog.0.iter().map(|&goal| Goal { read: 0, ..goal }).collect::<VecDeque<_>>();
        let (mut goals, mut ready) = (from_scratch(), Batch::default());
        while !goals.is_empty() || !ready.stretches.is_empty() {
            // The next batch gets its terms on another thread while this one is written.
            let next = self.read(|reader| Ok(reader.next_batch(&mut goals, Index::Stored)))?;
            let (is_in_step, next) = std::thread::scope(|threads| {
                let next = threads.spawn(|| next.with_terms());
                let written = if ready.stretches.is_empty() {
                    Ok(true)
                } else {
                    self.write(|writer| writer.add_to_index(&ready))
                };
                (written, next.join().unwrap_or_else(|panic| resume_unwind(panic)))
            });
            advance(ready.records as u64)?;
            (goals, ready) = if is_in_step? { (goals, next) } else { (from_scratch(), Batch::default()) };
        }
        self.index_partial_entries()
    }

    /// Runs `search` with the private part of `index` filled. That hides the stored one's tables while it is there.
    pub fn read_with_private_index<T>(&self, index: Index, search: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        // The transaction is rolled back, and that drops the tables.
        self.read(|reader| {
            let (backlog, partial_entries) = match index {
                Index::Private => (reader.all_logs()?, Vec::new()),
                _ => (reader.index_backlog()?, reader.unindexed_partial_entries()?),
            };
            reader.db.execute_batch(PRIVATE_INDEX)?;
            let (writer, mut goals) = (Writer::new(self.reader(), None), VecDeque::from(backlog.0));
            let mut batch = Batch { documents: partial_entries.into_iter().collect(), ..Batch::default() };
            loop {
                batch.with_terms().documents.iter().try_for_each(|(key, document)| writer.index(*key, document))?;
                if goals.is_empty() {
                    return search(reader);
                }
                batch = reader.next_batch(&mut goals, index);
            }
        })
    }

    /// A new state adds no record, but takes its entry out of the index. The few that are out go in here.
    fn index_partial_entries(&self) -> Result<()> {
        if self.read(|reader| reader.unindexed_partial_entries())?.is_empty() {
            return Ok(());
        }
        self.write(|writer| {
            for (key, mut document) in writer.unindexed_partial_entries()? {
                document.make_terms();
                writer.index(key, &document)?;
            }
            Ok(())
        })
    }

    /// Rewrites the index without the words of deleted entries, which it otherwise only hides.
    pub fn compact_index(&self) -> Result<()> {
        let sql = "INSERT INTO search_index (search_index) VALUES ('optimize')";
        self.write(|writer| writer.execute(sql, []).map(drop))
    }
}

impl Reader<'_> {
    pub fn index_backlog(&self) -> Result<Backlog> {
        let mut goals = Vec::new();
        for log in self.values::<i64>("SELECT key FROM logs WHERE is_behind AND NOT staged ORDER BY key", [])? {
            let sql =
                "SELECT indexed, (SELECT coalesce(max(seq), 0) FROM records WHERE log = ?1) FROM logs WHERE key = ?1";
            let goal = || self.row(sql, [log], |row| Ok(Goal { log, read: row.get(0)?, end: row.get(1)? }));
            goals.extend(unless_damaged(self.naming_session(log, goal))?.flatten().filter(|goal| goal.read < goal.end));
        }
        Ok(Backlog(goals))
    }

    fn all_logs(&self) -> Result<Backlog> {
        let mut goals = Vec::new();
        for id in self.every_id()? {
            let log = unless_damaged(self.listed_session(&id))?.map(|session| session.log);
            goals.extend(log.map(|log| Goal { log: log.key, read: 0, end: log.state.records }));
        }
        Ok(Backlog(goals))
    }

    fn unindexed_partial_entries(&self) -> Result<Vec<(i64, Document)>> {
        let sql = "SELECT e.key, e.log, e.id, e.at FROM entries e INDEXED BY partial_entries
                   CROSS JOIN catalog c ON c.log = e.log WHERE e.is_partial AND e.key NOT IN (SELECT key FROM indexed)";
        self.rows(sql, [], |row| {
            let (key, log, id, at) = row.try_into()?;
            Ok((key, Document::new(log, at, self.partial_state(log, &id)?.unwrap_or_default())))
        })
    }

    /// Reads what to index next, and drops the goals that this reaches.
    fn next_batch(&self, goals: &mut VecDeque<Goal>, index: Index) -> Batch {
        let mut batch = Batch::default();
        while let Some(goal) = goals.front_mut().filter(|_| !batch.is_full()) {
            // One damaged session must not take search away from the others.
            if let Err(error) = self.naming_session(goal.log, || self.read_stretch(goal, index, &mut batch)) {
                tracing::warn!("left out of the search index: {error}");
                goal.read = goal.end;
            }
            if goal.read >= goal.end || !batch.is_full() {
                goals.pop_front();
            }
        }
        batch
    }

    fn read_stretch(&self, goal: &mut Goal, index: Index, batch: &mut Batch) -> Result<()> {
        let log = goal.log;
        let sql = "SELECT max(iif(?, 0, indexed), ?), generation FROM logs WHERE key = ? AND NOT staged";
        let Some((start, generation)) =
            self.row(sql, params![index == Index::Private, goal.read, log], |row| Ok(row.try_into()?))?
        else {
            return Ok(());
        };
        let sql =
            "SELECT seq, header, blob, offset, size FROM records WHERE log = ? AND seq > ? AND seq <= ? ORDER BY seq";
        let (mut statement, mut bodies) = (self.db.prepare_cached(sql)?, Bodies::default());
        let mut rows = statement.query(params![log, start, goal.end])?;
        goal.read = start;
        while let Some(row) = rows.next()?.filter(|_| !batch.is_full()) {
            (goal.read, batch.records) = (row.get(0)?, batch.records + 1);
            let Header { op: Op::Entry { id, .. } | Op::Revise { id, .. }, .. } = sql::json(row, 1)? else { continue };
            let sql = "SELECT key, at, is_partial FROM entries WHERE log = ? AND id = ?";
            let found = self.row(sql, params![log, id], |row| Ok(row.try_into()?))?;
            let (key, at, is_partial): (i64, _, bool) = found.ok_or_else(|| damaged("an entry is missing"))?;
            if is_partial {
                continue;
            }
            let text = bodies.get(self, BodyPlace::from_row(row, 2)?)?.to_owned();
            batch.bytes += text.len();
            batch.documents.insert(key, Document::new(log, at, text));
        }
        batch.stretches.extend((goal.read > start).then_some(Stretch { log, seqs: (start, goal.read), generation }));
        Ok(())
    }
}

impl Writer<'_> {
    /// Returns false if another process has indexed, rebuilt or erased some of the batch's logs meanwhile.
    fn add_to_index(&self, batch: &Batch) -> Result<bool> {
        let mut current = HashSet::<i64>::new();
        for Stretch { log, seqs, generation } in &batch.stretches {
            let sql =
                "UPDATE logs SET indexed = ?3, is_behind = EXISTS (SELECT 1 FROM records WHERE log = ?1 AND seq > ?3)
                       WHERE key = ?1 AND indexed = ?2 AND generation = ?4 AND NOT staged";
            current.extend((self.execute(sql, params![log, seqs.0, seqs.1, generation])? > 0).then_some(*log));
        }
        for (key, document) in batch.documents.iter().filter(|(_, each)| current.contains(&each.log)) {
            self.index(*key, document)?;
        }
        Ok(current.len() == batch.stretches.len())
    }

    fn index(&self, entry: i64, Document { log, time, speaker, text }: &Document) -> Result<()> {
        self.unindex(entry)?;
        self.execute("INSERT INTO indexed VALUES (?, ?, ?, ?)", params![entry, log, *speaker as u8, time])?;
        self.execute("INSERT INTO search_index (rowid, terms) VALUES (?, ?)", params![entry, text]).map(drop)
    }

    pub(super) fn unindex(&self, entry: i64) -> Result<()> {
        if self.execute("DELETE FROM indexed WHERE key = ?", [entry])? > 0 {
            self.execute("DELETE FROM search_index WHERE rowid = ?", [entry])?;
        }
        Ok(())
    }

    /// Empties the index, which then catches up from the start.
    pub fn clear_index(&self) -> Result<()> {
        Ok(self.db.execute_batch(
            "INSERT INTO search_index (search_index) VALUES ('delete-all'); DELETE FROM indexed;
             UPDATE logs SET indexed = 0, is_behind = 1, generation = generation + 1;",
        )?)
    }
}

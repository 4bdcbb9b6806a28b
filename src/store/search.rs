//! The full-text index. Writes only mark their log, and the index catches up before a search.

use std::collections::{BTreeMap, HashSet, VecDeque};

use rusqlite::params;

use super::blobs::{Bodies, BodyPlace};
use super::listing::Conditions;
use super::sql::{self, damaged};
use super::{Filter, Log, Reader, Store, Writer};
use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::record::{Header, Op};
use crate::model::search::{self, Query, Speaker};
use crate::model::time::Time;

/// What one transaction indexes. Its words are made before it takes the write lock.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_RECORDS: usize = 4_000;

/// The logs that the index is behind on, with how far it has got and has to get. Later writes do not move
/// that goal, so busy writers cannot keep a search waiting.
pub struct Backlog(VecDeque<(i64, u64, u64)>);

impl Backlog {
    pub fn records(&self) -> u64 {
        self.0.iter().map(|(_, indexed, goal)| goal.saturating_sub(*indexed)).sum()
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
    /// By key, the order in which the index takes them fastest.
    documents: BTreeMap<i64, Document>,
    bytes: usize,
    records: usize,
}

impl Batch {
    fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES || self.records >= BATCH_RECORDS
    }
}

struct Document {
    log: i64,
    speaker: Speaker,
    time: i64,
    terms: String,
}

/// Conditions on the entries that a search finds.
pub struct Scope<'a> {
    pub sessions: Filter<'a>,
    pub logs: Option<Vec<Log>>,
    pub speaker: Option<Speaker>,
    pub since: Option<&'a Time>,
    pub before: Option<&'a Time>,
}

/// An entry that the index matched. Keys grow in the order in which entries were stored.
pub struct Candidate {
    pub key: i64,
    /// Its time, or its BM25 score, of which lower is better.
    pub rank: f64,
}

impl Store {
    /// Works `backlog` off. `advance` is told how many records each transaction took.
    pub fn catch_up(&self, mut backlog: Backlog, advance: impl Fn(u64) -> Result<()>) -> Result<()> {
        loop {
            let Batch { stretches, documents, .. } = self.read(|reader| reader.next_batch(&mut backlog))?;
            if stretches.is_empty() {
                return Ok(());
            }
            self.write(|writer| writer.add_to_index(&stretches, &documents))?;
            advance(stretches.iter().map(|stretch| stretch.seqs.1 - stretch.seqs.0).sum())?;
        }
    }

    /// Rewrites the index without the words of deleted entries, which it otherwise only hides.
    pub fn compact_index(&self) -> Result<()> {
        let sql = "INSERT INTO search_index (search_index) VALUES ('optimize')";
        self.write(|writer| writer.execute(sql, []).map(drop))
    }
}

impl Reader<'_> {
    pub fn index_backlog(&self) -> Result<Backlog> {
        let sql = "SELECT key, indexed, (SELECT coalesce(max(seq), 0) FROM records WHERE log = logs.key)
                   FROM logs WHERE is_behind AND NOT staged ORDER BY key";
        Ok(Backlog(self.rows(sql, [], |row| Ok(row.try_into()?))?.into()))
    }

    /// Reads what to index next, and drops from `backlog` the logs that are done.
    fn next_batch(&self, backlog: &mut Backlog) -> Result<Batch> {
        let (mut batch, mut next) = (Batch::default(), 0);
        while let Some(&(log, _, goal)) = backlog.0.get(next).filter(|_| !batch.is_full()) {
            match self.read_stretch(log, goal, &mut batch) {
                Ok(true) => next += 1,
                Ok(false) => drop(backlog.0.remove(next)),
                // One damaged session must not take search away from the others.
                Err(error) => {
                    tracing::warn!(%error, "a session is left out of the search index; store/verify names it");
                    backlog.0.remove(next);
                }
            }
        }
        Ok(batch)
    }

    /// Adds the records of `log` that the index lacks to `batch`. Returns whether there were any before `goal`.
    fn read_stretch(&self, log: i64, goal: u64, batch: &mut Batch) -> Result<bool> {
        let sql = "SELECT indexed, generation FROM logs WHERE key = ? AND indexed < ? AND NOT staged";
        let Some((indexed, generation)) = self.row(sql, params![log, goal], |row| Ok(row.try_into()?))? else {
            return Ok(false);
        };
        let sql = "SELECT seq, header, blob, offset, size FROM records WHERE log = ? AND seq > ? ORDER BY seq";
        let (mut statement, mut bodies, mut last) = (self.db.prepare_cached(sql)?, Bodies::default(), indexed);
        let mut rows = statement.query(params![log, indexed])?;
        while let Some(row) = rows.next()?.filter(|_| !batch.is_full()) {
            (last, batch.records) = (row.get(0)?, batch.records + 1);
            let Header { op: Op::Entry { id, .. } | Op::Revise { id }, .. } = sql::json(row, 1)? else { continue };
            let sql = "SELECT key, at FROM entries WHERE log = ? AND id = ?";
            let found = self.row(sql, params![log, id], |row| Ok(<(i64, Option<Time>)>::try_from(row)?))?;
            let (key, at) = found.ok_or_else(|| damaged("an entry is missing"))?;
            let body = bodies.get(self, BodyPlace::from_row(row, 2)?)?;
            let Entry { item, .. } = serde_json::from_str(body).map_err(damaged)?;
            let terms = search::index_terms(&search::texts(&item).join("\n"));
            batch.bytes += body.len();
            batch.documents.insert(
                key,
                Document { log, speaker: Speaker::of(&item), time: at.map_or(0, |at| at.millis()), terms },
            );
        }
        batch.stretches.extend((last > indexed).then_some(Stretch { log, seqs: (indexed, last), generation }));
        Ok(last > indexed)
    }

    /// The `limit` matches with the highest keys up to `top`, with their scores.
    pub fn scored_matches(&self, query: &Query, scope: &Scope<'_>, top: i64, limit: usize) -> Result<Vec<Candidate>> {
        let mut conditions = conditions(query, scope);
        conditions.and("search_index.rowid <= ?", Some(top));
        self.candidates("bm25(search_index)", conditions, "search_index.rowid DESC", limit)
    }

    /// The `limit` latest matches that come after `after`.
    pub fn latest_matches(
        &self,
        query: &Query,
        scope: &Scope<'_>,
        after: Option<(i64, i64)>,
        limit: usize,
    ) -> Result<Vec<Candidate>> {
        let mut conditions = conditions(query, scope);
        conditions.and("(i.time, i.key) < (?, ?)", after.map(|(time, _)| time));
        conditions.values.extend(after.map(|(_, key)| Box::new(key) as _));
        self.candidates("i.time", conditions, "i.time DESC, i.key DESC", limit)
    }

    fn candidates(&self, rank: &str, mut conditions: Conditions, order: &str, limit: usize) -> Result<Vec<Candidate>> {
        let sql = format!(
            "SELECT i.key, {rank} FROM search_index CROSS JOIN indexed i ON i.key = search_index.rowid
             CROSS JOIN catalog c ON c.log = i.log WHERE {} ORDER BY {order} LIMIT ?",
            conditions.sql
        );
        conditions.values.push(Box::new(limit));
        self.rows(&sql, conditions.params(), |row| Ok(Candidate { key: row.get(0)?, rank: row.get(1)? }))
    }

    pub fn locate(&self, candidate: &Candidate) -> Result<(SessionId, EntryId)> {
        let sql = "SELECT c.id, e.id FROM entries e CROSS JOIN catalog c ON c.log = e.log WHERE e.key = ?";
        let found = self.row(sql, [candidate.key], |row| Ok(row.try_into()?))?;
        found.ok_or_else(|| damaged("the search index names a missing entry; store/rebuild makes it anew"))
    }
}

fn conditions(query: &Query, scope: &Scope<'_>) -> Conditions {
    // Folded words hold no quote, so none can end its phrase.
    let terms = query.terms().iter().map(|term| {
        let phrase = |words: &Vec<String>| format!("\"{}\"{}", words.join(" "), if term.is_prefix { "*" } else { "" });
        format!("({})", term.spellings.iter().map(phrase).collect::<Vec<_>>().join(" OR "))
    });
    let logs =
        scope.logs.as_ref().map(|logs| Json::of(&logs.iter().map(|log| log.key).collect::<Vec<_>>()).to_string());
    let mut conditions = Conditions::of(&scope.sessions);
    conditions.and("search_index MATCH ?", Some(terms.collect::<Vec<_>>().join(" AND ")));
    conditions.and("i.log IN (SELECT value FROM json_each(?))", logs);
    conditions.and("i.speaker = ?", scope.speaker.map(|speaker| speaker as u8));
    conditions.and("i.time >= ?", scope.since.map(Time::millis));
    conditions.and("i.time < ?", scope.before.map(Time::millis));
    conditions
}

impl Writer<'_> {
    fn add_to_index(&self, stretches: &[Stretch], documents: &BTreeMap<i64, Document>) -> Result<()> {
        let mut current = HashSet::<&i64>::new();
        for Stretch { log, seqs, generation } in stretches {
            // Another process may have indexed, rebuilt or erased the same stretch meanwhile.
            let sql =
                "UPDATE logs SET indexed = ?3, is_behind = EXISTS (SELECT 1 FROM records WHERE log = ?1 AND seq > ?3)
                       WHERE key = ?1 AND indexed = ?2 AND generation = ?4 AND NOT staged";
            current.extend((self.execute(sql, params![log, seqs.0, seqs.1, generation])? > 0).then_some(log));
        }
        for (key, Document { log, speaker, time, terms }) in
            documents.iter().filter(|(_, each)| current.contains(&each.log))
        {
            self.unindex(*key)?;
            self.execute("INSERT INTO indexed VALUES (?, ?, ?, ?)", params![key, log, *speaker as u8, time])?;
            self.execute("INSERT INTO search_index (rowid, terms) VALUES (?, ?)", params![key, terms])?;
        }
        Ok(())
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

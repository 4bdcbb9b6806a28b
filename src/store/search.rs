//! Queries of the full-text index.

use super::listing::Conditions;
use super::sql::damaged;
use super::{Filter, Log, Reader};
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::search::{Query, Speaker, Term};
use crate::model::time::Time;

/// Conditions on the entries that a search finds.
#[derive(Clone)]
pub struct Scope<'a> {
    pub index: Index,
    pub sessions: Filter<'a>,
    pub logs: Option<Vec<Log>>,
    pub speaker: Option<Speaker>,
    pub since: Option<&'a Time>,
    pub before: Option<&'a Time>,
}

/// Where a search looks. A private index is this connection's own, in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Index {
    Stored,
    /// The private one has what the stored one is behind on, since that cannot be written.
    StoredAndPrivate,
    /// The private one has everything, since the stored one is damaged.
    Private,
}

impl Scope<'_> {
    /// The keys of `logs`, as a JSON array.
    pub(super) fn log_keys(&self) -> Option<String> {
        self.logs.as_ref().map(|logs| Json::of(&logs.iter().map(|log| log.key).collect::<Vec<_>>()).to_string())
    }
}

impl Index {
    pub(super) fn schemas(self) -> &'static [&'static str] {
        match self {
            Self::Stored => &["main"],
            Self::StoredAndPrivate => &["main", "temp"],
            Self::Private => &["temp"],
        }
    }
}

/// An entry that the index matched. Keys grow in the order in which entries were stored.
pub struct Candidate {
    pub key: i64,
    /// Its time, or its BM25 score, of which lower is better.
    pub rank: f64,
}

impl Reader<'_> {
    /// The `limit` matches with the highest keys up to `top`, with their scores.
    pub fn scored_matches(&self, query: &Query, scope: &Scope<'_>, top: i64, limit: usize) -> Result<Vec<Candidate>> {
        let mut conditions = conditions(query, scope);
        conditions.and("search_index.rowid <= ?", Some(top));
        let found = self.candidates(scope.index, "bm25(search_index)", conditions, "search_index.rowid DESC", limit)?;
        Ok(first_by(found, |candidate| (0, candidate.key), limit))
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
        let found = self.candidates(scope.index, "i.time", conditions, "i.time DESC, i.key DESC", limit)?;
        Ok(first_by(found, |candidate| (candidate.rank as i64, candidate.key), limit))
    }

    /// Up to `limit` from each index.
    fn candidates(
        &self,
        index: Index,
        rank: &str,
        mut conditions: Conditions,
        order: &str,
        limit: usize,
    ) -> Result<Vec<Candidate>> {
        conditions.values.push(Box::new(limit));
        let mut found = Vec::new();
        for schema in index.schemas() {
            let sql = format!(
                "SELECT i.key, {rank} FROM {schema}.search_index CROSS JOIN {schema}.indexed i ON i.key = search_index.rowid
                 CROSS JOIN catalog c ON c.log = i.log WHERE {} ORDER BY {order} LIMIT ?",
                conditions.sql
            );
            found.extend(
                self.rows(&sql, conditions.params(), |row| Ok(Candidate { key: row.get(0)?, rank: row.get(1)? }))?,
            );
        }
        Ok(found)
    }

    pub fn locate(&self, candidate: &Candidate) -> Result<(SessionId, EntryId)> {
        let sql = "SELECT c.id, e.id FROM entries e CROSS JOIN catalog c ON c.log = e.log WHERE e.key = ?";
        let found = self.row(sql, [candidate.key], |row| Ok(row.try_into()?))?;
        found.ok_or_else(|| damaged("the search index names a missing entry"))
    }
}

/// The `limit` highest by `order`. An entry that both indexes have counts once.
fn first_by(mut found: Vec<Candidate>, order: fn(&Candidate) -> (i64, i64), limit: usize) -> Vec<Candidate> {
    found.sort_by_key(|candidate| std::cmp::Reverse(order(candidate)));
    found.dedup_by_key(|candidate| candidate.key);
    found.truncate(limit);
    found
}

/// `term` in the language of FTS5.
pub(super) fn match_expression(term: &Term) -> String {
    // Folded words hold no quote, so none can end its phrase.
    let phrase = |words: &Vec<String>| format!("\"{}\"{}", words.join(" "), if term.is_prefix { "*" } else { "" });
    format!("({})", term.spellings.iter().map(phrase).collect::<Vec<_>>().join(" OR "))
}

fn conditions(query: &Query, scope: &Scope<'_>) -> Conditions {
    let terms = query.terms().iter().map(match_expression);
    let mut conditions = Conditions::of(&scope.sessions);
    conditions.and("search_index MATCH ?", Some(terms.collect::<Vec<_>>().join(" AND ")));
    conditions.and("i.log IN (SELECT value FROM json_each(?))", scope.log_keys());
    conditions.and("i.speaker = ?", scope.speaker.map(|speaker| speaker as u8));
    conditions.and("i.time >= ?", scope.since.map(Time::millis));
    conditions.and("i.time < ?", scope.before.map(Time::millis));
    conditions
}

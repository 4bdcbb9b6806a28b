//! Opening the search index for one search, and finding the entries that have every word of a query.

use std::cmp::Reverse;

use super::listing::Conditions;
use super::segments::StoredSegment;
use super::sql::damaged;
use super::{Filter, Log, Reader};
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::search::segment::{self, Directory, PageSource, Posting, Run};
use crate::model::search::{Matches, Query, Speaker};
use crate::model::session::Shelf;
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
    fn log_keys(&self) -> Option<String> {
        self.logs.as_ref().map(|logs| Json::of(&logs.iter().map(|log| log.key).collect::<Vec<_>>()).to_string())
    }
}

impl Index {
    fn schemas(self) -> &'static [&'static str] {
        match self {
            Self::Stored => &["main"],
            Self::StoredAndPrivate => &["main", "temp"],
            Self::Private => &["temp"],
        }
    }
}

/// The index, in which all that is outside a search's scope is hidden.
pub(super) struct ScopedIndex<'a> {
    pub directory: Directory,
    segments: Vec<StoredSegment<'a>>,
}

/// An entry's time in milliseconds since the epoch, and its key.
pub type Dated = (i64, i64);

impl ScopedIndex<'_> {
    /// The visible ones of the postings that `find` finds in each segment, in order.
    pub fn postings(&self, find: impl Fn(&dyn PageSource) -> Result<Vec<Posting>>) -> Result<Vec<Posting>> {
        let mut all = Vec::new();
        for segment in &self.segments {
            let own = find(segment)?;
            all.reserve(own.len());
            let numbered = own.into_iter().map(|posting| posting.renumbered(segment.first_number + posting.entry()));
            all.extend(numbered.filter(|posting| self.directory.is_visible(posting.entry())));
        }
        if all.is_sorted() { Ok(all) } else { Err(damaged("a page of the search index is misplaced")) }
    }
}

impl Reader<'_> {
    pub fn matches(&self, query: &Query, scope: &Scope<'_>) -> Result<Matches> {
        let index = self.scoped_index(scope)?;
        let postings = query.terms().iter().map(|term| index.postings(|pages| segment::postings_of_term(pages, term)));
        let postings = postings.collect::<Result<_>>()?;
        Ok(Matches::new(index.directory, postings))
    }

    /// The `count` latest of the `matches` that are before `before`, the latest first.
    pub fn latest_matches(&self, matches: &Matches, before: Dated, count: usize) -> Result<Vec<Dated>> {
        let mut found = Vec::<Dated>::new();
        // The index knows only the times of runs, so just the latest runs' entries are looked up.
        for (run, keys) in matches.latest_runs().filter(|(run, _)| *run.times().start() <= before.0) {
            if found.len() == count && found.last().is_some_and(|(time, _)| time > run.times().end()) {
                break;
            }
            for key in keys {
                let dated = (self.indexed_entry(key)?.1.as_ref().map_or(0, Time::millis), key);
                found.extend((dated < before).then_some(dated));
            }
            found.sort_by_key(|&dated| Reverse(dated));
            found.truncate(count);
        }
        Ok(found)
    }

    /// The session and the id of the entry that the index knows by `key`.
    pub fn locate(&self, key: i64) -> Result<(SessionId, EntryId)> {
        let sql = "SELECT c.id, e.id FROM entries e CROSS JOIN catalog c ON c.log = e.log WHERE e.key = ?";
        self.row(sql, [key], |row| Ok(row.try_into()?))?
            .ok_or_else(|| damaged("the search index names a missing entry"))
    }

    pub(super) fn scoped_index(&self, scope: &Scope<'_>) -> Result<ScopedIndex<'_>> {
        let (mut directory, mut segments) = (Directory::default(), Vec::new());
        for schema in scope.index.schemas() {
            if !segments.is_empty() {
                // The private index has the later text of an entry that both have.
                let revised = self.values(&format!("SELECT key FROM {schema}.indexed ORDER BY key"), [])?;
                directory.runs().to_vec().iter().for_each(|run| directory.hide_keys(run, &revised));
            }
            segments.extend(self.read_directories(schema, &mut directory)?);
        }
        self.narrow_to_sessions(&mut directory, scope)?;
        self.narrow_to_times(&mut directory, scope)?;
        if let Some(speaker) = scope.speaker {
            directory.retain_kinds(|kind| kind.speaker() == speaker);
        }
        Ok(ScopedIndex { directory, segments })
    }

    fn narrow_to_sessions(&self, directory: &mut Directory, scope: &Scope<'_>) -> Result<()> {
        let sorted_logs = |sql: &str, conditions: Conditions| -> Result<Vec<i64>> {
            let mut logs = self.values(sql, conditions.params())?;
            logs.sort_unstable();
            Ok(logs)
        };
        if scope.logs.is_none() && scope.sessions == (Filter { shelves: Shelf::OUTSIDE_TRASH, ..Filter::default() }) {
            // Nearly all are wanted, so it is quicker to list the others.
            let sql = "SELECT log FROM catalog WHERE shelf = 2 UNION ALL SELECT key FROM logs WHERE staged";
            let unwanted = sorted_logs(sql, Conditions::default())?;
            directory.retain_runs(|run| unwanted.binary_search(&run.log).is_err());
        } else {
            let mut conditions = Conditions::of(&scope.sessions);
            conditions.and("c.log IN (SELECT value FROM json_each(?))", scope.log_keys());
            let wanted = sorted_logs(&format!("SELECT c.log FROM catalog c WHERE {}", conditions.sql), conditions)?;
            directory.retain_runs(|run| wanted.binary_search(&run.log).is_ok());
        }
        Ok(())
    }

    fn narrow_to_times(&self, directory: &mut Directory, scope: &Scope<'_>) -> Result<()> {
        let times = scope.since.map_or(i64::MIN, Time::millis)..scope.before.map_or(i64::MAX, Time::millis);
        directory.retain_runs(|run| *run.times().end() >= times.start && *run.times().start() < times.end);
        let is_partly_outside = |run: &&Run| !times.contains(run.times().start()) || !times.contains(run.times().end());
        for run in directory.runs().iter().filter(is_partly_outside).copied().collect::<Vec<_>>() {
            let sql = "SELECT key, at FROM entries WHERE key >= ? AND key < ? ORDER BY key";
            let entries: Vec<(i64, Option<Time>)> =
                self.rows(sql, [run.keys().start, run.keys().end], |row| Ok(row.try_into()?))?;
            let outside = entries.iter().filter(|(_, at)| !times.contains(&at.as_ref().map_or(0, Time::millis)));
            directory.hide_keys(&run, &outside.map(|&(key, _)| key).collect::<Vec<_>>());
        }
        Ok(())
    }
}

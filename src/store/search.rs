//! Opening the search index for one search, and finding the entries that have every word of a query.

use std::cmp::Reverse;
use std::collections::HashMap;

use rusqlite::params;

use super::listing::Conditions;
use super::segments::StoredSegment;
use super::shares::Span;
use super::sql::damaged;
use super::{Filter, Log, Reader};
use crate::model::error::Result;
use crate::model::id::EntryId;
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

/// Which index a search reads. A private index is built in memory, for this one search.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Index {
    Stored,
    /// The stored index is read-only, so a private one has the entries that it lacks.
    StoredAndPrivate,
    /// The stored index is damaged, so a private one has all entries.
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
pub type TimeAndKey = (i64, i64);

impl ScopedIndex<'_> {
    /// Runs `find` on each segment, and returns the postings of the visible entries, in order.
    pub fn postings(&self, find: impl Fn(&dyn PageSource) -> Result<Vec<Posting>>) -> Result<Vec<Posting>> {
        let mut all = Vec::new();
        for segment in &self.segments {
            let in_segment = find(segment)?;
            all.reserve(in_segment.len());
            let numbered =
                in_segment.into_iter().map(|posting| posting.renumbered(segment.first_number + posting.entry()));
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
    pub fn latest_matches(&self, matches: &Matches, before: TimeAndKey, count: usize) -> Result<Vec<TimeAndKey>> {
        let mut found = Vec::<TimeAndKey>::new();
        // The index knows only the times of runs, so just the latest runs' entries are looked up.
        for (run, keys) in matches.latest_runs().filter(|(run, _)| *run.times().start() <= before.0) {
            if found.len() == count && found.last().is_some_and(|(time, _)| time > run.times().end()) {
                break;
            }
            for key in keys {
                let (_, at) = self.indexed_entry(key)?;
                let time_and_key = (at.as_ref().map_or(0, Time::millis), key);
                if time_and_key < before {
                    found.push(time_and_key);
                }
            }
            found.sort_by_key(|&time_and_key| Reverse(time_and_key));
            found.truncate(count);
        }
        Ok(found)
    }

    /// The id of the match that the index knows by `key`, and the logs in `scope` that have it, the newest first.
    pub fn locate(&self, key: i64, scope: &Scope<'_>) -> Result<(EntryId, Vec<i64>)> {
        let found = self.row("SELECT id, log, seq FROM entries WHERE key = ?", [key], |row| Ok(row.try_into()?))?;
        let (id, owner, seq) = found.ok_or_else(|| damaged("the search index names a missing entry"))?;
        let mut logs = self.logs_sharing(owner, seq)?;
        if logs.len() == 1 {
            // It would be no match if its only log were outside the scope.
            return Ok((id, logs));
        }
        if let Some(wanted) = &scope.logs {
            logs.retain(|&log| wanted.iter().any(|wanted| wanted.key == log));
        }
        let mut conditions = Conditions::of(&scope.sessions);
        conditions.and("c.log IN (SELECT value FROM json_each(?))", Some(Json::of(&logs).to_string()));
        let sql = format!("SELECT c.log FROM catalog c WHERE {} ORDER BY c.log DESC", conditions.sql);
        Ok((id, self.values(&sql, conditions.params())?))
    }

    pub(super) fn scoped_index(&self, scope: &Scope<'_>) -> Result<ScopedIndex<'_>> {
        let (mut directory, mut segments) = (Directory::default(), Vec::new());
        for schema in scope.index.schemas() {
            if !segments.is_empty() {
                // The private index has the later text of an entry that both have.
                let revised = self.values(&format!("SELECT key FROM {schema}.indexed ORDER BY key"), [])?;
                directory.hide_all(&revised);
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
            self.narrow_to_logs(directory, |log| unwanted.binary_search(&log).is_err())
        } else {
            let mut conditions = Conditions::of(&scope.sessions);
            conditions.and("c.log IN (SELECT value FROM json_each(?))", scope.log_keys());
            let wanted = sorted_logs(&format!("SELECT c.log FROM catalog c WHERE {}", conditions.sql), conditions)?;
            self.narrow_to_logs(directory, |log| wanted.binary_search(&log).is_ok())
        }
    }

    /// Hides the entries of the logs that are not wanted.
    ///
    /// The index has a shared entry once, under the log that stores it. If only a fork of that log is wanted, the entry
    /// counts as the fork's.
    fn narrow_to_logs(&self, directory: &mut Directory, is_wanted: impl Fn(i64) -> bool) -> Result<()> {
        let forks_by_base = self.wanted_forks_of_unwanted_logs(&is_wanted)?;
        let mut unshared_keys = Vec::new();
        for (owner, (until, _)) in &forks_by_base {
            let sql = "SELECT key FROM entries WHERE log = ? AND seq > ?";
            unshared_keys.extend(self.values::<i64>(sql, params![owner, until])?);
        }
        unshared_keys.sort_unstable();
        directory.hide_all(&unshared_keys);
        directory.move_runs(|log| forks_by_base.get(&log).map(|&(_, fork)| fork));
        directory.retain_runs(|run| is_wanted(run.log));
        Ok(())
    }

    /// For each unwanted log, the wanted fork that shares the most of it: how many records that is, and the fork.
    fn wanted_forks_of_unwanted_logs(&self, is_wanted: impl Fn(i64) -> bool) -> Result<HashMap<i64, (u64, i64)>> {
        let shares = self.rows("SELECT log, base, records FROM shares ORDER BY log", [], |row| {
            Ok((row.get::<_, i64>(0)?, Span { owner: row.get(1)?, until: row.get(2)? }))
        })?;
        let share_of = |log| shares.binary_search_by_key(&log, |(log, _)| *log).ok().map(|place| shares[place].1);
        let mut forks_by_base = HashMap::new();
        for &(fork, share) in shares.iter().filter(|(fork, _)| is_wanted(*fork)) {
            let mut next = Some(share);
            while let Some(Span { owner, until }) = next
                && !is_wanted(owner)
                && forks_by_base.get(&owner).is_none_or(|&(most, _)| until > most)
            {
                forks_by_base.insert(owner, (until, fork));
                next = share_of(owner);
            }
        }
        Ok(forks_by_base)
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

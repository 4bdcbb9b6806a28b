//! Reads what the indexes have for a question, for `model::search::ranking`.

use super::listing::{Conditions, Filter};
use super::search::match_expression;
use super::segments::SegmentPlace;
use super::sql::{self, damaged};
use super::{Reader, Scope};
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};
use crate::model::search::ranking::Findings;
use crate::model::search::segment::{self, Directory, Posting, Run};
use crate::model::search::{Clue, Question};
use crate::model::session::Shelf;
use crate::model::time::Time;

impl Reader<'_> {
    pub fn findings(&self, question: &Question, scope: &Scope<'_>) -> Result<Findings> {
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
            directory.retain_speaker(speaker);
        }
        let postings = question.clues.iter().map(|clue| self.postings(clue, &segments, &directory, scope));
        let postings = postings.collect::<Result<_>>()?;
        // A title has no speaker.
        let titles = if scope.speaker.is_none() { self.titles_with_clues(question)? } else { Vec::new() };
        Ok(Findings { directory, postings, titles })
    }

    pub fn session_of_log(&self, log: i64) -> Result<SessionId> {
        let id = self.value("SELECT id FROM catalog WHERE log = ?", [log])?;
        id.ok_or_else(|| damaged("the search index names a missing session"))
    }

    /// The id and the time of the entry that the index knows by `key`.
    pub fn indexed_entry(&self, key: i64) -> Result<(EntryId, Option<Time>)> {
        let found = self.row("SELECT id, at FROM entries WHERE key = ?", [key], |row| Ok(row.try_into()?))?;
        found.ok_or_else(|| damaged("the search index names a missing entry"))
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

    /// The visible entries that have `clue`, in order.
    fn postings(
        &self,
        clue: &Clue,
        segments: &[SegmentPlace],
        directory: &Directory,
        scope: &Scope<'_>,
    ) -> Result<Vec<Posting>> {
        let mut postings = Vec::new();
        if let Some(stem) = &clue.stem {
            for segment in segments {
                self.read_page(segment, stem, |page| {
                    postings.reserve(page.len());
                    let own = segment::postings_in(page, stem)?;
                    let numbered = own.map(|posting| posting.renumbered(segment.first_number + posting.entry()));
                    postings.extend(numbered.filter(|posting| directory.is_visible(posting.entry())));
                    Ok(())
                })?;
            }
        }
        if let Some(term) = &clue.exact {
            let mut keys = Vec::new();
            for schema in scope.index.schemas() {
                let sql = format!("SELECT rowid FROM {schema}.search_index WHERE search_index MATCH ?");
                keys.extend(self.values::<i64>(&sql, [match_expression(term)])?);
            }
            keys.sort_unstable();
            let numbers = directory.runs().iter().flat_map(|run| run.numbers_of(&keys));
            // FTS5 does not tell how often.
            postings
                .extend(numbers.filter(|&number| directory.is_visible(number)).map(|number| Posting::new(number, 1)));
            postings.sort_by_key(|posting| posting.entry());
            postings.dedup_by_key(|posting| posting.entry());
        }
        if postings.is_sorted() { Ok(postings) } else { Err(damaged("a page of the search index is misplaced")) }
    }

    /// Titles change without a record, so they are in no index of words.
    fn titles_with_clues(&self, question: &Question) -> Result<Vec<(i64, Vec<usize>)>> {
        let mut found = Vec::new();
        self.rows("SELECT title, log FROM catalog WHERE title IS NOT NULL", [], |row| {
            let clues = question.clues_in(sql::text(row, 0)?);
            if !clues.is_empty() {
                found.push((row.get(1)?, clues));
            }
            Ok(())
        })?;
        Ok(found)
    }
}

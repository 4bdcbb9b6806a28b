//! Reads what the index has for a question, for `model::search::ranking`.

use super::search::ScopedIndex;
use super::sql::{self, damaged};
use super::{Reader, Scope};
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};
use crate::model::search::ranking::RankingInput;
use crate::model::search::segment::{self, Kind, Posting};
use crate::model::search::{Clue, Question};
use crate::model::time::Time;

impl Reader<'_> {
    pub fn ranking_input(&self, question: &Question, scope: &Scope<'_>) -> Result<RankingInput> {
        let mut index = self.scoped_index(scope)?;
        index.directory.retain_kinds(|kind| kind != Kind::ThreadkeepCall);
        let postings = question.clues.iter().map(|clue| postings_of_clue(&index, clue));
        let postings = postings.collect::<Result<_>>()?;
        // A title has no speaker.
        let titles = if scope.speaker.is_none() { self.titles_with_clues(question)? } else { Vec::new() };
        Ok(RankingInput { directory: index.directory, postings, titles })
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

    /// Each log whose title has some of the clues, with those clues. Titles are not in the search index, since they
    /// change without a record.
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

fn postings_of_clue(index: &ScopedIndex<'_>, clue: &Clue) -> Result<Vec<Posting>> {
    let mut postings = match &clue.stem {
        Some(stem) => index.postings(|pages| segment::postings_of_stem(pages, stem))?,
        None => Vec::new(),
    };
    if let Some(term) = &clue.exact {
        // A phrase, a prefix or a number counts once in an entry.
        let exact = index.postings(|pages| segment::postings_of_term(pages, term))?;
        postings.extend(exact.into_iter().map(|posting| Posting::new(posting.entry(), 1)));
        postings.sort_by_key(|posting| posting.entry());
        postings.dedup_by_key(|posting| posting.entry());
    }
    Ok(postings)
}

//! `match: all`: the entries that have every word of a query.

use serde::{Deserialize, Serialize};

use super::{Hit, SearchOrder, SearchParams, SearchResult};
use crate::model::error::Result;
use crate::model::search::{self, Matches, Query, Snippet};
use crate::service::Service;
use crate::service::task::Task;
use crate::store::{Dated, Reader, unless_damaged};

/// Matches are ranked this many at a time, the most recently stored first. So a common word shows recent work.
const RANKED_TOGETHER: usize = 1_000;

/// Where a search goes on.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Place {
    /// Past the best `skip` of the matches that are ranked together from the key `top` down.
    Ranked { top: i64, skip: usize },
    /// Past this time and key.
    Dated(Option<Dated>),
}

pub(super) fn search(service: &Service, params: &SearchParams, task: &Task) -> Result<SearchResult> {
    let query = Query::parse(params.words())?;
    let start = params.place()?.unwrap_or(match params.order.unwrap_or_default() {
        SearchOrder::Relevance => Place::Ranked { top: i64::MAX, skip: 0 },
        SearchOrder::Recency => Place::Dated(None),
    });
    let limit = params.page_size();
    service.with_index(params, task, |reader, scope| {
        let (mut hits, mut resume) = (Vec::new(), start);
        let (matches, mut next) = (reader.matches(&query, scope)?, Some(start));
        while let Some(place) = next {
            task.check()?;
            let candidates;
            (candidates, next) = candidates_from(reader, &matches, place, limit + 1)?;
            for (key, after) in candidates {
                if hits.len() == limit {
                    return Ok(SearchResult { hits, next_cursor: Some(params.cursor_at(resume)) });
                }
                hits.extend(unless_damaged(hit(reader, &query, key))?.flatten());
                resume = after;
            }
        }
        Ok(SearchResult { hits, next_cursor: None })
    })
}

/// The keys of some matches, each with the place after it.
type Candidates = Vec<(i64, Place)>;

/// Some matches from `place` on, and where to look for more.
fn candidates_from(
    reader: &Reader<'_>,
    matches: &Matches,
    place: Place,
    wanted: usize,
) -> Result<(Candidates, Option<Place>)> {
    match place {
        Place::Dated(before) => {
            let found = reader.latest_matches(matches, before.unwrap_or((i64::MAX, i64::MAX)), wanted)?;
            let found: Candidates =
                found.into_iter().map(|(time, key)| (key, Place::Dated(Some((time, key))))).collect();
            let more = found.get(wanted - 1).map(|(_, place)| *place);
            Ok((found, more))
        }
        Place::Ranked { top, skip } => {
            let mut found = matches.last_stored(top, RANKED_TOGETHER);
            let top = found.first().map_or(top, |first| first.key);
            let more = found.get(RANKED_TOGETHER - 1).map(|last| Place::Ranked { top: last.key - 1, skip: 0 });
            found.sort_by(|a, b| b.score.total_cmp(&a.score));
            let places = (1..).map(|skip| Place::Ranked { top, skip });
            Ok((found.into_iter().map(|each| each.key).zip(places).skip(skip).collect(), more))
        }
    }
}

/// `None` where the index matched across the seam between two compound words, and the text does not.
fn hit(reader: &Reader<'_>, query: &Query, key: i64) -> Result<Option<Hit>> {
    let (session_id, entry_id) = reader.locate(key)?;
    let session = reader.listed_session(&session_id)?;
    let entry = reader.named_entry(&session.log, &entry_id)?;
    let Some(snippet) = Snippet::of(&search::searchable_text(&entry.item), query) else { return Ok(None) };
    Ok(Some(Hit::new(&reader.describe(session)?, entry_id, &entry, snippet)))
}

//! `match: all`: the entries that have every word of a query.

use serde::{Deserialize, Serialize};

use super::{Hit, SearchOrder, SearchParams, SearchResult};
use crate::model::error::Result;
use crate::model::search::{self, Query, Snippet};
use crate::service::Service;
use crate::service::task::Task;
use crate::store::{Candidate, Reader, Scope, unless_damaged};

/// Scoring every match of a common word takes a hundred times longer than finding them. So matches are
/// ranked this many at a time, the most recently stored first.
const RANKED_TOGETHER: usize = 1_000;

/// Where a search goes on.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Place {
    /// Past the best `skip` of the matches that are ranked together from the key `top` down.
    Ranked { top: i64, skip: usize },
    /// Past this time and key.
    Dated(Option<(i64, i64)>),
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
        let mut next = (!query.terms().is_empty()).then_some(start);
        while let Some(place) = next {
            task.check()?;
            let candidates;
            (candidates, next) = candidates_from(reader, &query, scope, place, limit + 1)?;
            for (candidate, after) in candidates {
                if hits.len() == limit {
                    return Ok(SearchResult { hits, next_cursor: Some(params.cursor_at(resume)) });
                }
                hits.extend(unless_damaged(hit(reader, &query, &candidate))?.flatten());
                resume = after;
            }
        }
        Ok(SearchResult { hits, next_cursor: None })
    })
}

type Candidates = Vec<(Candidate, Place)>;

/// Some matches from `place` on, each with the place after it, and where to look for more.
fn candidates_from(
    reader: &Reader<'_>,
    query: &Query,
    scope: &Scope<'_>,
    place: Place,
    wanted: usize,
) -> Result<(Candidates, Option<Place>)> {
    match place {
        Place::Dated(after) => {
            let dated = |candidate: Candidate| (Place::Dated(Some((candidate.rank as i64, candidate.key))), candidate);
            let found = reader.latest_matches(query, scope, after, wanted)?.into_iter().map(dated);
            let found: Candidates = found.map(|(place, candidate)| (candidate, place)).collect();
            let more = found.last().filter(|_| found.len() == wanted).map(|(_, place)| *place);
            Ok((found, more))
        }
        Place::Ranked { top, skip } => {
            let mut found = reader.scored_matches(query, scope, top, RANKED_TOGETHER)?;
            let top = found.first().map_or(top, |first| first.key);
            let more = found.get(RANKED_TOGETHER - 1).map(|last| Place::Ranked { top: last.key - 1, skip: 0 });
            found.sort_by(|a, b| a.rank.total_cmp(&b.rank));
            Ok((found.into_iter().zip((1..).map(|skip| Place::Ranked { top, skip })).skip(skip).collect(), more))
        }
    }
}

/// `None` where the index matched across the seam between two compound words, and the text does not.
fn hit(reader: &Reader<'_>, query: &Query, candidate: &Candidate) -> Result<Option<Hit>> {
    let (session_id, entry_id) = reader.locate(candidate)?;
    let session = reader.listed_session(&session_id)?;
    let entry = reader.named_entry(&session.log, &entry_id)?;
    let Some(snippet) = Snippet::of(&search::searchable_text(&entry.item), query) else { return Ok(None) };
    Ok(Some(Hit::new(&reader.describe(session)?, entry_id, &entry, snippet)))
}

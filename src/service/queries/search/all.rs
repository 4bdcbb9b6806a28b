//! `match: all`: the entries that have every word of a query.

use serde::{Deserialize, Serialize};

use super::{Hit, SearchOrder, SearchParams, SearchResult};
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};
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

/// Forks share entries, so one match may be a hit in many sessions, and a page may end among those.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Cursor {
    place: Place,
    /// The key of the next match, and in how many of its sessions it has been shown.
    partly_shown: Option<(i64, usize)>,
}

pub(super) fn search(service: &Service, params: &SearchParams, task: &Task) -> Result<SearchResult> {
    let query = Query::parse(params.words())?;
    let first_place = match params.order.unwrap_or_default() {
        SearchOrder::Relevance => Place::Ranked { top: i64::MAX, skip: 0 },
        SearchOrder::Recency => Place::Dated(None),
    };
    let start = params.place()?.unwrap_or(Cursor { place: first_place, partly_shown: None });
    let limit = params.page_size();
    service.with_index(params, task, |reader, scope| {
        let (mut hits, mut before_candidate) = (Vec::new(), start.place);
        let (matches, mut next) = (reader.matches(&query, scope)?, Some(start.place));
        while let Some(place) = next {
            task.check()?;
            let candidates;
            (candidates, next) = candidates_from(reader, &matches, place, limit + 1)?;
            for (key, after) in candidates {
                let already_shown = match start.partly_shown {
                    Some((shown_key, sessions)) if shown_key == key => sessions,
                    _ => 0,
                };
                if let Some((entry_id, sessions)) = unless_damaged(reader.locate(key, scope))? {
                    for (shown, session_id) in sessions.iter().enumerate().skip(already_shown) {
                        if hits.len() == limit {
                            let cursor = Cursor { place: before_candidate, partly_shown: Some((key, shown)) };
                            return Ok(SearchResult { hits, next_cursor: Some(params.cursor_at(cursor)) });
                        }
                        hits.extend(unless_damaged(hit(reader, &query, session_id, &entry_id))?.flatten());
                    }
                }
                before_candidate = after;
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
fn hit(reader: &Reader<'_>, query: &Query, session_id: &SessionId, entry_id: &EntryId) -> Result<Option<Hit>> {
    let session = reader.listed_session(session_id)?;
    let entry = reader.named_entry(&session.log, entry_id)?;
    let Some(snippet) = Snippet::of(&search::searchable_text(&entry.item), query) else { return Ok(None) };
    Ok(Some(Hit::new(&reader.describe(session)?, entry_id.clone(), &entry, snippet)))
}

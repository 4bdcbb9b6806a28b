//! `match: all`: the entries that have every word of a query.

use serde::{Deserialize, Serialize};

use super::{Hit, SearchOrder, SearchParams, SearchResult};
use crate::model::error::Result;
use crate::model::id::EntryId;
use crate::model::search::{self, Matches, Query, Snippet};
use crate::service::Service;
use crate::service::task::Task;
use crate::store::{Reader, TimeAndKey, unless_damaged};

/// Matches are ranked this many at a time, the most recently stored first. So a common word shows recent work.
const RANKED_TOGETHER: usize = 1_000;

/// Where a search goes on.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Place {
    /// Past the best `skip` of the matches that are ranked together from the key `top` down.
    Ranked { top: i64, skip: usize },
    /// Past this time and key.
    ByTime(Option<TimeAndKey>),
}

/// Forks share entries, so one match may be a hit in many sessions, and a page may end among those.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Cursor {
    place: Place,
    /// The key of the next match, and the next log in which to show it. The newer logs have had their turn.
    next_hit: Option<(i64, i64)>,
}

pub(super) fn search(service: &Service, params: &SearchParams, task: &Task) -> Result<SearchResult> {
    let query = Query::parse(params.words())?;
    let first_place = match params.order.unwrap_or_default() {
        SearchOrder::Relevance => Place::Ranked { top: i64::MAX, skip: 0 },
        SearchOrder::Recency => Place::ByTime(None),
    };
    let start = params.place()?.unwrap_or(Cursor { place: first_place, next_hit: None });
    let limit = params.page_size();
    service.with_index(params, task, |reader, scope| {
        let matches = reader.matches(&query, scope)?;
        let mut hits = Vec::new();
        let mut next = Some(start.place);
        while let Some(place) = next {
            task.check()?;
            let candidates;
            (candidates, next) = candidates_from(reader, &matches, place, limit + 1)?;
            for (key, place) in candidates {
                let Some((entry_id, mut logs)) = unless_damaged(reader.locate(key, scope))? else { continue };
                if let Some((next_key, next_log)) = start.next_hit
                    && next_key == key
                {
                    logs.retain(|&log| log <= next_log);
                }
                for log in logs {
                    if hits.len() == limit {
                        let cursor = Cursor { place, next_hit: Some((key, log)) };
                        return Ok(SearchResult { hits, next_cursor: Some(params.cursor_at(cursor)) });
                    }
                    hits.extend(unless_damaged(hit(reader, &query, log, &entry_id))?.flatten());
                }
            }
        }
        Ok(SearchResult { hits, next_cursor: None })
    })
}

/// The keys of some matches, each with the place from which a search finds it first.
type Candidates = Vec<(i64, Place)>;

/// Some matches from `place` on, and where to look for more.
fn candidates_from(
    reader: &Reader<'_>,
    matches: &Matches,
    place: Place,
    wanted: usize,
) -> Result<(Candidates, Option<Place>)> {
    match place {
        Place::ByTime(before) => {
            let found = reader.latest_matches(matches, before.unwrap_or((i64::MAX, i64::MAX)), wanted)?;
            let more = found.get(wanted - 1).map(|&last| Place::ByTime(Some(last)));
            let candidates = found.into_iter().map(|(time, key)| (key, Place::ByTime(Some((time, key + 1)))));
            Ok((candidates.collect(), more))
        }
        Place::Ranked { top, skip } => {
            let mut found = matches.last_stored(top, RANKED_TOGETHER);
            let top = found.first().map_or(top, |first| first.key);
            let more = found.get(RANKED_TOGETHER - 1).map(|last| Place::Ranked { top: last.key - 1, skip: 0 });
            found.sort_by(|a, b| b.score.total_cmp(&a.score));
            let places = (0..).map(|skip| Place::Ranked { top, skip });
            Ok((found.into_iter().map(|each| each.key).zip(places).skip(skip).collect(), more))
        }
    }
}

/// `None` where the index matched across the seam between two compound words, and the text does not.
fn hit(reader: &Reader<'_>, query: &Query, log: i64, entry_id: &EntryId) -> Result<Option<Hit>> {
    let session = reader.listed_session(&reader.session_of_log(log)?)?;
    let entry = reader.named_entry(&session.log, entry_id)?;
    let Some(snippet) = Snippet::of(&search::searchable_text(&entry.item), query) else { return Ok(None) };
    Ok(Some(Hit::new(&reader.describe(session)?, entry_id.clone(), &entry, snippet)))
}

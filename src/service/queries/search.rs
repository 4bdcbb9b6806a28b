//! `session/search`.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::error::{Damage, Error, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::search::{self, Query, Snippet, Speaker};
use crate::model::session::Shelf;
use crate::model::time::Time;
use crate::service::task::{Task, TaskEvent, Worker};
use crate::service::{Service, lock, paging};
use crate::store::{Access, Candidate, Filter, Index, Reader, Scope, Store, unless_damaged};

const CURSOR: &str = "search";
/// Scoring every match of a common word takes a hundred times longer than finding them. So matches are
/// ranked this many at a time, the most recently stored first.
const RANKED_TOGETHER: usize = 1_000;
const LENGTHY_RECORDS: u64 = 2_000;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SearchParams {
    /// Words that must all occur in an entry. `"a phrase"` and `prefix*` work, and nothing else is syntax.
    pub query: String,
    /// The default is `relevance`.
    pub order: Option<SearchOrder>,
    pub cwd: Option<String>,
    /// The format that the session was imported from.
    pub agent: Option<String>,
    pub role: Option<Speaker>,
    /// Only this session and its subagents.
    pub session_id: Option<SessionId>,
    /// Only entries from this time on.
    pub since: Option<Time>,
    pub before: Option<Time>,
    /// The default is 20.
    pub limit: Option<NonZeroU32>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SearchOrder {
    #[default]
    Relevance,
    Recency,
}

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchResult {
    pub hits: Vec<Hit>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    pub session_id: SessionId,
    pub entry_id: EntryId,
    #[serde(flatten)]
    pub snippet: Snippet,
    pub role: Speaker,
    pub at: Option<Time>,
    pub display_title: Option<String>,
    /// Set if the session is a subagent.
    pub parent_session_id: Option<SessionId>,
}

/// Where a search goes on.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Place {
    /// Past the best `skip` of the matches that are ranked together from the key `top` down.
    Ranked { top: i64, skip: usize },
    /// Past this time and key.
    Dated(Option<(i64, i64)>),
}

impl Service {
    pub fn search(&self, params: SearchParams, task: &Task) -> Result<SearchResult> {
        let query = Query::parse(&params.query)?;
        let SearchParams { query: text, order, cwd, agent, role, session_id, since, before, .. } = &params;
        let identity =
            Hash::of(Json::of(&(text, order, cwd, agent, role, session_id, since, before)).text().as_bytes());
        let place = match (&params.cursor, order.unwrap_or_default()) {
            (None, SearchOrder::Relevance) => Place::Ranked { top: i64::MAX, skip: 0 },
            (None, SearchOrder::Recency) => Place::Dated(None),
            (Some(cursor), _) => match paging::decode::<([u8; 4], Place)>(CURSOR, cursor)? {
                (own, place) if own == identity.prefix() => place,
                _ => return Err(Error::invalid_param("cursor", "belongs to another search")),
            },
        };

        let store = self.own_store()?;
        // Two indexers would do each batch twice.
        self.stop_indexer();
        let search_in = |index, reader: &Reader<'_>| {
            let tree = session_id.as_ref().map(|id| reader.tree(id)).transpose()?;
            let scope = Scope {
                index,
                sessions: Filter {
                    shelves: Shelf::OUTSIDE_TRASH,
                    folder: cwd.as_deref(),
                    agent: agent.as_deref(),
                    ..Filter::default()
                },
                logs: tree.map(|tree| tree.into_iter().map(|session| session.log).collect()),
                speaker: *role,
                since: since.as_ref(),
                before: before.as_ref(),
            };
            let limit = paging::count(params.limit, 20).min(RANKED_TOGETHER);
            let (mut hits, mut next, mut resume) =
                (Vec::new(), Some(place).filter(|_| !query.terms().is_empty()), place);
            while let Some(place) = next {
                task.check()?;
                let candidates;
                (candidates, next) = candidates_from(reader, &query, &scope, place, limit + 1)?;
                for (candidate, after) in candidates {
                    if hits.len() == limit {
                        let next_cursor = Some(paging::encode(CURSOR, &(identity.prefix::<4>(), resume)));
                        return Ok(SearchResult { hits, next_cursor });
                    }
                    hits.extend(unless_damaged(hit(reader, &query, &candidate))?.flatten());
                    resume = after;
                }
            }
            Ok(SearchResult { hits, next_cursor: None })
        };
        let search_with_private = |index| store.read_with_private_index(index, |reader| search_in(index, reader));
        let found = match store.access() {
            Access::Write => {
                catch_up(&store, task).and_then(|()| store.read(|reader| search_in(Index::Stored, reader)))
            }
            Access::ReadOnly => search_with_private(Index::StoredAndPrivate),
        };
        match found {
            Err(error) if error.damage == Some(Damage::Somewhere) => {
                tracing::warn!("searching without the index: {error}");
                task.tell(TaskEvent::Lengthy);
                search_with_private(Index::Private)
            }
            found => found,
        }
    }

    /// Lets the index catch up on another thread, so that the next search need not wait for it.
    pub fn index_in_background(&self) {
        let mut background = lock(&self.indexer);
        if background.as_ref().is_none_or(Worker::is_finished) {
            let database = self.database.clone();
            *background = Some(Worker::spawn(move |task| {
                if let Err(error) = Store::open(&database).and_then(|store| catch_up(&store, task)) {
                    tracing::debug!(%error, "the index is left for the next search");
                }
            }));
        }
    }

    /// Ends the background indexing after its current batch.
    pub(in crate::service) fn stop_indexer(&self) {
        let running = lock(&self.indexer).take();
        drop(running);
    }
}

/// Indexes every write that had been acknowledged when it was called.
pub(in crate::service) fn catch_up(store: &Store, task: &Task) -> Result<()> {
    let backlog = store.read(|reader| reader.index_backlog())?;
    let records = backlog.records();
    if records > LENGTHY_RECORDS {
        task.tell(TaskEvent::Lengthy);
    }
    let meter = task.meter(records);
    store.catch_up(backlog, |indexed| meter.advance(indexed))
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
    let session = reader.describe(session)?;
    let (display_title, parent_session_id) = (session.display_title, session.parent_session_id);
    Ok(Some(Hit {
        session_id,
        entry_id,
        snippet,
        role: Speaker::of(&entry.item),
        at: entry.at,
        display_title,
        parent_session_id,
    }))
}

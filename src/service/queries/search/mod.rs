//! `session/search`.

mod all;
mod best;
mod calls;
mod copies;

use std::cell::Cell;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use calls::Relation;

use crate::model::entry::Entry;
use crate::model::error::{Damage, Error, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::problem::{FieldProblem, ProblemCode};
use crate::model::search::{Snippet, Speaker};
use crate::model::session::{Session, Shelf};
use crate::model::time::Time;
use crate::os::allocator::release_spare_memory;
use crate::service::task::{Task, TaskEvent, Worker};
use crate::service::{Service, lock, paging};
use crate::store::{Access, Filter, Index, Reader, Scope, Store};

const CURSOR: &str = "search";
const DEFAULT_HITS: usize = 20;
const MOST_HITS: usize = 1_000;
const LENGTHY_RECORDS: u64 = 2_000;
/// Indexing reuses the memory that an import has freed, a little more with each batch. So it is given back this often.
const RECORDS_BETWEEN_RELEASES: u64 = 25_000;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SearchParams {
    /// Words, or with `match: best` a question. `"a phrase"` and `prefix*` work, and nothing else is syntax.
    /// It may be left out with `file` or `commit`. With them, it only chooses among their sessions.
    pub query: Option<String>,
    /// Finds the calls that changed this file, then those that read it. An absolute path, or its last names.
    pub file: Option<String>,
    /// Finds the call that made this commit, or else those that likely did. 7 to 40 hex digits.
    pub commit: Option<String>,
    /// The default is `all`.
    #[serde(rename = "match")]
    pub matching: Option<SearchMatch>,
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
    #[serde(skip)]
    pub session_limits: SessionLimits,
}

/// Limits on the sessions that only callers inside this program set. [`Filter`] says what each means.
#[derive(Debug, Clone, Default)]
pub struct SessionLimits {
    pub projects: Option<Vec<String>>,
    pub only: Option<Vec<SessionId>>,
    pub except: Vec<SessionId>,
}

impl SessionLimits {
    pub fn filter(&self) -> Filter<'_> {
        Filter {
            projects: self.projects.as_deref(),
            only: self.only.as_deref(),
            except: &self.except,
            ..Filter::default()
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SearchMatch {
    /// The entries that have every word.
    #[default]
    All,
    /// The sessions that best answer a question in plain words, each with its best hits together.
    Best,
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
    /// The folder of the session's project.
    pub cwd: Option<String>,
    /// The format that the session was imported from.
    pub agent: Option<String>,
    /// Only in a search for a `file` or a `commit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relation: Option<Relation>,
}

impl Hit {
    fn new(session: &Session, entry_id: EntryId, entry: &Entry, snippet: Snippet) -> Self {
        Self {
            session_id: session.session_id.clone(),
            entry_id,
            snippet,
            role: Speaker::of(&entry.item),
            at: entry.at.clone(),
            display_title: session.display_title.clone(),
            parent_session_id: session.parent_session_id.clone(),
            cwd: session.cwd.clone(),
            agent: session.origin.as_ref().map(|origin| origin.format.clone()),
            relation: None,
        }
    }
}

impl SearchParams {
    fn words(&self) -> &str {
        self.query.as_deref().unwrap_or_default()
    }

    fn page_size(&self) -> usize {
        paging::count(self.limit, DEFAULT_HITS).min(MOST_HITS)
    }

    /// `keys` are those of the project in `cwd`.
    fn scope<'a>(&'a self, reader: &Reader<'_>, index: Index, keys: Option<&'a [String]>) -> Result<Scope<'a>> {
        let tree = self.session_id.as_ref().map(|id| reader.tree(id)).transpose()?;
        Ok(Scope {
            index,
            sessions: Filter {
                shelves: Shelf::OUTSIDE_TRASH,
                projects: keys.or(self.session_limits.projects.as_deref()),
                agent: self.agent.as_deref(),
                ..self.session_limits.filter()
            },
            logs: tree.map(|tree| tree.into_iter().map(|session| session.log).collect()),
            speaker: self.role,
            since: self.since.as_ref(),
            before: self.before.as_ref(),
        })
    }

    /// Where an earlier page of this search ended, if the caller has given its cursor.
    fn place<Place: DeserializeOwned>(&self) -> Result<Option<Place>> {
        let Some(cursor) = &self.cursor else { return Ok(None) };
        match paging::decode::<([u8; 4], Place)>(CURSOR, cursor)? {
            (identity, place) if identity == self.identity() => Ok(Some(place)),
            _ => Err(Error::invalid_param("cursor", "belongs to another search")),
        }
    }

    fn cursor_at(&self, place: impl Serialize) -> String {
        paging::encode(CURSOR, &(self.identity(), place))
    }

    /// Tells the cursors of one search from those of another.
    fn identity(&self) -> [u8; 4] {
        let Self { query, file, commit, matching, order, cwd, agent, role, session_id, since, before, .. } = self;
        let asked =
            (query, file, commit, matching.unwrap_or_default(), order, cwd, agent, role, session_id, since, before);
        Hash::of(Json::of(&asked).text().as_bytes()).prefix()
    }
}

impl Service {
    pub fn search(&self, params: SearchParams, task: &Task) -> Result<SearchResult> {
        if params.file.is_some() || params.commit.is_some() {
            return calls::search(self, &params, task);
        }
        if params.query.is_none() {
            let message = "is needed unless there is a `file` or a `commit`";
            return Err(Error::in_param(FieldProblem::new("query", ProblemCode::Missing, message)));
        }
        match params.matching.unwrap_or_default() {
            SearchMatch::All => all::search(self, &params, task),
            SearchMatch::Best => best::search(self, &params, task),
        }
    }

    /// Runs `search` on an index that has every acknowledged write, even if the stored one is damaged or read-only.
    fn with_index<T>(
        &self,
        params: &SearchParams,
        task: &Task,
        search: impl Fn(&Reader<'_>, &Scope<'_>) -> Result<T>,
    ) -> Result<T> {
        let store = self.store_for_long_call()?;
        // Two indexers would do each batch twice.
        self.stop_indexer();
        let keys = self.project_keys(params.cwd.as_deref())?;
        let search_in = |index, reader: &Reader<'_>| search(reader, &params.scope(reader, index, keys.as_deref())?);
        let search_with_private = |index| store.read_with_private_index(index, |reader| search_in(index, reader));
        let found = match store.access() {
            Access::Write => {
                update_index(&store, task).and_then(|()| store.read(|reader| search_in(Index::Stored, reader)))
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

    /// Updates the index on another thread, so that the next search need not wait for it.
    pub fn index_in_background(&self) {
        let mut background = lock(&self.indexer);
        if background.as_ref().is_none_or(Worker::is_finished) {
            let database = self.database.clone();
            *background = Some(Worker::spawn(move |task| {
                if let Err(error) = Store::open(&database).and_then(|store| update_index(&store, task)) {
                    tracing::debug!(%error, "the index is left for the next search");
                }
            }));
        }
    }

    /// Ends the background indexing once the batches that it has begun are written.
    pub(in crate::service) fn stop_indexer(&self) {
        let running = lock(&self.indexer).take();
        drop(running);
    }
}

/// Indexes every write that had been acknowledged when it was called.
pub(in crate::service) fn update_index(store: &Store, task: &Task) -> Result<()> {
    let backlog = store.read(|reader| reader.index_backlog())?;
    let records = backlog.records();
    if records > LENGTHY_RECORDS {
        task.tell(TaskEvent::Lengthy);
        // This usually follows a large import, whose threads would otherwise keep what they have freed.
        release_spare_memory();
    }
    let (meter, since_release) = (task.meter(records), Cell::new(0));
    store.update_index(backlog, |indexed| {
        since_release.update(|count| count + indexed);
        if since_release.get() >= RECORDS_BETWEEN_RELEASES {
            since_release.set(0);
            release_spare_memory();
        }
        meter.advance(indexed)
    })
}

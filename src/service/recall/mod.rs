//! What an agent may learn of past sessions. Nothing here changes a session, and all text leaves it redacted.

mod transcript;

use std::num::NonZeroU32;

use jiff::tz::TimeZone;

pub use transcript::Transcript;

use super::connection::initialize::InitializeParams;
use super::connection::locations::Locations;
use super::queries::search::{Hit, Relation, SearchMatch, SearchParams, SessionLimits};
use super::redact;
use super::task::Task;
use super::{Service, paging};
use crate::model::entry::Entry;
use crate::model::error::{Advice, Error, Result};
use crate::model::escapes::without_escapes;
use crate::model::id::{EntryId, SessionId};
use crate::model::project;
use crate::model::redact::{Findings, Redactor};
use crate::model::search::{Question, Snippet, Speaker, searchable_text};
use crate::model::session::{Session, Shelf};
use crate::model::time::Time;
use crate::service::projects::{self, Viewpoint};
use crate::store::{Filter, ListPlace, Reader, StoredSession, unless_damaged};

const CURSOR: &str = "recall";
const SESSIONS_LISTED: usize = 20;
const SESSIONS_FOUND: usize = 10;
const HITS_PER_SESSION: usize = 3;
/// A file has a hit for every edit, while a question has only each session's best.
const CALLS_AT_ONCE: NonZeroU32 = NonZeroU32::new(1_000).unwrap();
const HITS_AT_ONCE: NonZeroU32 = NonZeroU32::new(50).unwrap();

/// The store as one agent sees it.
pub struct Recall {
    service: Service,
    session_limits: SessionLimits,
}

pub struct Sought {
    pub query: Option<String>,
    pub file: Option<String>,
    pub commit: Option<String>,
}

pub struct FoundSessions {
    pub sessions: Vec<FoundSession>,
    pub has_more: bool,
}

pub struct FoundSession {
    pub session: Session,
    pub hits: Vec<ShownHit>,
    /// How many more it has.
    pub other_hits: usize,
}

pub struct ShownHit {
    pub entry_id: EntryId,
    pub at: Option<Time>,
    pub speaker: Speaker,
    pub relation: Option<Relation>,
    pub text: String,
}

impl Recall {
    /// Opens the store for the sessions in and below the folder `project`, or for all. `caller` is the agent's id for
    /// the session that is asking.
    pub fn open(locations: &Locations, project: Option<&str>, caller: Option<&str>) -> Result<Self> {
        let database = locations.database()?;
        if !database.exists() {
            let advice = "the user can take the agents' sessions in with `threadkeep setup`";
            return Err(Error::not_found(format!("no sessions are stored at {} yet; {advice}", database.display())));
        }
        let service = Service::open_even_if_read_only(locations, InitializeParams::of_command_line())?;
        let except = caller.map_or(Ok(Vec::new()), |id| service.store().read(|reader| reader.ids_of_native_id(id)))?;
        let keys_within = |folder| {
            service.store().read(|reader| Ok(projects::load(reader, Viewpoint::Asked(folder))?.keys_within(folder)))
        };
        let projects = project.map(keys_within).transpose()?;
        Ok(Self { service, session_limits: SessionLimits { projects, except, only: None } })
    }

    /// The caller's own session, which searches and lists leave out.
    pub fn callers_session(&self) -> Option<&SessionId> {
        self.session_limits.except.first()
    }

    pub fn search(&self, Sought { query, file, commit }: Sought, task: &Task) -> Result<FoundSessions> {
        let limit = Some(if file.is_some() || commit.is_some() { CALLS_AT_ONCE } else { HITS_AT_ONCE });
        let (mut hits, mut cursor) = (Vec::new(), None);
        let is_same_session = |a: &Hit, b: &Hit| a.session_id == b.session_id;
        loop {
            let query = query.clone();
            let file = file.clone();
            let commit = commit.clone();
            let session_limits = self.session_limits.clone();
            let matching = Some(SearchMatch::Best);
            let params = SearchParams {
                query,
                file,
                commit,
                matching,
                limit,
                cursor,
                session_limits,
                ..SearchParams::default()
            };
            let page = self.service.search(params, task)?;
            hits.extend(page.hits);
            cursor = page.next_cursor;
            if cursor.is_none() || hits.chunk_by(is_same_session).count() > SESSIONS_FOUND {
                break;
            }
        }
        let now = Time::now().instant().to_zoned_datetime(TimeZone::system());
        let question = Question::parse(query.as_deref().unwrap_or_default(), &now)?;
        let (mut groups, mut sessions) = (hits.chunk_by(is_same_session), Vec::new());
        for hits in groups.by_ref().take(SESSIONS_FOUND) {
            // The hits for a file or a commit are calls, which do not show whether the words matched only a secret.
            if let Some(words) = query.as_ref().filter(|words| hits[0].relation.is_some() && !words.trim().is_empty())
                && self.masked(&self.hits_for(words, &hits[0].session_id, task)?, &question)?.is_none()
            {
                continue;
            }
            sessions.extend(self.masked(hits, &question)?);
        }
        Ok(FoundSessions { sessions, has_more: groups.next().is_some() })
    }

    fn hits_for(&self, words: &str, session: &SessionId, task: &Task) -> Result<Vec<Hit>> {
        let params = SearchParams {
            query: Some(words.to_owned()),
            matching: Some(SearchMatch::Best),
            session_limits: SessionLimits { only: Some(vec![session.clone()]), ..SessionLimits::default() },
            ..SearchParams::default()
        };
        Ok(self.service.search(params, task)?.hits)
    }

    /// What may be shown of one session's `hits`, if anything.
    fn masked(&self, hits: &[Hit], question: &Question) -> Result<Option<FoundSession>> {
        self.service.store().read(|reader| Ok(unless_damaged(self.found_session(reader, hits, question))?.flatten()))
    }

    /// The sessions that were used last, each with the cursor for those after it if there are any.
    pub fn list(&self, cursor: Option<&str>) -> Result<Vec<(Session, Option<String>)>> {
        let after: Option<ListPlace> = cursor.map(|cursor| paging::decode(CURSOR, cursor)).transpose()?;
        let filter = Filter { shelves: &[Shelf::Active], ..self.session_limits.filter() };
        self.service.store().read(|reader| {
            let places = reader.list(None, &filter, after.as_ref(), SESSIONS_LISTED + 1)?;
            let mut sessions = Vec::new();
            for (index, place) in places.iter().enumerate().take(SESSIONS_LISTED) {
                let session = reader.listed_session(&place.id).and_then(|stored| self.describe(reader, &stored));
                let cursor = (index + 1 < places.len()).then(|| paging::encode(CURSOR, place));
                sessions.extend(unless_damaged(session)?.map(|session| (session, cursor)));
            }
            Ok(sessions)
        })
    }

    /// Lets `read` page through the session whose id starts with `id`.
    pub fn read<T>(&self, id: &str, read: impl FnOnce(Transcript<'_>) -> Result<T>) -> Result<T> {
        let id = self.service.resolve(id).map_err(|error| error.advising(Advice::ListSessions))?;
        self.service.store().read(|reader| {
            let stored = reader.live_session(&id)?;
            let key = reader.profile(&id)?.cwd.as_deref().map(project::key);
            if self.session_limits.projects.as_ref().is_some_and(|keys| key.is_none_or(|key| !keys.contains(&key))) {
                return Err(Error::invalid_param("sessionId", "is not of this project; set `allProjects` to read it"));
            }
            read(Transcript::new(self, reader, stored)?)
        })
    }

    fn found_session(&self, reader: &Reader<'_>, hits: &[Hit], question: &Question) -> Result<Option<FoundSession>> {
        let stored = hits.first().map(|first| reader.find(&first.session_id)).transpose()?;
        let Some(stored) = stored.flatten() else { return Ok(None) };
        let (session, mut shown) = (self.describe(reader, &stored)?, Vec::new());
        for hit in hits.iter().take(HITS_PER_SESSION) {
            let text = if hit.relation.is_some() {
                // Such a snippet is a whole line.
                self.mask_text(&stored.id, &hit.snippet.snippet)
            } else {
                // Any other may end inside a secret, so it is cut anew from masked text.
                let entry = self.mask_entry(&stored.id, reader.named_entry(&stored.log, &hit.entry_id)?)?;
                let text = self.mask_text(&stored.id, &searchable_text(&entry.item));
                let in_title = || Snippet::answering(session.display_title.as_ref()?, question);
                // If only a secret has matched, to show the hit would confirm a guess.
                let Some(found) = Snippet::answering(&text, question).or_else(in_title) else { continue };
                found.snippet
            };
            let (entry_id, at) = (hit.entry_id.clone(), hit.at.clone());
            shown.push(ShownHit { entry_id, at, speaker: hit.role, relation: hit.relation, text });
        }
        let other_hits = hits.len().saturating_sub(HITS_PER_SESSION);
        Ok((!shown.is_empty()).then_some(FoundSession { session, hits: shown, other_hits }))
    }

    fn describe(&self, reader: &Reader<'_>, stored: &StoredSession) -> Result<Session> {
        let masked = redact::describe(reader, stored, Some(&mut self.findings()))?;
        // A redacted copy has ids of its own, by which nothing here could be read.
        let parent_session_id = reader.profile(&stored.id)?.parent;
        let display_title = masked.display_title.as_deref().map(|title| self.mask_text(&stored.id, title));
        Ok(Session { session_id: stored.id.clone(), parent_session_id, display_title, ..masked })
    }

    fn mask_entry(&self, session: &SessionId, entry: Entry) -> Result<Entry> {
        Redactor::new(session, &mut self.findings()).entry(entry)
    }

    /// A terminal's codes go first, since one inside a secret would hide it from the rules.
    fn mask_text(&self, session: &SessionId, text: &str) -> String {
        redact::text(session, &self.findings(), without_escapes(text).into_owned())
    }

    fn findings(&self) -> Findings {
        Findings::new(&self.service.settings.redact.patterns)
    }
}

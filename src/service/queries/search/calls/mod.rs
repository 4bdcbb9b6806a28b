//! `file` and `commit`: the tool calls that changed or read a file, or made a commit.

mod finder;
mod git;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Hit, SearchParams, SearchResult, SessionLimits};
use crate::model::error::{Error, Result};
use crate::model::file_path::{self, SoughtFile};
use crate::model::id::{EntryId, SessionId};
use crate::model::project;
use crate::model::search::Speaker;
use crate::model::session::Shelf;
use crate::model::time::Time;
use crate::service::projects::{self, Viewpoint};
use crate::service::task::Task;
use crate::service::{Service, paging};
use crate::store::{Filter, Scope};
use finder::{Call, Finder};

const LONGEST_PATH: usize = 4_096;
/// How long before a commit a change to one of its files may have been made.
const LIKELY_WITHIN_MILLIS: i64 = 24 * 60 * 60 * 1_000;
const HITS_PER_ROUND: NonZeroU32 = NonZeroU32::new(200).unwrap();

/// What a call has to do with the `file` or the `commit` of a search.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Relation {
    /// It made the commit, and its output has the hash.
    Committed,
    /// No session printed the hash. This call changed one of the commit's files shortly before it.
    LikelyCommitted,
    Changed,
    Read,
}

pub(super) fn search(service: &Service, params: &SearchParams, task: &Task) -> Result<SearchResult> {
    let file = params.file.as_deref().map(|path| sought_file(path, params)).transpose()?;
    let commit = params.commit.as_deref().map(checked_hash).transpose()?;
    let last_shown = params.place::<(SessionId, EntryId)>()?;
    let has_query = !params.words().trim().is_empty();

    let mut calls = service.with_index(params, task, |reader, scope| {
        // With a query, `role` says who has to have said its words.
        if !has_query && params.role.is_some_and(|role| role != Speaker::Tool) {
            return Ok(Vec::new());
        }
        let scope = Scope { speaker: Some(Speaker::Tool), ..scope.clone() };
        let near = params.file.as_deref().filter(|file| project::is_absolute(file));
        let viewpoint = params.cwd.as_deref().map(Viewpoint::Asked).or(near.map(Viewpoint::Near));
        let mut finder = Finder::new(reader, projects::load(reader, viewpoint.unwrap_or(Viewpoint::Current))?, task);
        let on_file = file.as_ref().map(|file| finder.calls_on(file, &scope)).transpose()?;
        let on_commit = commit.as_ref().map(|hash| calls_on_commit(&mut finder, hash, &scope, params)).transpose()?;
        Ok(match (on_file, on_commit) {
            (Some(on_file), Some(on_commit)) => of_sessions_in_both(on_file, on_commit),
            (one, other) => one.or(other).unwrap_or_default(),
        })
    })?;
    let mut ranks = HashMap::new();
    if has_query {
        ranks = ranks_for_query(service, params, sessions_of(&calls), task)?;
        calls.retain(|call| ranks.contains_key(&call.hit.session_id));
    }
    let mut hits = in_order(without_copies(calls), &ranks);

    if let Some(last) = last_shown {
        let place = hits.iter().position(|hit| (&hit.session_id, &hit.entry_id) == (&last.0, &last.1));
        hits.drain(..=place.ok_or_else(paging::stale)?);
    }
    let has_more = hits.len() > params.page_size();
    hits.truncate(params.page_size());
    let last = if has_more { hits.last() } else { None };
    let next_cursor = last.map(|last| params.cursor_at((&last.session_id, &last.entry_id)));
    Ok(SearchResult { hits, next_cursor })
}

fn sought_file(path: &str, params: &SearchParams) -> Result<SoughtFile> {
    if path.len() > LONGEST_PATH {
        return Err(Error::invalid_param("file", format!("is longer than {LONGEST_PATH} bytes")));
    }
    if !file_path::file_name(path).contains(char::is_alphanumeric) {
        return Err(Error::invalid_param("file", "must end in a file's name, with a letter or digit in it"));
    }
    let folder = if file_path::starts_with_dots(path) { folder_of(params) } else { PathBuf::new() };
    let (path, home) = (file_path::join(&folder.to_string_lossy(), path), std::env::home_dir());
    Ok(SoughtFile::any_of(file_path::spellings(path, home.as_deref().and_then(Path::to_str))))
}

fn checked_hash(hash: &str) -> Result<String> {
    let is_hash = (7..=40).contains(&hash.len()) && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    if !is_hash {
        return Err(Error::invalid_param("commit", "must be 7 to 40 hex digits"));
    }
    Ok(hash.to_ascii_lowercase())
}

/// The folder of the search, or else that of this process.
fn folder_of(params: &SearchParams) -> PathBuf {
    params.cwd.as_ref().map_or_else(|| std::env::current_dir().unwrap_or_default(), PathBuf::from)
}

fn calls_on_commit(finder: &mut Finder<'_>, hash: &str, scope: &Scope<'_>, params: &SearchParams) -> Result<Vec<Call>> {
    let printed = finder.calls_that_committed(hash, scope)?;
    // If the filters only hide the session that made the commit, no other is likely to have made it.
    let sessions = Filter { shelves: Shelf::OUTSIDE_TRASH, ..Filter::default() };
    let everywhere = Scope { sessions, logs: None, since: None, before: None, ..scope.clone() };
    if !printed.is_empty() || !finder.calls_that_committed(hash, &everywhere)?.is_empty() {
        return Ok(printed);
    }
    let Some(commit) = git::Commit::find(&folder_of(params), hash) else { return Ok(Vec::new()) };
    // A rebase or an amendment keeps the first time, and sets the second.
    let mut times = vec![commit.authored_at, commit.committed_at];
    times.dedup();
    for time in times {
        let calls = changes_before(finder, &commit, time, scope)?;
        if !calls.is_empty() {
            return Ok(calls);
        }
    }
    Ok(Vec::new())
}

/// The calls that changed the files of `commit` shortly before the time `end`.
fn changes_before(finder: &mut Finder<'_>, commit: &git::Commit, end: i64, scope: &Scope<'_>) -> Result<Vec<Call>> {
    // Git's times are cut to the second.
    let (since, before) = (Time::from_millis(end - LIKELY_WITHIN_MILLIS), Time::from_millis(end + 1_000));
    let since = Time::latest(since.as_ref(), scope.since);
    let before = before.iter().chain(scope.before).min_by_key(|time| time.millis());
    let scope = Scope { since: since.as_ref(), before, ..scope.clone() };
    let earlier_commits = commit.earlier_commits_since(end - LIKELY_WITHIN_MILLIS);

    let (mut uncommitted, mut maybe_committed) = (Vec::new(), Vec::new());
    for path in &commit.files {
        for mut call in finder.calls_on(&commit.in_any_worktree(path), &scope)? {
            if call.hit.relation == Some(Relation::Changed) {
                call.hit.relation = Some(Relation::LikelyCommitted);
                let is_later = earlier_commits.get(path).is_none_or(|earlier| call.time() >= *earlier);
                if is_later {
                    uncommitted.push(call);
                } else {
                    maybe_committed.push(call);
                }
            }
        }
    }
    // An earlier commit of the same file has probably taken the changes before it, unless no others are left.
    Ok(if uncommitted.is_empty() { maybe_committed } else { uncommitted })
}

fn sessions_of(calls: &[Call]) -> HashSet<SessionId> {
    calls.iter().map(|call| call.hit.session_id.clone()).collect()
}

fn of_sessions_in_both(first: Vec<Call>, second: Vec<Call>) -> Vec<Call> {
    let both = &sessions_of(&first) & &sessions_of(&second);
    first.into_iter().chain(second).filter(|call| both.contains(&call.hit.session_id)).collect()
}

/// Those of `sessions` in which the query finds something, each with its place in that search.
fn ranks_for_query(
    service: &Service,
    params: &SearchParams,
    mut sessions: HashSet<SessionId>,
    task: &Task,
) -> Result<HashMap<SessionId, usize>> {
    let mut ranks = HashMap::new();
    // One session may have thousands of hits, so each round leaves out the sessions that have been seen.
    loop {
        let round = SearchParams {
            query: params.query.clone(),
            matching: params.matching,
            order: params.order,
            role: params.role,
            limit: Some(HITS_PER_ROUND),
            session_limits: SessionLimits {
                only: Some(sessions.iter().cloned().collect()),
                ..SessionLimits::default()
            },
            ..SearchParams::default()
        };
        let known = ranks.len();
        for hit in service.search(round, task)?.hits {
            if sessions.remove(&hit.session_id) {
                ranks.insert(hit.session_id, ranks.len());
            }
        }
        if sessions.is_empty() || ranks.len() == known {
            return Ok(ranks);
        }
    }
}

/// Keeps each call once, in the session that made it, however many forks hold it too.
fn without_copies(mut calls: Vec<Call>) -> Vec<Call> {
    calls.sort_by_key(|call| (call.is_inherited, call.session_created_at, call.hit.relation));
    let (mut kept, mut by_call_hash) = (Vec::<Call>::new(), HashMap::<_, Vec<usize>>::new());
    for call in calls {
        let alike = by_call_hash.entry(call.call_hash).or_default();
        let is_original = |other: &Call| {
            let is_same_entry = other.hit.entry_id == call.hit.entry_id && other.time() == call.time();
            is_same_entry || call.is_inherited && other.hit.session_id != call.hit.session_id
        };
        if !alike.iter().any(|&place| is_original(&kept[place])) {
            alike.push(kept.len());
            kept.push(call);
        }
    }
    kept
}

/// Each session's hits together, the latest first. A session that changed the file does not show its reads.
fn in_order(mut calls: Vec<Call>, ranks: &HashMap<SessionId, usize>) -> Vec<Hit> {
    calls.sort_by_key(|call| (call.hit.relation, Reverse((call.time(), call.seq))));
    let mut by_session = HashMap::<_, Vec<Call>>::new();
    for call in calls {
        let session_calls = by_session.entry(call.hit.session_id.clone()).or_default();
        let has_changed_it = || session_calls.iter().any(|other| other.hit.relation == Some(Relation::Changed));
        if call.hit.relation != Some(Relation::Read) || !has_changed_it() {
            session_calls.push(call);
        }
    }
    let mut sessions = Vec::from_iter(by_session);
    sessions.sort_by_key(|(id, session_calls)| {
        (session_calls[0].hit.relation, ranks.get(id).copied(), Reverse(session_calls[0].time()), id.clone())
    });
    sessions.into_iter().flat_map(|(_, session_calls)| session_calls).map(|call| call.hit).collect()
}

//! `match: best`: the sessions that best answer a question, each with its best hits.

use std::ops::ControlFlow;

use jiff::ZonedDateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::copies::Copies;
use super::{Hit, SearchOrder, SearchParams, SearchResult};
use crate::model::error::Result;
use crate::model::search::ranking::{Hits, RankedSession, Ranking, SessionOrder};
use crate::model::search::segment::Kind;
use crate::model::search::{self, Question, Snippet};
use crate::model::time::Time;
use crate::service::Service;
use crate::service::task::Task;
use crate::store::{EntryLoader, Log, Reader, Scope, StoredEntry, unless_damaged};

const HITS_PER_SESSION: usize = 3;

/// Where a search goes on.
#[derive(Serialize, Deserialize)]
struct Place {
    /// When the first page was asked for, so that "yesterday" stays the same day.
    asked_at: Time,
    /// How many of the ranking's entries the earlier pages took.
    skip: usize,
}

pub(super) fn search(service: &Service, params: &SearchParams, task: &Task) -> Result<SearchResult> {
    let start = params.place()?.unwrap_or_else(|| Place { asked_at: Time::now(), skip: 0 });
    let now: ZonedDateTime = start.asked_at.instant().to_zoned_datetime(TimeZone::system());
    let question = Question::parse(params.words(), &now)?;
    let order = match params.order.unwrap_or_default() {
        SearchOrder::Relevance => SessionOrder::BestFirst,
        SearchOrder::Recency => SessionOrder::LatestFirst,
    };
    // Whoever searches one session wants to see all that it has.
    let hits_per_session = if params.session_id.is_some() { usize::MAX } else { HITS_PER_SESSION };
    service.with_index(params, task, |reader, scope| {
        let mut ranking = Ranking::new(&question, reader.ranking_input(&question, scope)?, order);
        let (mut copies, mut hits, mut passed) = (Copies::new(reader), Vec::new(), 0);
        while let Some(tier) = ranking.next_tier(|occurrences| copies.among(occurrences))? {
            task.check()?;
            for session in tier {
                let keys = session.hits.keys();
                let keys = &keys[..keys.len().min(hits_per_session)];
                let skipped = start.skip.saturating_sub(passed).min(keys.len());
                let end = keys.len().min(skipped + params.page_size() - hits.len());
                if skipped < end {
                    let found = hits_in(reader, &question, scope, &session, &keys[skipped..end]);
                    hits.extend(unless_damaged(found)?.unwrap_or_default());
                }
                if end < keys.len() {
                    let next = Place { asked_at: start.asked_at.clone(), skip: passed + end };
                    return Ok(SearchResult { hits, next_cursor: Some(params.cursor_at(next)) });
                }
                passed += keys.len();
            }
        }
        Ok(SearchResult { hits, next_cursor: None })
    })
}

fn hits_in(
    reader: &Reader<'_>,
    question: &Question,
    scope: &Scope<'_>,
    ranked: &RankedSession,
    keys: &[i64],
) -> Result<Vec<Hit>> {
    let stored_session = reader.listed_session(&reader.session_of_log(ranked.log)?)?;
    // A hit for a title points at the session's start. The index has a fork's start only under its original.
    let mut start_of_fork = None;
    if matches!(ranked.hits, Hits::Title(_)) && scope.since.is_none() && reader.has_base(&stored_session.log)? {
        start_of_fork = first_prompt(reader, &stored_session.log)?;
    }
    let session = reader.describe(stored_session)?;
    let mut loader = EntryLoader::new(reader);
    let mut hits = Vec::new();
    for &key in keys {
        let stored = match start_of_fork.take() {
            Some(start) => start,
            None => loader.load(key, ranked.log)?.stored,
        };
        let entry = stored.decode()?;
        let text = match ranked.hits {
            Hits::Entries(_) => search::searchable_text(&entry.item),
            Hits::Title(_) => session.display_title.clone().unwrap_or_default(),
        };
        // There is none where the index matched across the seam between two compound words.
        let snippet = Snippet::answering(&text, question);
        hits.extend(snippet.map(|snippet| Hit::new(&session, stored.id, &entry, snippet)));
    }
    Ok(hits)
}

fn first_prompt(reader: &Reader<'_>, log: &Log) -> Result<Option<StoredEntry>> {
    let whole_branch = 0..log.state.tip.length;
    let mut found = None;
    reader.each_entry(log, &[whole_branch], |stored| {
        if Kind::of(&stored.decode()?.item) != Kind::Prompt {
            return Ok(ControlFlow::Continue(()));
        }
        found = Some(stored);
        Ok(ControlFlow::Break(()))
    })?;
    Ok(found)
}

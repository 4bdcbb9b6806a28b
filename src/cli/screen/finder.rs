//! Fetches the screen's rows on another thread, so that typing never waits for the store.

use std::num::NonZeroU32;
use std::sync::mpsc::{self, Sender};

use crate::cli::list;
use crate::cli::terminal::table::{self, SESSION_COLUMNS};
use crate::model::error::Result;
use crate::model::session::{Session, Shelf};
use crate::service::Service;
use crate::service::queries::search::{Hit, SearchMatch, SearchParams};
use crate::service::sessions::get::SessionParams;
use crate::service::sessions::list::ListParams;
use crate::service::task::{Cancellation, Task};

const HITS_PER_PAGE: u32 = 200;
/// Bounds a search whose hits add no rows, as those in subagents and archived sessions do.
const MAX_PAGES: usize = 10;

#[derive(Clone, PartialEq, Eq)]
pub struct Query {
    pub text: String,
    /// The project, unless all are shown.
    pub cwd: Option<String>,
    pub limit: usize,
}

#[derive(Clone)]
pub struct Row {
    pub session: Session,
    /// Where its conversation matches best.
    pub hit: Option<Hit>,
}

#[derive(Clone, Default)]
pub struct Found {
    pub rows: Vec<Row>,
    /// What each column would need for all of them.
    pub widths: [usize; SESSION_COLUMNS.len()],
    pub has_more: bool,
    /// How many sessions there are to search.
    pub total: usize,
    /// The titles have been searched, and the conversations are still to come.
    pub is_partial: bool,
}

impl Found {
    fn add(&mut self, session: Session, hit: Option<Hit>) {
        table::widen(&SESSION_COLUMNS, &mut self.widths, &table::session_cells(&session));
        self.rows.push(Row { session, hit });
    }

    /// A session keeps its first hit, which is its best. A subagent's hits count for the session that started it.
    fn add_hit(&mut self, service: &Service, hit: Hit) {
        let session_id = hit.parent_session_id.as_ref().unwrap_or(&hit.session_id).clone();
        if let Some(row) = self.rows.iter_mut().find(|row| row.session.session_id == session_id) {
            row.hit.get_or_insert(hit);
            return;
        }
        // It may have been purged since the search.
        if let Ok(got) = service.get(SessionParams { session_id })
            && got.session.shelf() == Shelf::Active
        {
            self.add(got.session, Some(hit));
        }
    }
}

pub struct Finder {
    requests: Sender<(Query, Cancellation)>,
    latest: Option<(Query, Cancellation)>,
}

impl Finder {
    /// `deliver` is called on the finder's thread.
    pub fn start(service: Service, deliver: impl Fn(Query, Result<Found>) + Send + 'static) -> Self {
        let (requests, waiting) = mpsc::channel::<(Query, Cancellation)>();
        std::thread::spawn(move || {
            while let Ok(first) = waiting.recv() {
                let (query, cancellation) = waiting.try_iter().last().unwrap_or(first);
                let answer = |found| deliver(query.clone(), found);
                let found = find(&service, &query, &cancellation, |partial| answer(Ok(partial)));
                if cancellation.check().is_ok() {
                    answer(found);
                }
            }
        });
        Self { requests, latest: None }
    }

    /// Starts a search. It cancels a running one only for another query, or a busy store would never let one finish.
    pub fn ask(&mut self, query: &Query) {
        if let Some((_, outdated)) = self.latest.take_if(|(earlier, _)| earlier != query) {
            outdated.cancel();
        }
        let request = self.latest.get_or_insert_with(|| (query.clone(), Cancellation::default()));
        // The thread ends only by a panic, which has been reported.
        let _ = self.requests.send(request.clone());
    }
}

/// Lists the sessions whose title matches, hands those to `show_early`, and then adds those whose text matches.
fn find(service: &Service, query: &Query, cancellation: &Cancellation, show_early: impl Fn(Found)) -> Result<Found> {
    let text = query.text.trim();
    let title = (!text.is_empty()).then(|| text.to_owned());
    let params = || ListParams { cwd: query.cwd.clone(), title: title.clone(), ..ListParams::default() };
    let listed = list::first_sessions(service, query.limit, params)?;
    let total = service.count(query.cwd.as_deref())?;
    let mut found = Found { has_more: listed.next_cursor.is_some(), total, ..Found::default() };
    for session in listed.sessions {
        found.add(session, None);
    }
    if text.is_empty() || found.has_more {
        return Ok(found);
    }
    show_early(Found { is_partial: true, ..found.clone() });

    let task = Task::new(cancellation.clone(), |_| {});
    let mut cursor = None;
    for _ in 0..MAX_PAGES.max(query.limit / HITS_PER_PAGE as usize) {
        let params = SearchParams {
            // The last word is still being typed.
            query: Some(format!("{}*", text.trim_end_matches('*'))),
            matching: Some(SearchMatch::Best),
            cwd: query.cwd.clone(),
            limit: NonZeroU32::new(HITS_PER_PAGE),
            cursor,
            ..SearchParams::default()
        };
        let page = service.search(params, &task)?;
        for hit in page.hits {
            found.add_hit(service, hit);
        }
        cursor = page.next_cursor;
        found.has_more = cursor.is_some();
        if !found.has_more || found.rows.len() >= query.limit {
            break;
        }
    }
    Ok(found)
}

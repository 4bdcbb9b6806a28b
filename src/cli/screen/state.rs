//! What the screen shows, and how the list follows the search and the store.

use std::time::{Duration, Instant};

use anstyle::Style;

use super::finder::{Finder, Found, Query, Row};
use super::preview::Preview;
use crate::cli::launch::Target;
use crate::cli::resume::Consent;
use crate::cli::terminal::{BAD, text};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::service::Service;
use crate::service::agents::resume::ResumeParams;

/// How many rows are fetched at first. More come as the selection nears the end.
const FIRST_ROWS: usize = 200;
const STATUS_TIME: Duration = Duration::from_secs(8);

/// What choosing a session does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Resume,
    /// It names the session to the program that opened the screen.
    Pick,
}

pub struct Screen {
    pub service: Service,
    pub purpose: Purpose,
    /// Where a session can be resumed.
    pub targets: Vec<Target>,
    finder: Finder,
    /// The folder that the screen was opened in.
    pub project: Option<String>,
    pub query: Query,
    /// The query that `found` answers.
    answered: Option<Query>,
    pub found: Found,
    pub selected: usize,
    /// The session to select once it is among the rows.
    pub to_select: Option<SessionId>,
    pub preview: Option<Preview>,
    pub dialog: Option<Dialog>,
    pub status: Option<StatusMessage>,
    /// What was deleted here, the latest last.
    pub deleted: Vec<SessionId>,
    pub viewport: Viewport,
}

/// A question on the bottom lines. It names its session, because the list may move meanwhile.
pub enum Dialog {
    Agent(SessionId, usize),
    Rename(SessionId, String),
    Export(SessionId, String),
    Consent(Box<ResumeParams>, Consent),
}

/// A message that replaces the keys on the bottom lines for a few seconds.
pub struct StatusMessage {
    pub style: Style,
    pub text: String,
    until: Instant,
}

/// What the last drawing had room for.
#[derive(Default)]
pub struct Viewport {
    pub first_row: usize,
    pub rows: usize,
    pub preview_lines: usize,
}

impl Screen {
    /// It starts with this project's sessions, if there are any.
    pub fn new(service: Service, finder: Finder, purpose: Purpose) -> Result<Self> {
        let project = std::env::current_dir().ok().map(|folder| folder.to_string_lossy().into_owned());
        let cwd = if service.count(project.as_deref())? > 0 { project.clone() } else { None };
        let mut screen = Self {
            purpose,
            targets: Target::all(&service),
            service,
            finder,
            project,
            query: Query { text: String::new(), cwd, limit: FIRST_ROWS },
            answered: None,
            found: Found::default(),
            selected: 0,
            to_select: None,
            preview: None,
            dialog: None,
            status: None,
            deleted: Vec::new(),
            viewport: Viewport::default(),
        };
        screen.refresh();
        Ok(screen)
    }

    pub fn row(&self) -> Option<&Row> {
        self.found.rows.get(self.selected)
    }

    /// Whether the rows are still those of an earlier search, so that no key may act on them yet.
    pub fn is_searching(&self) -> bool {
        !self.shows_search() || self.found.is_partial && self.found.rows.is_empty()
    }

    pub fn refresh(&mut self) {
        self.finder.ask(&self.query);
    }

    pub fn search(&mut self, change: impl FnOnce(&mut Query)) {
        change(&mut self.query);
        self.query.limit = FIRST_ROWS;
        self.to_select = None;
        self.refresh();
    }

    pub fn select(&mut self, index: usize) {
        self.selected = index.min(self.found.rows.len().saturating_sub(1));
        let is_near_end = self.selected + FIRST_ROWS / 2 > self.found.rows.len();
        if self.found.has_more && is_near_end && self.answered.as_ref() == Some(&self.query) {
            self.query.limit *= 4;
            self.refresh();
        }
    }

    /// Takes the finder's answer, unless it is for an outdated query. The selection stays on its session if it can.
    pub fn receive_rows(&mut self, query: Query, found: Result<Found>) {
        let is_same_search = self.shows_search();
        // A search that is only repeated keeps its old rows until all the new ones are there.
        if query != self.query || is_same_search && found.as_ref().is_ok_and(|found| found.is_partial) {
            return;
        }
        let kept = if is_same_search { self.row().map(|row| row.session.session_id.clone()) } else { None };
        self.found = found.unwrap_or_else(|error| {
            self.show_status(BAD, &error.message);
            Found { total: self.found.total, ..Found::default() }
        });
        self.answered = Some(query);
        let place = |id: &Option<SessionId>| {
            self.found.rows.iter().position(|row| Some(&row.session.session_id) == id.as_ref())
        };
        let (to_select, kept) = (place(&self.to_select), place(&kept));
        if to_select.is_some() {
            self.to_select = None;
        }
        let fallback = if is_same_search { self.selected } else { 0 };
        self.selected = to_select.or(kept).unwrap_or(fallback).min(self.found.rows.len().saturating_sub(1));
    }

    pub fn show_status(&mut self, style: Style, message: &str) {
        self.status = Some(StatusMessage { style, text: text::one_line(message), until: Instant::now() + STATUS_TIME });
    }

    /// Drops a status message that has expired, and loads the preview of the selected session.
    pub fn prepare_to_draw(&mut self) {
        self.status.take_if(|status| status.until < Instant::now());
        let Some(row) = self.found.rows.get(self.selected) else {
            self.preview = None;
            return;
        };
        if !self.preview.as_ref().is_some_and(|preview| preview.is_of(row)) {
            self.preview = Some(Preview::load(&self.service, row));
        }
    }

    fn shows_search(&self) -> bool {
        self.answered
            .as_ref()
            .is_some_and(|answered| answered.text == self.query.text && answered.cwd == self.query.cwd)
    }
}

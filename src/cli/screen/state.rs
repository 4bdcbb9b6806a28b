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
const FLASH_TIME: Duration = Duration::from_secs(8);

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
    pub wanted: Option<SessionId>,
    pub preview: Option<Preview>,
    pub dialog: Option<Dialog>,
    pub flash: Option<Flash>,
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

pub struct Flash {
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
            wanted: None,
            preview: None,
            dialog: None,
            flash: None,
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
        (self.query.limit, self.wanted) = (FIRST_ROWS, None);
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

    pub fn take(&mut self, query: Query, found: Result<Found>) {
        let is_same_search = self.shows_search();
        // A search that is only repeated keeps its old rows until all the new ones are there.
        if query != self.query || is_same_search && found.as_ref().is_ok_and(|found| found.is_partial) {
            return;
        }
        let kept = self.row().filter(|_| is_same_search).map(|row| row.session.session_id.clone());
        self.found = found.unwrap_or_else(|error| {
            self.say(BAD, &error.message);
            Found { total: self.found.total, ..Found::default() }
        });
        self.answered = Some(query);
        let place = |id: &Option<SessionId>| {
            self.found.rows.iter().position(|row| Some(&row.session.session_id) == id.as_ref())
        };
        let (wanted, kept) = (place(&self.wanted), place(&kept));
        self.wanted.take_if(|_| wanted.is_some());
        let fallback = if is_same_search { self.selected } else { 0 };
        self.selected = wanted.or(kept).unwrap_or(fallback).min(self.found.rows.len().saturating_sub(1));
    }

    pub fn say(&mut self, style: Style, message: &str) {
        self.flash = Some(Flash { style, text: text::one_line(message), until: Instant::now() + FLASH_TIME });
    }

    /// Brings up to date what follows from the selection and the time.
    pub fn settle(&mut self) {
        self.flash.take_if(|flash| flash.until < Instant::now());
        let row = self.found.rows.get(self.selected);
        let loaded = self.preview.take().filter(|preview| row.is_some_and(|row| preview.is_of(row)));
        self.preview = loaded.or_else(|| row.map(|row| Preview::load(&self.service, row)));
    }

    fn shows_search(&self) -> bool {
        self.answered
            .as_ref()
            .is_some_and(|answered| answered.text == self.query.text && answered.cwd == self.query.cwd)
    }
}

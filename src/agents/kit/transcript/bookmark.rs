//! Lets a reader go on from where it stopped, once its file has grown.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Transcript;
use crate::agents::kit::table::{ChangedPages, ReaderState, SavedPages, changed_pages};
use crate::formats::input::Input;
use crate::formats::lines::{Lines, Place};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::json::{Json, Object};
use crate::model::record::Record;

/// A reader's state after the last whole line of a file. Its tables' pages are saved beside it.
#[derive(Serialize, Deserialize)]
pub struct Bookmark {
    place: Place,
    transcript: Json,
    reader: Json,
    /// The digests of the records that were given after that line, and which the reader will give again.
    given_after: Vec<Hash>,
}

/// The bookmark that a reading starts from, and the one that it leaves.
#[derive(Default)]
pub struct Bookmarks {
    start: Option<Bookmark>,
    pages: Option<Rc<SavedPages>>,
    /// What the last reading gave after its bookmark, and this one has not repeated yet. The next is last.
    awaited: Vec<Hash>,
    end: Option<(Bookmark, ChangedPages)>,
}

impl Bookmarks {
    pub fn starting_at(mut bookmark: Bookmark, pages: Rc<SavedPages>) -> Self {
        let awaited = bookmark.given_after.drain(..).rev().collect();
        Self { start: Some(bookmark), pages: Some(pages), awaited, end: None }
    }

    /// Whether the last reading has given `record` already.
    pub fn is_repeat(&mut self, record: &Record) -> Result<bool> {
        if let Some((bookmark, _)) = &mut self.end {
            bookmark.given_after.push(record.digest());
        }
        match self.awaited.pop() {
            Some(digest) if digest != record.digest() => Err(unusable()),
            awaited => Ok(awaited.is_some()),
        }
    }

    pub fn finish(self) -> Result<Option<(Bookmark, ChangedPages)>> {
        let is_spoilt =
            self.start.is_some() || !self.awaited.is_empty() || self.pages.is_some_and(|it| it.has_failed());
        if is_spoilt { Err(unusable()) } else { Ok(self.end) }
    }
}

fn unusable() -> Error {
    Error::conflict("the reader cannot go on from its bookmark")
}

impl Transcript<'_> {
    /// Calls `read` with each record of the session's main file, to which its agent only adds lines.
    ///
    /// `start` makes the reader, and reads whatever comes before that file. When reading goes on from a bookmark,
    /// the reader is restored instead, and gets only the lines that are new.
    pub fn read_main_file<R: ReaderState>(
        &mut self,
        main: &Input,
        start: impl FnOnce(&mut Self) -> Result<R>,
        mut read: impl FnMut(&mut R, &mut Self, &Object<'_>) -> Result<()>,
    ) -> Result<R> {
        let (mut reader, mut place) = match self.bookmarks.start.take() {
            Some(bookmark) => (self.restore(&bookmark)?, bookmark.place),
            None => (start(self)?, Place::default()),
        };
        let mut lines = Lines::open_at(main, place)?;
        while lines.advance()? {
            if lines.is_line_whole() {
                place = lines.place();
            } else {
                self.leave_bookmark(&mut reader, place);
            }
            self.read_line(&lines, |transcript, record| read(&mut reader, transcript, record))?;
        }
        if self.bookmarks.end.is_none() {
            self.leave_bookmark(&mut reader, place);
        }
        Ok(reader)
    }

    fn restore<R: ReaderState>(&mut self, bookmark: &Bookmark) -> Result<R> {
        self.state = bookmark.transcript.decode().map_err(|_| unusable())?;
        let mut reader: R = bookmark.reader.decode().map_err(|_| unusable())?;
        self.bookmarks.pages.as_ref().ok_or_else(unusable)?.supply(self.state.tables_with(&mut reader));
        Ok(reader)
    }

    fn leave_bookmark(&mut self, reader: &mut impl ReaderState, place: Place) {
        let (transcript, given_after) = (Json::of(&self.state), Vec::new());
        let bookmark = Bookmark { place, transcript, reader: Json::of(reader), given_after };
        self.bookmarks.end = Some((bookmark, changed_pages(self.state.tables_with(reader))));
    }
}

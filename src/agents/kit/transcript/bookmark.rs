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
    /// The digests of the records that the reader produced after that line, such as those of an unfinished last line.
    /// The next reading will produce them again, and must not store them twice.
    given_after: Vec<Hash>,
}

/// The bookmark that a reading starts from, and the one that it leaves.
#[derive(Default)]
pub struct Bookmarks {
    start: Option<Bookmark>,
    pages: Option<Rc<SavedPages>>,
    /// The [`Bookmark::given_after`] that this reading has not produced yet, in reverse order.
    expected_repeats: Vec<Hash>,
    end: Option<(Bookmark, ChangedPages)>,
}

impl Bookmarks {
    pub fn starting_at(mut bookmark: Bookmark, pages: Rc<SavedPages>) -> Self {
        let expected_repeats = bookmark.given_after.drain(..).rev().collect();
        Self { start: Some(bookmark), pages: Some(pages), expected_repeats, end: None }
    }

    /// Whether the last reading has already produced `record`. It fails if that reading produced another in its place.
    pub fn is_repeat(&mut self, record: &Record) -> Result<bool> {
        if let Some((bookmark, _)) = &mut self.end {
            bookmark.given_after.push(record.digest());
        }
        match self.expected_repeats.pop() {
            Some(digest) if digest != record.digest() => Err(unusable()),
            Some(_) => Ok(true),
            None => Ok(false),
        }
    }

    pub fn finish(self) -> Result<Option<(Bookmark, ChangedPages)>> {
        let has_ignored_bookmark = self.start.is_some();
        let lacks_a_page = self.pages.is_some_and(|pages| pages.has_failed());
        if has_ignored_bookmark || lacks_a_page || !self.expected_repeats.is_empty() {
            return Err(unusable());
        }
        Ok(self.end)
    }
}

fn unusable() -> Error {
    Error::conflict("the reader cannot go on from its bookmark")
}

impl Transcript<'_> {
    /// Calls `read` with each record of the session's main file, and leaves a bookmark at its end. Use it for a JSON
    /// Lines file to which the agent only ever adds lines.
    ///
    /// On a first reading, `start` makes the reader's state, and reads whatever comes before the main file. On a later
    /// one, the state is restored from the bookmark instead, and `read` gets only the new lines. Returns the final
    /// state.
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
                // The agent is still writing this line, so the next reading has to start before it.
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
        let saved_pages = self.bookmarks.pages.as_ref().ok_or_else(unusable)?;
        saved_pages.supply(self.state.tables_with(&mut reader));
        Ok(reader)
    }

    fn leave_bookmark(&mut self, reader: &mut impl ReaderState, place: Place) {
        let bookmark =
            Bookmark { place, transcript: Json::of(&self.state), reader: Json::of(reader), given_after: Vec::new() };
        self.bookmarks.end = Some((bookmark, changed_pages(self.state.tables_with(reader))));
    }
}

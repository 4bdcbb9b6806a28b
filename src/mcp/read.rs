//! `read_session`. A session is one long text, and a page may end at any character of it.

use std::fmt;

use serde::Deserialize;

use super::call::{Call, Scope};
use super::reply::{self, QuotedHistory};
use crate::model::error::{Error, Result};
use crate::service::recall::Transcript;

/// How much a page shows of what led up to the entry `around`.
const BYTES_BEFORE_AROUND: usize = 5_000;
/// With less room than this left, an entry that does not fit starts on the next page.
const SMALLEST_PIECE: usize = 500;
/// The suffix of a cursor that pages through all branches, and not only the active one.
const ALL_BRANCHES: &str = "-all";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReadArguments {
    session_id: String,
    around: Option<String>,
    cursor: Option<String>,
    #[serde(default)]
    all_projects: Scope,
}

/// Where a page starts. As a cursor it is short, because a model has to type it.
#[derive(Default, Clone, Copy)]
struct Position {
    entry: usize,
    /// In bytes of the entry's text.
    offset: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "e{}-{}", self.entry, self.offset)
    }
}

pub fn page(call: &Call, ReadArguments { session_id, around, cursor, all_projects }: ReadArguments) -> Result<String> {
    call.open(all_projects)?.read(session_id.trim(), |mut transcript| {
        let start = match (cursor, around) {
            (Some(cursor), _) => position_of_cursor(&cursor, &mut transcript)?,
            (None, Some(id)) => start_of_page_around(transcript.find(&id)?, &transcript)?,
            (None, None) => Position::default(),
        };
        let (mut history, count) = (QuotedHistory::default(), transcript.entry_count());
        history.add(&reply::heading(&transcript.session));
        if start.entry > 0 && start.offset == 0 {
            history.add(&format!("The entry before this page has the entryId {}\n", transcript.id(start.entry - 1)?));
        }
        if let Some(last) = count.checked_sub(1) {
            history.add(&format!("The session's last entry has the entryId {}\n\n", transcript.id(last)?));
        }

        let remark = match fill_page(&mut history, &transcript, start)? {
            Some(next) => {
                let branches = if transcript.has_all_branches() { ALL_BRANCHES } else { "" };
                let place = if next.offset > 0 { "inside" } else { "before" };
                format!(
                    "This page ends {place} entry {} of {count}. For the next, call read_session again with cursor: \"{next}{branches}\"",
                    next.entry + 1
                )
            }
            None => "This is the end of the session.".to_owned(),
        };
        Ok(history.into_reply(&[remark]))
    })
}

/// Adds entries from `start` on, and returns where the next page starts.
fn fill_page(history: &mut QuotedHistory, transcript: &Transcript<'_>, start: Position) -> Result<Option<Position>> {
    for entry in start.entry..transcript.entry_count() {
        let text = transcript.text(entry)?;
        let offset = if entry == start.entry { start.offset } else { 0 };
        let rest = text.get(offset..).ok_or_else(bad_cursor)?;
        if rest.len() <= history.room() {
            history.add(rest);
        } else if history.room() < SMALLEST_PIECE {
            return Ok(Some(Position { entry, offset }));
        } else {
            let added = history.add(whole_words(rest, history.room()));
            return Ok(Some(Position { entry, offset: offset + added }));
        }
    }
    Ok(None)
}

/// The start of `text` that fits in `room`. It ends between two words, if there is such a place near its end.
fn whole_words(text: &str, room: usize) -> &str {
    let fitting = &text[..text.floor_char_boundary(room)];
    match fitting.rfind(['\n', ' ']) {
        Some(gap) if fitting.len() - gap < SMALLEST_PIECE / 2 => &fitting[..=gap],
        _ => fitting,
    }
}

fn start_of_page_around(mut entry: usize, transcript: &Transcript<'_>) -> Result<Position> {
    let mut bytes = 0;
    while let Some(earlier) = entry.checked_sub(1) {
        bytes += transcript.text(earlier)?.len();
        if bytes > BYTES_BEFORE_AROUND {
            break;
        }
        entry = earlier;
    }
    Ok(Position { entry, offset: 0 })
}

fn position_of_cursor(cursor: &str, transcript: &mut Transcript<'_>) -> Result<Position> {
    let numbers = cursor.strip_suffix(ALL_BRANCHES).unwrap_or(cursor);
    if numbers != cursor {
        transcript.include_all_branches()?;
    }
    let parse = || {
        let (entry, offset) = numbers.strip_prefix('e')?.split_once('-')?;
        Some(Position { entry: entry.parse().ok()?, offset: offset.parse().ok()? })
    };
    parse().filter(|place| place.entry < transcript.entry_count()).ok_or_else(bad_cursor)
}

fn bad_cursor() -> Error {
    Error::invalid_param("cursor", "is not from a page of this session as it is now; leave it out to start again")
}

//! The selected session's conversation: its end, or the place where it matches the search.

use super::finder::Row;
use crate::cli::terminal::line::Line;
use crate::cli::terminal::snippet::{self, MATCHED};
use crate::cli::terminal::transcript::{Detail, LayoutOptions, Transcript};
use crate::cli::terminal::{Colour, DIM};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::service::Service;
use crate::service::conversation::entry_range::Extent;
use crate::service::sessions::get::SessionParams;

const ENTRIES: u64 = 100;

/// What a preview shows. It is loaded again when this changes.
#[derive(PartialEq, Eq)]
struct Subject {
    session_id: SessionId,
    head: Hash,
    hit: Option<EntryId>,
    matched_words: Vec<String>,
}

impl Subject {
    fn of(row: &Row) -> Self {
        Self {
            session_id: row.session.session_id.clone(),
            head: row.session.head,
            hit: row.hit.as_ref().map(|hit| hit.entry_id.clone()),
            matched_words: row.hit.iter().flat_map(|hit| snippet::matched_words(&hit.snippet)).collect(),
        }
    }
}

pub struct Preview {
    subject: Subject,
    transcript: anyhow::Result<Transcript>,
    pub window_start: u64,
    /// The width that `lines` were made for.
    width: Option<usize>,
    lines: Vec<Line>,
    /// The index of the first line that is shown. With `None` the end stays in view, whatever the box's height.
    top: Option<usize>,
    /// What `top` is when the end is in view.
    last_top: usize,
}

impl Preview {
    pub fn load(service: &Service, row: &Row) -> Self {
        Self {
            subject: Subject::of(row),
            transcript: transcript(service, row),
            window_start: service.window_start(&row.session.session_id).unwrap_or(0),
            width: None,
            lines: Vec::new(),
            top: None,
            last_top: 0,
        }
    }

    pub fn is_of(&self, row: &Row) -> bool {
        self.subject == Subject::of(row)
    }

    /// The lines that fill a box of this size.
    pub fn visible(&mut self, width: usize, height: usize, colour: Colour) -> &[Line] {
        if self.width != Some(width) {
            self.width = Some(width);
            let hit_line = self.lay_out(LayoutOptions { width: Some(width), colour, detail: Detail::Folded });
            self.top = hit_line.map(|line| line.saturating_sub(height / 3));
        }
        self.last_top = self.lines.len().saturating_sub(height);
        self.top.take_if(|top| *top >= self.last_top);
        let below = &self.lines[self.top.unwrap_or(self.last_top)..];
        &below[..height.min(below.len())]
    }

    /// A negative number of lines goes up.
    pub fn scroll(&mut self, lines: isize) {
        self.top = Some(self.top.unwrap_or(self.last_top).saturating_add_signed(lines));
    }

    /// Makes the lines, and returns the index of the one that shows the hit best.
    fn lay_out(&mut self, options: LayoutOptions) -> Option<usize> {
        let transcript = match &self.transcript {
            Ok(transcript) => transcript,
            Err(error) => {
                self.lines = Line::new(DIM, &error.to_string()).wrap(options.width?);
                return None;
            }
        };
        let (mut lines, mut hit_line, words) = (Vec::new(), None, &self.subject.matched_words);
        for block in transcript.blocks(options) {
            if block.is_focus {
                lines.extend(block.opening);
                hit_line = Some(lines.len() + best_line(&block.body, words));
                let marked = |line| words.iter().fold(line, |line: Line, word| line.marking(word, MATCHED.invert()));
                lines.extend(block.body.into_iter().map(marked));
            } else if block.is_before_window && self.subject.hit.is_none() {
                lines.extend(block.into_lines().map(|line| line.restyled(DIM)));
            } else {
                lines.extend(block.into_lines());
            }
        }
        // The rule above the preview stands for the empty first line.
        self.lines = lines.into_iter().skip(1).collect();
        hit_line.map(|line| line.saturating_sub(1))
    }
}

/// A hit may be in one of the session's subagents, whose conversation is then the one to show.
fn transcript(service: &Service, row: &Row) -> anyhow::Result<Transcript> {
    let Some(hit) = &row.hit else {
        return Transcript::new(&service.entry_range(&row.session.session_id, &Extent::Last(ENTRIES))?, &row.session);
    };
    let session = service.get(SessionParams { session_id: hit.session_id.clone() })?.session;
    let extent = Extent::Around { entry: hit.entry_id.clone(), each_side: ENTRIES / 2 };
    Transcript::new(&service.entry_range(&hit.session_id, &extent)?, &session)
}

/// The first of the lines that have the most of `words`.
fn best_line(lines: &[Line], words: &[String]) -> usize {
    let missing = |text: String| words.iter().filter(|word| !text.contains(word.as_str())).count();
    (0..lines.len()).min_by_key(|&index| missing(lines[index].text())).unwrap_or(0)
}

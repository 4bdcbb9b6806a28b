//! The end of the selected session's conversation.

use std::num::NonZeroU32;

use anstyle::Style;

use crate::cli::terminal::{DIM, PLAIN, text, transcript};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::session::Session;
use crate::service::Service;
use crate::service::conversation::entries::EntriesParams;

const ENTRIES: u32 = 100;
const LINES_AN_ENTRY: usize = 40;
const COLUMNS_A_LINE: usize = 2_000;

pub struct Preview {
    of: (SessionId, Hash),
    lines: Vec<(Style, String)>,
    pub window_start: u64,
    /// How many lines it has been scrolled up from its end.
    pub scroll: usize,
}

impl Preview {
    pub fn load(service: &Service, session: &Session) -> Self {
        let of = (session.session_id.clone(), session.head);
        let mut preview = Self { of, lines: Vec::new(), window_start: 0, scroll: 0 };
        if let Err(error) = preview.fill(service, session) {
            preview.lines = vec![(DIM, text::one_line(&error.to_string()))];
        }
        preview
    }

    pub fn is_of(&self, session: &Session) -> bool {
        self.of.0 == session.session_id && self.of.1 == session.head
    }

    /// The lines that fill a box of this size. It also keeps `scroll` within the text.
    pub fn visible(&mut self, width: usize, height: usize) -> Vec<(Style, &str)> {
        let wrapped = self
            .lines
            .iter()
            .rev()
            .flat_map(|(style, line)| text::wrap(line, width).into_iter().rev().map(|part| (*style, part)));
        let from_end: Vec<_> = wrapped.take(self.scroll + height).collect();
        self.scroll = from_end.len().saturating_sub(height);
        from_end.into_iter().rev().take(height).collect()
    }

    fn fill(&mut self, service: &Service, session: &Session) -> anyhow::Result<()> {
        let (session_id, limit) = (session.session_id.clone(), NonZeroU32::new(ENTRIES));
        self.window_start = service.window_start(&session_id)?;
        let entries =
            service.entries(EntriesParams { limit, from_end: Some(true), ..EntriesParams::new(session_id) })?.entries;
        let first = session.entry_count.saturating_sub(entries.len() as u64);
        if first > 0 {
            self.lines.push((DIM, format!("… {first} earlier entries, which `threadkeep show` has")));
        }
        for (position, entry) in (first..).zip(entries) {
            let shown = transcript::lines(&entry.decode().map_err(anyhow::Error::msg)?, false);
            if shown.heading.is_some() && !self.lines.is_empty() {
                self.lines.push((PLAIN, String::new()));
            }
            if position == self.window_start {
                self.lines.push((transcript::WINDOW_MARK.0, transcript::WINDOW_MARK.1.to_owned()));
            }
            let lines = shown.heading.into_iter().chain(transcript::cut(shown.body, LINES_AN_ENTRY));
            let is_behind = position < self.window_start;
            self.lines.extend(
                lines.map(|(style, line)| (if is_behind { DIM } else { style }, text::clip(&line, COLUMNS_A_LINE))),
            );
        }
        Ok(())
    }
}

//! Collects an entry's lines, and wraps, cuts or folds them as the [`LayoutOptions`] asks.

use anstyle::Style;

use super::{Detail, LayoutOptions};
use crate::cli::terminal::line::{Line, UNLIMITED};
use crate::cli::terminal::{DIM, PLAIN, markdown};
use crate::model::escapes::{printable, without_escapes};

pub struct Layout {
    options: LayoutOptions,
    lines: Vec<Line>,
}

impl Layout {
    pub fn new(options: LayoutOptions) -> Self {
        Self { options, lines: Vec::new() }
    }

    pub fn is_full(&self) -> bool {
        self.options.detail == Detail::Full
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn into_lines(self) -> Vec<Line> {
        self.lines
    }

    /// Adds what a model wrote, as Markdown.
    pub fn markdown(&mut self, margin: &str, text: &str, style: Style) {
        let text = readable(text);
        let lines = match self.options.width {
            Some(_) => markdown::render(&text, style, self.room(margin), self.options.colour),
            None => trimmed(&text).lines().map(|line| Line::new(style, line)).collect(),
        };
        self.paragraph(margin, lines);
    }

    /// Adds what a person wrote, unchanged. People paste logs, diffs and paths, which Markdown would garble.
    pub fn as_typed(&mut self, text: &str) {
        let (text, room) = (readable(text), self.room(""));
        self.paragraph("", trimmed(&text).lines().flat_map(|line| Line::new(PLAIN, line).wrap(room)).collect());
    }

    /// An empty line sets it apart from what came before.
    fn paragraph(&mut self, margin: &str, lines: Vec<Line>) {
        if !self.lines.is_empty() && !lines.is_empty() {
            self.lines.push(Line::default());
        }
        self.lines.extend(lines.into_iter().map(|line| Line::new(DIM, margin).followed_by(line)));
    }

    /// All of `line`, with `margin` before each of its parts.
    pub fn wrapped(&mut self, margin: &str, line: Line) {
        self.hanging(Line::new(DIM, margin), margin, line);
    }

    /// All of `line`, with `first` before its first part, and a `margin` as wide before the others.
    pub fn hanging(&mut self, first: Line, margin: &str, line: Line) {
        self.add(first, margin, line.wrap(self.room(margin)));
    }

    /// The same for a line of code.
    pub fn code(&mut self, first: Line, margin: &str, line: Line) {
        self.add(first, margin, line.wrap_code(self.room(margin)));
    }

    fn add(&mut self, first: Line, margin: &str, parts: Vec<Line>) {
        let margins = [first].into_iter().chain(std::iter::repeat(Line::new(DIM, margin)));
        self.lines.extend(margins.zip(parts).map(|(margin, part)| margin.followed_by(part).trim_end()));
    }

    /// As much of `line` as one line holds, with `end` after it.
    pub fn clipped(&mut self, line: Line, end: Line) {
        self.lines.push(line.clip(self.room(&end.text())).followed_by(end).trim_end());
    }

    /// All of what a program printed.
    pub fn verbatim(&mut self, margin: &str, text: &str, style: Style) {
        for line in trimmed(&readable(text)).lines() {
            self.code(Line::new(DIM, margin), margin, Line::new(style, line));
        }
    }

    /// The start of the first `most` lines of `text` that are not empty.
    pub fn excerpt(&mut self, margin: &str, text: &str, style: Style, most: usize) {
        let text = readable(&Vec::from_iter(text.lines().map(last_redraw)).join("\n"));
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        let shown = self.unfolded(lines.len(), most);
        for line in &lines[..shown] {
            self.clipped(Line::new(DIM, margin).and(style, line), Line::default());
        }
        self.fold_mark(margin, lines.len() - shown);
    }

    /// How many of `count` lines to show. One line is not folded, since the mark would take as much room.
    pub fn unfolded(&self, count: usize, most: usize) -> usize {
        if self.is_full() || count <= most + 1 { count } else { most }
    }

    pub fn fold_mark(&mut self, margin: &str, folded: usize) {
        if folded > 0 {
            self.wrapped(margin, Line::new(DIM, &format!("… {folded} more lines")));
        }
    }

    fn room(&self, margin: &str) -> usize {
        self.options.width.map_or(UNLIMITED, |width| width.saturating_sub(margin.chars().count()))
    }
}

/// Without the codes for colours, links and the cursor, and with other control characters made visible.
fn readable(text: &str) -> String {
    printable(&without_escapes(text))
}

/// Keeps the last state of a line that a progress bar has redrawn after each carriage return.
fn last_redraw(line: &str) -> &str {
    line.rsplit('\r').find(|drawn| !without_escapes(drawn).trim().is_empty()).unwrap_or_default()
}

/// Without empty lines at either end. The first line keeps its indent.
fn trimmed(text: &str) -> &str {
    text.trim_start_matches('\n').trim_end()
}

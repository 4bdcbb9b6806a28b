//! The stretch of an entry that is shown for a hit.

use schemars::JsonSchema;
use serde::Serialize;

use super::Query;

const CHARACTERS_BEFORE: usize = 60;
const CHARACTERS_AFTER: usize = 140;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Snippet {
    /// Plain text on one line, around the first match. `…` marks a cut.
    pub snippet: String,
    pub matches: Vec<MatchRange>,
}

/// A match within a snippet, counted in Unicode code points. `end` is exclusive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub struct MatchRange {
    pub start: usize,
    pub end: usize,
}

impl Snippet {
    /// `None` if `query` does not match `text`.
    pub fn of(text: &str, query: &Query) -> Option<Self> {
        let found = query.matches(text)?;
        let first = found.first()?;
        let start = text[..first.start].char_indices().nth_back(CHARACTERS_BEFORE - 1).map_or(0, |(at, _)| at);
        let end =
            text[first.start..].char_indices().nth(CHARACTERS_AFTER).map_or(text.len(), |(at, _)| first.start + at);

        let mark = |is_cut: bool| if is_cut { "…" } else { "" };
        let shown = text[start..end].replace(|c: char| c.is_control() || c.is_whitespace(), " ");
        let place = |at: usize| usize::from(start > 0) + text[start..at.min(end)].chars().count();
        let visible = found.iter().take_while(|range| range.start < end);
        Some(Self {
            snippet: [mark(start > 0), &shown, mark(end < text.len())].concat(),
            matches: visible.map(|range| MatchRange { start: place(range.start), end: place(range.end) }).collect(),
        })
    }
}

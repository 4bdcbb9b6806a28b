//! The stretch of an entry that is shown for a hit.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Query, Question};

const CHARACTERS_BEFORE: usize = 60;
const CHARACTERS_AFTER: usize = 140;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Snippet {
    /// Plain text on one line, around the first match, or around the best place for a question. `…` marks a cut.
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
    /// All of `line`, with one match at the bytes `found`.
    pub fn marking(line: &str, found: std::ops::Range<usize>) -> Self {
        let [start, end] = [found.start, found.end].map(|at| line[..at].chars().count());
        Self { snippet: line.replace(char::is_control, " "), matches: vec![MatchRange { start, end }] }
    }

    /// `None` if `query` does not match `text`.
    pub fn of(text: &str, query: &Query) -> Option<Self> {
        let found = query.matches(text)?;
        let first = found.first()?.start;
        Some(Self::around(text, first, found))
    }

    /// The stretch of `text` that has the most of `question`. `None` if the question needs a word that it lacks.
    pub fn answering(text: &str, question: &Question) -> Option<Self> {
        let mentions = question.mentions(text);
        let worth_from = |first: usize| {
            let reach = mentions[first].bytes.start + CHARACTERS_AFTER;
            let shown = mentions[first..].iter().take_while(|mention| mention.bytes.end <= reach);
            let mut clues: Vec<_> = shown.map(|mention| mention.clue).collect();
            clues.sort_unstable();
            clues.dedup();
            clues.iter().map(|&clue| question.clues[clue].weight).sum::<f32>()
        };
        // Among equals, `min_by` takes the first.
        let best = (0..mentions.len()).map(|first| (first, worth_from(first))).min_by(|a, b| b.1.total_cmp(&a.1));
        let place = match best {
            Some((first, _)) => mentions[first].bytes.start,
            None if question.asks_only_when => 0,
            None => return None,
        };
        Some(Self::around(text, place, mentions.into_iter().map(|mention| mention.bytes).collect()))
    }

    /// `found` are the byte ranges of all matches, by their starts.
    fn around(text: &str, place: usize, mut found: Vec<Range<usize>>) -> Self {
        let start = text[..place].char_indices().nth_back(CHARACTERS_BEFORE - 1).map_or(0, |(at, _)| at);
        let end = text[place..].char_indices().nth(CHARACTERS_AFTER).map_or(text.len(), |(at, _)| place + at);
        found.retain(|range| (start..end).contains(&range.start));
        // Matches that touch or overlap become one.
        found.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });

        let mark = |is_cut: bool| if is_cut { "…" } else { "" };
        let shown = text[start..end].replace(|c: char| c.is_control() || c.is_whitespace(), " ");
        let offset = |at: usize| usize::from(start > 0) + text[start..at.min(end)].chars().count();
        Self {
            snippet: [mark(start > 0), &shown, mark(end < text.len())].concat(),
            matches: found
                .iter()
                .map(|range| MatchRange { start: offset(range.start), end: offset(range.end) })
                .collect(),
        }
    }
}

//! A search hit as styled text, for `search` and for the screen.

use anstyle::Style;

use super::{NOTICE, PLAIN, text};
use crate::model::search::Snippet;

pub const MATCHED: Style = NOTICE.bold();

/// How many characters stay before the first match, where a snippet is too wide.
const LEAD: usize = 16;

/// The snippet in at most `width` columns, with its matches marked.
pub fn highlighted(snippet: &Snippet, width: usize) -> Vec<(Style, String)> {
    let is_too_wide = text::clip(&snippet.snippet, width) != snippet.snippet;
    let skipped = snippet.matches.first().filter(|_| is_too_wide).map_or(0, |first| first.start.saturating_sub(LEAD));
    let safe = snippet.snippet.chars().map(|each| if text::is_control(each) { ' ' } else { each });
    let shown: String =
        safe.enumerate().skip(skipped).map(|(at, each)| if at == skipped && at > 0 { '…' } else { each }).collect();

    let mut spans = Vec::<(Style, String)>::new();
    for (at, character) in (skipped..).zip(text::clip(&shown, width).chars()) {
        let is_match = snippet.matches.iter().any(|range| (range.start..range.end).contains(&at));
        let style = if is_match { MATCHED } else { PLAIN };
        match spans.last_mut().filter(|(own, _)| *own == style) {
            Some((_, span)) => span.push(character),
            None => spans.push((style, character.into())),
        }
    }
    spans
}

/// The words that matched, as the entry spells them, the longest first.
pub fn matched_words(snippet: &Snippet) -> Vec<String> {
    let characters: Vec<_> = snippet.snippet.chars().collect();
    let matches = snippet.matches.iter().filter_map(|range| characters.get(range.start..range.end));
    let matches: Vec<String> = matches.map(String::from_iter).collect();
    let mut words: Vec<_> = matches.iter().flat_map(|text| text.split_whitespace()).map(str::to_owned).collect();
    words.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
    words.dedup();
    words
}

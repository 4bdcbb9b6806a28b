//! A search hit as styled text, for `search` and for the screen.

use anstyle::Style;
use unicode_width::UnicodeWidthChar;

use super::line::Line;
use super::{NOTICE, PLAIN, text};
use crate::model::search::Snippet;

pub const MATCHED: Style = NOTICE.bold();

/// The most columns that stay before the first match, where a snippet is too wide.
const LEAD: usize = 20;

/// The snippet in at most `width` columns, with its matches marked.
pub fn highlighted(snippet: &Snippet, width: usize) -> Line {
    let style_at =
        |at| if snippet.matches.iter().any(|range| (range.start..range.end).contains(&at)) { MATCHED } else { PLAIN };
    let safe = snippet.snippet.chars().map(|each| if text::is_control(each) { ' ' } else { each });
    let mut characters: Vec<_> = safe.enumerate().map(|(at, each)| (style_at(at), each)).collect();
    // Indents and empty lines would take the room of words.
    characters.dedup_by(|(_, next), (_, kept)| *next == ' ' && *kept == ' ');
    let joined = |characters: &[(Style, char)]| {
        let text = characters.iter().skip_while(|(_, each)| *each == ' ');
        text.fold(Line::default(), |line, (style, each)| line.and(*style, &each.to_string())).trim_end()
    };

    let whole = joined(&characters);
    let first_match = characters.iter().position(|(style, _)| *style == MATCHED).unwrap_or(0);
    let mut lead_width = 0;
    let cut = characters[..first_match].iter().rposition(|(_, each)| {
        lead_width += each.width().unwrap_or(0);
        lead_width > LEAD.min(width / 2)
    });
    match cut {
        Some(cut) if whole.width() > width => {
            let lead = &characters[cut + 1..first_match];
            let word_start = cut + 1 + lead.iter().position(|(_, each)| *each == ' ').unwrap_or(0);
            Line::new(PLAIN, "…").followed_by(joined(&characters[word_start..])).clip(width)
        }
        _ => whole.clip(width),
    }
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

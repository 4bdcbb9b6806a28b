//! A user's query. Only quotes in pairs and a `*` at a term's end mean anything; all else is text.

use std::ops::Range;

use super::words::{parts, push_folded, words};
use crate::model::error::{Error, Result};

const LONGEST_QUERY: usize = 2_000;

/// Terms that must all match.
#[derive(Debug)]
pub struct Query(Vec<Term>);

#[derive(Debug, PartialEq, Eq)]
pub struct Term {
    /// Runs of folded words, any of which matches: as written, and with compound words split.
    pub spellings: Vec<Vec<String>>,
    /// The last word also matches longer words that start with it.
    pub is_prefix: bool,
}

/// What stands between spaces, or between quotes.
pub(super) enum Piece<'a> {
    Bare(&'a str),
    Quoted { phrase: &'a str, is_prefix: bool },
}

/// The folded words of a text, with their places.
type Stream = Vec<(Range<usize>, String)>;

impl Query {
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Self(pieces(text)?.iter().filter_map(Piece::term).collect()))
    }

    pub fn terms(&self) -> &[Term] {
        &self.0
    }

    /// The byte ranges where the terms match, in order, or `None` if one of them does not match.
    pub(super) fn matches(&self, text: &str) -> Option<Vec<Range<usize>>> {
        let sought: Vec<_> = self.0.iter().flat_map(|term| term.spellings.iter().flatten()).collect();
        let streams = streams(text, |word| sought.iter().any(|start| word.starts_with(*start)));
        let mut found = Vec::new();
        for term in &self.0 {
            let ranges = term.matches(&streams);
            if ranges.is_empty() {
                return None;
            }
            found.extend(ranges);
        }
        found.sort_by_key(|range| range.start);
        Some(found)
    }
}

pub(super) fn pieces(text: &str) -> Result<Vec<Piece<'_>>> {
    if text.len() > LONGEST_QUERY {
        return Err(Error::invalid_param("query", format!("is longer than {LONGEST_QUERY} bytes")));
    }
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some((before, quoted)) = rest.split_once('"')
        && let Some((phrase, after)) = quoted.split_once('"')
    {
        pieces.extend(before.split_whitespace().map(Piece::Bare));
        pieces.push(Piece::Quoted { phrase, is_prefix: after.starts_with('*') });
        rest = after;
    }
    pieces.extend(rest.split_whitespace().map(Piece::Bare));
    Ok(pieces)
}

impl Piece<'_> {
    pub fn term(&self) -> Option<Term> {
        match *self {
            Self::Bare(text) => Term::new(text),
            Self::Quoted { phrase, is_prefix } => {
                Term::new(phrase).map(|term| Term { is_prefix: term.is_prefix || is_prefix, ..term })
            }
        }
    }

    /// In lower case, without the punctuation around it. A quoted phrase, and code such as `today()`, give an empty word.
    pub fn plain_word(&self) -> String {
        let text = match self {
            Self::Bare(text) if !text.contains("()") && !text.contains('`') => text,
            _ => return String::new(),
        };
        let word = text.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        word.trim_end_matches("'s").to_owned()
    }
}

impl Term {
    /// `None` if `text` has no word.
    pub(super) fn new(text: &str) -> Option<Self> {
        let mut spellings =
            streams(text, |_| true).map(|stream| stream.into_iter().map(|(_, word)| word).collect::<Vec<_>>()).to_vec();
        spellings.dedup();
        if spellings[0].is_empty() {
            return None;
        }
        Some(Self { spellings, is_prefix: text.ends_with('*') })
    }

    /// The byte ranges where it matches the text that `streams` were made of.
    pub(super) fn matches(&self, streams: &[Stream]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for spelling in &self.spellings {
            for stream in streams {
                let runs = stream.windows(spelling.len()).filter(|run| self.is_spelled(spelling, run));
                found.extend(runs.filter_map(|run| Some(run.first()?.0.start..run.last()?.0.end)));
            }
        }
        found
    }

    fn is_spelled(&self, spelling: &[String], run: &[(Range<usize>, String)]) -> bool {
        spelling.iter().zip(run).enumerate().all(|(index, (wanted, (_, word)))| {
            word == wanted || self.is_prefix && index + 1 == spelling.len() && word.starts_with(wanted)
        })
    }
}

/// The folded words of `text` with their places: once whole, and once with compound words split.
/// A word that is not `wanted` is left empty, which spares most of a long text's allocations.
pub(super) fn streams(text: &str, wanted: impl Fn(&str) -> bool) -> [Stream; 2] {
    let (mut whole, mut split, mut folded) = (Vec::new(), Vec::new(), String::new());
    let mut fold = |range: Range<usize>| {
        folded.clear();
        push_folded(&text[range.clone()], &mut folded);
        if folded.is_empty() {
            return None;
        }
        let word = if wanted(&folded) { folded.clone() } else { String::new() };
        Some((range, word))
    };
    for word in words(text) {
        let whole_word = fold(word.clone());
        let parts = parts(text, word);
        if parts.is_empty() {
            split.extend(whole_word.clone());
        } else {
            split.extend(parts.into_iter().filter_map(&mut fold));
        }
        whole.extend(whole_word);
    }
    [whole, split]
}

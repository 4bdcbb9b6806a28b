//! Splits a question in plain words into clues, which are the words and phrases to look for, and dates.

use std::collections::HashMap;
use std::ops::Range;

use jiff::ZonedDateTime;
use jiff::civil::Date;

use super::dates::NamedDate;
use super::query::{Piece, Term, pieces, streams};
use super::stems::{beginnings, is_stop_word, stem};
use super::words::{is_unspaced, parts, push_folded, words};
use crate::model::error::Result;

const PLAIN_WEIGHT: f32 = 1.0;
/// Whoever quotes a phrase is sure of it.
const QUOTED_WEIGHT: f32 = 2.0;
/// For each part of a name or a path, whose whole is a clue too.
const PART_WEIGHT: f32 = 0.5;
/// For the words with which people ask about the past, as in "remind me what we discussed".
const VAGUE_WEIGHT: f32 = 0.5;
#[rustfmt::skip]
const VAGUE_STEMS: [&str; 16] = [
    "chat", "convers", "discuss", "earlier", "happen", "last", "mention", "previous", "recal", "rememb", "remind",
    "session", "talk", "tell", "wonder", "work",
];

#[derive(Debug, Default)]
pub struct Question {
    pub clues: Vec<Clue>,
    /// The times that it names, in milliseconds since the epoch.
    pub periods: Vec<Range<i64>>,
    /// It names a time and no topic, so that every prompt of that time answers it.
    pub asks_only_when: bool,
    /// Each word that matches a clue starts with one of these.
    beginnings: Vec<String>,
}

/// A word or a phrase of a question. A text has the clue if it has a word with the stem, or the exact term.
#[derive(Debug)]
pub struct Clue {
    pub stem: Option<String>,
    pub exact: Option<Term>,
    pub weight: f32,
}

/// Where a text has a clue.
pub(super) struct Mention {
    pub clue: usize,
    pub bytes: Range<usize>,
}

impl Question {
    /// Dates such as "yesterday" count from `now`, in its time zone.
    pub fn parse(text: &str, now: &ZonedDateTime) -> Result<Self> {
        let pieces = pieces(text)?;
        let plain: Vec<_> = pieces.iter().map(Piece::plain_word).collect();
        let plain: Vec<_> = plain.iter().map(String::as_str).collect();
        let (mut question, mut date_names, mut next) = (Self::default(), Vec::new(), 0);
        while let Some(piece) = pieces.get(next) {
            let previous = next.checked_sub(1).map_or("", |index| plain[index]);
            let Some(date) = NamedDate::starting(&plain[next..], previous, now.date()) else {
                question.add_piece(piece);
                next += 1;
                continue;
            };
            question.periods.extend(date.days.iter().filter_map(|days| period(days, now)));
            date_names.extend(date.name);
            next += date.words;
        }

        if !question.periods.is_empty() && question.clues.iter().all(|clue| is_vague(clue.stem.as_deref())) {
            question.asks_only_when = true;
            question.clues.clear();
        }
        for name in date_names.iter().filter(|name| !is_stop_word(name)) {
            question.add(None, Term::new(name), PLAIN_WEIGHT);
        }
        if question.clues.is_empty() && !question.asks_only_when {
            // It has nothing but stop words, so they are what is sought.
            for piece in &pieces {
                question.add(None, piece.term(), PLAIN_WEIGHT);
            }
        }
        Ok(question)
    }

    /// The clues that a short text such as a title has, by their places in `clues`.
    pub fn clues_in(&self, text: &str) -> Vec<usize> {
        if text.is_ascii() {
            let folded = text.to_ascii_lowercase();
            if !self.beginnings.iter().any(|beginning| folded.contains(beginning)) {
                return Vec::new();
            }
        }
        let mut clues: Vec<_> = self.mentions(text).into_iter().map(|mention| mention.clue).collect();
        clues.sort_unstable();
        clues.dedup();
        clues
    }

    /// In the order of the text.
    pub(super) fn mentions(&self, text: &str) -> Vec<Mention> {
        let mut mentions = self.mentions_of_stems(text);
        if self.clues.iter().any(|clue| clue.exact.is_some()) {
            let streams = streams(text, |word| self.could_match(word));
            for (clue, Clue { exact, .. }) in self.clues.iter().enumerate() {
                let found = exact.iter().flat_map(|term| term.matches(&streams));
                mentions.extend(found.map(|bytes| Mention { clue, bytes }));
            }
        }
        mentions.sort_by_key(|mention| mention.bytes.start);
        mentions
    }

    fn mentions_of_stems(&self, text: &str) -> Vec<Mention> {
        // A text repeats its words, and stemming one costs more than looking it up.
        let mut clues_by_word = HashMap::<String, Vec<usize>>::new();
        let (mut mentions, mut word) = (Vec::new(), String::new());
        for whole in words(text) {
            for bytes in parts(text, whole.clone()).into_iter().chain([whole]) {
                word.clear();
                push_folded(&text[bytes.clone()], &mut word);
                if self.could_match(&word) {
                    let clues = clues_by_word.entry(word.clone()).or_insert_with(|| self.clues_with_stem_of(&word));
                    mentions.extend(clues.iter().map(|&clue| Mention { clue, bytes: bytes.clone() }));
                }
            }
        }
        mentions
    }

    fn could_match(&self, word: &str) -> bool {
        // Comparing the first bytes spares most words a call of `memcmp`.
        self.beginnings
            .iter()
            .any(|beginning| word.bytes().next() == beginning.bytes().next() && word.starts_with(beginning))
    }

    fn clues_with_stem_of(&self, word: &str) -> Vec<usize> {
        if is_stop_word(word) {
            return Vec::new();
        }
        let Some(stem) = stem(word) else { return Vec::new() };
        (0..self.clues.len()).filter(|&clue| self.clues[clue].stem.as_deref() == Some(&*stem)).collect()
    }

    fn add_piece(&mut self, piece: &Piece<'_>) {
        let Piece::Bare(text) = *piece else { return self.add(None, piece.term(), QUOTED_WEIGHT) };
        let whole_words: Vec<_> = words(text).collect();
        let is_prefix = |word: &Range<usize>| &text[word.end..] == "*";
        let (mut units, mut compounds) = (Vec::new(), Vec::new());
        for (index, word) in whole_words.iter().enumerate() {
            let word_parts = parts(text, word.clone());
            if text[word.clone()].starts_with(is_unspaced) {
                units.extend(pair_of_characters(text, &whole_words, index));
            } else if word_parts.is_empty() {
                units.push(word.clone());
            } else {
                compounds.push(word.clone());
                units.extend(word_parts);
            }
        }
        units.retain(|unit| !is_stop_word(&folded(&text[unit.clone()])));

        let is_one_word = units.len() <= 1 && compounds.is_empty();
        if !is_one_word && whole_words.len() > 1 {
            self.add(None, piece.term(), PLAIN_WEIGHT);
        }
        let unit_weight = if is_one_word { PLAIN_WEIGHT } else { PART_WEIGHT };
        for word in compounds {
            let exact = Term::new(&text[word.start..word.end + usize::from(is_prefix(&word))]);
            self.add(stem(&folded(&text[word])).map(String::from), exact, PLAIN_WEIGHT);
        }
        for unit in units {
            let stem = stem(&folded(&text[unit.clone()])).map(String::from);
            let exact = match (is_prefix(&unit), &stem) {
                (true, _) => Term::new(&text[unit.start..]),
                (false, None) => Term::new(&text[unit]),
                (false, Some(_)) => None,
            };
            let weight = if is_vague(stem.as_deref()) { VAGUE_WEIGHT } else { unit_weight };
            self.add(stem, exact, weight);
        }
    }

    /// A clue that the question has twice counts once.
    fn add(&mut self, stem: Option<String>, exact: Option<Term>, weight: f32) {
        if stem.is_none() && exact.is_none() {
            return;
        }
        if let Some(same) = self.clues.iter_mut().find(|clue| clue.stem == stem && clue.exact == exact) {
            same.weight = same.weight.max(weight);
            return;
        }
        self.beginnings.extend(stem.iter().flat_map(|stem| beginnings(stem)));
        self.beginnings.extend(exact.iter().flat_map(|term| term.spellings.concat()));
        self.clues.push(Clue { stem, exact, weight });
    }
}

/// Nothing marks the words of a script without spaces, so each character is sought together with the next.
fn pair_of_characters(text: &str, words: &[Range<usize>], index: usize) -> Option<Range<usize>> {
    let character = &words[index];
    let is_character = |word: &Range<usize>| text[word.clone()].starts_with(is_unspaced);
    let follows_one =
        words[..index].last().is_some_and(|previous| previous.end == character.start && is_character(previous));
    match words.get(index + 1) {
        Some(next) if next.start == character.end && is_character(next) => Some(character.start..next.end),
        _ if follows_one => None,
        _ => Some(character.clone()),
    }
}

fn is_vague(stem: Option<&str>) -> bool {
    stem.is_some_and(|stem| VAGUE_STEMS.contains(&stem))
}

fn folded(word: &str) -> String {
    let mut folded = String::new();
    push_folded(word, &mut folded);
    folded
}

fn period(days: &Range<Date>, now: &ZonedDateTime) -> Option<Range<i64>> {
    let midnight = |day: Date| now.time_zone().to_timestamp(day.at(0, 0, 0, 0)).ok();
    Some(midnight(days.start)?.as_millisecond()..midnight(days.end)?.as_millisecond())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_taken_apart_into_clues() {
        let cases = [
            ("Why didn't Maria's retries work?", "maria, retri, work x0.5"),
            ("the cart on Monday", "cart, [monday]"),
            ("retry, retried", "retri"),
            ("\"the cart\" bug", "[the cart] x2, bug"),
            ("getUserName", "getusernam[getusername], get x0.5, user x0.5, name x0.5"),
            ("src/cart.rs", "[src cart rs], src x0.5, cart x0.5, rs x0.5"),
            ("error 404 in C++", "error, [404], [c++]"),
            ("cart roundi*", "cart, roundi[roundi*]"),
            ("cart?*", "cart"),
            ("cart of the*", "cart"),
            ("数据库", "[数 据 库], [数 据] x0.5, [据 库] x0.5"),
            ("猫", "[猫]"),
            ("the cart last week*", "cart"),
            ("the cart in March?", "cart, [march]"),
            ("what did we work on yesterday", ""),
            ("today()", "today"),
            ("the `yesterday` column", "yesterday, column"),
            ("to be or", "[to], [be], [or]"),
            ("* \" ^", ""),
        ];
        let describe = |Clue { stem, exact, weight }: &Clue| {
            let exact = exact
                .as_ref()
                .map(|term| format!("[{}{}]", term.spellings[0].join(" "), if term.is_prefix { "*" } else { "" }));
            let weight = (*weight != PLAIN_WEIGHT).then(|| format!(" x{weight}"));
            [stem.clone(), exact, weight].into_iter().flatten().collect::<String>()
        };
        for (text, expected) in cases {
            let question = Question::parse(text, &ZonedDateTime::now()).unwrap();
            assert_eq!(question.clues.iter().map(describe).collect::<Vec<_>>().join(", "), expected, "{text}");
        }
    }
}

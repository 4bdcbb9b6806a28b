//! A page of a segment: some words in order, each with its lists.

use super::postings::{push_number, take_number};
use super::unreadable;
use crate::model::error::Result;

/// A lookup reads one page of each segment. A word whose lists are longer than this has a page to itself.
const PAGE_BYTES: usize = 24 << 10;

#[derive(Default)]
pub struct Page {
    pub first_word: String,
    /// For each word: the word, the length of its positions, and its two lists of postings.
    pub words: Vec<u8>,
    /// Those of all its words, one after the other. They are apart, since only a phrase needs them.
    pub positions: Vec<u8>,
}

/// A page as it is read.
#[derive(Clone, Copy)]
pub struct PageBytes<'a> {
    pub words: &'a [u8],
    /// None if they were not asked for.
    pub positions: Option<&'a [u8]>,
}

/// What a segment has under one spelling, which may be a word, a stem, or both.
#[derive(Clone, Copy, Default)]
pub(super) struct Lists<'a> {
    pub word: &'a [u8],
    /// The postings of the entries that have exactly this word.
    pub of_word: &'a [u8],
    pub positions: &'a [u8],
    /// The postings of the entries that have any word with this stem.
    pub of_stem: &'a [u8],
}

/// Sorts as its word does. The first bytes decide nearly always, and as an integer they are compared much sooner.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SortKey<'a> {
    start: u64,
    pub word: &'a [u8],
}

impl<'a> SortKey<'a> {
    pub fn of(word: &'a [u8]) -> Self {
        Self { start: u64::from_be_bytes(std::array::from_fn(|at| word.get(at).copied().unwrap_or(0))), word }
    }
}

impl Page {
    pub fn size(&self) -> usize {
        self.words.len() + self.positions.len()
    }

    pub fn is_of_several_words(&self) -> bool {
        self.bytes().lists().nth(1).is_some()
    }

    /// Adds a word that sorts after all earlier ones. If it does not fit, this returns the full page and starts a new
    /// one.
    pub(super) fn add(&mut self, Lists { word, of_word, positions, of_stem }: Lists<'_>) -> Option<Self> {
        let is_full = self.size() > 0 && self.size() + of_word.len() + positions.len() + of_stem.len() > PAGE_BYTES;
        let full = is_full.then(|| std::mem::take(self));
        if self.words.is_empty() {
            self.first_word = String::from_utf8_lossy(word).into_owned();
        }
        // Most words are their own stem and its only form, so the list is stored once.
        let is_same = of_stem == of_word;
        push_number((positions.len() as u32) << 1 | u32::from(is_same), &mut self.words);
        self.push_part(word);
        self.push_part(of_word);
        if !is_same {
            self.push_part(of_stem);
        }
        self.positions.extend_from_slice(positions);
        full
    }

    fn push_part(&mut self, part: &[u8]) {
        push_number(part.len() as u32, &mut self.words);
        self.words.extend_from_slice(part);
    }

    pub fn bytes(&self) -> PageBytes<'_> {
        PageBytes { words: &self.words, positions: Some(&self.positions) }
    }
}

impl<'a> PageBytes<'a> {
    pub(super) fn lists(mut self) -> impl Iterator<Item = Result<Lists<'a>>> {
        std::iter::from_fn(move || {
            if self.words.is_empty() {
                return None;
            }
            let lists = self.take_lists();
            if lists.is_none() {
                self.words = &[];
            }
            Some(lists.ok_or_else(|| unreadable("a page is cut short")))
        })
    }

    fn take_lists(&mut self) -> Option<Lists<'a>> {
        let header = take_number(&mut self.words)? as usize;
        let (positions_length, is_same) = (header >> 1, header & 1 == 1);
        let (word, of_word) = (self.take_part()?, self.take_part()?);
        let of_stem = if is_same { of_word } else { self.take_part()? };
        let positions = match &mut self.positions {
            Some(all) => all.split_off(..positions_length)?,
            None => &[],
        };
        Some(Lists { word, of_word, positions, of_stem })
    }

    fn take_part(&mut self) -> Option<&'a [u8]> {
        let length = take_number(&mut self.words)? as usize;
        self.words.split_off(..length)
    }
}

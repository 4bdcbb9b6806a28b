//! Making a segment of entries.
//!
//! It first notes each entry as the numbers of its words, and in the end sorts all of those by word at once. A growing
//! list for each word would spend most of the time on allocating memory.

use std::borrow::Cow;
use std::ops::Range;

use super::Segment;
use super::directory::{Directory, EntrySummary, Kind, Run};
use super::page::{Lists, Page, SortKey};
use super::postings::{self, Posting, PostingList};
use super::vocabulary::{Spellings, Vocabulary};
use crate::model::search::stems::{is_stop_word, stem};
use crate::model::search::words::each_indexed_word;

/// An entry as the index takes it.
pub struct IndexedEntry<'a> {
    pub log: i64,
    pub key: i64,
    /// In milliseconds since the epoch.
    pub time: i64,
    pub kind: Kind,
    pub texts: &'a [String],
}

#[derive(Default)]
pub struct SegmentBuilder {
    directory: Directory,
    vocabulary: Vocabulary,
    /// The words of all entries, by their numbers, and the stretch of them that each entry has.
    words: Vec<u32>,
    entries: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Default)]
struct Occurrence {
    entry: u32,
    position: u32,
}

struct OccurrencesByWord {
    occurrences: Vec<Occurrence>,
    /// By a word's number, where its occurrences end.
    ends: Vec<u32>,
}

/// Why a spelling is in the index, with the number of the word.
#[derive(Clone, Copy)]
enum Listed {
    Word(u32),
    StemOf(u32),
}

/// The lists of all words.
#[derive(Default)]
struct WordLists {
    postings: Vec<u8>,
    positions: Vec<u8>,
    /// By a word's number, where its postings and its positions lie.
    ranges: Vec<(Range<usize>, Range<usize>)>,
}

impl SegmentBuilder {
    pub fn add(&mut self, entry: IndexedEntry<'_>) {
        let (start, mut content_words, mut fingerprint) = (self.words.len(), 0, 0_u32);
        for text in entry.texts {
            each_indexed_word(text, |folded| {
                let word = self.vocabulary.word(folded);
                self.words.push(word.number());
                content_words += u32::from(!word.is_stop_word());
                fingerprint = fingerprint.wrapping_mul(0x0100_0193).wrapping_add(word.checksum);
            });
        }
        let summary = EntrySummary::new(entry.kind, (self.words.len() - start) as u32, content_words, fingerprint);
        self.directory.push(Run::of_one(entry.log, entry.key, entry.time..=entry.time), summary);
        self.entries.push(start..self.words.len());
    }

    /// Each step frees what the one before has made, since two builders are at work beside a large import.
    pub fn finish(self) -> Segment {
        let spellings = self.vocabulary.into_spellings();
        let lists = WordLists::of(OccurrencesByWord::sort(self.words, &self.entries, spellings.len()));
        Segment { directory: self.directory, pages: pages_of(&spellings, &lists) }
    }
}

impl OccurrencesByWord {
    /// A counting sort of `words`, of which each entry has one of the stretches `entries`.
    fn sort(words: Vec<u32>, entries: &[Range<usize>], distinct_words: usize) -> Self {
        let mut next_places = vec![0_u32; distinct_words];
        for &word in &words {
            next_places[word as usize] += 1;
        }
        let mut total = 0;
        for place in &mut next_places {
            let count = *place;
            *place = total;
            total += count;
        }
        let mut occurrences = vec![Occurrence::default(); words.len()];
        for (range, entry) in entries.iter().zip(0..) {
            for (&word, position) in words[range.clone()].iter().zip(0..) {
                let place = &mut next_places[word as usize];
                occurrences[*place as usize] = Occurrence { entry, position };
                *place += 1;
            }
        }
        Self { occurrences, ends: next_places }
    }
}

impl WordLists {
    fn of(OccurrencesByWord { occurrences, ends }: OccurrencesByWord) -> Self {
        let (mut lists, mut postings, mut start) = (Self::default(), PostingList::default(), 0);
        lists.ranges.reserve_exact(ends.len());
        for end in ends.into_iter().map(|end| end as usize) {
            let (first_posting, first_position) = (lists.postings.len(), lists.positions.len());
            for in_entry in occurrences[start..end].chunk_by(|a, b| a.entry == b.entry) {
                postings.push(Posting::new(in_entry[0].entry as usize, in_entry.len() as u32));
                postings::push_positions(in_entry.iter().map(|each| each.position), &mut lists.positions);
            }
            lists.postings.extend_from_slice(postings.bytes());
            lists.ranges.push((first_posting..lists.postings.len(), first_position..lists.positions.len()));
            postings.clear();
            start = end;
        }
        lists
    }

    fn postings_of(&self, word: u32) -> &[u8] {
        &self.postings[self.ranges[word as usize].0.clone()]
    }

    fn positions_of(&self, word: u32) -> &[u8] {
        &self.positions[self.ranges[word as usize].1.clone()]
    }
}

/// Puts all words and their stems in order. A word and a stem that are spelled alike share one place.
fn pages_of(spellings: &Spellings, lists: &WordLists) -> Vec<Page> {
    let numbered_words = || spellings.iter().zip(0_u32..);
    let content_words = numbered_words().filter(|(word, _)| !is_stop_word(word));
    let stems = Vec::from_iter(content_words.filter_map(|(word, number)| Some((stem(word)?, number))));

    let mut order = Vec::with_capacity(spellings.len() + stems.len());
    order.extend(numbered_words().map(|(word, number)| (SortKey::of(word.as_bytes()), Listed::Word(number))));
    order.extend(stems.iter().map(|(stem, number)| (SortKey::of(stem.as_bytes()), Listed::StemOf(*number))));
    order.sort_unstable_by_key(|(key, _)| *key);

    let (mut pages, mut page, mut forms) = (Vec::new(), Page::default(), Vec::new());
    for alike in order.chunk_by(|a, b| a.0 == b.0) {
        let mut all = Lists { word: alike[0].0.word, ..Lists::default() };
        forms.clear();
        for (_, listed) in alike {
            match *listed {
                Listed::Word(word) => {
                    (all.of_word, all.positions) = (lists.postings_of(word), lists.positions_of(word))
                }
                Listed::StemOf(word) => forms.push(lists.postings_of(word)),
            }
        }
        pages.extend(page.add(Lists { of_stem: &list_of_stem(&forms), ..all }));
    }
    if page.size() > 0 {
        pages.push(page);
    }
    pages
}

/// `forms` have the lists of the words with one stem.
fn list_of_stem<'a>(forms: &[&'a [u8]]) -> Cow<'a, [u8]> {
    if let [only] = forms {
        return Cow::Borrowed(only);
    }
    let mut list = PostingList::default();
    for posting in postings::added_up(forms.iter().flat_map(|form| postings::decode(form)).collect()) {
        list.push(posting);
    }
    Cow::Owned(list.bytes().to_vec())
}

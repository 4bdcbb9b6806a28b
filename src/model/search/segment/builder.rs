//! Making a segment of entries.
//!
//! It first notes each entry as the numbers of its words, and in the end sorts all of those by word at once. A growing
//! list for each word would spend most of the time on allocating memory.

use std::borrow::Cow;
use std::ops::Range;

use super::Segment;
use super::directory::{Directory, Kind, Measures, Run};
use super::page::{Lists, Page, SortKey};
use super::postings::{self, Posting, PostingList};
use super::vocabulary::Vocabulary;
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

/// The lists of all words.
#[derive(Default)]
struct WordLists {
    postings: Vec<u8>,
    positions: Vec<u8>,
    /// By a word's number, the stretch of each that is its own.
    stretches: Vec<(Range<usize>, Range<usize>)>,
}

impl SegmentBuilder {
    pub fn add(&mut self, entry: IndexedEntry<'_>) {
        let (start, mut telling_words, mut fingerprint) = (self.words.len(), 0, 0_u32);
        for text in entry.texts {
            each_indexed_word(text, |spelling| {
                let word = self.vocabulary.word(spelling);
                self.words.push(word.number);
                telling_words += u32::from(!word.is_stop_word);
                fingerprint = fingerprint.wrapping_mul(0x0100_0193).wrapping_add(word.checksum);
            });
        }
        let measures = Measures::new(entry.kind, (self.words.len() - start) as u32, telling_words, fingerprint);
        self.directory.push(Run::of_one(entry.log, entry.key, entry.time..=entry.time), measures);
        self.entries.push(start..self.words.len());
    }

    pub fn finish(self) -> Segment {
        let lists = self.word_lists();
        let (mut all, mut forms) = (Vec::new(), Vec::new());
        for (word, (postings, positions)) in self.vocabulary.spellings().zip(&lists.stretches) {
            let (of_word, positions) = (&lists.postings[postings.clone()], &lists.positions[positions.clone()]);
            all.push(Lists { word: word.as_bytes(), of_word, positions, of_stem: &[] });
            if !is_stop_word(word) {
                forms.extend(stem(word).map(|stem| (stem, of_word)));
            }
        }
        let mut forms = Vec::from_iter(forms.iter().map(|(stem, list)| (SortKey::of(stem.as_bytes()), *list)));
        forms.sort_unstable_by_key(|(stem, _)| *stem);
        let stems = Vec::from_iter(forms.chunk_by(|a, b| a.0 == b.0).map(|forms| (forms[0].0, list_of_stem(forms))));
        all.extend(stems.iter().map(|(stem, list)| Lists { word: stem.word, of_stem: list, ..Lists::default() }));

        // A word comes before the stem that is spelled like it.
        let mut order = Vec::from_iter(all.iter().enumerate().map(|(index, lists)| (SortKey::of(lists.word), index)));
        order.sort_unstable();
        let (mut pages, mut page) = (Vec::new(), Page::default());
        for alike in order.chunk_by(|a, b| a.0 == b.0) {
            let (first, last) = (all[alike[0].1], all[alike[alike.len() - 1].1]);
            pages.extend(page.add(Lists { of_stem: last.of_stem, ..first }));
        }
        pages.extend((page.size() > 0).then_some(page));
        Segment { directory: self.directory, pages }
    }

    fn word_lists(&self) -> WordLists {
        let (occurrences, ends) = self.occurrences_by_word();
        let (mut lists, mut postings, mut start) = (WordLists::default(), PostingList::default(), 0);
        for end in ends {
            let (first_posting, first_position) = (lists.postings.len(), lists.positions.len());
            for in_entry in occurrences[start..end].chunk_by(|a, b| a.entry == b.entry) {
                postings.push(Posting::new(in_entry[0].entry as usize, in_entry.len() as u32));
                postings::push_positions(in_entry.iter().map(|each| each.position), &mut lists.positions);
            }
            lists.postings.extend_from_slice(postings.bytes());
            lists.stretches.push((first_posting..lists.postings.len(), first_position..lists.positions.len()));
            postings.clear();
            start = end;
        }
        lists
    }

    /// A counting sort. It also returns where each word's occurrences end.
    fn occurrences_by_word(&self) -> (Vec<Occurrence>, Vec<usize>) {
        let mut next_places = vec![0; self.vocabulary.len()];
        for &word in &self.words {
            next_places[word as usize] += 1;
        }
        let mut total = 0;
        for place in &mut next_places {
            total += std::mem::replace(place, total);
        }
        let mut occurrences = vec![Occurrence::default(); self.words.len()];
        for (stretch, entry) in self.entries.iter().zip(0..) {
            for (&word, position) in self.words[stretch.clone()].iter().zip(0..) {
                let place = &mut next_places[word as usize];
                occurrences[*place] = Occurrence { entry, position };
                *place += 1;
            }
        }
        (occurrences, next_places)
    }
}

/// `forms` have the lists of the words with one stem.
fn list_of_stem<'a>(forms: &[(SortKey<'_>, &'a [u8])]) -> Cow<'a, [u8]> {
    if let [(_, only)] = forms {
        return Cow::Borrowed(only);
    }
    let mut list = PostingList::default();
    for posting in postings::added_up(forms.iter().flat_map(|(_, form)| postings::decode(form)).collect()) {
        list.push(posting);
    }
    Cow::Owned(list.bytes().to_vec())
}

//! Making a segment of entries.

use std::borrow::Cow;

use foldhash::HashMap;

use super::Segment;
use super::directory::{Directory, Kind, Measures, Run};
use super::page::{Lists, Page};
use super::postings::{self, Posting, PostingList};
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
    /// Each word's place in `words`.
    places: HashMap<Box<str>, usize>,
    words: Vec<Word>,
}

#[derive(Default)]
struct Word {
    postings: PostingList,
    positions: Vec<u8>,
    is_stop_word: bool,
    /// In the entry that is being added.
    count: u32,
    last_position: Option<u32>,
}

impl SegmentBuilder {
    pub fn add(&mut self, entry: IndexedEntry<'_>) {
        let (mut all_words, mut telling_words, mut places_met) = (0, 0, Vec::new());
        let mut spelled_out = Vec::with_capacity(entry.texts.iter().map(String::len).sum());
        for text in entry.texts {
            each_indexed_word(text, |spelling| {
                let place = self.place_of(spelling);
                let word = &mut self.words[place];
                if word.count == 0 {
                    places_met.push(place);
                }
                word.count += 1;
                postings::push_position(all_words, word.last_position.replace(all_words), &mut word.positions);
                all_words += 1;
                telling_words += u32::from(!word.is_stop_word);
                spelled_out.extend_from_slice(spelling.as_bytes());
                spelled_out.push(b' ');
            });
        }
        let measures = Measures::new(entry.kind, all_words, telling_words, crc32fast::hash(&spelled_out));
        let number = self.directory.push(Run::of_one(entry.log, entry.key, entry.time..=entry.time), measures);
        for place in places_met {
            let word = &mut self.words[place];
            word.postings.push(Posting::new(number, word.count));
            (word.count, word.last_position) = (0, None);
        }
    }

    pub fn finish(self) -> Segment {
        let (mut all, mut forms_by_stem) = (Vec::new(), HashMap::<_, Vec<_>>::default());
        for (spelling, &place) in &self.places {
            let Word { postings, positions, is_stop_word, .. } = &self.words[place];
            all.push(Lists { word: spelling.as_bytes(), of_word: postings.bytes(), positions, of_stem: &[] });
            if !is_stop_word && let Some(stem) = stem(spelling) {
                forms_by_stem.entry(stem).or_default().push(postings.bytes());
            }
        }
        let stems = Vec::from_iter(forms_by_stem.iter().map(|(stem, forms)| (stem, list_of_stem(forms))));
        all.extend(stems.iter().map(|(stem, list)| Lists { word: stem.as_bytes(), of_stem: list, ..Lists::default() }));
        // A word comes before the stem that is spelled like it.
        all.sort_unstable_by_key(|lists| (lists.word, lists.of_word.is_empty()));

        let (mut pages, mut page) = (Vec::new(), Page::default());
        for alike in all.chunk_by(|a, b| a.word == b.word) {
            pages.extend(page.add(Lists { of_stem: alike[alike.len() - 1].of_stem, ..alike[0] }));
        }
        pages.extend((page.size() > 0).then_some(page));
        Segment { directory: self.directory, pages }
    }

    fn place_of(&mut self, spelling: &str) -> usize {
        if let Some(&place) = self.places.get(spelling) {
            return place;
        }
        self.places.insert(spelling.into(), self.words.len());
        self.words.push(Word { is_stop_word: is_stop_word(spelling), ..Word::default() });
        self.words.len() - 1
    }
}

/// `forms` are the lists of the words that have the stem.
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

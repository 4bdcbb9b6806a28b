//! The stem index: for each stem, the entries that have it. It is made of segments, which never change.
//!
//! Ranking sessions has to visit every entry that has any word of a question. FTS5 takes a microsecond to score one,
//! and knows no stems. Here that takes a few nanoseconds, since all that a score needs is in two arrays.

mod directory;
mod postings;

use std::collections::HashMap;

pub use directory::{Directory, Field, Kind, Run, Shape};
pub use postings::Posting;
use postings::PostingList;

use super::stems::{is_stop_word, stem};
use crate::model::error::{Error, Result};

/// A lookup reads one page of each segment. A stem's list that is longer than this has a page to itself.
/// Four pages fill one of SQLite's.
const PAGE_BYTES: usize = 960;

/// An entry as the index takes it.
pub struct IndexedEntry<'a> {
    pub log: i64,
    pub key: i64,
    /// In milliseconds since the epoch.
    pub time: i64,
    pub kind: Kind,
    /// What [`super::index_terms`] made of its text.
    pub terms: &'a str,
}

/// A segment as it is stored.
#[derive(Default)]
pub struct Segment {
    /// An encoded [`Directory`].
    pub directory: Vec<u8>,
    /// In the order of their stems.
    pub pages: Vec<Page>,
}

pub struct Page {
    pub first_stem: String,
    /// Stems in order, each followed by its list.
    pub bytes: Vec<u8>,
}

/// Makes a segment, of entries or of other segments.
#[derive(Default)]
pub struct SegmentBuilder {
    directory: Directory,
    lists: Vec<PostingList>,
    /// Each stem's place in `lists`.
    stems: HashMap<String, usize>,
}

/// What a segment's builder remembers of a word, so that it stems each only once.
#[derive(Clone, Copy)]
enum Word {
    Stop,
    WithoutStem,
    Listed(usize),
}

impl Segment {
    pub fn of<'a>(entries: impl Iterator<Item = IndexedEntry<'a>>) -> Self {
        let (mut builder, mut known) = (SegmentBuilder::default(), HashMap::new());
        let (mut counts, mut counted) = (Vec::new(), Vec::new());
        for entry in entries {
            let mut length = 0;
            let terms = if entry.kind == Kind::Hidden { "" } else { entry.terms };
            for word in terms.split_ascii_whitespace() {
                match *known.entry(word).or_insert_with(|| builder.look_up(word)) {
                    Word::Stop => continue,
                    Word::WithoutStem => {}
                    Word::Listed(list) => {
                        counts.resize(builder.lists.len(), 0);
                        if counts[list] == 0 {
                            counted.push(list);
                        }
                        counts[list] += 1;
                    }
                }
                length += 1;
            }
            let run = Run::of_one(entry.log, entry.key, entry.time..=entry.time);
            let number = builder.directory.push(run, Shape::new(entry.kind, length), crc32fast::hash(terms.as_bytes()));
            for list in counted.drain(..) {
                builder.lists[list].push(Posting::new(number, std::mem::take(&mut counts[list])));
            }
        }
        builder.finish()
    }

    pub fn is_empty(&self) -> bool {
        self.directory.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.directory.len() + self.pages.iter().map(|page| page.bytes.len()).sum::<usize>()
    }
}

impl SegmentBuilder {
    /// Adds a segment's entries, but for the hidden ones. Their words leave no trace.
    pub fn add(&mut self, directory: &Directory, pages: &[Vec<u8>]) -> Result<()> {
        let mut new_numbers = Vec::with_capacity(directory.len());
        for run in directory.runs() {
            for number in run.numbers() {
                let (shape, own) = (directory.shape(number), Run::of_one(run.log, run.key_of(number), run.times()));
                let is_kept = shape.kind() != Kind::Hidden;
                new_numbers.push(is_kept.then(|| self.directory.push(own, shape, directory.fingerprint(number))));
            }
        }
        for page in pages {
            for listed in lists_in(page) {
                let (stem, list) = listed?;
                let place = self.list_of(stem);
                for posting in postings::decode(list) {
                    if let Some(&Some(number)) = new_numbers.get(posting.entry()) {
                        self.lists[place].push(posting.renumbered(number));
                    }
                }
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Segment {
        let mut lists: Vec<_> = self.stems.into_iter().map(|(stem, place)| (stem, self.lists[place].bytes())).collect();
        lists.retain(|(_, list)| !list.is_empty());
        lists.sort_unstable();
        let mut pages = Vec::<Page>::new();
        for (stem, list) in lists {
            match pages.last_mut() {
                Some(page) if page.bytes.len() + list.len() <= PAGE_BYTES => encode(&(stem, list), &mut page.bytes),
                _ => {
                    let mut bytes = Vec::new();
                    encode(&(&stem, list), &mut bytes);
                    pages.push(Page { first_stem: stem, bytes });
                }
            }
        }
        Segment { directory: self.directory.encoded(), pages }
    }

    fn look_up(&mut self, word: &str) -> Word {
        if is_stop_word(word) {
            return Word::Stop;
        }
        stem(word).map_or(Word::WithoutStem, |stem| Word::Listed(self.list_of(&stem)))
    }

    fn list_of(&mut self, stem: &str) -> usize {
        if let Some(&place) = self.stems.get(stem) {
            return place;
        }
        self.stems.insert(stem.to_owned(), self.lists.len());
        self.lists.push(PostingList::default());
        self.lists.len() - 1
    }
}

/// The postings that a page has for `stem`, with the numbers of their own segment.
pub fn postings_in<'a>(page: &'a [u8], stem: &str) -> Result<impl Iterator<Item = Posting> + use<'a>> {
    let found = lists_in(page).find(|listed| !matches!(listed, Ok((other, _)) if *other != stem)).transpose()?;
    Ok(postings::decode(found.map_or(&[], |(_, list)| list)))
}

fn lists_in(mut page: &[u8]) -> impl Iterator<Item = Result<(&str, &[u8])>> {
    std::iter::from_fn(move || {
        if page.is_empty() {
            return None;
        }
        let taken = postcard::take_from_bytes(std::mem::take(&mut page)).map_err(unreadable);
        Some(taken.map(|(listed, rest)| {
            page = rest;
            listed
        }))
    })
}

fn encode(value: &impl serde::Serialize, out: &mut Vec<u8>) {
    postcard::to_io(value, out).expect("numbers and bytes can always be written to memory");
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::damaged(format_args!("the search index cannot be read: {cause}"))
}

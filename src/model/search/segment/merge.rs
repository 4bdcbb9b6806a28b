//! Making one segment of several. Hidden entries are left out, and their words leave no trace.

use super::Segment;
use super::directory::{Directory, Run};
use super::page::{Lists, Page, SortKey};
use super::postings::{self, Posting, PostingList};
use crate::model::error::Result;

#[derive(Default)]
pub struct Merger {
    directory: Directory,
    parts: Vec<Part>,
}

struct Part {
    pages: Vec<Page>,
    /// By an entry's number in its own segment. None for one that is left out.
    new_numbers: Vec<Option<u32>>,
    is_whole: bool,
}

/// The lists of one word, as they are being joined.
#[derive(Default)]
struct Joined {
    of_word: PostingList,
    positions: Vec<u8>,
    of_stem: PostingList,
}

impl Merger {
    pub fn add(&mut self, Segment { directory, pages }: Segment) {
        let mut new_numbers = Vec::with_capacity(directory.len());
        for run in directory.runs() {
            for number in run.numbers() {
                let run_of_one = Run::of_one(run.log, run.key_of(number), run.times());
                if directory.is_visible(number) {
                    new_numbers.push(Some(self.directory.push(run_of_one, directory.entry_summary(number)) as u32));
                } else {
                    new_numbers.push(None);
                }
            }
        }
        self.parts.push(Part { pages, is_whole: new_numbers.iter().all(Option::is_some), new_numbers });
    }

    pub fn directory(&self) -> &Directory {
        &self.directory
    }

    /// Gives `store` each page of the new segment as soon as it is full, so that they are not all in memory.
    pub fn each_page(&self, mut store: impl FnMut(Page) -> Result<()>) -> Result<()> {
        let mut unread = Vec::from_iter(self.parts.iter().map(Part::lists));
        let mut next = unread.iter_mut().map(|lists| lists.next().transpose()).collect::<Result<Vec<_>>>()?;
        let (mut page, mut joined) = (Page::default(), Joined::default());
        while let Some(least) = next.iter().flatten().map(|(key, _)| *key).min() {
            for (index, part) in self.parts.iter().enumerate() {
                if let Some((_, lists)) = next[index].filter(|(key, _)| *key == least) {
                    joined.add(part, lists);
                    next[index] = unread[index].next().transpose()?;
                }
            }
            if let Some(full) = joined.move_to(&mut page, least.word) {
                store(full)?;
            }
        }
        if page.size() > 0 { store(page) } else { Ok(()) }
    }
}

impl Part {
    fn lists(&self) -> impl Iterator<Item = Result<(SortKey<'_>, Lists<'_>)>> {
        self.pages.iter().flat_map(|page| page.bytes().lists()).map(|lists| lists.map(|it| (SortKey::of(it.word), it)))
    }

    /// None for the posting of an entry that is left out.
    fn renumbered(&self, posting: Posting) -> Option<Posting> {
        let new_number = self.new_numbers.get(posting.entry()).copied().flatten()?;
        Some(posting.renumbered(new_number as usize))
    }
}

impl Joined {
    fn add(&mut self, part: &Part, lists: Lists<'_>) {
        for (list, joined) in [(lists.of_word, &mut self.of_word), (lists.of_stem, &mut self.of_stem)] {
            for posting in postings::decode(list).filter_map(|posting| part.renumbered(posting)) {
                joined.push(posting);
            }
        }
        if part.is_whole {
            return self.positions.extend_from_slice(lists.positions);
        }
        for (posting, positions) in postings::decode(lists.of_word).zip(postings::positions_by_entry(lists.positions)) {
            if part.renumbered(posting).is_some() {
                self.positions.extend_from_slice(positions);
            }
        }
    }

    /// Returns the page that this has filled, if any.
    fn move_to(&mut self, page: &mut Page, word: &[u8]) -> Option<Page> {
        let (of_word, of_stem) = (self.of_word.bytes(), self.of_stem.bytes());
        if of_word.is_empty() && of_stem.is_empty() {
            return None;
        }
        let full = page.add(Lists { word, of_word, positions: &self.positions, of_stem });
        self.of_word.clear();
        self.of_stem.clear();
        self.positions.clear();
        full
    }
}

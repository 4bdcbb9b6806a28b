//! Finding the entries of one segment that have a stem, a word, a prefix or a phrase.

use std::ops::RangeInclusive;

use super::page::{Lists, PageBytes};
use super::postings::{self, Posting};
use crate::model::error::Result;
use crate::model::search::Term;

/// The stored pages of a segment.
pub trait PageSource {
    /// Calls `read` with each page that can have any of `words`, in order.
    fn each_page(
        &self,
        words: RangeInclusive<&str>,
        with_positions: bool,
        read: &mut dyn FnMut(PageBytes<'_>) -> Result<()>,
    ) -> Result<()>;
}

#[derive(Clone, Copy)]
struct SoughtWord<'a> {
    spelling: &'a str,
    is_prefix: bool,
}

/// An entry's number, and a position in that entry.
type Occurrence = (u32, u32);

/// In the order of their entries, as all postings here are.
pub fn postings_of_stem(pages: &dyn PageSource, stem: &str) -> Result<Vec<Posting>> {
    let mut found = Vec::new();
    SoughtWord { spelling: stem, is_prefix: false }.each_match(pages, false, |lists| {
        found.reserve(lists.of_stem.len());
        found.extend(postings::decode(lists.of_stem));
    })?;
    Ok(found)
}

pub fn postings_of_term(pages: &dyn PageSource, term: &Term) -> Result<Vec<Posting>> {
    let mut found = Vec::new();
    for spelling in &term.spellings {
        let mut words = Vec::from_iter(spelling.iter().map(|spelling| SoughtWord { spelling, is_prefix: false }));
        if let Some(last) = words.last_mut() {
            last.is_prefix = term.is_prefix;
        }
        found.extend(match words[..] {
            [word] => word.postings(pages)?,
            _ => postings_of_phrase(pages, &words)?,
        });
    }
    if term.spellings.len() > 1 {
        // An entry that has a compound word has its parts too, and that is one mention.
        found.sort();
        found.dedup_by_key(|posting| posting.entry());
    }
    Ok(found)
}

fn postings_of_phrase(pages: &dyn PageSource, words: &[SoughtWord<'_>]) -> Result<Vec<Posting>> {
    let Some((first, rest)) = words.split_first() else { return Ok(Vec::new()) };
    // Where the part of the phrase that has been looked up ends.
    let mut ends = first.occurrences(pages)?;
    for word in rest {
        if ends.is_empty() {
            break;
        }
        let mut wanted = ends.into_iter().map(|(entry, position)| (entry, position.saturating_add(1))).peekable();
        ends = word.occurrences(pages)?;
        ends.retain(|found| {
            while wanted.next_if(|next| next < found).is_some() {}
            wanted.peek() == Some(found)
        });
    }
    let by_entry = ends.chunk_by(|a, b| a.0 == b.0);
    Ok(by_entry.map(|in_entry| Posting::new(in_entry[0].0 as usize, in_entry.len() as u32)).collect())
}

impl SoughtWord<'_> {
    fn postings(self, pages: &dyn PageSource) -> Result<Vec<Posting>> {
        let mut found = Vec::new();
        self.each_match(pages, false, |lists| {
            found.reserve(lists.of_word.len());
            found.extend(postings::decode(lists.of_word));
        })?;
        Ok(if self.is_prefix { postings::added_up(found) } else { found })
    }

    fn occurrences(self, pages: &dyn PageSource) -> Result<Vec<Occurrence>> {
        let mut found = Vec::new();
        self.each_match(pages, true, |lists| {
            for (posting, in_entry) in
                postings::decode(lists.of_word).zip(postings::positions_by_entry(lists.positions))
            {
                found.extend(postings::decode_positions(in_entry).map(|position| (posting.entry() as u32, position)));
            }
        })?;
        if self.is_prefix {
            found.sort();
        }
        Ok(found)
    }

    fn each_match(self, pages: &dyn PageSource, with_positions: bool, mut visit: impl FnMut(Lists<'_>)) -> Result<()> {
        let last = if self.is_prefix { format!("{}{}", self.spelling, char::MAX) } else { self.spelling.to_owned() };
        pages.each_page(self.spelling..=&last, with_positions, &mut |page| {
            for lists in page.lists() {
                let lists = lists?;
                if lists.word > last.as_bytes() {
                    break;
                } else if lists.word >= self.spelling.as_bytes() {
                    visit(lists);
                }
            }
            Ok(())
        })
    }
}

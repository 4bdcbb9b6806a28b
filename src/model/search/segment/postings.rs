//! The list of the entries that have a stem.

use super::encode;

/// An entry that has a stem, and about how often. The entry's number is in the high bits, so postings sort by it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Posting(u32);

impl Posting {
    const LEVEL_BITS: u32 = 2;
    /// The count that each level stands for. Repeating a word more often says nothing new.
    pub const COUNTS: [f32; 1 << Self::LEVEL_BITS] = [1.0, 2.0, 3.5, 6.0];

    pub fn new(entry: usize, count: u32) -> Self {
        let level = match count {
            0 | 1 => 0,
            2 => 1,
            3 | 4 => 2,
            _ => 3,
        };
        Self(level).renumbered(entry)
    }

    /// The entry's number in its directory.
    pub fn entry(self) -> usize {
        (self.0 >> Self::LEVEL_BITS) as usize
    }

    /// A place in [`Self::COUNTS`].
    pub fn level(self) -> usize {
        self.0 as usize % Self::COUNTS.len()
    }

    pub fn renumbered(self, entry: usize) -> Self {
        Self((entry << Self::LEVEL_BITS | self.level()) as u32)
    }
}

/// Postings in order, each as its distance from the one before. Most take one byte.
#[derive(Default)]
pub(super) struct PostingList {
    last: u32,
    bytes: Vec<u8>,
}

impl PostingList {
    pub fn push(&mut self, Posting(posting): Posting) {
        encode(&posting.wrapping_sub(self.last), &mut self.bytes);
        self.last = posting;
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

pub(super) fn decode(mut list: &[u8]) -> impl Iterator<Item = Posting> {
    let mut last = 0_u32;
    std::iter::from_fn(move || {
        let distance;
        (distance, list) = postcard::take_from_bytes(list).ok()?;
        last = last.wrapping_add(distance);
        Some(Posting(last))
    })
}

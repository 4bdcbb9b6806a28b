//! The lists that the index keeps for a word: the entries that have it, and its positions in each.

/// An entry that has a word or a stem, and about how often. The entry's number is in the high bits, so postings sort by it.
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

    /// The least count that its level stands for.
    pub(super) fn least_count(self) -> u32 {
        [1, 2, 3, 5][self.level()]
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
        push_number(posting.wrapping_sub(self.last), &mut self.bytes);
        self.last = posting;
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn clear(&mut self) {
        self.last = 0;
        self.bytes.clear();
    }
}

pub(super) fn decode(mut list: &[u8]) -> impl Iterator<Item = Posting> {
    let mut last = 0_u32;
    std::iter::from_fn(move || {
        last = last.wrapping_add(take_number(&mut list)?);
        Some(Posting(last))
    })
}

/// One posting for each entry, in order, from the postings of several words.
pub(super) fn added_up(mut postings: Vec<Posting>) -> Vec<Posting> {
    // This sort is quick where the parts are in order already.
    postings.sort();
    let sum = |alike: &[Posting]| Posting::new(alike[0].entry(), alike.iter().map(|each| each.least_count()).sum());
    postings.chunk_by(|a, b| a.entry() == b.entry()).map(sum).collect()
}

/// Adds a word's positions in one entry to its list, each as its distance from the one before. The lowest bit marks
/// an entry's first.
pub(super) fn push_positions(positions: impl Iterator<Item = u32>, list: &mut Vec<u8>) {
    let mut previous = None;
    for position in positions {
        push_number((position - previous.unwrap_or(0)) << 1 | u32::from(previous.is_none()), list);
        previous = Some(position);
    }
}

/// The part of a word's list of positions that belongs to each of its postings.
pub(super) fn positions_by_entry(mut list: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let whole = list;
        take_number(&mut list)?;
        while list.first().is_some_and(|lowest| lowest & 1 == 0) {
            take_number(&mut list)?;
        }
        Some(&whole[..whole.len() - list.len()])
    })
}

/// The positions in one of those parts.
pub(super) fn decode_positions(mut part: &[u8]) -> impl Iterator<Item = u32> {
    let mut last = 0_u32;
    std::iter::from_fn(move || {
        last = last.wrapping_add(take_number(&mut part)? >> 1);
        Some(last)
    })
}

/// Seven bits a byte, the lowest first. The high bit says that more follow.
pub(super) fn push_number(mut number: u32, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub(super) fn take_number(bytes: &mut &[u8]) -> Option<u32> {
    let mut number = 0;
    for shift in (0..u32::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u32::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

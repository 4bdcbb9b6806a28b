//! Looks at many bytes of text at once, which is what makes indexing quick.
//!
//! A loop over a word's bytes ends at a place that the processor cannot predict, and that costs more than the loop
//! itself. Here the classes of bytes are found by arithmetic on integers, without a branch for each.

use std::ops::Range;

const BLOCK_BYTES: usize = u64::BITS as usize;
const HIGH_BITS: u64 = in_every_byte(0x80);
/// A small ASCII letter has this bit, and its capital lacks it.
const SMALL_LETTER_BIT: u8 = 0x20;

/// A word of up to 16 bytes, the first in the lowest bits. Zeros fill the rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ShortWord(u128);

impl ShortWord {
    pub const BYTES: usize = size_of::<u128>();

    /// The bytes of `text` at `range`, which has to hold 1 to 16.
    #[inline]
    pub fn of(text: &str, range: Range<usize>) -> Self {
        let from_start = u128::from_le_bytes(padded(&text.as_bytes()[range.start..]));
        Self(from_start & u128::MAX >> (8 * (Self::BYTES - range.len())))
    }

    pub fn to_text(self) -> String {
        String::from_utf8_lossy(&self.0.to_le_bytes()).trim_end_matches('\0').to_owned()
    }

    /// Its bytes as a smaller integer, if they fit into one.
    #[inline]
    pub fn to_u64(self) -> Option<u64> {
        self.0.try_into().ok()
    }

    #[inline]
    pub fn is_ascii(self) -> bool {
        (self.0 as u64 | (self.0 >> 64) as u64) & HIGH_BITS == 0
    }

    /// Only for a word of ASCII letters and digits. Every letter has the bit above [`SMALL_LETTER_BIT`], which digits and
    /// the filling zeros lack.
    #[inline]
    pub fn to_lowercase(self) -> Self {
        const LETTER_BITS: u128 = u128::from_le_bytes([SMALL_LETTER_BIT << 1; ShortWord::BYTES]);
        Self(self.0 | (self.0 & LETTER_BITS) >> 1)
    }

    #[inline]
    pub fn differs_after_first_byte(self, other: Self) -> bool {
        self.0 ^ other.0 > 0xFF
    }
}

/// Calls `visit` with each longest run of bytes that are ASCII letters, ASCII digits, or no ASCII at all.
#[inline]
pub fn each_run(text: &str, mut visit: impl FnMut(Range<usize>)) {
    // A run may go on from one block into the next. These say where it began, and whether the last block ended in one.
    let (mut open_since, mut last_bit) = (0, 0);
    // The last block has padding, which ends the last run.
    for block in (0..=text.len()).step_by(BLOCK_BYTES) {
        let in_run = bits_of_runs(padded(&text.as_bytes()[block..]));
        let follows_run = in_run << 1 | last_bit;
        let (mut starts, mut ends) = (in_run & !follows_run, !in_run & follows_run);
        let mut is_open = last_bit == 1;
        while ends != 0 {
            let start = if is_open { open_since } else { block + take_lowest(&mut starts) };
            visit(start..block + take_lowest(&mut ends));
            is_open = false;
        }
        if starts != 0 {
            open_since = block + take_lowest(&mut starts);
        }
        last_bit = in_run >> (BLOCK_BYTES - 1);
    }
}

/// One bit for each byte, which is set if it belongs to a run.
#[inline]
fn bits_of_runs(block: [u8; BLOCK_BYTES]) -> u64 {
    /// Multiplying by this moves the highest bit of each byte into the highest byte.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    let mut bits = 0;
    for (index, &bytes) in block.as_chunks().0.iter().enumerate() {
        let bytes = u64::from_le_bytes(bytes);
        let letters = between(bytes | in_every_byte(SMALL_LETTER_BIT), b'a', b'z');
        let marks = (letters | between(bytes, b'0', b'9') | bytes) & HIGH_BITS;
        bits |= marks.wrapping_mul(GATHER) >> 56 << (8 * index);
    }
    bits
}

/// The highest bit of each ASCII byte then says whether it is from `least` to `most`.
#[inline]
fn between(bytes: u64, least: u8, most: u8) -> u64 {
    // A sum reaches a byte's highest bit if the byte is large enough. Without that bit, none carries into the next.
    let low_bits = bytes & !HIGH_BITS;
    (low_bits + in_every_byte(0x80 - least)) & !(low_bits + in_every_byte(0x7F - most))
}

const fn in_every_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; _])
}

/// Clears the lowest set bit, and returns its place.
#[inline]
fn take_lowest(bits: &mut u64) -> usize {
    let place = bits.trailing_zeros() as usize;
    *bits &= bits.wrapping_sub(1);
    place
}

/// The first `N` of `bytes`, with zeros for any that are missing.
#[inline]
fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; N];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    })
}

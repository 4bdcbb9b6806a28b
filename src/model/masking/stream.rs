//! Masks a file while it is read, a few lines at a time.

use std::io::{self, BufRead, Read};

use super::Secrets;
use crate::model::limits;

const PIECE_BYTES: u64 = 32 << 10;
/// A longer line is cut, so that a file without line ends need not fit in memory.
const LONGEST_LINE_BYTES: usize = limits::MESSAGE_BYTES;
/// Enough for the longest secret in its longest spelling.
const OVERLAP_AT_A_CUT: usize = 1 << 20;

/// Some bytes of a file, and as many that take their place.
#[derive(Clone, PartialEq, Eq)]
pub struct Patch {
    pub offset: u64,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

impl Patch {
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let end = |patch: &Self| patch.offset + patch.after.len() as u64;
        self.offset < end(other) && other.offset < end(self)
    }

    /// Changes what it covers of `piece`, which starts at the offset `start` of the file.
    pub fn apply(&self, piece: &mut [u8], start: u64) {
        let covered = piece.iter_mut().skip(self.offset.saturating_sub(start) as usize);
        let after = self.after.iter().skip(start.saturating_sub(self.offset) as usize);
        for (byte, after) in covered.zip(after) {
            *byte = *after;
        }
    }
}

/// Gives the bytes of a file, from the start of a line on, with secrets masked.
pub struct Masking<R> {
    bytes: R,
    secrets: Secrets,
    buffer: Vec<u8>,
    /// Where the buffer starts in the file.
    offset: u64,
    /// How much of the buffer has been given out, and how much may be. A secret may start in the rest.
    given: usize,
    ready: usize,
    patches: Vec<Patch>,
}

impl<R: BufRead> Masking<R> {
    pub fn new(bytes: R, secrets: Secrets) -> Self {
        Self { bytes, secrets, buffer: Vec::new(), offset: 0, given: 0, ready: 0, patches: Vec::new() }
    }

    /// Reads to the end, and returns all that has to change in the file.
    pub fn into_patches(mut self) -> io::Result<Vec<Patch>> {
        while self.read_piece()? {}
        Ok(self.patches)
    }

    /// Returns whether there was more to read.
    fn read_piece(&mut self) -> io::Result<bool> {
        self.buffer.drain(..self.ready);
        (self.offset, self.given, self.ready) = (self.offset + self.ready as u64, 0, 0);
        if self.bytes.by_ref().take(PIECE_BYTES).read_to_end(&mut self.buffer)? == 0 {
            self.ready = self.buffer.len();
            return Ok(false);
        }
        self.bytes.by_ref().take(LONGEST_LINE_BYTES as u64).read_until(b'\n', &mut self.buffer)?;
        let patches = self.secrets.mask(&mut self.buffer);
        self.patches.extend(patches.into_iter().map(|patch| Patch { offset: self.offset + patch.offset, ..patch }));

        let settled = self.buffer.len().saturating_sub(self.secrets.reach());
        self.ready = memchr::memrchr(b'\n', &self.buffer[..settled]).map_or(0, |end| end + 1);
        if self.buffer.len() - self.ready > LONGEST_LINE_BYTES {
            self.ready = self.buffer.len() - OVERLAP_AT_A_CUT;
        }
        Ok(true)
    }
}

impl<R: BufRead> Read for Masking<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.secrets.is_empty() {
            return self.bytes.read(out);
        }
        while self.given == self.ready && self.read_piece()? {}
        let count = (&self.buffer[self.given..self.ready]).read(out)?;
        self.given += count;
        Ok(count)
    }
}

//! Reads the write-ahead log without SQLite, which would stop at the first wrong checksum and drop all later commits.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use super::bytes::{PAGE_BYTES, PageNumber, read_at, u32_at};
use crate::os::paths::with_suffix;

const HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;
const FRAME_BYTES: usize = FRAME_HEADER_BYTES + PAGE_BYTES;

pub struct Wal {
    pub file: File,
    /// Where the last committed version of each page lies.
    pub offsets: HashMap<PageNumber, u64>,
    /// A commit that was certainly finished has a wrong checksum.
    is_damaged: bool,
}

/// Whether SQLite would drop commits from the WAL of `database`.
pub fn has_damaged_wal(database: &Path) -> bool {
    // A frame that another process is just writing looks wrong only once.
    (0..2).all(|_| Wal::beside(database).is_some_and(|wal| wal.is_damaged))
}

impl Wal {
    pub fn beside(database: &Path) -> Option<Self> {
        let file = File::open(with_suffix(&database.canonicalize().ok()?, "-wal")).ok()?;
        let (header, first) =
            (read_at(&file, 0, HEADER_BYTES), read_at(&file, HEADER_BYTES as u64, FRAME_HEADER_BYTES));
        let (is_big_endian, mut before) = (header.get(3)? & 1 == 1, checksum_at(&header, 24)?);
        let is_header_right =
            checksum((0, 0), &header[..24], is_big_endian) == before && header.starts_with(&[0x37, 0x7F, 0x06]);
        // Frames with other salts are left from an earlier use of the file.
        let salts = if is_header_right { &header[16..24] } else { first.get(8..16)? };

        let (mut offsets, mut uncommitted) = (HashMap::new(), Vec::new());
        let (mut is_wrong, mut was_wrong, mut is_damaged) = (false, !is_header_right, false);
        for start in (HEADER_BYTES as u64..).step_by(FRAME_BYTES) {
            let frame = read_at(&file, start, FRAME_BYTES);
            let Some(content) = frame.get(FRAME_HEADER_BYTES..FRAME_BYTES) else { break };
            let (stated, pages_after_commit) = (checksum_at(&frame, 16)?, u32_at(&frame, 4)?);
            let computed = checksum(checksum(before, &frame[..8], is_big_endian), content, is_big_endian);
            before = stated;
            is_wrong |= computed != stated || frame[8..16] != *salts;
            if frame[8..16] == *salts {
                uncommitted.push((u32_at(&frame, 0)?, start + FRAME_HEADER_BYTES as u64));
                if pages_after_commit > 0 {
                    // A commit starts only once the one before it is on the disk, so no crash has torn that one.
                    is_damaged |= was_wrong;
                    was_wrong |= is_wrong;
                    if is_damaged || !is_wrong {
                        offsets.extend(uncommitted.drain(..).filter(|(page, _)| *page <= pages_after_commit));
                    }
                }
            }
        }
        Some(Self { file, offsets, is_damaged })
    }
}

type Checksum = (u32, u32);

fn checksum_at(bytes: &[u8], offset: usize) -> Option<Checksum> {
    u32_at(bytes, offset).zip(u32_at(bytes, offset + 4))
}

/// SQLite's checksum for the WAL. Each frame's checksum continues that of the frame before it.
fn checksum(before: Checksum, bytes: &[u8], is_big_endian: bool) -> Checksum {
    let word = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    bytes.as_chunks::<4>().0.as_chunks::<2>().0.iter().fold(before, |(first, second), [a, b]| {
        let first = first.wrapping_add(word(*a)).wrapping_add(second);
        (first, second.wrapping_add(word(*b)).wrapping_add(first))
    })
}

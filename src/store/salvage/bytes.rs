//! What reading a database file and reading its write-ahead log have in common.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

/// SQLite's default, which we never change. The file's header may be gone.
pub const PAGE_BYTES: usize = 4096;

/// From 1.
pub type PageNumber = u32;

/// Up to `length` bytes: as many as are there and can be read.
pub fn read_at(mut file: &File, offset: u64, length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(length);
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(length as u64).read_to_end(&mut bytes)).ok();
    bytes
}

pub fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(offset..)?.first_chunk()?))
}

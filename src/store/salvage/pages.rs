//! The pages of a database file and of its write-ahead log, read without SQLite.
//!
//! The formats are those of <https://sqlite.org/fileformat2.html>. Nothing in them is trusted.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::wal::Wal;

/// SQLite's default, which we never change. The file's header may be gone.
pub const PAGE_BYTES: usize = 4096;

/// From 1.
pub type PageNumber = u32;

pub struct Pages {
    file: File,
    wal: Option<Wal>,
    pub count: PageNumber,
}

impl Pages {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (file, wal) = (File::open(path)?, Wal::beside(path));
        let in_file = PageNumber::try_from(file.metadata()?.len().div_ceil(PAGE_BYTES as u64)).unwrap_or(u32::MAX);
        let in_wal = wal.iter().flat_map(|wal| wal.offsets.keys()).copied().max().unwrap_or(0);
        Ok(Self { file, wal, count: in_file.max(in_wal) })
    }

    /// What is cut off or cannot be read comes as zeros.
    pub fn get(&self, number: PageNumber) -> Vec<u8> {
        let in_wal = self.wal.as_ref().and_then(|wal| Some((&wal.file, *wal.offsets.get(&number)?)));
        let in_file = (&self.file, u64::from(number.wrapping_sub(1)) * PAGE_BYTES as u64);
        let (file, offset) = in_wal.unwrap_or(in_file);
        let mut page = read_at(file, offset, PAGE_BYTES);
        page.resize(PAGE_BYTES, 0);
        page
    }
}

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

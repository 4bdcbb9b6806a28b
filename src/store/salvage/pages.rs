//! The pages of a database file and of its write-ahead log, read without SQLite.
//!
//! The formats are those of <https://sqlite.org/fileformat2.html>. Nothing in them is trusted.

use std::fs::File;
use std::io;
use std::path::Path;

use super::bytes::{PAGE_BYTES, PageNumber, read_at};
use super::wal::Wal;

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

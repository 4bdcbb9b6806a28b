//! Reading a whole log or file in short transactions, for a caller that writes or waits for a network as it goes.
//!
//! With a rollback journal, one long read would hold up every writer, the caller included.

use std::io::Read;
use std::ops::RangeInclusive;

use super::{Log, Reader, Store};
use crate::model::error::{Error, Result};
use crate::model::record::Record;
use crate::model::source::{SourceInfo, read_chunks};

const RECORDS_AT_ONCE: u64 = 128;

/// `seqs` in parts that fit in memory.
pub fn pages(seqs: RangeInclusive<u64>) -> impl Iterator<Item = RangeInclusive<u64>> {
    let last = *seqs.end();
    seqs.step_by(RECORDS_AT_ONCE as usize).map(move |first| first..=last.min(first + RECORDS_AT_ONCE - 1))
}

impl Reader<'_> {
    /// `log` may be from an earlier transaction, since a log only grows for as long as it is there.
    pub fn records(&self, log: &Log, seqs: RangeInclusive<u64>) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        self.each_record(log, seqs.clone(), |stored| {
            records.push(stored.record);
            Ok(())
        })?;
        if records.len() == seqs.count() { Ok(records) } else { Err(replaced()) }
    }
}

impl Store {
    /// The record at the 0-based `index` of `log`.
    pub fn record(&self, log: &Log, index: usize) -> Result<Record> {
        self.read(|reader| reader.records(log, index as u64 + 1..=index as u64 + 1))?.pop().ok_or_else(replaced)
    }

    /// As [`Reader::open_source`].
    pub fn open_source<'a>(&'a self, log: &'a Log, file: &'a SourceInfo) -> impl Read + 'a {
        read_chunks(0, |offset| self.read(|reader| reader.chunk(log, &file.name, offset))).take(file.size)
    }
}

pub(super) fn replaced() -> Error {
    Error::conflict("the session was replaced while it was being read; try again")
}

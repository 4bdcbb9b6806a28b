//! Makes records and files ready to be stored. It needs no connection, so it can run on any thread.

use std::io::{self, BufRead, Read};
use std::ops::RangeInclusive;

use super::Log;
use super::blobs::Blob;
use super::forks::ForkStart;
use super::records::{PACK_BYTES, Pack};
use crate::model::error::{Error, Result};
use crate::model::growing_hash::GrowingHash;
use crate::model::record::Record;
use crate::model::source::{SafePath, SourceInfo};

/// Writing a record's rows costs about as much as writing this many bytes.
const RECORD_WEIGHT: usize = 2 << 10;
const COPIES_AT_ONCE: u64 = 1_000;
/// A chunk runs on to the end of its line, within reason, so that no long string is cut in two.
const CHUNK_BYTES: u64 = 256 << 10;
const CHUNK_OVERRUN_BYTES: u64 = 16 << 20;

/// Something to add to a log.
pub enum Step {
    /// Records that are not compressed yet, so that another thread can do that.
    Unpacked(Vec<Record>),
    Ready(Addition),
}

/// A [`Step`] that is ready to be written.
pub enum Addition {
    Records(Pack),
    Copies(Box<Log>, RangeInclusive<u64>),
    ForkStart(Box<ForkStart>),
    Chunk(SafePath, u64, Blob),
    Source(SourceInfo),
}

impl Step {
    pub fn prepare(self) -> Result<Addition> {
        match self {
            Self::Unpacked(records) => Pack::new(records).map(Addition::Records),
            Self::Ready(addition) => Ok(addition),
        }
    }
}

impl Addition {
    /// How much work it is to write, in bytes.
    pub fn weight(&self) -> usize {
        let content = match self {
            Self::Records(pack) => pack.bodies().map(|body| body.len() + RECORD_WEIGHT).sum(),
            Self::Copies(_, seqs) => seqs.clone().count() * 2 * RECORD_WEIGHT,
            Self::Chunk(_, _, blob) => blob.size(),
            Self::ForkStart(_) | Self::Source(_) => 0,
        };
        RECORD_WEIGHT + content
    }
}

/// Collects the records and files for one log, and passes them on as [`Step`]s.
pub struct Packer<'a> {
    emit: &'a mut dyn FnMut(Step) -> Result<()>,
    /// Records that are still short of a full pack, and their size.
    records: Vec<Record>,
    bytes: usize,
}

impl Packer<'_> {
    /// Runs `fill`, and passes each step that it comes to on to `emit`.
    pub(super) fn run<T>(
        emit: &mut dyn FnMut(Step) -> Result<()>,
        fill: impl FnOnce(&mut Packer<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut packer = Packer { emit, records: Vec::new(), bytes: 0 };
        let value = fill(&mut packer)?;
        packer.close_pack().map(|()| value)
    }

    pub fn push(&mut self, record: Record) -> Result<()> {
        self.bytes += record.body().text().len().max(RECORD_WEIGHT / 8);
        self.records.push(record);
        if self.bytes >= PACK_BYTES { self.close_pack() } else { Ok(()) }
    }

    /// Adds the records `seqs` of `from`.
    pub fn copy(&mut self, from: &Log, seqs: RangeInclusive<u64>) -> Result<()> {
        self.close_pack()?;
        for first in seqs.clone().step_by(COPIES_AT_ONCE as usize) {
            let last = (*seqs.end()).min(first + COPIES_AT_ONCE - 1);
            self.add(Addition::Copies(from.clone().into(), first..=last))?;
        }
        Ok(())
    }

    /// Adds what a fork takes from its original. The log has to be empty.
    pub fn start_fork(&mut self, start: ForkStart) -> Result<()> {
        let (original, amendments) = (start.point.original.clone(), start.point.amendments().to_vec());
        if start.point.can_share() {
            self.add(Addition::ForkStart(start.into()))?;
        } else {
            self.copy(&original, start.point.first_records())?;
        }
        for seq in amendments {
            self.copy(&original, seq..=seq)?;
        }
        Ok(())
    }

    /// Stores the bytes of a source that follow those which `hash` has had, and adds them to it. [`Self::list_source`]
    /// then makes the file a part of the session. `unreadable` describes a failure to read them.
    pub fn store_source(
        &mut self,
        name: &SafePath,
        hash: &mut GrowingHash,
        mut bytes: impl BufRead,
        unreadable: impl Fn(io::Error) -> Error,
    ) -> Result<()> {
        let mut chunk = Vec::new();
        while bytes.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk).map_err(&unreadable)? > 0 {
            bytes.by_ref().take(CHUNK_OVERRUN_BYTES).read_until(b'\n', &mut chunk).map_err(&unreadable)?;
            self.add(Addition::Chunk(name.clone(), hash.size(), Blob::shared(&chunk)))?;
            hash.add(&chunk);
            chunk.clear();
        }
        Ok(())
    }

    pub fn list_source(&mut self, stored: SourceInfo) -> Result<()> {
        self.add(Addition::Source(stored))
    }

    fn close_pack(&mut self) -> Result<()> {
        self.bytes = 0;
        if self.records.is_empty() { Ok(()) } else { (self.emit)(Step::Unpacked(std::mem::take(&mut self.records))) }
    }

    fn add(&mut self, addition: Addition) -> Result<()> {
        (self.emit)(Step::Ready(addition))
    }
}

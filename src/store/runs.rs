//! Reading records and kept files for a push. All is checked, nothing is decoded, and what is stored compressed
//! also comes that way.

use std::ops::{ControlFlow, RangeInclusive};

use super::blobs::{BlobId, Bodies};
use super::paged::replaced;
use super::records::PACK_BYTES;
use super::{Log, Reader, Store};
use crate::model::error::Result;
use crate::model::source::SourceInfo;
use crate::model::sync::{Packed, RecordRun};

/// A run of this size ends with its blob. So the full blob of an import is a run of its own.
const RUN_BYTES: usize = PACK_BYTES / 2;

impl Store {
    /// Gives `visit` the records `seqs`. It does so between transactions, since it may have to wait.
    pub fn each_run(
        &self,
        log: &Log,
        seqs: RangeInclusive<u64>,
        mut visit: impl FnMut(RecordRun) -> Result<()>,
    ) -> Result<()> {
        let (mut next, last) = seqs.into_inner();
        while next <= last {
            let run = self.read(|reader| reader.first_run(log, next..=last))?;
            if run.rows().is_empty() {
                return Err(replaced());
            }
            next += run.rows().len() as u64;
            visit(run)?;
        }
        Ok(())
    }

    /// All of a kept file, in the chunks in which it is stored.
    pub fn chunks<'a>(&'a self, log: &'a Log, file: &'a SourceInfo) -> impl Iterator<Item = Result<Packed>> + 'a {
        let mut offset = 0;
        let mut next = move || {
            let mut chunk = self.read(|reader| reader.packed_chunk(log, &file.name, offset))?;
            // The file may have grown since `file` described it.
            let left = usize::try_from(file.size - offset).unwrap_or(usize::MAX);
            if chunk.bytes.len() > left {
                chunk.bytes.truncate(left);
                chunk.frame = None;
            }
            offset += chunk.bytes.len() as u64;
            Ok((chunk, offset < file.size))
        };
        let mut has_more = file.size > 0;
        std::iter::from_fn(move || {
            let read: Result<_> = has_more.then(&mut next)?;
            has_more = read.as_ref().is_ok_and(|(_, has_more)| *has_more);
            Some(read.map(|(chunk, _)| chunk))
        })
    }
}

impl Reader<'_> {
    fn first_run(&self, log: &Log, seqs: RangeInclusive<u64>) -> Result<RecordRun> {
        let (mut run, mut bodies) = (RecordRun::default(), Bodies::default());
        let mut last_blob: Option<BlobId> = None;
        self.each_row_until(log, seqs, |row| {
            if last_blob != Some(row.blob()) && run.bodies().bytes.len() >= RUN_BYTES {
                return Ok(ControlFlow::Break(()));
            }
            last_blob = Some(row.blob());
            row.add_to(&mut run, self, &mut bodies).map(ControlFlow::Continue)
        })?;
        if let Some(Packed { bytes, frame: Some(frame) }) = bodies.into_last_blob()
            && bytes == run.bodies().bytes
        {
            run.set_frame(frame);
        }
        Ok(run)
    }
}

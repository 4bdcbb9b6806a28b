//! Reads records and kept files for a push. Records go in *runs*: consecutive records whose bodies are sent together.
//!
//! To be quick, it checks hashes but decodes no JSON. A blob that is sent whole is not even decompressed.

use std::ops::{ControlFlow, RangeInclusive};

use rusqlite::params;

use super::blobs::Bodies;
use super::paged_reads::replaced;
use super::records::{PACK_BYTES, RecordRow};
use super::{Log, Reader, Store};
use crate::model::error::Result;
use crate::model::record::BodyState;
use crate::model::source::SourceInfo;
use crate::model::sync::{Packed, PackedRun, RecordRun, RunRow};

/// Once a run has this size, it ends where the current blob ends. So an import's full blob is sent as one run.
const RUN_BYTES: usize = PACK_BYTES / 2;

impl Store {
    /// Gives `visit` the records `seqs`. It does so between transactions, since it may have to wait.
    pub fn each_run(
        &self,
        log: &Log,
        seqs: RangeInclusive<u64>,
        mut visit: impl FnMut(PackedRun) -> Result<()>,
    ) -> Result<()> {
        let (mut next, last) = seqs.into_inner();
        while next <= last {
            let run = self.read(|reader| reader.naming_session(log.key, || reader.first_run(log, next..=last)))?;
            next += run.rows.len() as u64;
            visit(run)?;
        }
        Ok(())
    }

    /// All of a kept file, in the chunks in which it is stored.
    pub fn chunks<'a>(&'a self, log: &'a Log, file: &'a SourceInfo) -> impl Iterator<Item = Result<Packed>> + 'a {
        let mut offset = 0;
        std::iter::from_fn(move || {
            if offset >= file.size {
                return None;
            }
            let chunk = self.read(|reader| reader.packed_chunk(log, file, offset));
            // An error ends the chunks.
            offset = chunk.as_ref().map_or(file.size, |chunk| offset + chunk.size() as u64);
            Some(chunk)
        })
    }
}

impl Reader<'_> {
    fn first_run(&self, log: &Log, seqs: RangeInclusive<u64>) -> Result<PackedRun> {
        let (mut rows, mut size) = (Vec::<RecordRow>::new(), 0_usize);
        self.each_row_until(log, seqs, |row| {
            if size >= RUN_BYTES && rows.last().is_some_and(|last| last.blob() != row.blob()) {
                return Ok(ControlFlow::Break(()));
            }
            size = size.saturating_add(row.size());
            rows.push(row);
            Ok(ControlFlow::Continue(()))
        })?;
        if let Some(bodies) = self.blob_of_exactly(&rows)? {
            let described = |row: RecordRow| RunRow {
                size: row.size(),
                header: row.header,
                body_hash: row.body_hash,
                state: BodyState::Whole,
            };
            return Ok(PackedRun { rows: rows.into_iter().map(described).collect(), bodies });
        }
        let (mut run, mut bodies) = (RecordRun::default(), Bodies::default());
        for row in rows {
            row.add_to(&mut run, self, &mut bodies)?;
        }
        Ok(run.into())
    }

    /// The compressed blob that holds the bodies of `rows` and nothing else, if there is one.
    fn blob_of_exactly(&self, rows: &[RecordRow]) -> Result<Option<Packed>> {
        let (blob, mut end) = (rows.first().ok_or_else(replaced)?.blob(), 0_usize);
        for row in rows {
            if !row.has_first_body_at(blob, end) {
                return Ok(None);
            }
            end = end.saturating_add(row.size());
        }
        Ok(self.compressed_blob(blob)?.filter(|bodies| bodies.size() == end))
    }

    fn packed_chunk(&self, log: &Log, file: &SourceInfo, offset: u64) -> Result<Packed> {
        let sql = "SELECT blob, (SELECT min(offset) FROM source_chunks WHERE log = ?1 AND name = ?2 AND offset > ?3)
                   FROM source_chunks WHERE log = ?1 AND name = ?2 AND offset = ?3";
        let found = self.row(sql, params![log.key, file.name, offset], |row| Ok(<(_, Option<u64>)>::try_from(row)?))?;
        if let Some((blob, next_offset)) = found
            && let Some(chunk) = self.compressed_blob(blob)?
            && chunk.size() > 0
            && offset + chunk.size() as u64 == next_offset.unwrap_or(file.size).min(file.size)
        {
            return Ok(chunk);
        }
        // The file may have grown since `file` described it.
        let mut bytes = self.chunk(log, &file.name, offset)?;
        bytes.truncate(usize::try_from(file.size - offset).unwrap_or(usize::MAX));
        Ok(Packed::Plain(bytes))
    }
}

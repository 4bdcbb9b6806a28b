//! Building logs unseen, in short transactions, so that one last transaction can publish them all.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::ops::RangeInclusive;

use super::blobs::Blob;
use super::records::{PACK_BYTES, Pack};
use super::{Log, Store, Writer};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::record::Record;
use crate::model::source::{Coverage, SafePath, SourceInfo};

/// The work that one transaction takes on, in bytes.
const TRANSACTION_WEIGHT: usize = 8 << 20;
/// Writing a record's rows costs about as much as writing this many bytes.
const RECORD_WEIGHT: usize = 2 << 10;
const COPIES_AT_ONCE: u64 = 1_000;
/// A chunk runs on to the end of its line, within reason, so that no long string is cut in two.
const CHUNK_BYTES: u64 = 256 << 10;
const CHUNK_OVERRUN_BYTES: u64 = 16 << 20;

/// Names one of the logs that a [`Staging`] builds.
#[derive(Debug, Clone, Copy)]
pub struct Draft(usize);

/// Logs under construction. Those that are not published are discarded.
pub struct Staging<'a> {
    store: &'a Store,
    /// The drafts that have reached the database.
    logs: Vec<Log>,
    drafts: usize,
    /// Records that are still short of a full pack.
    unpacked: Option<(Draft, Vec<Record>, usize)>,
    steps: Vec<(Draft, Step)>,
    weight: usize,
    lock: Option<File>,
}

enum Step {
    Records(Pack),
    Copies(Box<Log>, RangeInclusive<u64>),
    Chunk(SafePath, u64, Blob),
    Source(SourceInfo),
}

/// The finished drafts, inside the transaction that publishes them.
pub struct Drafts(Vec<Log>);

impl Drafts {
    pub fn log(&self, draft: Draft) -> Log {
        self.0[draft.0].clone()
    }
}

impl<'a> Staging<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, logs: Vec::new(), drafts: 0, unpacked: None, steps: Vec::new(), weight: 0, lock: None }
    }

    pub fn draft(&mut self) -> Draft {
        self.drafts += 1;
        Draft(self.drafts - 1)
    }

    pub fn push(&mut self, draft: Draft, record: Record) -> Result<()> {
        if self.unpacked.as_ref().is_some_and(|(open, _, bytes)| open.0 != draft.0 || *bytes >= PACK_BYTES) {
            self.close_pack()?;
        }
        let (_, records, bytes) = self.unpacked.get_or_insert((draft, Vec::new(), 0));
        *bytes += record.body().text().len().max(RECORD_WEIGHT / 8);
        records.push(record);
        Ok(())
    }

    /// Adds the records `seqs` of `from`.
    pub fn copy(&mut self, draft: Draft, from: &Log, seqs: RangeInclusive<u64>) -> Result<()> {
        self.close_pack()?;
        for first in seqs.clone().step_by(COPIES_AT_ONCE as usize) {
            let last = (*seqs.end()).min(first + COPIES_AT_ONCE - 1);
            self.queue(
                draft,
                Step::Copies(from.clone().into(), first..=last),
                (last - first + 1) as usize * 2 * RECORD_WEIGHT,
            )?;
        }
        Ok(())
    }

    /// Keeps `bytes` as a source file. `unreadable` describes a failure to read them.
    pub fn keep(
        &mut self,
        draft: Draft,
        (name, path, covers): (&SafePath, &SafePath, Option<Coverage>),
        mut bytes: impl BufRead,
        unreadable: impl Fn(io::Error) -> Error,
    ) -> Result<()> {
        let (mut hasher, mut chunk) = (blake3::Hasher::new(), Vec::new());
        while bytes.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk).map_err(&unreadable)? > 0 {
            bytes.by_ref().take(CHUNK_OVERRUN_BYTES).read_until(b'\n', &mut chunk).map_err(&unreadable)?;
            self.queue(draft, Step::Chunk(name.clone(), hasher.count(), Blob::shared(&chunk)), chunk.len())?;
            hasher.update(&chunk);
            chunk.clear();
        }
        let (size, hash) = (hasher.count(), Hash::from(hasher.finalize()));
        self.queue(draft, Step::Source(SourceInfo { name: name.clone(), path: path.clone(), size, hash, covers }), 0)
    }

    /// Writes what is left, and runs `publish` in the same transaction.
    pub fn finish<T>(mut self, publish: impl FnOnce(&Writer<'_>, &Drafts) -> Result<T>) -> Result<T> {
        self.close_pack()?;
        let published = self.store.write(|writer| publish(writer, &Drafts(self.write_steps(writer)?)))?;
        self.logs.clear();
        Ok(published)
    }

    fn close_pack(&mut self) -> Result<()> {
        let Some((draft, records, bytes)) = self.unpacked.take() else { return Ok(()) };
        let weight = bytes + records.len() * RECORD_WEIGHT;
        self.queue(draft, Step::Records(Pack::new(records)?), weight)
    }

    fn queue(&mut self, draft: Draft, step: Step, weight: usize) -> Result<()> {
        self.steps.push((draft, step));
        self.weight += weight + RECORD_WEIGHT;
        if self.weight >= TRANSACTION_WEIGHT {
            match self.lock {
                None => self.lock = Some(self.store.hold_staging_lock()?),
                Some(_) => super::open::let_others_write(),
            }
            self.logs = self.store.write(|writer| self.write_steps(writer))?;
            self.steps.clear();
            self.weight = 0;
        }
        Ok(())
    }

    /// Returns the drafts as they are if the transaction commits.
    fn write_steps(&self, writer: &Writer<'_>) -> Result<Vec<Log>> {
        let mut logs = self.logs.clone();
        while logs.len() < self.drafts {
            logs.push(writer.new_log()?);
        }
        for (draft, step) in &self.steps {
            let log = &mut logs[draft.0];
            match step {
                Step::Records(pack) => writer.append_pack(log, pack)?,
                Step::Copies(from, seqs) => writer.append_copies(log, from, seqs.clone())?,
                Step::Chunk(name, offset, chunk) => writer.add_chunk(log, name, *offset, chunk)?,
                Step::Source(info) => writer.add_source(log, info)?,
            }
        }
        Ok(logs)
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.logs.iter().try_for_each(|log| self.store.discard(log)) {
            tracing::warn!(%error, "staged data is left for the next import to reclaim");
        }
    }
}

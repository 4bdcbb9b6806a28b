//! Records and kept bytes on their way to a remote. They have been checked, but not decoded.

use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::EntryId;
use crate::model::record::{self, BodyState, Header, Record};

/// Bytes as the store has them. A remote that takes zstd frames need not decompress them, nor compress them again.
pub enum Packed {
    Plain(Vec<u8>),
    Compressed { frames: Vec<u8>, size: usize },
}

/// A [`RecordRun`] whose bodies may still be compressed.
pub struct PackedRun {
    pub rows: Vec<RunRow>,
    pub bodies: Packed,
}

/// Records that follow each other in a log.
#[derive(Default)]
pub struct RecordRun {
    rows: Vec<RunRow>,
    /// One after the other.
    bodies: Vec<u8>,
}

/// A record of a [`RecordRun`], without its body.
#[derive(Clone)]
pub struct RunRow {
    /// As JSON.
    pub header: String,
    /// The hash that the chain has for the body.
    pub body_hash: Hash,
    pub state: BodyState,
    /// The length of the body.
    pub size: usize,
}

impl RunRow {
    pub fn digest(&self) -> Hash {
        record::digest(&self.header, self.body_hash)
    }

    /// The entry whose body the record holds, if it holds one.
    pub fn entry_id(&self) -> Option<EntryId> {
        serde_json::from_str::<Header>(&self.header).ok()?.op.entry_id().cloned()
    }
}

impl RecordRun {
    /// Adds a record, whose `row` has the length of `body` as its size.
    pub fn push(&mut self, row: RunRow, body: &[u8]) {
        self.bodies.extend_from_slice(body);
        self.rows.push(RunRow { size: body.len(), ..row });
    }

    pub fn push_record(&mut self, record: &Record) {
        let header = record.header_text().text().to_owned();
        let body = record.body().text().as_bytes();
        self.push(RunRow { header, body_hash: record.body_hash(), state: record.state(), size: body.len() }, body);
    }

    pub fn rows(&self) -> &[RunRow] {
        &self.rows
    }

    /// Each row with its body.
    pub fn iter(&self) -> impl Iterator<Item = (&RunRow, &[u8])> {
        let mut rest = &self.bodies[..];
        self.rows.iter().map(move |row| (row, rest.split_off(..row.size).unwrap_or_default()))
    }
}

/// The head of a log that had `head`, after the records `rows`.
pub fn head_after(head: Hash, rows: &[RunRow]) -> Hash {
    rows.iter().fold(head, |head, row| record::chain(head, row.digest()))
}

impl Packed {
    /// Once it is decompressed.
    pub fn size(&self) -> usize {
        match self {
            Self::Plain(bytes) => bytes.len(),
            Self::Compressed { size, .. } => *size,
        }
    }

    pub fn into_plain(self) -> Result<Vec<u8>> {
        match self {
            Self::Plain(bytes) => Ok(bytes),
            Self::Compressed { frames, size } => zstd::bulk::decompress(&frames, size).map_err(Error::damaged),
        }
    }
}

impl PackedRun {
    pub fn into_plain(self) -> Result<RecordRun> {
        Ok(RecordRun { rows: self.rows, bodies: self.bodies.into_plain()? })
    }
}

impl From<RecordRun> for PackedRun {
    fn from(RecordRun { rows, bodies }: RecordRun) -> Self {
        Self { rows, bodies: Packed::Plain(bodies) }
    }
}

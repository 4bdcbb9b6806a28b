//! Records and kept bytes on their way to a remote. They have been checked against their hashes, but not decoded.

use crate::model::hash::Hash;
use crate::model::id::EntryId;
use crate::model::record::{self, BodyState, Header, Record};

/// Bytes, and the zstd frame that they were stored as, if there is one. A remote that takes the frame need not
/// compress them again.
#[derive(Default)]
pub struct Packed {
    pub bytes: Vec<u8>,
    pub frame: Option<Vec<u8>>,
}

/// Records that follow each other in a log.
#[derive(Default)]
pub struct RecordRun {
    rows: Vec<RunRow>,
    /// One after the other.
    bodies: Packed,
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
        serde_json::from_str::<Header>(&self.header).ok()?.op.holder().cloned()
    }
}

impl RecordRun {
    /// Adds a record, whose `row` has the length of `body` as its size.
    pub fn push(&mut self, row: RunRow, body: &[u8]) {
        self.bodies.bytes.extend_from_slice(body);
        self.bodies.frame = None;
        self.rows.push(RunRow { size: body.len(), ..row });
    }

    pub fn push_record(&mut self, record: &Record) {
        let (header, body) = (record.header_text().text().to_owned(), record.body().text().as_bytes());
        self.push(RunRow { header, body_hash: record.body_hash(), state: record.state(), size: body.len() }, body);
    }

    /// Notes that `frame` holds exactly the bodies that were added so far.
    pub fn set_frame(&mut self, frame: Vec<u8>) {
        self.bodies.frame = Some(frame);
    }

    pub fn rows(&self) -> &[RunRow] {
        &self.rows
    }

    pub fn bodies(&self) -> &Packed {
        &self.bodies
    }

    /// Each row with its body.
    pub fn iter(&self) -> impl Iterator<Item = (&RunRow, &[u8])> {
        let mut rest = &self.bodies.bytes[..];
        self.rows.iter().map(move |row| (row, rest.split_off(..row.size).unwrap_or_default()))
    }

    /// The head of a log that had `head`, after these records.
    pub fn head_after(&self, head: Hash) -> Hash {
        self.rows.iter().fold(head, |head, row| record::chain(head, row.digest()))
    }
}

//! Stored bytes: compressed, with each long string kept once.
//!
//! An image or a big tool output turns up in an entry, in the kept source, and again in every fork.
//! Each such string is cut out of the blob that holds it, and stored once under its hash, as a *part*.

use std::ops::Range;

use rusqlite::params;
use zstd::zstd_safe;

use super::checksums::{self, Checksum};
use super::sql::damaged;
use super::{Reader, Writer, compression};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::sync::Packed;

/// Shorter runs compress better together with their neighbours than they gain from sharing.
const SHARED_RUN_BYTES: usize = 16 << 10;
/// Below this, compression saves less than a live append would pay for it.
const COMPRESSED_FROM_BYTES: usize = 2 << 10;
/// Blobs this large come in bulk, where compression is the largest cost. Their length makes up for some of the effort.
const BULK_FROM_BYTES: usize = 96 << 10;

pub type BlobId = i64;

/// Bytes made ready to store. That is the costly part, so it is done before taking the write lock.
pub struct Blob {
    hash: Option<Hash>,
    /// The checksum of all its bytes. Only a blob that is stored once has it, as the chunks of kept files are.
    pub(super) checksum: Option<Checksum>,
    size: usize,
    compressed: bool,
    data: Vec<u8>,
    /// Each run that was cut out, and its offset in what is left.
    parts: Vec<(usize, Blob)>,
}

impl Blob {
    /// A blob that is stored even if an equal one exists. Not looking for one saves a random write to an index.
    pub fn new(bytes: &[u8]) -> Self {
        // The stretches are what lies between the parts.
        let (mut stretches, mut parts) = (Vec::new(), Vec::new());
        let (mut offset, mut end_of_run) = (0, 0);
        while let Some(found) = long_run(bytes, end_of_run) {
            stretches.push(&bytes[end_of_run..found.start]);
            offset += found.start - end_of_run;
            end_of_run = found.end;
            let run = &bytes[found];
            parts.push((offset, Self { hash: Some(Hash::of(run)), ..Self::of_stretches(&[run], run.len()) }));
        }
        stretches.push(&bytes[end_of_run..]);
        Self { parts, ..Self::of_stretches(&stretches, bytes.len()) }
    }

    /// A blob that is stored once.
    pub fn shared(bytes: &[u8]) -> Self {
        // The prefix keeps the hash apart from that of a part with the same bytes, since a part may have no parts
        // itself.
        Self { hash: Some(Hash::of_parts(&[b"blob", bytes])), checksum: Some(checksums::of(bytes)), ..Self::new(bytes) }
    }

    /// Its length with its parts, before compression.
    pub fn size(&self) -> usize {
        self.size + self.parts.iter().map(|(_, part)| part.size).sum::<usize>()
    }

    /// Each stretch gets a zstd frame of its own, so that a push can put the parts' frames between them.
    fn of_stretches(stretches: &[&[u8]], size_with_parts: usize) -> Self {
        let size = stretches.iter().map(|stretch| stretch.len()).sum();
        let compress = if size_with_parts < BULK_FROM_BYTES { compression::thoroughly } else { compression::quickly };
        let mut smaller = None;
        if size >= COMPRESSED_FROM_BYTES {
            let frames = stretches.iter().map(|stretch| compress(stretch)).collect::<Option<Vec<_>>>();
            smaller = frames.map(|frames| frames.concat()).filter(|frames| frames.len() < size);
        }
        let compressed = smaller.is_some();
        let data = smaller.unwrap_or_else(|| stretches.concat());
        Self { hash: None, checksum: None, size, compressed, data, parts: Vec::new() }
    }
}

/// The next run from `start` on that is long enough to share, and that ends at a quote without a backslash before it.
fn long_run(bytes: &[u8], mut start: usize) -> Option<Range<usize>> {
    let ends_run = |&at: &usize| at == 0 || bytes[at - 1] != b'\\';
    loop {
        // Only the last quote within reach matters, so most bytes are never looked at.
        let reach = start + SHARED_RUN_BYTES;
        match memchr::memrchr_iter(b'"', bytes.get(start..reach)?).map(|at| start + at).find(ends_run) {
            Some(quote) => start = quote + 1,
            None => {
                return Some(start..memchr::memchr_iter(b'"', &bytes[reach..]).map(|at| reach + at).find(ends_run)?);
            }
        }
    }
}

/// The first of `frames`, and how many bytes it holds.
fn take_frame<'a>(frames: &mut &'a [u8]) -> Option<(&'a [u8], usize)> {
    let frame = frames.split_off(..zstd_safe::find_frame_compressed_size(frames).ok()?)?;
    Some((frame, zstd_safe::get_frame_content_size(frame).ok()??.try_into().ok()?))
}

impl Reader<'_> {
    pub(super) fn blob(&self, id: BlobId) -> Result<Vec<u8>> {
        let (rest, has_parts) = self.blob_without_parts(id)?;
        if !has_parts {
            return Ok(rest);
        }
        let (mut whole, mut copied) = (Vec::new(), 0);
        for (offset, part) in self.parts_of(id)? {
            whole.extend_from_slice(rest.get(copied..offset).ok_or_else(|| damaged("a blob is cut short"))?);
            whole.append(&mut self.blob_without_parts(part)?.0);
            copied = offset;
        }
        whole.extend_from_slice(&rest[copied..]);
        Ok(whole)
    }

    /// The blob's frames, with those of its parts in their places. None unless all are there and match their checksums.
    pub(super) fn compressed_blob(&self, id: BlobId) -> Result<Option<Packed>> {
        let Some((stored_frames, mut size)) = self.frames_of(id)? else { return Ok(None) };
        let (mut frames, mut rest, mut passed) = (Vec::new(), &stored_frames[..], 0);
        for (offset, part) in self.parts_of(id)? {
            let (Some((frame, length)), Some((part_frames, part_size))) =
                (take_frame(&mut rest), self.frames_of(part)?)
            else {
                return Ok(None);
            };
            passed += length;
            if passed != offset {
                return Ok(None);
            }
            frames.extend_from_slice(frame);
            frames.extend_from_slice(&part_frames);
            size += part_size;
        }
        frames.extend_from_slice(rest);
        Ok(Some(Packed::Compressed { frames, size }))
    }

    /// Its data without its parts, and the size of that once decompressed.
    fn frames_of(&self, id: BlobId) -> Result<Option<(Vec<u8>, usize)>> {
        let sql = "SELECT data, size, checksum(checksum, size) FROM blobs WHERE id = ? AND compressed";
        let found = self.row(sql, [id], |row| Ok(<(Vec<u8>, usize, Option<Checksum>)>::try_from(row)?))?;
        Ok(found
            .filter(|(data, _, checksum)| *checksum == Some(checksums::of(data)))
            .map(|(data, size, _)| (data, size)))
    }

    fn parts_of(&self, id: BlobId) -> Result<Vec<(usize, BlobId)>> {
        self.rows("SELECT offset, part FROM blob_parts WHERE blob = ? ORDER BY offset", [id], |row| Ok(row.try_into()?))
    }

    fn blob_without_parts(&self, id: BlobId) -> Result<(Vec<u8>, bool)> {
        let found = self.row("SELECT size, compressed, has_parts, data FROM blobs WHERE id = ?", [id], |row| {
            let data = row.get_ref(3)?.as_blob().map_err(damaged)?;
            let stored = if row.get(1)? { compression::decompress(data, row.get(0)?)? } else { data.to_vec() };
            Ok((stored, row.get(2)?))
        })?;
        found.ok_or_else(|| damaged("a blob is missing"))
    }
}

impl Writer<'_> {
    pub(super) fn put_blob(&self, blob: &Blob) -> Result<BlobId> {
        let Some(hash) = blob.hash else { return self.insert_blob(None, blob) };
        match self.value("SELECT id FROM blobs WHERE hash = ?", [hash])? {
            Some(id) if self.is_stored_as(id, blob)? => Ok(id),
            // The stored blob is damaged, or another version of zstd made it. It loses its hash, so that it stays for
            // its present users and gets no new ones.
            Some(id) => {
                self.execute("UPDATE blobs SET hash = NULL WHERE id = ?", [id])?;
                self.insert_blob(None, blob)
            }
            None => self.insert_blob(None, blob),
        }
    }

    fn is_stored_as(&self, id: BlobId, blob: &Blob) -> Result<bool> {
        let sql = "SELECT (size, compressed, has_parts, data) = (?, ?, ?, ?) FROM blobs WHERE id = ?";
        let is_same = self.value(sql, params![blob.size, blob.compressed, !blob.parts.is_empty(), blob.data, id])?;
        let parts = if blob.parts.is_empty() { Vec::new() } else { self.parts_of(id)? };
        let mut is_same = is_same == Some(true) && parts.len() == blob.parts.len();
        for ((stored_offset, part_id), (offset, part)) in parts.into_iter().zip(&blob.parts) {
            is_same = is_same && stored_offset == *offset && self.is_stored_as(part_id, part)?;
        }
        Ok(is_same)
    }

    pub(super) fn insert_blob(&self, id: Option<BlobId>, blob: &Blob) -> Result<BlobId> {
        let checksum = blob.compressed.then(|| checksums::of(&blob.data));
        self.execute(
            "INSERT INTO blobs (id, hash, size, compressed, has_parts, data, checksum)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, checksum(?7, ?3))",
            params![id, blob.hash, blob.size, blob.compressed, !blob.parts.is_empty(), blob.data, checksum],
        )?;
        let id = self.db.last_insert_rowid();
        for (offset, part) in &blob.parts {
            let part = self.put_blob(part)?;
            self.execute("INSERT INTO blob_parts (blob, offset, part) VALUES (?, ?, ?)", params![id, offset, part])?;
        }
        Ok(id)
    }

    /// Deletes those of `candidates` that nothing refers to any more.
    pub(super) fn release_blobs(&self, mut candidates: Vec<BlobId>) -> Result<()> {
        candidates.dedup();
        while let Some(id) = candidates.pop() {
            let deleted = self.execute(
                "DELETE FROM blobs WHERE id = ?1
                 AND NOT EXISTS (SELECT 1 FROM records WHERE blob = ?1)
                 AND NOT EXISTS (SELECT 1 FROM source_chunks WHERE blob = ?1)
                 AND NOT EXISTS (SELECT 1 FROM blob_parts WHERE part = ?1)",
                [id],
            )?;
            if deleted > 0 {
                candidates.extend(self.values::<BlobId>("DELETE FROM blob_parts WHERE blob = ? RETURNING part", [id])?);
            }
        }
        Ok(())
    }
}

/// Where a record's body lies.
#[derive(Debug, Clone, Copy)]
pub struct BodyPlace {
    pub blob: BlobId,
    pub offset: usize,
    pub size: usize,
}

impl BodyPlace {
    /// Reads the three columns from `first` on.
    pub fn from_row(row: &rusqlite::Row<'_>, first: usize) -> Result<Self> {
        Ok(Self { blob: row.get(first)?, offset: row.get(first + 1)?, size: row.get(first + 2)? })
    }
}

/// Reads bodies. Neighbours share a blob, so the last one is kept at hand.
#[derive(Default)]
pub struct Bodies {
    last: Option<(BlobId, Vec<u8>)>,
}

impl Bodies {
    pub fn get(&mut self, reader: &Reader<'_>, place: BodyPlace) -> Result<&str> {
        let blob = match self.last.take() {
            Some(last) if last.0 == place.blob => last,
            _ => (place.blob, reader.blob(place.blob)?),
        };
        let body = self.last.insert(blob).1.get(place.offset..).and_then(|rest| rest.get(..place.size));
        str::from_utf8(body.ok_or_else(|| damaged("a body is cut short"))?).map_err(damaged)
    }
}

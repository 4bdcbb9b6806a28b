//! The kept bytes of imported files, in chunks, so that a file that grows shares its start with its past.

use std::io::{self, Cursor, Read};

use rusqlite::params;

use super::blobs::{Blob, BlobId};
use super::{Log, Reader, Writer, sql};
use crate::model::error::Result;
use crate::model::json::Json;
use crate::model::source::{SafePath, SourceInfo};

impl Reader<'_> {
    /// The files kept for `log`, by name.
    pub fn sources(&self, log: &Log) -> Result<Vec<SourceInfo>> {
        self.rows("SELECT info FROM sources WHERE log = ? ORDER BY name", [log.key], |row| sql::json(row, 0))
    }

    pub fn open_source(&self, log: &Log, name: &SafePath) -> Result<impl Read + use<'_>> {
        Ok(self.source_chunks(log, name)?.read_with(|chunk| self.chunk(chunk)))
    }

    pub fn source_chunks(&self, log: &Log, name: &SafePath) -> Result<Chunks> {
        let sql = "SELECT blob FROM source_chunks WHERE log = ? AND name = ? ORDER BY offset";
        self.values(sql, params![log.key, name]).map(Chunks)
    }

    pub fn chunk(&self, chunk: ChunkId) -> Result<Vec<u8>> {
        self.blob(chunk.0)
    }
}

pub struct ChunkId(BlobId);

/// The chunks of one file, in order.
#[derive(Clone)]
pub struct Chunks(Vec<BlobId>);

impl Chunks {
    /// The file's bytes, with each chunk loaded once it is reached.
    pub fn read_with(self, load: impl Fn(ChunkId) -> Result<Vec<u8>>) -> impl Read {
        SourceBytes { chunks: self.0.into_iter().map(move |blob| load(ChunkId(blob))), current: Cursor::default() }
    }
}

struct SourceBytes<I> {
    chunks: I,
    current: Cursor<Vec<u8>>,
}

impl<I: Iterator<Item = Result<Vec<u8>>>> Read for SourceBytes<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64
            && let Some(chunk) = self.chunks.next()
        {
            self.current = Cursor::new(chunk.map_err(io::Error::other)?);
        }
        self.current.read(buffer)
    }
}

impl Writer<'_> {
    pub(super) fn add_chunk(&self, log: &Log, name: &SafePath, offset: u64, chunk: &Blob) -> Result<()> {
        let blob = self.put_blob(chunk)?;
        self.execute("INSERT INTO source_chunks VALUES (?, ?, ?, ?)", params![log.key, name, offset, blob])?;
        Ok(())
    }

    pub(super) fn add_source(&self, log: &Log, info: &SourceInfo) -> Result<()> {
        self.execute("INSERT INTO sources VALUES (?, ?, ?)", params![log.key, info.name, Json::of(info).text()])?;
        Ok(())
    }

    /// Moves the file `name` between logs, in place of any that `to` has under that name.
    pub fn move_source(&self, name: &SafePath, from: &Log, to: &Log) -> Result<()> {
        self.remove_source(to, name)?;
        self.execute("UPDATE sources SET log = ? WHERE log = ? AND name = ?", params![to.key, from.key, name])?;
        self.execute("UPDATE source_chunks SET log = ? WHERE log = ? AND name = ?", params![to.key, from.key, name])?;
        Ok(())
    }

    pub fn rename_source(&self, log: &Log, name: &SafePath, to: &SourceInfo) -> Result<()> {
        self.execute("UPDATE source_chunks SET name = ? WHERE log = ? AND name = ?", params![to.name, log.key, name])?;
        self.remove_source(log, name)?;
        self.add_source(log, to)
    }

    pub fn remove_source(&self, log: &Log, name: &SafePath) -> Result<()> {
        self.execute("DELETE FROM sources WHERE log = ? AND name = ?", params![log.key, name])?;
        let sql = "DELETE FROM source_chunks WHERE log = ? AND name = ? RETURNING blob";
        self.release_blobs(self.values(sql, params![log.key, name])?)
    }
}

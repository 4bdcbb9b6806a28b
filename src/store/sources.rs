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
        let sql = "SELECT blob FROM source_chunks WHERE log = ? AND name = ? ORDER BY offset";
        let chunks = self.values(sql, params![log.key, name])?.into_iter();
        Ok(SourceBytes { reader: self, chunks, current: Cursor::default() })
    }
}

struct SourceBytes<'a> {
    reader: &'a Reader<'a>,
    chunks: std::vec::IntoIter<BlobId>,
    current: Cursor<Vec<u8>>,
}

impl Read for SourceBytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64
            && let Some(chunk) = self.chunks.next()
        {
            self.current = Cursor::new(self.reader.blob(chunk).map_err(io::Error::other)?);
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
        self.execute("DELETE FROM sources WHERE log = ? AND name = ?", params![to.key, name])?;
        let replaced =
            self.values("DELETE FROM source_chunks WHERE log = ? AND name = ? RETURNING blob", params![to.key, name])?;
        self.execute("UPDATE sources SET log = ? WHERE log = ? AND name = ?", params![to.key, from.key, name])?;
        self.execute("UPDATE source_chunks SET log = ? WHERE log = ? AND name = ?", params![to.key, from.key, name])?;
        self.release_blobs(replaced)
    }
}

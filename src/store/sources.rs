//! The kept bytes of imported files, in chunks, so that a file that grows shares its start with its past.

use std::io::Read;

use rusqlite::params;

use super::blobs::Blob;
use super::{Log, Reader, Writer, checksums, sql};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::source::{SafePath, SourceInfo, read_chunks};
use crate::model::time::Time;

/// What [`decode`] reads of the row `s` of `sources`.
pub(super) const SOURCE_COLUMNS: &str = "s.info, s.checksum = checksum(0, s.name, s.info)";

pub struct KeptFile {
    pub session: SessionId,
    pub source: SourceInfo,
    pub last_used: Time,
}

impl Reader<'_> {
    /// The files kept for `log`, by name.
    pub fn sources(&self, log: &Log) -> Result<Vec<SourceInfo>> {
        let sql = format!("SELECT {SOURCE_COLUMNS} FROM sources s WHERE log = ? ORDER BY name");
        self.naming_session(log.key, || self.rows(&sql, [log.key], decode))
    }

    /// Whether `log` keeps just this version of the file.
    pub fn has_source(&self, log: &Log, file: &SourceInfo) -> Result<bool> {
        let sql = format!("SELECT {SOURCE_COLUMNS} FROM sources s WHERE log = ? AND name = ?");
        Ok(self.row(&sql, params![log.key, file.name], decode)?.as_ref() == Some(file))
    }

    /// The kept files whose path starts with `folder`, which ends with `/`. The trash is left out.
    pub fn files_below(&self, folder: &str) -> Result<Vec<KeptFile>> {
        // `0` is the character after `/`.
        self.kept_files(
            "json_extract(s.info, '$.path') >= ?1 AND json_extract(s.info, '$.path') < rtrim(?1, '/') || '0'",
            folder,
        )
    }

    /// The kept files of a session. One in the trash gives none.
    pub fn files_of(&self, session: &SessionId) -> Result<Vec<KeptFile>> {
        self.kept_files("c.id = ?", session.as_str())
    }

    fn kept_files(&self, condition: &str, param: &str) -> Result<Vec<KeptFile>> {
        let sql = format!(
            "SELECT {SOURCE_COLUMNS}, c.id, c.last_used / 1000 FROM sources s JOIN catalog c ON c.log = s.log
             WHERE {condition} AND c.shelf < 2"
        );
        self.rows(&sql, [param], |row| {
            let last_used = Time::from_millis(row.get(3)?).unwrap_or_default();
            Ok(KeptFile { session: row.get(2)?, source: decode(row)?, last_used })
        })
    }

    /// The sessions that are no subagents and whose folder `is_wanted`, each with its last use. The trash is left out.
    pub fn top_sessions_in(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<(SessionId, Time)>> {
        let sql = "SELECT id, last_used / 1000, project_path FROM catalog
                   WHERE project_path IS NOT NULL AND parent_id IS NULL AND shelf < 2";
        let found = self.rows(sql, [], |row| {
            let last_used = Time::from_millis(row.get(1)?).unwrap_or_default();
            Ok(is_wanted(sql::text(row, 2)?).then_some((row.get(0)?, last_used)))
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    /// The bytes of a kept file. [`Error::of_reading`] interprets the reader's errors.
    pub fn open_source<'a>(&'a self, log: &'a Log, file: &'a SourceInfo) -> impl Read + 'a {
        read_chunks(0, |offset| self.chunk(log, &file.name, offset)).take(file.size)
    }

    /// Whether all of a kept file can be read, and matches its hash.
    pub(super) fn is_source_whole(&self, log: &Log, file: &SourceInfo) -> bool {
        Hash::of_reader(self.open_source(log, file)).is_ok_and(|hash| hash == file.hash)
    }

    /// The bytes of a kept file from `offset` to the end of the chunk that holds it.
    pub fn chunk(&self, log: &Log, name: &SafePath, offset: u64) -> Result<Vec<u8>> {
        let sql = "SELECT ?3 - offset, blob, checksum(checksum, offset) FROM source_chunks
                   WHERE log = ?1 AND name = ?2 AND offset <= ?3 ORDER BY offset DESC LIMIT 1";
        self.naming_session(log.key, || {
            let found = self.row(sql, params![log.key, name, offset], |row| {
                let mut chunk = self.blob(row.get(1)?)?;
                checksums::check(row.get(2)?, &chunk, "a kept file")?;
                chunk.drain(..chunk.len().min(row.get(0)?));
                Ok(chunk)
            })?;
            match found.filter(|chunk| !chunk.is_empty()) {
                Some(chunk) => Ok(chunk),
                // The caller may have an earlier transaction's description of the file.
                None if self.sources(log)?.iter().any(|file| file.name == *name && file.size > offset) => {
                    Err(self.lacks(log.key, "a part of a kept file"))
                }
                None => Err(super::paged_reads::replaced()),
            }
        })
    }
}

impl Writer<'_> {
    pub(super) fn add_chunk(&self, log: &Log, name: &SafePath, offset: u64, chunk: &Blob) -> Result<()> {
        let blob = self.put_blob(chunk)?;
        let sql = "INSERT INTO source_chunks VALUES (?1, ?2, ?3, ?4, checksum(?5, ?3))";
        self.execute(sql, params![log.key, name, offset, blob, chunk.checksum])?;
        Ok(())
    }

    pub fn describe_source(&self, log: &Log, info: &SourceInfo) -> Result<()> {
        self.execute(
            "INSERT OR REPLACE INTO sources VALUES (?1, ?2, ?3, checksum(0, ?2, ?3))",
            params![log.key, info.name, Json::of(info).text()],
        )
        .map(drop)
    }

    /// Moves all files between logs. Where `to` has one of the same name, the chunks before the first new one stay.
    pub(super) fn move_sources(&self, from: &Log, to: &Log) -> Result<()> {
        for SourceInfo { name, .. } in self.sources(from)? {
            let values = params![from.key, to.key, name];
            let sql = "DELETE FROM source_chunks WHERE log = ?2 AND name = ?3
                AND offset >= (SELECT coalesce(min(offset), 0) FROM source_chunks WHERE log = ?1 AND name = ?3) RETURNING blob";
            let replaced = self.values(sql, values)?;
            self.execute("UPDATE OR REPLACE sources SET log = ?2 WHERE log = ?1 AND name = ?3", values)?;
            self.execute("UPDATE source_chunks SET log = ?2 WHERE log = ?1 AND name = ?3", values)?;
            self.release_blobs(replaced)?;
        }
        Ok(())
    }

    /// Keeps the present version of a file under another name, before a new one takes its place.
    pub fn set_source_aside(&self, log: &Log, file: &SourceInfo) -> Result<()> {
        let aside = file.set_aside();
        self.remove_source(log, &aside.name)?;
        self.execute(
            "UPDATE source_chunks SET name = ? WHERE log = ? AND name = ?",
            params![aside.name, log.key, file.name],
        )?;
        self.remove_source(log, &file.name)?;
        self.describe_source(log, &aside)
    }

    pub fn remove_source(&self, log: &Log, name: &SafePath) -> Result<()> {
        self.execute("DELETE FROM sources WHERE log = ? AND name = ?", params![log.key, name])?;
        let sql = "DELETE FROM source_chunks WHERE log = ? AND name = ? RETURNING blob";
        self.release_blobs(self.values(sql, params![log.key, name])?)
    }
}

pub(super) fn decode(row: &rusqlite::Row<'_>) -> Result<SourceInfo> {
    checksums::require(row.get(1)?, "a kept file's description")?;
    sql::json(row, 0)
}

//! Kept files that callers add to: finding them by path, growing them, and the batches that they have had.

use rusqlite::params;

use super::blobs::Blob;
use super::{Log, Reader, Writer, sql};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::source::SourceInfo;
use crate::model::time::Time;

pub struct KeptFile {
    pub session: SessionId,
    pub source: SourceInfo,
    pub last_used: Time,
}

impl Reader<'_> {
    /// The files below `folder`, which ends with a slash, from the path `first` on. The trash is left out.
    pub fn files_below(&self, folder: &str, first: &str) -> Result<Vec<KeptFile>> {
        // `0` is the character after `/`.
        let sql = "SELECT c.id, s.info, c.last_used / 1000 FROM sources s CROSS JOIN catalog c ON c.log = s.log
                   WHERE json_extract(s.info, '$.path') >= max(?1, ?2)
                   AND json_extract(s.info, '$.path') < rtrim(?1, '/') || '0' AND c.shelf < 2
                   ORDER BY json_extract(s.info, '$.path')";
        self.rows(sql, [folder, first], |row| {
            let last_used = Time::from_millis(row.get(2)?).unwrap_or_default();
            Ok(KeptFile { session: row.get(0)?, source: sql::json(row, 1)?, last_used })
        })
    }

    /// The digest of the lines that `session` was given as `batch`.
    pub fn batch(&self, session: &SessionId, batch: &str) -> Result<Option<Hash>> {
        self.value("SELECT digest FROM batches WHERE session_id = ? AND id = ?", params![session, batch])
    }
}

impl Writer<'_> {
    pub fn add_batch(&self, session: &SessionId, batch: &str, digest: Hash) -> Result<()> {
        self.execute("INSERT INTO batches VALUES (?, ?, ?)", params![session, batch, digest]).map(drop)
    }

    /// Adds `tail` to a file, or starts one with it. `grown` describes the result. Earlier chunks stay as they are.
    pub fn grow_source(&self, log: &Log, grown: &SourceInfo, tail: &[u8]) -> Result<()> {
        if !tail.is_empty() {
            self.add_chunk(log, &grown.name, grown.size - tail.len() as u64, &Blob::new(tail))?;
        }
        let values = params![log.key, grown.name, Json::of(grown).text().to_owned()];
        self.execute("INSERT OR REPLACE INTO sources VALUES (?, ?, ?)", values).map(drop)
    }
}

//! Removing logs that no session names: abandoned staging, and logs that were replaced.

use std::fs::File;

use rusqlite::params;

use super::{Log, Store, Writer, files, open};
use crate::model::error::{Error, Result};

/// Rows per transaction, few enough that other writers hardly notice.
const ROWS_AT_ONCE: usize = 2_000;
/// A chunk frees far more pages than a record does.
const CHUNKS_AT_ONCE: usize = 50;

impl Store {
    /// Tells other processes, for as long as the file is open, that staged logs may be in use.
    pub(super) fn hold_staging_lock(&self) -> Result<File> {
        let lock = self.staging_lock()?;
        lock.lock_shared().map_err(Error::storage)?;
        Ok(lock)
    }

    /// Removes all staged logs, unless a process is staging. Its lock ends when it dies, so no timeout is needed.
    pub fn reclaim(&self) -> Result<()> {
        let staged = || self.read(|reader| reader.values::<i64>("SELECT key FROM logs WHERE staged", []));
        if staged()?.is_empty() {
            return Ok(());
        }
        let lock = self.staging_lock()?;
        let abandoned = if lock.try_lock().is_ok() { staged()? } else { Vec::new() };
        drop(lock);
        for key in abandoned {
            self.discard_by_key(key)?;
        }
        Ok(())
    }

    /// Removes a staged log, in short transactions.
    pub fn discard(&self, log: &Log) -> Result<()> {
        self.discard_by_key(log.key)
    }

    fn discard_by_key(&self, log: i64) -> Result<()> {
        while !self.write(|writer| writer.discard_some(log))? {
            open::let_others_write();
        }
        Ok(())
    }

    fn staging_lock(&self) -> Result<File> {
        // `lock_file` resolves symbolic links, so that all processes lock the same file.
        files::lock_file(&self.path, "-staging").map_err(Error::storage)
    }
}

impl Writer<'_> {
    /// Removes a staged log that holds little or nothing.
    pub fn discard_small(&self, log: Log) -> Result<()> {
        while !self.discard_some(log.key)? {}
        Ok(())
    }

    /// Removes a part of a staged log, and returns whether that was the last.
    fn discard_some(&self, log: i64) -> Result<bool> {
        if self.value::<bool>("SELECT staged FROM logs WHERE key = ?", [log])? != Some(true) {
            return Ok(true);
        }
        self.end_share(log)?;
        let mut blobs = self.values(
            "DELETE FROM records WHERE log = ?1
             AND seq IN (SELECT seq FROM records WHERE log = ?1 ORDER BY seq LIMIT ?2) RETURNING blob",
            params![log, ROWS_AT_ONCE],
        )?;
        blobs.extend(self.values::<i64>(
            "DELETE FROM source_chunks WHERE log = ?1
             AND (name, offset) IN (SELECT name, offset FROM source_chunks WHERE log = ?1 LIMIT ?2) RETURNING blob",
            params![log, CHUNKS_AT_ONCE],
        )?);
        let entries = self.values(
            "DELETE FROM entries WHERE key IN (SELECT key FROM entries WHERE log = ? LIMIT ?) RETURNING key",
            params![log, ROWS_AT_ONCE],
        )?;
        let emptied = blobs.len() < CHUNKS_AT_ONCE && entries.len() < ROWS_AT_ONCE;
        for entry in entries {
            self.unindex(entry)?;
        }
        self.release_blobs(blobs)?;
        if emptied {
            for table in ["bookmarks", "charges", "sources"] {
                self.execute(&format!("DELETE FROM {table} WHERE log = ?"), [log])?;
            }
            self.execute("DELETE FROM logs WHERE key = ?", [log])?;
        }
        Ok(emptied)
    }
}

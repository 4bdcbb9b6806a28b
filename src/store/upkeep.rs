//! The database as a file: checking it, copying it, and giving space back.

use std::path::Path;

use super::{Reader, Store};
use crate::model::error::{Error, Result};

/// Pages freed in one transaction.
const PAGES_AT_ONCE: u32 = 2_000;

/// Where the bytes of the database are.
pub struct Pages {
    pub free: u64,
    pub index: u64,
    pub sources: u64,
    pub entries: u64,
}

impl Store {
    /// Shrinks the file by its free pages, in short transactions.
    pub fn shrink(&self) -> Result<()> {
        // Each step of the statement frees one page, and reports it as a row.
        let free_some =
            || self.write(|writer| writer.rows(&format!("PRAGMA incremental_vacuum({PAGES_AT_ONCE})"), [], |_| Ok(())));
        while !free_some()?.is_empty() {
            super::open::let_others_write();
        }
        self.empty_wal().map(drop)
    }

    /// Copies what it can of the write-ahead log into the database, so that the next small write need not.
    pub fn settle(&self) -> Result<()> {
        Ok(self.db.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?)
    }

    /// Returns whether it could. It does not wait for long readers, since writers would have to wait too.
    pub(super) fn empty_wal(&self) -> Result<bool> {
        let impatient = Self::open(&self.path)?.db;
        impatient.busy_timeout(std::time::Duration::from_millis(200))?;
        Ok(!impatient.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))?)
    }

    /// Writes a compact copy as of one moment into the empty file `path`. Others go on writing.
    pub fn copy_into(&self, path: &Path) -> Result<()> {
        let path = path.to_str().ok_or_else(|| Error::export("the path is not UTF-8"))?;
        self.db
            .execute("VACUUM INTO ?", [path])
            .map(drop)
            .map_err(|error| Error::export(format!("cannot write the backup: {error}")))
    }
}

impl Reader<'_> {
    /// What SQLite finds wrong with the file's structure, the search index's included.
    pub fn integrity_problems(&self) -> Result<Vec<String>> {
        let mut problems = self.values::<String>("PRAGMA integrity_check", [])?;
        problems.retain(|problem| problem != "ok");
        Ok(problems)
    }

    /// The size of the file once the WAL has been folded into it.
    pub fn size(&self) -> Result<u64> {
        Ok(self.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", [])?.unwrap_or(0))
    }

    pub fn pages(&self) -> Result<Pages> {
        let number = |sql: &str| self.value::<u64>(sql, []).map(Option::unwrap_or_default);
        let blobs_of = |table: &str| {
            number(&format!(
                "SELECT coalesce(sum(length(data)), 0) FROM blobs WHERE id IN (SELECT blob FROM {table}
                 UNION SELECT part FROM blob_parts WHERE blob IN (SELECT blob FROM {table}))"
            ))
        };
        let page = number("PRAGMA page_size")?;
        Ok(Pages {
            free: page * number("PRAGMA freelist_count")?,
            index: number("SELECT coalesce(sum(length(block)), 0) FROM search_index_data")?,
            sources: blobs_of("source_chunks")?,
            entries: blobs_of("records")?,
        })
    }
}

//! The database as a file: checking it, copying it, and giving space back.

use std::path::Path;

use super::{Reader, Store};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;

/// Pages freed in one transaction.
const PAGES_AT_ONCE: u32 = 2_000;

/// Where the bytes of the database are.
pub struct SpaceUsed {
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
    pub fn checkpoint_wal(&self) -> Result<()> {
        Ok(self.db.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?)
    }

    /// Empties the WAL, and returns whether it could. It does not wait for long readers, since writers would have to
    /// wait too.
    pub(super) fn empty_wal(&self) -> Result<bool> {
        let impatient = Self::open(&self.path)?.db;
        impatient.busy_timeout(std::time::Duration::from_millis(200))?;
        Ok(!impatient.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))?)
    }

    /// Writes a compact copy as of one moment into the empty file `path`, and reads all of it back. Others go on writing.
    pub fn verified_copy_into(&self, path: &Path, check_cancelled: &dyn Fn() -> Result<()>) -> Result<()> {
        let name = path.to_str().ok_or_else(|| Error::export("the path is not UTF-8"))?;
        self.db.execute("VACUUM INTO ?", [name]).map_err(|error| match Error::from(error) {
            error if error.is_damage() => error,
            error => Error::export(format!("cannot write the backup: {error}")),
        })?;
        Self::open_foreign(path)?.read(|copy| copy.check_all_underived_data(check_cancelled))
    }
}

impl Reader<'_> {
    /// What SQLite finds wrong with the file's structure.
    pub fn integrity_problems(&self) -> Result<Vec<String>> {
        let mut problems = self.values::<String>("PRAGMA integrity_check", [])?;
        problems.retain(|problem| problem != "ok");
        if let Err(error) = self.tombstones().and(self.erased_secrets_if_any()) {
            problems.push(error.message);
        }
        Ok(problems)
    }

    pub fn check_structure(&self) -> Result<()> {
        match self.integrity_problems()?.first() {
            Some(problem) => Err(Error::damaged(problem.replace('\n', " "))),
            None => Ok(()),
        }
    }

    pub fn check_all_underived_data(&self, check_cancelled: &dyn Fn() -> Result<()>) -> Result<()> {
        self.check_structure()?;
        for id in self.every_id()? {
            check_cancelled()?;
            self.check_underived_data(&id)?;
        }
        Ok(())
    }

    /// Checks all of a session that cannot be derived: its records, attributes and kept files.
    pub fn check_underived_data(&self, id: &SessionId) -> Result<()> {
        let log = self.listed_session(id)?.log;
        self.each_record(&log, log.all(), |_| Ok(()))?;
        self.attributes(id)?;
        if self.sources(&log)?.iter().all(|file| self.is_source_whole(&log, file)) {
            Ok(())
        } else {
            Err(Error::damaged("a kept file does not match its hash").in_session(id))
        }
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.value::<bool>("SELECT 1 FROM catalog LIMIT 1", [])?.is_none())
    }

    /// Whether there is no session `id`, though none was purged.
    pub fn is_missing_without_purge(&self, id: &SessionId) -> Result<bool> {
        Ok(self.shelf(id)?.is_none() && self.purge_count(id)? == 0)
    }

    /// About the size of a compact copy.
    pub fn used_size(&self) -> Result<u64> {
        let sql = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        Ok(self.value(sql, [])?.unwrap_or(0))
    }

    /// The size of the file once the WAL has been folded into it.
    pub fn size(&self) -> Result<u64> {
        Ok(self.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", [])?.unwrap_or(0))
    }

    pub fn pages(&self) -> Result<SpaceUsed> {
        let number = |sql: &str| self.value::<u64>(sql, []).map(Option::unwrap_or_default);
        let blobs_of = |table: &str| {
            number(&format!(
                "SELECT coalesce(sum(length(data)), 0) FROM blobs WHERE id IN (SELECT blob FROM {table}
                 UNION SELECT part FROM blob_parts WHERE blob IN (SELECT blob FROM {table}))"
            ))
        };
        let page = number("PRAGMA page_size")?;
        Ok(SpaceUsed {
            free: page * number("PRAGMA freelist_count")?,
            index: number("SELECT coalesce(sum(size), 0) FROM segments")?,
            sources: blobs_of("source_chunks")?,
            entries: blobs_of("records")?,
        })
    }
}

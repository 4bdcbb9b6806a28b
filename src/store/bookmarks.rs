//! Where the readers of kept files stopped. A bookmark only saves time, so it may be dropped whenever in doubt.

use std::sync::Arc;

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::records::Log;
use super::{Reader, Writer};
use crate::model::error::Result;
use crate::model::json::Json;

/// The page that holds the bookmark itself.
const HEAD: i64 = -1;

impl Reader<'_> {
    pub fn bookmark<T: DeserializeOwned>(&self, log: &Log, name: &str) -> Result<Option<T>> {
        Ok(self.bookmark_page(log, name, HEAD)?.and_then(|head| serde_json::from_slice(&head).ok()))
    }

    pub fn bookmark_page(&self, log: &Log, name: &str, page: i64) -> Result<Option<Vec<u8>>> {
        self.value("SELECT data FROM bookmarks WHERE log = ? AND name = ? AND page = ?", params![log.key, name, page])
    }
}

impl Writer<'_> {
    /// Pages that are not among `changed` stay as they are.
    pub fn save_bookmark(
        &self,
        log: &Log,
        name: &str,
        head: &impl Serialize,
        changed: &[(u64, Arc<[u8]>)],
    ) -> Result<()> {
        let sql = "INSERT INTO bookmarks VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET data = ?4";
        let head = Json::of(head);
        self.execute(sql, params![log.key, name, HEAD, head.text().as_bytes()])?;
        for (page, data) in changed {
            self.execute(sql, params![log.key, name, page, &data[..]])?;
        }
        Ok(())
    }

    pub fn drop_bookmarks(&self, log: &Log) -> Result<()> {
        self.execute("DELETE FROM bookmarks WHERE log = ?", [log.key]).map(drop)
    }
}

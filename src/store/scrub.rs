//! Removes from the database's files what has been removed from its tables. Every erasure and purge ends here.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::blobs::{Blob, BlobId};
use super::{Backups, Reader, Store, Writer};
use crate::model::error::{Error, Result};

const PAUSE: Duration = Duration::from_millis(300);

impl Store {
    /// Afterwards neither the file, its WAL nor an automatic backup holds a byte of what was deleted.
    ///
    /// Another process's long read or import keeps old bytes in use. It fails if that outlasts `patience`.
    pub fn scrub(&self, patience: Duration) -> Result<()> {
        let staged = || self.read(|reader| reader.values::<i64>("SELECT key FROM logs WHERE staged", []));
        let from_before = staged()?;
        let has_reclaimed = keep_trying(patience, || {
            self.reclaim()?;
            Ok(!staged()?.iter().any(|log| from_before.contains(log)))
        })?;
        for blob in self.read(|reader| reader.blobs_with_unused_bytes())? {
            self.write(|writer| writer.blank_unused_bytes(blob))?;
        }
        self.compact_index()?;
        // `secure_delete` would not do: rebalancing a page can leave old cells in its unused part.
        self.db.execute_batch("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY;")?;
        // This also ends a backup that is under way, whose read would keep the WAL in use.
        let renewed = Backups::of(&self.path).renew(self);
        if keep_trying(patience, || self.empty_wal())? && has_reclaimed {
            renewed
        } else {
            Err(Error::storage("another process's long read or import keeps old pages of the database in use"))
        }
    }
}

fn keep_trying(patience: Duration, attempt: impl Fn() -> Result<bool>) -> Result<bool> {
    let start = Instant::now();
    while !attempt()? {
        if start.elapsed() >= patience {
            return Ok(false);
        }
        std::thread::sleep(PAUSE);
    }
    Ok(true)
}

impl Reader<'_> {
    /// Bodies that were written together share a blob, which stays for as long as any log uses one of them.
    fn blobs_with_unused_bytes(&self) -> Result<Vec<BlobId>> {
        self.values(
            "SELECT used.blob FROM (SELECT blob, sum(size) AS size FROM (SELECT DISTINCT blob, offset, size FROM records)
                                    GROUP BY blob) used
             CROSS JOIN blobs b ON b.id = used.blob
             WHERE used.size < b.size + (SELECT total(part.size) FROM blob_parts p
                                         CROSS JOIN blobs part ON part.id = p.part WHERE p.blob = b.id)",
            [],
        )
    }
}

impl Writer<'_> {
    /// Overwrites the bodies in `blob` that no record points at, and leaves the others where they are.
    pub(super) fn blank_unused_bytes(&self, blob: BlobId) -> Result<()> {
        let sql = "SELECT DISTINCT offset, offset + size FROM records WHERE blob = ?";
        let used: Vec<Range<usize>> = self.rows(sql, [blob], |row| Ok(row.get(0)?..row.get(1)?))?;
        if used.is_empty() {
            return self.release_blobs(vec![blob]);
        }
        // A damaged blob must not keep the rest of the file from being scrubbed.
        let Ok(bytes) = self.blob(blob) else { return Ok(()) };
        let mut blanked = vec![b' '; bytes.len()];
        for range in used.into_iter().filter(|range| range.start <= range.end && range.end <= bytes.len()) {
            blanked[range.clone()].copy_from_slice(&bytes[range]);
        }
        if blanked == bytes {
            return Ok(());
        }
        let parts = self.values::<BlobId>("DELETE FROM blob_parts WHERE blob = ? RETURNING part", [blob])?;
        self.execute("DELETE FROM blobs WHERE id = ?", [blob])?;
        self.insert_blob(Some(blob), &Blob::new(&blanked))?;
        self.release_blobs(parts)
    }
}

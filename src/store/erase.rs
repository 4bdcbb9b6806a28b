//! Erasing bodies from every log that has them, and the tombstones that keep them from coming back.

use std::collections::BTreeSet;

use rusqlite::params;

use super::blobs::{Blob, Bodies, BodyPlace};
use super::records::LOG_COLUMNS;
use super::{Log, Reader, Writer};
use crate::model::erasure::{Tombstones, Traces};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::source::SafePath;

impl Reader<'_> {
    pub fn tombstones(&self) -> Result<Tombstones> {
        self.erased_bodies().map(Tombstones::from_iter)
    }

    pub fn erased_bodies(&self) -> Result<Vec<(EntryId, Hash)>> {
        self.rows("SELECT entry_id, body_hash FROM tombstones", [], |row| Ok(row.try_into()?))
    }

    /// A number that grows with each erasure of an entry that concerns the session.
    pub fn erasure_count(&self, session: &SessionId, log: &Log) -> Result<u64> {
        let sql = "SELECT count(*) FROM records WHERE log = ?1 AND seq <= ?2 AND is_erased";
        Ok(self.count_in_spans(log.key, sql, &[])? + u64::from(self.profile(session)?.sources_dropped))
    }

    /// Whether an entry has been erased, or a secret in one masked.
    pub fn has_changed_bodies(&self, log: &Log) -> Result<bool> {
        let sql = "SELECT 1 FROM records
                   WHERE log = ?1 AND seq <= ?2 AND is_conversation AND (is_erased OR masked_hash IS NOT NULL)";
        self.exists_in_spans(log.key, sql, &[])
    }

    /// The bodies by which to find the copies of `entry`.
    ///
    /// A fork may have finished the same partial entry with other words, which must not be erased. The two then have the
    /// same placeholder as their first body, so that one is left out.
    pub fn bodies_to_erase(&self, log: &Log, entry: &EntryId) -> Result<Vec<Hash>> {
        let entry_bodies = self.bodies_of(log, entry)?;
        let hashes: Vec<_> = entry_bodies.iter().map(|(_, hash)| *hash).collect();
        if self.was_partial(log, &entry_bodies)? {
            for (other, _) in self.logs_with(entry)? {
                if let [(_, placeholder), (_, finished), ..] = self.bodies_of(&other, entry)?[..]
                    && placeholder == hashes[0]
                    && finished != hashes[1]
                {
                    return Ok(hashes[1..].to_vec());
                }
            }
        }
        Ok(hashes)
    }

    /// Whether the first of an entry's `bodies` is a placeholder, and the second has finished it.
    fn was_partial(&self, log: &Log, bodies: &[(u64, Hash)]) -> Result<bool> {
        let Some((second, _)) = bodies.get(1) else { return Ok(false) };
        let sql = "SELECT 1 FROM records WHERE log = ?1 AND seq = ?3 AND ?3 <= ?2 AND header ->> 'finishes'";
        self.exists_in_spans(log.key, sql, &[second])
    }

    /// The logs that have an entry with this id, each with its session unless it is staged.
    fn logs_with(&self, entry: &EntryId) -> Result<Vec<(Log, Option<SessionId>)>> {
        let sql = "SELECT e.log, e.seq FROM logs l CROSS JOIN entries e ON e.log = l.key AND e.id = ?";
        let sharing = self.rows(sql, [entry], |row| self.logs_sharing(row.get(0)?, row.get(1)?))?.concat();
        let sql = format!(
            "SELECT {LOG_COLUMNS}, c.id FROM logs l LEFT JOIN catalog c ON c.log = l.key
             WHERE l.key IN (SELECT value FROM json_each(?)) ORDER BY c.id"
        );
        self.rows(&sql, [Json::of(&sharing).text()], |row| Ok((Log::from_row(row, 0)?, row.get(3)?)))
    }

    /// The records that hold a body of `entry`, with that body's hash.
    pub fn bodies_of(&self, log: &Log, entry: &EntryId) -> Result<Vec<(u64, Hash)>> {
        let sql = "SELECT r.seq, r.body_hash FROM entries e
                   CROSS JOIN records r ON r.log = e.log AND r.seq BETWEEN e.seq AND e.body_seq
                   WHERE e.log = ?1 AND e.seq <= ?2 AND e.id = ?3
                       AND r.header ->> 'id' = ?3 AND r.header ->> 'op' IN ('entry', 'revise')";
        self.rows_in_spans(log.key, sql, &[entry], |row| Ok(row.try_into()?))
    }

    /// The entries whose bodies, past ones included, hold any of `traces`. It reads every body.
    pub fn entries_with(&self, traces: &Traces) -> Result<BTreeSet<(SessionId, EntryId)>> {
        let sql = "SELECT r.log, r.header ->> 'id', r.blob, r.offset, r.size, r.seq FROM records r INDEXED BY records_by_blob
                   CROSS JOIN catalog c ON c.log = r.log WHERE r.is_conversation AND r.header ->> 'id' IS NOT NULL ORDER BY r.blob";
        let (mut bodies, mut found) = (Bodies::default(), BTreeSet::new());
        self.rows(sql, [], |row| {
            if traces.are_in(bodies.get(self, BodyPlace::from_row(row, 2)?)?.as_bytes()) {
                for log in self.logs_sharing(row.get(0)?, row.get(5)?)? {
                    if let Some(session) = self.session_with(log) {
                        found.insert((session, row.get(1)?));
                    }
                }
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// The attributes of which any version holds any of `traces`.
    pub fn attributes_with(&self, traces: &Traces) -> Result<BTreeSet<(SessionId, String)>> {
        let mut found = BTreeSet::new();
        self.rows("SELECT session_id, key, value FROM attributes", [], |row| {
            let (session, key) = (row.get(0)?, row.get(1)?);
            if traces.are_in(super::sql::text(row, 2)?.as_bytes()) {
                found.insert((session, key));
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// The kept files that hold any of `traces`.
    pub fn sources_with(&self, traces: &Traces) -> Result<BTreeSet<(SessionId, SafePath)>> {
        let sql = "SELECT c.id, s.name, s.blob FROM source_chunks s CROSS JOIN catalog c ON c.log = s.log ORDER BY s.log, s.name, s.offset";
        let (mut found, mut bytes) = (BTreeSet::new(), Vec::new());
        self.rows(sql, [], |row| {
            // A trace may lie across two chunks.
            bytes.drain(..bytes.len().saturating_sub(traces.longest().saturating_sub(1)));
            bytes.append(&mut self.blob(row.get(2)?)?);
            if traces.are_in(&bytes) {
                found.insert((row.get(0)?, row.get(1)?));
            }
            Ok(())
        })?;
        Ok(found)
    }
}

impl Writer<'_> {
    /// Erases `entry` in every log where it has had one of `bodies`. Returns those logs' sessions.
    ///
    /// Their sources and derived state still quote the entry, so the caller has to renew those.
    pub fn erase(&self, entry: &EntryId, bodies: &[Hash]) -> Result<Vec<SessionId>> {
        let holders = self.logs_with(entry)?;
        let (mut sessions, mut places) = (Vec::new(), Vec::new());
        for body in bodies {
            self.execute("INSERT OR IGNORE INTO tombstones VALUES (?, ?)", params![entry, body])?;
        }
        for (log, session) in holders {
            let mut entry_bodies = self.bodies_of(&log, entry)?;
            if !entry_bodies.iter().any(|(_, hash)| bodies.contains(hash)) {
                continue;
            }
            // A finished entry's placeholder holds none of its content, so it stays unless `bodies` names it.
            if self.was_partial(&log, &entry_bodies)? && !bodies.contains(&entry_bodies[0].1) {
                entry_bodies.remove(0);
            }
            for (seq, hash) in entry_bodies {
                self.execute("INSERT OR IGNORE INTO tombstones VALUES (?, ?)", params![entry, hash])?;
                places.extend(self.replace_body(&log, seq)?);
            }
            match session {
                Some(session) => sessions.push(session),
                None => {
                    self.drop_sources(&log)?;
                }
            }
        }
        // Forks share a body's bytes, so those are overwritten only after every log has been changed.
        for place in places {
            self.blank_unused_bytes(place.blob)?;
        }
        Ok(sessions)
    }

    /// Points a record at its stand-in, and returns where its body was.
    fn replace_body(&self, log: &Log, seq: u64) -> Result<Option<BodyPlace>> {
        let mut found = None;
        self.each_record(log, seq..=seq, |stored| {
            found = Some(stored).filter(|stored| !stored.record.is_erased());
            Ok(())
        })?;
        let Some(stored) = found else { return Ok(None) };
        // An agent's file in which the secret was masked too would bring back the masked body.
        if let Some((entry, masked)) = stored.record.entry_id().zip(stored.record.masked_hash()) {
            self.execute("INSERT OR IGNORE INTO tombstones VALUES (?, ?)", params![entry, masked])?;
        }
        let erased = stored.record.erased();
        self.point_at(self.put_blob(&Blob::new(erased.body().text().as_bytes()))?, (log, seq), &erased)?;
        Ok(Some(stored.place))
    }

    /// Removes the files that are kept for `log`, and returns whether it had any.
    pub fn drop_sources(&self, log: &Log) -> Result<bool> {
        // A bookmark may hold some of the text that its reader has read.
        self.drop_bookmarks(log)?;
        let dropped = self.execute("DELETE FROM sources WHERE log = ?", [log.key])?;
        self.release_blobs(self.values("DELETE FROM source_chunks WHERE log = ? RETURNING blob", [log.key])?)?;
        Ok(dropped > 0)
    }
}

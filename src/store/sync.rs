//! What a sync needs to know and to remember, beyond what an import does.

use std::fs::File;

use rusqlite::params;

use super::sql::first_column;
use super::{Log, Reader, Store, StoredSession, Writer, files};
use crate::model::attribute::Attribute;
use crate::model::change::ChangeKind;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::link::Link;
use crate::model::sync::{Commit, Manifest, Outline, Purge, ReplicaState};
use crate::model::time::Time;

/// How far a push or a pull has got: as of this local change and this remote commit, nothing was left to send.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SyncPosition {
    pub change: i64,
    pub commit: Commit,
}

impl Store {
    /// Takes the lock for syncing in the background, unless another process has it. Closing the file releases it.
    pub fn try_sync_lock(&self) -> Result<Option<File>> {
        let lock = files::lock_file(&self.path, "-sync").map_err(Error::storage)?;
        Ok(lock.try_lock().is_ok().then_some(lock))
    }
}

impl Reader<'_> {
    pub fn manifest(&self, StoredSession { id, log, .. }: &StoredSession) -> Result<Manifest> {
        let (records, head) = (log.state.records, log.state.head);
        let mut manifest = Manifest { records, head, attributes: self.attributes(id)?, sources: self.sources(log)? };
        // An erasure drops the sources. Those that `source/append` has added since are not synced.
        if manifest.has_dropped_sources() {
            manifest.sources.clear();
        }
        Ok(manifest)
    }

    pub fn replica_state(&self, id: &SessionId) -> Result<ReplicaState> {
        let absent = ReplicaState { purges: self.purge_count(id)?, ..ReplicaState::default() };
        let Some(session) = self.find(id)? else { return Ok(absent) };
        let (parent, project) = self.place(id)?.unwrap_or_default();
        let digest = Some(self.manifest(&session)?.digest());
        Ok(ReplicaState { digest, parent, project, records: session.log.state.records, ..absent })
    }

    /// The session at the top of the tree that `id` is in, and its project. For an unknown session, that is `id`
    /// itself.
    pub fn root_of(&self, id: &SessionId) -> Result<(SessionId, Option<String>)> {
        let sql = "WITH RECURSIVE up (id, above, project) AS (
                       SELECT id, listed_under, project_key FROM catalog WHERE id = ?
                       UNION SELECT c.id, c.listed_under, c.project_key FROM up CROSS JOIN catalog c ON c.id = up.above)
                   SELECT id, project FROM up WHERE above IS NULL";
        Ok(self.row(sql, [id], |row| Ok(row.try_into()?))?.unwrap_or_else(|| (id.clone(), None)))
    }

    fn place(&self, id: &SessionId) -> Result<Option<(Option<SessionId>, Option<String>)>> {
        self.row("SELECT parent_id, project_key FROM catalog WHERE id = ?", [id], |row| Ok(row.try_into()?))
    }

    /// The sessions that have changed after the change `seq`, or else all. Purged ones are among them.
    pub fn changed_since(&self, seq: Option<i64>) -> Result<Vec<SessionId>> {
        match seq {
            Some(seq) if self.has_changes_since(seq)? => {
                self.values("SELECT DISTINCT session_id FROM changes WHERE seq > ?", [seq])
            }
            _ => self.values("SELECT id FROM catalog UNION SELECT session_id FROM purges", []),
        }
    }

    /// The head that `log` had after its record `seq`.
    pub fn head_at(&self, log: &Log, seq: u64) -> Result<Hash> {
        let sql = "SELECT hash FROM records WHERE log = ?1 AND seq = ?3 AND ?3 <= ?2";
        self.row_in_spans(log.key, sql, &[&seq], first_column)?.ok_or_else(|| self.lacks(log.key, "a record"))
    }

    /// The last entry that the first `records` of `log` add.
    pub fn last_entry_by(&self, log: &Log, records: u64) -> Result<Option<EntryId>> {
        let sql = "SELECT id FROM entries WHERE log = ?1 AND seq <= min(?2, ?3) ORDER BY seq DESC LIMIT 1";
        self.row_in_spans(log.key, sql, &[&records], first_column)
    }

    pub fn has_erased_after(&self, log: &Log, seq: u64) -> Result<bool> {
        let sql = "SELECT 1 FROM records WHERE log = ?1 AND seq <= ?2 AND seq > ?3 AND is_erased";
        self.exists_in_spans(log.key, sql, &[&seq])
    }

    /// The session in which this machine's turns of `id` go on: itself, unless a pull has moved them to a fork.
    pub fn local_continuation(&self, id: SessionId) -> Result<SessionId> {
        let sql = "SELECT fork_id FROM own_forks JOIN catalog ON id = fork_id WHERE session_id = ?";
        match self.value(sql, [&id])? {
            Some(fork) => self.local_continuation(fork),
            None => Ok(id),
        }
    }

    pub fn was_used_since(&self, id: &SessionId, time: &Time) -> Result<bool> {
        let sql = "SELECT last_used >= ? * 1000 FROM catalog WHERE id = ?";
        Ok(self.value(sql, params![time.millis(), id])?.unwrap_or(false))
    }

    pub fn purge_count(&self, id: &SessionId) -> Result<u32> {
        Ok(self.value("SELECT count FROM purges WHERE session_id = ?", [id])?.unwrap_or(0))
    }

    pub fn last_purge(&self, id: &SessionId) -> Result<Option<Purge>> {
        self.row("SELECT count, outline FROM purges WHERE session_id = ?", [id], |row| {
            Ok(Purge { count: row.get(0)?, outline: Outline(row.get(1)?) })
        })
    }

    /// Whether this store has ever completed a push or a pull.
    pub fn has_synced(&self) -> Result<bool> {
        Ok(self.value::<i64>("SELECT 1 FROM sync_marks LIMIT 1", [])?.is_some())
    }

    pub fn sync_position(&self, route: &str) -> Result<Option<SyncPosition>> {
        self.row("SELECT change, version, nonce FROM sync_marks WHERE route = ?", [route], |row| {
            Ok(SyncPosition { change: row.get(0)?, commit: Commit { version: row.get(1)?, nonce: row.get(2)? } })
        })
    }
}

impl Writer<'_> {
    pub fn set_sync_position(&self, route: &str, SyncPosition { change, commit }: SyncPosition) -> Result<()> {
        let values = params![route, change, commit.version, commit.nonce];
        self.execute("INSERT OR REPLACE INTO sync_marks VALUES (?, ?, ?, ?)", values).map(drop)
    }

    pub fn record_purge(&self, id: &SessionId, purge: &Purge) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO purges VALUES (?, ?, ?)", params![id, purge.count, purge.outline.0])
            .map(drop)
    }

    /// Makes the next push look at `id`, though nothing has happened to it here.
    pub fn mark_for_next_push(&self, id: &SessionId) -> Result<()> {
        let is_shown = self.find(id)?.is_some_and(|session| !session.is_trashed);
        self.note_change(id, None, if is_shown { ChangeKind::Changed } else { ChangeKind::Deleted })
    }

    /// Call it when a pull moves this machine's turns of a session to `fork`. The links, batches and consents go with
    /// them. The session keeps only its first `shared` records.
    pub fn move_local_state_to_fork(
        &self,
        StoredSession { id, log, .. }: &StoredSession,
        shared: u64,
        fork: &SessionId,
    ) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO own_forks VALUES (?, ?)", [id, fork])?;
        for table in ["batches", "consents"] {
            self.execute(&format!("UPDATE OR REPLACE {table} SET session_id = ?2 WHERE session_id = ?1"), [id, fork])?;
        }
        self.execute("DELETE FROM seen_copies WHERE session_id = ?", [id])?;
        for link in self.links_of(id)? {
            self.save_link(&Link { session: fork.clone(), ..link })?;
        }
        let sql = "SELECT count(*) FROM records WHERE log = ?1 AND seq <= min(?2, ?3) AND is_conversation";
        self.shorten_links(id, self.count_in_spans(log.key, sql, &[&shared])?)
    }

    /// Gives a session exactly these versions. The caller then publishes it.
    pub fn replace_attributes(&self, id: &SessionId, before: &[Attribute], after: &[Attribute]) -> Result<()> {
        let mut added: Vec<_> = after.iter().filter(|version| !before.contains(version)).collect();
        let removes_a_version = before.len() + added.len() > after.len();
        if removes_a_version {
            self.delete_attributes(id, "", [id])?;
            added = after.iter().collect();
        }
        for version in added {
            self.merge_attribute(id, version)?;
        }
        Ok(())
    }
}

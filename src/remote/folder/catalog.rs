//! Answering questions about many sessions, from the index.

use std::collections::{BTreeMap, HashSet};

use rusqlite::params;

use super::Folder;
use super::description::Stored;
use super::index;
use super::item::{self, Version};
use crate::model::erasure::Tombstones;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::masking::Secrets;
use crate::model::project::SessionFolder;
use crate::model::session::Shelf;
use crate::model::sync::{Commit, Purge, ReplicaState};
use crate::model::sync_report::RemoteSession;
use crate::model::time::Time;
use crate::remote::{Catalog, ListPlace};

impl Catalog for Folder {
    fn latest_commit(&self) -> Result<Option<Commit>> {
        let sql = "SELECT version, nonce FROM commits ORDER BY version DESC LIMIT 1";
        Ok(self.index.rows(sql, [], |row| Ok(Commit { version: row.get(0)?, nonce: row.get(1)? }))?.pop())
    }

    fn has(&self, Commit { version, nonce }: Commit) -> Result<bool> {
        self.index.value("SELECT count(*) FROM commits WHERE version = ? AND nonce = ?", [version, nonce])
    }

    fn changed_since(&self, commit: Option<Commit>, projects: Option<&[String]>) -> Result<Vec<SessionId>> {
        self.index.ids(
            "SELECT id FROM sessions INDEXED BY sessions_by_change
             WHERE changed > ?1 AND (?2 IS NULL OR project IN (SELECT value FROM json_each(?2)) OR parent IS NOT NULL)",
            params![commit.map_or(0, |commit| commit.version), hashes_of(projects)],
        )
    }

    fn distinct_folders(&self) -> Result<Vec<SessionFolder>> {
        let mut folders = Vec::new();
        for id in self.index.ids("SELECT min(id) FROM sessions WHERE folder IS NOT NULL GROUP BY folder", [])? {
            let history = self.history(&id)?;
            match history.winner().map(|winner| self.description(&history, winner)).transpose() {
                Ok(description) => folders.extend(description.and_then(|description| description.folder())),
                Err(error) if error.stops_all() => return Err(error),
                // Damage is reported when its session is pulled.
                Err(_) => {}
            }
        }
        Ok(folders)
    }

    fn tree_states(&self, mut ids: Vec<SessionId>) -> Result<BTreeMap<SessionId, Result<ReplicaState>>> {
        let mut found = BTreeMap::new();
        let mut asked = HashSet::<_>::from_iter(ids.iter().cloned());
        while let Some(id) = ids.pop() {
            let mut relatives = self.subagents(&id)?;
            if let Some(version) = self.winner(&id)? {
                relatives.extend(version.parent.clone());
                found.insert(id.clone(), self.replica_state(&id, &version));
            }
            ids.extend(relatives.into_iter().filter(|relative| asked.insert(relative.clone())));
        }
        Ok(found)
    }

    fn purges(&self, ids: &[SessionId]) -> Result<Vec<(SessionId, Purge)>> {
        let mut purges = Vec::new();
        for id in ids {
            let history = self.history(id)?;
            if let Some(winner) = history.winner().filter(|winner| winner.version.purges > 0) {
                purges.extend(self.description(&history, winner)?.purge.map(|purge| (id.clone(), purge)));
            }
        }
        Ok(purges)
    }

    fn erasures(&self) -> Result<(Tombstones, Secrets)> {
        let erasures = self.all_erasures();
        Ok((erasures.tombstones(), erasures.secrets()))
    }

    fn ids_starting_with(&self, prefix: &str, limit: usize) -> Result<Vec<SessionId>> {
        let sql = "SELECT id FROM sessions WHERE id >= ? AND winner IS NOT NULL ORDER BY id LIMIT ?";
        let mut ids = self.index.ids(sql, params![prefix, limit])?;
        ids.retain(|id| id.as_str().starts_with(prefix));
        Ok(ids)
    }

    fn list(
        &self,
        projects: Option<&[String]>,
        shelves: &[Shelf],
        after: Option<&ListPlace>,
        limit: usize,
    ) -> Result<Vec<RemoteSession>> {
        let sql = "SELECT id FROM sessions WHERE parent IS NULL AND shelf IN (SELECT value FROM json_each(?1))
                   AND (?2 IS NULL OR project IN (SELECT value FROM json_each(?2))) AND (?3 IS NULL OR (updated_at, id) < (?3, ?4))
                   ORDER BY updated_at DESC, id DESC LIMIT ?5";
        let shelves = Json::of(&Vec::from_iter(shelves.iter().map(|&shelf| shelf as u8)));
        let (time, id) = after.map(|ListPlace(time, id)| (time, id.as_str())).unzip();
        let mut sessions = Vec::new();
        for session_id in self.index.ids(sql, params![shelves.text(), hashes_of(projects), time, id, limit])? {
            let history = self.history(&session_id)?;
            let Some(winner) = history.winner() else { continue };
            let Stored { listing, pushed_by, .. } = self.decoded(winner.placed)?;
            sessions.push(RemoteSession {
                session_id,
                head: winner.version.log().1,
                cwd: listing.cwd,
                display_title: listing.title.or(listing.first_prompt),
                origin: listing.origin,
                prompt_count: listing.prompt_count,
                updated_at: Time::from_millis(listing.updated_at).unwrap_or_default(),
                shelf: listing.shelf,
                pushed_by,
            });
        }
        Ok(sessions)
    }
}

impl Folder {
    /// The sessions that files which came or went have changed after `commit`. Unlike a database, a folder can lose
    /// what was pushed to it, so a push looks at these too.
    pub fn disturbed_since(&self, commit: Commit) -> Result<Vec<SessionId>> {
        self.index.ids("SELECT id FROM sessions WHERE changed > ?1 AND disturbed > ?1", [commit.version])
    }

    pub(super) fn subagents(&self, parent: &SessionId) -> Result<Vec<SessionId>> {
        self.index.ids("SELECT id FROM sessions WHERE parent = ?", [parent.as_str()])
    }

    /// The version that counts as the session. The index has it, which spares loading the history unless a
    /// [view](super::concurrent_pushes::View) reorders that.
    pub(super) fn winner(&self, id: &SessionId) -> Result<Option<Version>> {
        if self.view.borrow().concerns(id) {
            return Ok(self.history(id)?.winner().map(|winner| winner.version.clone()));
        }
        let sql = "SELECT winner FROM sessions WHERE id = ? AND winner IS NOT NULL";
        Ok(self.index.rows(sql, [id.as_str()], |row| index::json(row, 0))?.pop())
    }

    fn replica_state(&self, id: &SessionId, version: &Version) -> Result<ReplicaState> {
        Ok(ReplicaState {
            purges: version.purges,
            digest: version.digest(),
            parent: version.parent.clone(),
            project: self.project_key(id, version)?,
            records: version.log().count(),
        })
    }

    /// The key of a version's project. The index has only the key's hash, so the key is read from the first session
    /// that has it, and cached.
    fn project_key(&self, id: &SessionId, version: &Version) -> Result<Option<String>> {
        let Some(hash) = version.project else { return Ok(None) };
        if let Some(key) = self.project_keys.borrow().get(&hash) {
            return Ok(key.clone());
        }
        let history = self.history(id)?;
        let stored: Option<Stored> = history.winner().map(|winner| self.decoded(winner.placed)).transpose()?;
        let key = stored.and_then(|stored| stored.listing.project);
        self.project_keys.borrow_mut().insert(hash, key.clone());
        Ok(key)
    }
}

/// As a JSON list.
fn hashes_of(projects: Option<&[String]>) -> Option<String> {
    let hashes = projects?.iter().map(|key| item::hash_of_project(key));
    Some(Json::of(&Vec::from_iter(hashes)).to_string())
}

//! Answering questions about many sessions.

use std::collections::{BTreeMap, HashSet};

use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::Postgres;
use super::columns::{self, Columns};
use super::connection::Params;
use crate::model::attribute::{Attribute, key};
use crate::model::erasure::Tombstones;
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::masking::Secrets;
use crate::model::project::SessionFolder;
use crate::model::session::Shelf;
use crate::model::sync::{Commit, Outline, Purge, ReplicaState};
use crate::model::sync_report::RemoteSession;
use crate::model::time::Time;
use crate::remote::checks::damaged;
use crate::remote::{Catalog, ListPlace};

impl Catalog for Postgres {
    fn latest_commit(&self) -> Result<Option<Commit>> {
        let sql = "SELECT version, nonce FROM threadkeep.commits ORDER BY version DESC LIMIT 1";
        Ok(self.rows(sql, &[], |row| Ok(Commit { version: row.value("version")?, nonce: row.value("nonce")? }))?.pop())
    }

    fn has(&self, commit: Commit) -> Result<bool> {
        let sql = "SELECT 1 FROM threadkeep.commits WHERE version = $1 AND nonce = $2";
        Ok(!self.rows(sql, &[(&commit.version, Type::INT8), (&commit.nonce, Type::INT8)], |_| Ok(()))?.is_empty())
    }

    fn changed_since(&self, commit: Option<Commit>, projects: Option<&[String]>) -> Result<Vec<SessionId>> {
        self.rows(
            "SELECT id FROM threadkeep.sessions
             WHERE version > $1 AND ($2 IS NULL OR project = ANY ($2) OR parent IS NOT NULL)",
            &[(&commit.map_or(0, |commit| commit.version), Type::INT8), (&keys(projects), Type::TEXT_ARRAY)],
            |row| Ok(session_id(row)),
        )
        .map(|ids| ids.into_iter().flatten().collect())
    }

    fn distinct_folders(&self) -> Result<Vec<SessionFolder>> {
        let sql = "SELECT DISTINCT s.cwd, a.attribute FROM threadkeep.sessions s
                   LEFT JOIN threadkeep.attributes a ON a.session = s.key AND a.attribute LIKE $1
                   WHERE s.cwd IS NOT NULL ORDER BY 1, 2";
        let start = format!(r#"{{"key":"{}",%"#, key::SIGHTINGS);
        self.rows(sql, &[(&start, Type::TEXT)], |row| {
            // A damaged attribute is reported when its session is pulled.
            let sightings = row.json::<Attribute>("attribute").map_or_else(|_| Json::null(), |it| it.value);
            Ok(SessionFolder::new(row.value("cwd")?, &sightings))
        })
    }

    fn tree_states(&self, mut ids: Vec<SessionId>) -> Result<BTreeMap<SessionId, Result<ReplicaState>>> {
        // A recursive query would save round trips, but the planner takes it for huge and spends 200 ms compiling it.
        let sql = "SELECT id, purges, digest, parent, project, records FROM threadkeep.sessions
                   WHERE id = ANY ($1) OR parent = ANY ($1)";
        let mut found = BTreeMap::new();
        let mut asked = HashSet::<_>::from_iter(ids.iter().cloned());
        while !ids.is_empty() {
            let decode = |row: &Row| Ok(session_id(row).map(|id| (id, replica_state(row))));
            let rows = self.rows(sql, &[(&columns::texts(&ids), Type::TEXT_ARRAY)], decode)?;
            let rows = Vec::from_iter(rows.into_iter().flatten());
            let relatives = rows.iter().flat_map(|(id, state)| state.iter().flat_map(|it| &it.parent).chain([id]));
            ids = relatives.filter(|id| asked.insert((*id).clone())).cloned().collect();
            found.extend(rows);
        }
        Ok(found)
    }

    fn purges(&self, ids: &[SessionId]) -> Result<Vec<(SessionId, Purge)>> {
        let sql = "SELECT id, purges, outline FROM threadkeep.sessions WHERE id = ANY ($1) AND purges > 0";
        self.rows(sql, &[(&columns::texts(ids), Type::TEXT_ARRAY)], |row| {
            Ok((
                row.id("id")?,
                Purge { count: row.value::<i32>("purges")? as u32, outline: Outline(row.value("outline")?) },
            ))
        })
    }

    // One statement reads both kinds, so that their number is that of one moment.
    fn erasures(&self) -> Result<(Tombstones, Secrets)> {
        let (mut bodies, mut secrets) = (Vec::new(), Vec::new());
        self.rows("SELECT entry, body_hash FROM threadkeep.erasures", &[], |row| {
            match row.value::<&str>("entry")? {
                "" => secrets.push(row.secret()?),
                _ => bodies.push((row.id("entry")?, row.hash("body_hash")?)),
            }
            Ok(())
        })?;
        Ok((Tombstones::from_iter(bodies), Secrets::from_iter(secrets)))
    }

    fn ids_starting_with(&self, prefix: &str, limit: usize) -> Result<Vec<SessionId>> {
        let sql = "SELECT id FROM threadkeep.sessions WHERE id >= $1 ORDER BY id LIMIT $2";
        let params: Params<'_> = &[(&prefix, Type::TEXT), (&(limit as i64), Type::INT8)];
        let mut ids: Vec<SessionId> = self.rows(sql, params, |row| row.id("id"))?;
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
        let sql =
            "SELECT id, head, cwd, coalesce(title, first_prompt) AS title, origin, shelf, prompt_count, updated_at,
                          (SELECT role FROM threadkeep.commits c WHERE c.version = s.version) AS role
                   FROM threadkeep.sessions s
                   WHERE parent IS NULL AND head IS NOT NULL AND shelf = ANY ($1) AND ($2 IS NULL OR project = ANY ($2))
                   AND ($3 IS NULL OR (updated_at, id) < ($3, $4)) ORDER BY updated_at DESC, id DESC LIMIT $5";
        let params: Params<'_> = &[
            (&Vec::from_iter(shelves.iter().map(|&shelf| shelf as i32)), Type::INT4_ARRAY),
            (&keys(projects), Type::TEXT_ARRAY),
            (&after.map(|after| after.0), Type::INT8),
            (&after.map(|after| after.1.as_str()), Type::TEXT),
            (&(limit as i64), Type::INT8),
        ];
        self.rows(sql, params, |row| {
            let shelf: i32 = row.value("shelf")?;
            Ok(RemoteSession {
                session_id: row.id("id")?,
                head: row.hash("head")?,
                cwd: row.value("cwd")?,
                display_title: row.value("title")?,
                origin: row.value::<Option<&str>>("origin")?.map(|_| row.json("origin")).transpose()?,
                shelf: *shelves.iter().find(|&&each| each as i32 == shelf).ok_or_else(|| damaged("a shelf"))?,
                prompt_count: row.count("prompt_count")?,
                updated_at: Time::from_millis(row.value("updated_at")?).unwrap_or_default(),
                pushed_by: row.value::<Option<_>>("role")?.unwrap_or_default(),
            })
        })
    }
}

impl Postgres {
    /// A database without the schema is an empty one.
    fn rows<T>(&self, sql: &str, params: Params<'_>, decode: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        if self.has_schema.get() { self.connection.rows(sql, params, decode) } else { Ok(Vec::new()) }
    }
}

fn keys(projects: Option<&[String]>) -> Option<Vec<Option<String>>> {
    projects.map(|keys| keys.iter().map(|key| columns::without_nul(Some(key))).collect())
}

/// None for a row whose id no session can have.
fn session_id(row: &Row) -> Option<SessionId> {
    row.id("id").inspect_err(|error| tracing::warn!(%error, "a session on the remote is passed over")).ok()
}

fn replica_state(row: &Row) -> Result<ReplicaState> {
    Ok(ReplicaState {
        purges: row.value::<i32>("purges")?.try_into().map_err(damaged)?,
        digest: row.optional_hash("digest")?,
        parent: row.value::<Option<String>>("parent")?.and_then(|parent| parent.try_into().ok()),
        project: row.value("project")?,
        records: row.count("records")?,
    })
}

//! The sessions that callers can see: finding them, listing them, and keeping their rows current.

use rusqlite::{Row, ToSql, params};
use serde::{Deserialize, Serialize};

use super::{Log, Reader, Writer};
use crate::model::attribute::Profile;
use crate::model::config::Config;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::project;
use crate::model::session::Session;

const SELECT_SESSIONS: &str = "SELECT c.id, c.last_used, l.key, l.state FROM catalog c JOIN logs l ON l.key = c.log";

/// A session in the catalog.
#[derive(Debug, Clone)]
pub struct StoredSession {
    pub id: SessionId,
    pub log: Log,
    last_used: i64,
}

/// A place in the list of sessions.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListPlace(i64, SessionId);

impl StoredSession {
    pub fn list_place(&self) -> ListPlace {
        ListPlace(self.last_used, self.id.clone())
    }
}

/// Which sessions to list, last used first.
pub struct Listing<'a> {
    pub parent: Option<&'a SessionId>,
    pub folder: Option<&'a str>,
    /// Where the previous page ended.
    pub after: Option<ListPlace>,
    pub limit: usize,
}

impl Reader<'_> {
    pub fn find(&self, id: &SessionId) -> Result<Option<StoredSession>> {
        self.row(&format!("{SELECT_SESSIONS} WHERE c.id = ?"), [id], decode)
    }

    pub fn session(&self, id: &SessionId) -> Result<StoredSession> {
        self.find(id)?.ok_or_else(|| Error::not_found(format!("there is no session {id}; session/list gives the ids")))
    }

    pub fn describe(&self, session: StoredSession) -> Result<Session> {
        let profile = self.profile(&session.id)?;
        Ok(Session::new(session.id, session.log.state, profile))
    }

    pub fn list(&self, listing: &Listing<'_>) -> Result<Vec<StoredSession>> {
        let mut sql = format!("{SELECT_SESSIONS} WHERE c.listed_under IS ?");
        let mut values: Vec<&dyn ToSql> = vec![&listing.parent];
        let project = listing.folder.map(project::key);
        if let Some(project) = &project {
            sql.push_str(" AND c.project_key = ?");
            values.push(project);
        }
        if let Some(ListPlace(last_used, id)) = &listing.after {
            sql.push_str(" AND (c.last_used, c.id) < (?, ?)");
            values.extend([last_used as &dyn ToSql, id]);
        }
        sql.push_str(" ORDER BY c.last_used DESC, c.id DESC LIMIT ?");
        values.push(&listing.limit);
        self.rows(&sql, &*values, decode)
    }

    /// `root` and its subagents at any depth, each parent before its children, and siblings by id.
    pub fn tree(&self, root: &SessionId) -> Result<Vec<StoredSession>> {
        let children = format!("{SELECT_SESSIONS} WHERE c.listed_under = ? ORDER BY c.id DESC");
        let (mut tree, mut unvisited) = (Vec::new(), vec![self.session(root)?]);
        while let Some(session) = unvisited.pop() {
            unvisited.extend(self.rows(&children, [&session.id], decode)?);
            tree.push(session);
        }
        Ok(tree)
    }

    /// Whether `session` is `ancestor` or is listed somewhere below it.
    fn descends_from(&self, session: &SessionId, ancestor: &SessionId) -> Result<bool> {
        let mut next = Some(session.clone());
        while let Some(id) = next.take_if(|id| id != ancestor) {
            next = self.value("SELECT listed_under FROM catalog WHERE id = ?", [id])?.flatten();
        }
        Ok(next.is_some())
    }
}

impl Writer<'_> {
    /// Makes `log` the session `id`, in place of any log that it had, and updates its whole row.
    pub fn publish(&self, id: &SessionId, log: &Log) -> Result<Session> {
        self.execute("UPDATE logs SET staged = 1 WHERE key = (SELECT log FROM catalog WHERE id = ?)", [id])?;
        self.execute("UPDATE logs SET staged = 0 WHERE key = ?", [log.key])?;

        let profile = self.profile(id)?;
        let session = Session::new(id.clone(), log.state.clone(), profile.clone());
        let Profile { parent, cwd, persona, title, auto_title, .. } = profile;
        // A source with a wrong clock must not stay on top of the list for ever.
        let last_used = session.updated_at.instant().as_microsecond().min(now());
        self.execute(
            "INSERT INTO catalog (id, log, last_used, parent_id, project_key, project_path, persona_name, title, created_at)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
             ON CONFLICT (id) DO UPDATE SET log = ?2, last_used = max(last_used, ?3), parent_id = ?4,
                 listed_under = NULL, project_key = ?5, project_path = ?6, persona_name = ?7, title = ?8, created_at = ?9",
            params![
                id,
                log.key,
                last_used,
                parent,
                cwd.as_deref().map(project::key),
                cwd,
                persona,
                title.or(auto_title),
                session.created_at,
            ],
        )?;
        self.refresh(id, log, None)?;

        if let Some(parent) = parent.filter(|parent| parent != id)
            && self.find(&parent)?.is_some()
        {
            self.list_under(id, &parent)?;
        }
        for orphan in self.values("SELECT id FROM catalog WHERE parent_id = ? AND +listed_under IS NULL", [id])? {
            self.list_under(&orphan, id)?;
        }
        Ok(session)
    }

    /// Updates what follows from a session's log, and marks the session as used now.
    pub fn mark_used(&self, id: &SessionId, log: &Log) -> Result<()> {
        self.refresh(id, log, Some(now()))
    }

    fn refresh(&self, id: &SessionId, log: &Log, last_used: Option<i64>) -> Result<()> {
        let state = &log.state;
        self.execute(
            "UPDATE catalog SET first_prompt = ?, actor_identity = ?, prompt_count = ?, total_cost = ?,
                 last_used = coalesce(?, last_used) WHERE id = ?",
            params![
                state.first_prompt,
                state.config.as_ref().and_then(Config::actor_identity),
                state.prompt_count,
                state.usage.cost_usd,
                last_used,
                id,
            ],
        )?;
        Ok(())
    }

    /// Files from outside can name each other as parents. One of such a ring stays at the top.
    fn list_under(&self, child: &SessionId, parent: &SessionId) -> Result<()> {
        if !self.descends_from(parent, child)? {
            self.execute("UPDATE catalog SET listed_under = ? WHERE id = ?", [parent, child])?;
        }
        Ok(())
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

fn decode(row: &Row<'_>) -> Result<StoredSession> {
    Ok(StoredSession { id: row.get(0)?, last_used: row.get(1)?, log: Log::from_row(row, 2)? })
}

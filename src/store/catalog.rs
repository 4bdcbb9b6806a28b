//! The sessions that callers can see: finding them, and keeping their rows current.

use rusqlite::params;

use super::checksums;
use super::records::LOG_COLUMNS;
use super::{Log, Reader, Writer};
use crate::model::attribute::{Profile, key};
use crate::model::change::ChangeKind;
use crate::model::config::Config;
use crate::model::error::{Advice, Error, Result};
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::log::LogState;
use crate::model::project;
use crate::model::session::{Session, Shelf};
use crate::model::time::Time;

/// A session in the catalog.
#[derive(Debug, Clone)]
pub struct StoredSession {
    pub id: SessionId,
    pub log: Log,
    pub is_trashed: bool,
}

impl Reader<'_> {
    pub fn find(&self, id: &SessionId) -> Result<Option<StoredSession>> {
        let sql = format!(
            "SELECT c.shelf = 2, c.checksum = checksum(0, c.id, c.log, c.shelf), {LOG_COLUMNS}
             FROM catalog c LEFT JOIN logs l ON l.key = c.log WHERE c.id = ?"
        );
        let found = self.row(&sql, [id], |row| {
            checksums::require(row.get(1)?, "a session's row")?;
            Ok(StoredSession { id: id.clone(), is_trashed: row.get(0)?, log: Log::from_row(row, 2)? })
        });
        found.map_err(|error| error.in_session(id))
    }

    /// Like [`Self::session`], for an id that the database itself has given. So a missing session means damage.
    pub fn listed_session(&self, id: &SessionId) -> Result<StoredSession> {
        self.find(id)?.ok_or_else(|| Error::damaged("its row is missing").in_session(id))
    }

    pub fn session(&self, id: &SessionId) -> Result<StoredSession> {
        self.find(id)?
            .ok_or_else(|| Error::not_found(format!("there is no session {id}")).advising(Advice::ListSessions))
    }

    pub fn shelf(&self, id: &SessionId) -> Result<Option<Shelf>> {
        self.value("SELECT shelf FROM catalog WHERE id = ?", [id])
    }

    /// A session that may be changed or resumed, which one in the trash may not.
    pub fn live_session(&self, id: &SessionId) -> Result<StoredSession> {
        let session = self.session(id)?;
        if session.is_trashed {
            return Err(Error::not_found(format!("session {id} is in the trash")).advising(Advice::Undelete));
        }
        Ok(session)
    }

    pub fn describe(&self, session: StoredSession) -> Result<Session> {
        let profile = self.profile(&session.id)?;
        self.session_of(session.id, session.log.state, profile)
    }

    fn session_of(&self, id: SessionId, state: LogState, mut profile: Profile) -> Result<Session> {
        // The agent has lost the fork's original, but this store may have it from an earlier import or from elsewhere.
        if profile.original_lost
            && let Some(origin) = &profile.forked_from
        {
            profile.original_lost = self.shelf(&origin.session_id)?.is_none();
        }
        Ok(Session::new(id, state, profile, self.prices))
    }

    /// `root` and its subagents at any depth, each parent before its children, and siblings by id.
    pub fn tree(&self, root: &SessionId) -> Result<Vec<StoredSession>> {
        let children = "SELECT id FROM catalog WHERE listed_under = ? ORDER BY id DESC";
        let (mut tree, mut unvisited) = (Vec::new(), vec![self.session(root)?]);
        while let Some(session) = unvisited.pop() {
            for child in self.values(children, [&session.id])? {
                unvisited.push(self.listed_session(&child)?);
            }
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
        if let Some(replaced) = self.value("SELECT log FROM catalog WHERE id = ? AND log <> ?", params![id, log.key])? {
            self.stage_again(replaced)?;
        }
        self.execute("UPDATE logs SET staged = 0 WHERE key = ?", [log.key])?;
        self.drop_states_without_entry(id, log)?;

        let profile = self.profile(id)?;
        self.link_to_origin(id, &profile)?;
        let title = profile.title.clone().or(profile.auto_title.clone());
        let session = self.session_of(id.clone(), log.state.clone(), profile)?;
        let was_shown = self.value::<bool>("SELECT shelf < 2 FROM catalog WHERE id = ?", [id])?;
        // Once the row is there, each change to the attributes updates its sum.
        let attribute_sum = was_shown.is_none().then(|| self.sum_of_attributes(id)).transpose()?;
        let kind = match (was_shown, session.shelf()) {
            (_, Shelf::Trashed) => ChangeKind::Deleted,
            (Some(true), _) => ChangeKind::Changed,
            _ => ChangeKind::Created,
        };
        self.note_change(id, Some(log), kind)?;
        // Only new conversation counts as use, and a wrong clock must not keep a session on top for ever.
        let micros = |time: &Time| time.instant().as_microsecond().min(now());
        let parent = session.parent_session_id.clone();
        let sightings = self.attribute(id, key::SIGHTINGS)?.unwrap_or_else(Json::null);
        self.execute(
            "INSERT INTO catalog (id, log, last_used, shelf, parent_id, project_key, project_path, persona_name, title,
                                  agent, created_at, updated_at, checksum, attribute_sum, sightings)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, checksum(0, ?1, ?2, ?4), ?14, ?15)
             ON CONFLICT (id) DO UPDATE SET log = ?2, last_used = max(last_used, ?13), shelf = ?4, parent_id = ?5,
                 listed_under = NULL, project_key = ?6, project_path = ?7, persona_name = ?8, title = ?9, agent = ?10,
                 created_at = ?11, updated_at = ?12, checksum = excluded.checksum, sightings = ?15",
            params![
                id,
                log.key,
                micros(&session.updated_at),
                session.shelf() as u8,
                parent,
                session.cwd.as_deref().map(project::key),
                session.cwd,
                session.persona,
                title,
                session.origin.as_ref().map(|origin| &origin.format),
                session.created_at,
                session.updated_at.millis(),
                log.state.updated_at.as_ref().map_or(i64::MIN, micros),
                attribute_sum,
                sightings.text(),
            ],
        )?;
        self.refresh(id, log, None)?;

        if let Some(parent) = parent.filter(|parent| parent != id)
            && self.shelf(&parent)?.is_some()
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
        self.note_change(id, Some(log), ChangeKind::Changed)?;
        self.refresh(id, log, Some(now()))
    }

    /// Takes a session out of the catalog for good. Its log is left staged, to be discarded.
    pub fn withdraw(&self, session: &StoredSession) -> Result<()> {
        self.note_change(&session.id, None, ChangeKind::Deleted)?;
        self.stage_again(session.log.key)?;
        self.execute("DELETE FROM catalog WHERE id = ?", [&session.id])?;
        self.end_links(session)?;
        for table in ["attributes", "batches", "consents", "known_configs", "last_sessions", "seen_copies", "gaps"] {
            self.execute(&format!("DELETE FROM {table} WHERE session_id = ?"), [&session.id])?;
        }
        Ok(())
    }

    /// Hides a log that has been a session's, so that it can be discarded.
    fn stage_again(&self, log: i64) -> Result<()> {
        self.release_forks(log)?;
        self.execute("UPDATE logs SET staged = 1 WHERE key = ?", [log]).map(drop)
    }

    /// Updates the columns of a session's row that follow from its log.
    pub(super) fn refresh(&self, id: &SessionId, log: &Log, last_used: Option<i64>) -> Result<()> {
        let state = &log.state;
        let usage = match state.accounts.inherited_until {
            0 => state.accounts.usage(self.prices),
            _ => self.session_of(id.clone(), state.clone(), self.profile(id)?)?.usage,
        };
        self.execute(
            "UPDATE catalog SET first_prompt = ?, provider = ?, actor_identity = ?, prompt_count = ?, total_cost = ?,
                 updated_at = max(updated_at, ?), last_used = coalesce(?, last_used) WHERE id = ?",
            params![
                state.first_prompt,
                state.config.as_ref().and_then(Config::provider),
                state.config.as_ref().and_then(Config::actor_identity),
                state.prompt_count,
                usage.cost_usd,
                state.updated_at.as_ref().map_or(i64::MIN, Time::millis),
                last_used,
                id,
            ],
        )?;
        Ok(())
    }

    /// Lists `child` under `parent`, unless that would close a ring. Imported files can name each other as parents.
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

//! The links between sessions and their copies in agents, also those of sessions that have been purged.

use rusqlite::params;

use super::catalog::StoredSession;
use super::{Reader, Writer, sql};
use crate::model::attribute::{Attribute, Profile, key};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::link::Link;
use crate::model::recording::AcpLink;
use crate::model::time::Time;

const SELECT_LINKS: &str = "SELECT l.session_id, l.copy_id, l.agent, l.reached, l.written FROM links l";

impl Reader<'_> {
    /// The links to `copy`. Those for which we wrote more come later.
    pub fn links_to(&self, copy: &SessionId) -> Result<Vec<Link>> {
        self.links("l.copy_id = ?", [copy])
    }

    pub fn links_of(&self, session: &SessionId) -> Result<Vec<Link>> {
        self.links("l.session_id = ?", [session])
    }

    /// The sessions that keep sources which `agent` may have written, and that a reader before `version` has read.
    pub fn read_before(&self, agent: &str, version: u32) -> Result<Vec<SessionId>> {
        self.values(
            "SELECT DISTINCT c.id FROM links l JOIN catalog c ON c.id = l.session_id
             WHERE coalesce(l.agent, ?1) = ?1 AND ?2 > coalesce((SELECT version.value FROM attributes a, json_each(a.value) version
                     WHERE a.session_id = c.id AND a.key = 'readers' AND a.is_current AND version.key = ?1), 1)
                 AND EXISTS (SELECT 1 FROM sources WHERE log = c.log) ORDER BY c.id",
            params![agent, version],
        )
    }

    /// The ids of `agent`'s own sessions that the ACP proxy has recorded.
    pub fn acp_sessions_of(&self, agent: &str) -> Result<Vec<String>> {
        self.values("SELECT native_id FROM links WHERE kind = 'acp' AND agent = ?", [agent])
    }

    /// If the session of `copy` was purged: how many bytes the copy had by then, where that is known.
    pub fn purged_size(&self, copy: &SessionId) -> Result<Option<Option<u64>>> {
        let sql = "SELECT reached FROM links WHERE copy_id = ? AND kind = 'purged'
            AND session_id NOT IN (SELECT id FROM catalog) ORDER BY reached DESC LIMIT 1";
        self.value(sql, [copy])
    }

    fn links(&self, condition: &str, params: impl rusqlite::Params) -> Result<Vec<Link>> {
        let sql = format!(
            "{SELECT_LINKS} WHERE {condition} AND l.kind IN ('read', 'written') ORDER BY l.start, l.session_id"
        );
        self.rows(&sql, params, |row| {
            let written = row.get::<_, Option<String>>(4)?.map(|_| sql::json(row, 4)).transpose()?;
            Ok(Link { session: row.get(0)?, copy: row.get(1)?, agent: row.get(2)?, reached: row.get(3)?, written })
        })
    }
}

impl Writer<'_> {
    pub fn save_link(&self, link: &Link) -> Result<()> {
        let written = link.written.as_ref().map(|written| Json::of(written).to_string());
        self.execute(
            "INSERT INTO links VALUES (?1, ?2, iif(?6 IS NULL, 'read', 'written'), ?3, ?4, NULL, ?5, ?6)
             ON CONFLICT DO UPDATE SET agent = ?4, reached = ?5, written = ?6",
            params![link.session, link.copy, link.start(), link.agent, link.reached, written],
        )
        .map(drop)
    }

    /// Gives `session` exactly these links to copies that we wrote.
    pub fn replace_written_links(&self, session: &SessionId, links: impl IntoIterator<Item = Link>) -> Result<()> {
        self.execute("DELETE FROM links WHERE session_id = ? AND kind = 'written'", [session])?;
        links.into_iter().try_for_each(|link| self.save_link(&Link { session: session.clone(), ..link }))
    }

    /// An origin travels with its session, so every store makes this link for itself.
    pub(super) fn link_to_origin(&self, id: &SessionId, profile: &Profile) -> Result<()> {
        let Some(origin) = profile.origin.as_ref().filter(|_| !profile.redacted) else { return Ok(()) };
        // A fork that an import made has another id than its copy.
        let is_fork = profile.forked_from.is_some() && profile.parent.is_none();
        let copy = if is_fork { &SessionId::imported(&origin.format, &origin.native_id, "") } else { id };
        let sql = "INSERT INTO links VALUES (?1, ?2, 'read', 0, ?3, ?4, 0, NULL)
            ON CONFLICT DO UPDATE SET native_id = ?4 WHERE native_id IS NULL";
        self.execute(sql, params![id, copy, origin.format, origin.native_id]).map(drop)
    }

    /// Makes a link of `version`, if it names an ACP agent's session for the first time.
    pub(super) fn link_to_acp_agent(&self, id: &SessionId, version: &Attribute) -> Result<()> {
        if version.key == key::ACP
            && let Ok(AcpLink { agent, agent_session_id, .. }) = version.value.decode()
        {
            let (copy, since) =
                (SessionId::imported(&agent, &agent_session_id, ""), version.at.as_ref().map_or(0, Time::millis));
            let sql = "INSERT INTO links SELECT ?1, ?2, 'acp', ?3, ?4, ?5, NULL, NULL
                WHERE NOT EXISTS (SELECT 1 FROM links WHERE session_id = ?1 AND copy_id = ?2 AND kind = 'acp')";
            self.execute(sql, params![id, copy, since, agent, agent_session_id])?;
        }
        Ok(())
    }

    /// Leaves nothing of the session's links but the size of each copy. Call it while the session is still there.
    pub(super) fn end_links(&self, session: &StoredSession) -> Result<()> {
        let (links, sources) = (self.links_of(&session.id)?, self.sources(&session.log)?);
        self.execute("DELETE FROM links WHERE session_id = ?", [&session.id])?;
        for link in links {
            let own = sources.iter().filter(|source| link.name_in_copy(&source.name).is_some());
            let size =
                own.map(|source| source.size).reduce(u64::saturating_add).max(link.written.and_then(|it| it.size));
            self.set_purged_size(&session.id, &link.copy, size)?;
        }
        Ok(())
    }

    pub fn set_purged_size(&self, session: &SessionId, copy: &SessionId, size: Option<u64>) -> Result<()> {
        let sql = "INSERT INTO links (session_id, copy_id, kind, start, reached) VALUES (?1, ?2, 'purged', 0, ?3)
            ON CONFLICT DO UPDATE SET reached = max(coalesce(reached, ?3), coalesce(?3, reached))";
        self.execute(sql, params![session, copy, size]).map(drop)
    }

    pub fn forget_purge_of(&self, copy: &SessionId) -> Result<()> {
        self.execute("DELETE FROM links WHERE copy_id = ? AND kind = 'purged'", [copy]).map(drop)
    }
}

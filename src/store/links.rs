//! The links between sessions and their copies in agents, also those of sessions that have been purged.

use rusqlite::params;

use super::catalog::StoredSession;
use super::{Reader, Writer, sql};
use crate::model::attribute::{Attribute, Profile, key};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::link::{Link, PurgedCopy};
use crate::model::recording::AcpLink;
use crate::model::session::Shelf;
use crate::model::time::Time;

impl Reader<'_> {
    /// The links to `copy`. Those for which we wrote more come later.
    pub fn links_to(&self, copy: &SessionId) -> Result<Vec<Link>> {
        self.links("copy_id = ?", [copy])
    }

    pub fn links_of(&self, session: &SessionId) -> Result<Vec<Link>> {
        self.links("session_id = ?", [session])
    }

    /// The sessions that keep sources which `agent` may have written, and that a reader before `version` has read.
    pub fn sessions_read_before_version(&self, agent: &str, version: u32) -> Result<Vec<SessionId>> {
        self.values(
            "SELECT DISTINCT c.id FROM links l JOIN catalog c ON c.id = l.session_id
             WHERE coalesce(l.agent, ?1) = ?1 AND ?2 > coalesce((SELECT version.value FROM attributes a, json_each(a.value) version
                     WHERE a.session_id = c.id AND a.key = 'readers' AND a.is_current AND version.key = ?1), 1)
                 AND EXISTS (SELECT 1 FROM sources WHERE log = c.log) ORDER BY c.id",
            params![agent, version],
        )
    }

    /// The last used of the sessions that have been resumed or exported for `folder`. With `used_after`, only sessions
    /// that were used more recently than that one count.
    pub fn last_written_for(&self, folder: &str, used_after: Option<&SessionId>) -> Result<Option<SessionId>> {
        self.value(
            "SELECT c.id FROM catalog c WHERE c.listed_under IS NULL AND c.shelf = ?3
                 AND c.last_used > coalesce((SELECT last_used FROM catalog WHERE id = ?2), 0)
                 AND EXISTS (SELECT 1 FROM links WHERE session_id = c.id AND written ->> 'folder' = ?1)
             ORDER BY c.last_used DESC LIMIT 1",
            params![folder, used_after, Shelf::Active as u8],
        )
    }

    /// The ids of `agent`'s own sessions that the ACP proxy has recorded.
    pub fn acp_sessions_of(&self, agent: &str) -> Result<Vec<String>> {
        self.values("SELECT native_id FROM links WHERE kind = 'acp' AND agent = ?", [agent])
    }

    /// What `copy` had when a session of it was purged, for each such session.
    pub fn purges_of(&self, copy: &SessionId) -> Result<Vec<PurgedCopy>> {
        let sql = "SELECT purged_bytes, last_entry FROM links WHERE copy_id = ? AND kind = 'purged'
            AND session_id NOT IN (SELECT id FROM catalog)";
        self.rows(sql, [copy], |row| Ok(PurgedCopy { bytes: row.get(0)?, last_entry: row.get(1)? }))
    }

    fn links(&self, condition: &str, params: impl rusqlite::Params) -> Result<Vec<Link>> {
        let sql = format!(
            "SELECT session_id, copy_id, agent, reached, last_entry, written FROM links
             WHERE {condition} AND kind IN ('read', 'written') ORDER BY start, session_id"
        );
        self.rows(&sql, params, |row| {
            let is_written = row.get::<_, Option<String>>(5)?.is_some();
            let written = if is_written { Some(sql::json(row, 5)?) } else { None };
            let (session, copy_id, agent) = (row.get(0)?, row.get(1)?, row.get(2)?);
            Ok(Link { session, copy_id, agent, reached: row.get(3)?, last_entry: row.get(4)?, written })
        })
    }
}

impl Writer<'_> {
    pub fn save_link(&self, link: &Link) -> Result<()> {
        let written = link.written.as_ref().map(|written| Json::of(written).to_string());
        self.execute(
            "INSERT INTO links (session_id, copy_id, kind, start, agent, reached, written, last_entry)
             VALUES (?1, ?2, iif(?6 IS NULL, 'read', 'written'), ?3, ?4, ?5, ?6, ?7)
             ON CONFLICT DO UPDATE SET agent = ?4, reached = ?5, written = ?6, last_entry = ?7",
            params![link.session, link.copy_id, link.start(), link.agent, link.reached, written, link.last_entry],
        )
        .map(drop)
    }

    /// Gives `session` exactly these links to copies that we wrote.
    pub fn replace_written_links(&self, session: &SessionId, links: impl IntoIterator<Item = Link>) -> Result<()> {
        self.execute("DELETE FROM links WHERE session_id = ? AND kind = 'written'", [session])?;
        for link in links {
            self.save_link(&Link { session: session.clone(), ..link })?;
        }
        Ok(())
    }

    /// For a session of which only the first `kept` conversation records are still the same.
    pub fn shorten_links(&self, id: &SessionId, kept: u64) -> Result<()> {
        self.execute("DELETE FROM links WHERE session_id = ? AND kind = 'written' AND start > ?", params![id, kept])?;
        let sql = "UPDATE links SET reached = min(reached, ?2) WHERE session_id = ?1 AND kind IN ('read', 'written')";
        self.execute(sql, params![id, kept]).map(drop)
    }

    /// Links a session to the copy that it was imported from. Links are not synced, so each store makes this one from
    /// the attribute `origin`.
    pub(super) fn link_to_origin(&self, id: &SessionId, profile: &Profile) -> Result<()> {
        let Some(origin) = &profile.origin else { return Ok(()) };
        if profile.redacted {
            return Ok(());
        }
        // A fork that an import made has another id than its copy.
        let is_fork = profile.forked_from.is_some() && profile.parent.is_none();
        let copy = if is_fork { &SessionId::imported(&origin.format, &origin.native_id, "") } else { id };
        let sql = "INSERT INTO links (session_id, copy_id, kind, agent, native_id, reached)
            VALUES (?1, ?2, 'read', ?3, ?4, 0)
            ON CONFLICT DO UPDATE SET native_id = ?4 WHERE native_id IS NULL";
        self.execute(sql, params![id, copy, origin.format, origin.native_id]).map(drop)
    }

    /// Makes a link of `version`, if it names an ACP agent's session for the first time.
    pub(super) fn link_to_acp_agent(&self, id: &SessionId, version: &Attribute) -> Result<()> {
        if version.key == key::ACP
            && let Ok(AcpLink { agent, agent_session_id, .. }) = version.value.decode()
        {
            let copy = SessionId::imported(&agent, &agent_session_id, "");
            let since = version.at.as_ref().map_or(0, Time::millis);
            let sql = "INSERT INTO links (session_id, copy_id, kind, acp_since, agent, native_id)
                SELECT ?1, ?2, 'acp', ?3, ?4, ?5
                WHERE NOT EXISTS (SELECT 1 FROM links WHERE session_id = ?1 AND copy_id = ?2 AND kind = 'acp')";
            self.execute(sql, params![id, copy, since, agent, agent_session_id])?;
        }
        Ok(())
    }

    /// Replaces a purged session's links with notes of how far each copy had got, so that no import brings it back.
    /// Call it while the session is still there.
    pub(super) fn end_links(&self, session: &StoredSession) -> Result<()> {
        let (mut links, sources) = (self.links_of(&session.id)?, self.sources(&session.log)?);
        let has_erasure = self.profile(&session.id).is_ok_and(|profile| profile.sources_dropped);
        self.execute("DELETE FROM links WHERE session_id = ?", [&session.id])?;
        links.sort_by_key(|link| link.reached);
        for link in links {
            let sources_of_copy = sources.iter().filter(|source| link.name_in_copy(&source.name).is_some());
            // A copy that we wrote may have an erased entry under an id that no tombstone knows.
            let bytes = match link.written {
                Some(_) if has_erasure => Some(PurgedCopy::FOR_GOOD),
                _ => sources_of_copy.map(|source| source.size).reduce(u64::saturating_add),
            };
            self.note_purged_copy(&session.id, &link.copy_id, &PurgedCopy { bytes, last_entry: link.last_entry })?;
        }
        Ok(())
    }

    pub fn note_purged_copy(&self, session: &SessionId, copy: &SessionId, purged: &PurgedCopy) -> Result<()> {
        let sql =
            "INSERT INTO links (session_id, copy_id, kind, purged_bytes, last_entry) VALUES (?1, ?2, 'purged', ?3, ?4)
            ON CONFLICT DO UPDATE SET last_entry = ?4,
                purged_bytes = max(coalesce(purged_bytes, ?3), coalesce(?3, purged_bytes))";
        self.execute(sql, params![session, copy, purged.bytes, purged.last_entry]).map(drop)
    }

    pub fn forget_purge_of(&self, copy: &SessionId) -> Result<()> {
        self.execute("DELETE FROM links WHERE copy_id = ? AND kind = 'purged'", [copy]).map(drop)
    }
}

//! What holds on this machine only, and is never hashed, exported or synced.

use rusqlite::params;

use super::{Reader, Writer, sql};
use crate::model::error::Result;
use crate::model::handover::Handover;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::restore::Grant;

/// What an import noted about a tree of files.
pub struct SeenFiles {
    pub main: Hash,
    pub place: Hash,
    pub session: SessionId,
    pub note: Json,
}

impl Reader<'_> {
    pub fn note_on_file(&self, main: Hash) -> Result<Option<String>> {
        self.value("SELECT note FROM seen_files WHERE main = ?", [main])
    }

    pub fn consents(&self, session: &SessionId) -> Result<Vec<Grant>> {
        self.rows("SELECT consent FROM consents WHERE session_id = ?", [session], |row| sql::json(row, 0))
    }

    /// The exports whose files import as `copy`, oldest first, if their sessions are still here.
    pub fn handovers(&self, copy: &SessionId) -> Result<Vec<Handover>> {
        let sql = "SELECT h.handover FROM handovers h
                   JOIN catalog c ON c.id = h.session_id
                   JOIN records r ON r.log = c.log AND r.seq = h.records AND r.hash = h.head
                   WHERE h.copy_id = ? ORDER BY h.records";
        self.rows(sql, [copy], |row| sql::json(row, 0))
    }

    /// The ids that the exports of `session` import as.
    pub fn copies_of(&self, session: &SessionId) -> Result<Vec<SessionId>> {
        self.values("SELECT DISTINCT copy_id FROM handovers WHERE session_id = ?", [session])
    }

    /// The session that `client` last switched to in `workspace`, if it is still there.
    pub fn last_session(&self, client: &str, workspace: &str) -> Result<Option<SessionId>> {
        self.value(
            "SELECT session_id FROM last_sessions JOIN catalog ON id = session_id AND shelf < 2 WHERE client = ? AND workspace = ?",
            [client, workspace],
        )
    }
}

impl Writer<'_> {
    pub fn add_consents(&self, session: &SessionId, grants: &[Grant]) -> Result<()> {
        for grant in grants {
            self.execute("INSERT OR IGNORE INTO consents VALUES (?, ?)", params![session, Json::of(grant).text()])?;
        }
        Ok(())
    }

    pub fn add_handover(&self, copy: &SessionId, handover: &Handover) -> Result<()> {
        let Handover { session, records, head, .. } = handover;
        let values = params![copy, session, records, head, Json::of(handover).to_string()];
        self.execute("INSERT OR REPLACE INTO handovers VALUES (?, ?, ?, ?, ?)", values).map(drop)
    }

    /// Does nothing if the session has been purged meanwhile.
    pub fn remember_files(&self, seen: &SeenFiles) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO seen_files SELECT ?, ?, ? FROM catalog WHERE id = ?";
        self.execute(sql, params![seen.main, seen.place, seen.note.text(), seen.session]).map(drop)
    }

    pub fn set_last_session(&self, client: &str, workspace: &str, session: &SessionId) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO last_sessions VALUES (?, ?, ?)", params![client, workspace, session])?;
        Ok(())
    }
}

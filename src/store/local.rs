//! What holds on this machine only, and is never hashed, exported or synced.

use rusqlite::params;
use serde::de::DeserializeOwned;

use super::{Reader, Writer, sql};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::restore::Grant;
use crate::model::session::Shelf;

/// What an import noted about an agent's copy.
pub struct SeenCopy {
    pub place: Hash,
    pub main: Hash,
    pub agent: &'static str,
    pub session: SessionId,
    pub note: Json,
}

impl Reader<'_> {
    /// The agent whose main file has the stamp `main`, if an import has seen that.
    pub fn agent_of_file(&self, main: Hash) -> Result<Option<String>> {
        self.value("SELECT agent FROM seen_copies WHERE main = ?", [main])
    }

    /// The note, and the shelf of the session that it is about, unless that is gone.
    pub fn note_on_copy<T: DeserializeOwned>(&self, place: Hash) -> Result<Option<(T, Option<Shelf>)>> {
        let sql = "SELECT note, shelf FROM seen_copies LEFT JOIN catalog ON id = session_id WHERE place = ?";
        let found = self.row(sql, [place], |row| Ok(sql::json(row, 0).ok().zip(row.get(1).ok())))?;
        Ok(found.flatten())
    }

    pub fn consents(&self, session: &SessionId) -> Result<Vec<Grant>> {
        self.rows("SELECT consent FROM consents WHERE session_id = ?", [session], |row| sql::json(row, 0))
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

    pub fn remember_copy(&self, seen: &SeenCopy) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO seen_copies VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, params![seen.place, seen.main, seen.agent, seen.session, seen.note.text()]).map(drop)
    }

    pub fn set_last_session(&self, client: &str, workspace: &str, session: &SessionId) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO last_sessions VALUES (?, ?, ?)", params![client, workspace, session])?;
        Ok(())
    }
}

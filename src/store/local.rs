//! What holds on this machine only, and is never hashed, exported or synced.

use rusqlite::params;

use super::{Reader, Writer, sql};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::restore::Grant;

impl Reader<'_> {
    pub fn consents(&self, session: &SessionId) -> Result<Vec<Grant>> {
        self.rows("SELECT consent FROM consents WHERE session_id = ?", [session], |row| sql::json(row, 0))
    }

    /// The session that `client` last switched to in `workspace`, if it is still there.
    pub fn last_session(&self, client: &str, workspace: &str) -> Result<Option<SessionId>> {
        self.value(
            "SELECT session_id FROM last_sessions JOIN catalog ON id = session_id WHERE client = ? AND workspace = ?",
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

    pub fn set_last_session(&self, client: &str, workspace: &str, session: &SessionId) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO last_sessions VALUES (?, ?, ?)", params![client, workspace, session])?;
        Ok(())
    }
}

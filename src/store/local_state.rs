//! Local state: what is true only on this machine, and is never hashed, exported or synced.

use rusqlite::params;
use serde::de::DeserializeOwned;

use super::sql::damaged;
use super::{Reader, Writer, sql};
use crate::model::config::Config;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::{self, Json};
use crate::model::restore::Consents;
use crate::model::session::Shelf;

/// In `known_configs`, every client that used a session before the upgrade to schema version 2.
pub(super) const EARLIER_CLIENTS: &str = "";

/// A row of the import cache: what an import found in an agent's copy.
pub struct SeenCopy {
    /// A hash of the copy's path and id.
    pub place: Hash,
    /// The stamp of its main file.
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

    /// What the last import found at `place`, and the shelf of its session, unless that session is gone.
    pub fn cached_import<T: DeserializeOwned>(&self, place: Hash) -> Result<Option<(T, Option<Shelf>)>> {
        let sql = "SELECT note, shelf FROM seen_copies LEFT JOIN catalog ON id = session_id WHERE place = ?";
        let found = self.row(sql, [place], |row| Ok(sql::json(row, 0).ok().zip(row.get(1).ok())))?;
        Ok(found.flatten())
    }

    pub fn consents(&self, session: &SessionId) -> Result<Consents> {
        let sql = "SELECT consent FROM consents WHERE session_id = ? AND is_own = ?";
        let grants = |is_given: bool| self.rows(sql, params![session, is_given], |row| sql::json(row, 0));
        Ok(Consents { given: grants(true)?, accepted: grants(false)? })
    }

    /// The session's config as `client` last switched to it or set it.
    pub fn known_config(&self, session: &SessionId, client: &str) -> Result<Option<Config>> {
        match self.config_noted_by(session, client)? {
            Some(config) => Ok(Some(config)),
            None => self.config_noted_by(session, EARLIER_CLIENTS),
        }
    }

    /// Like `known_config`, but without falling back on what was noted for `EARLIER_CLIENTS`.
    pub fn config_noted_by(&self, session: &SessionId, client: &str) -> Result<Option<Config>> {
        let sql = "SELECT config FROM known_configs WHERE session_id = ? AND client = ?";
        self.row(sql, params![session, client], |row| {
            json::decode_known(sql::json::<Json>(row, 0)?.node()).map_err(damaged)
        })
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
    pub fn add_consents(&self, session: &SessionId, consents: &Consents) -> Result<()> {
        let sql =
            "INSERT INTO consents VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET is_own = 1 WHERE ?3 AND NOT is_own";
        for (grants, is_given) in [(&consents.given, true), (&consents.accepted, false)] {
            for grant in grants {
                self.execute(sql, params![session, Json::of(grant).text(), is_given])?;
            }
        }
        Ok(())
    }

    /// Gives `fork` the consents of `original`, and what each client knew of its config.
    pub fn inherit_consents(&self, fork: &SessionId, original: &SessionId) -> Result<()> {
        self.add_consents(fork, &self.consents(original)?)?;
        let sql =
            "INSERT OR IGNORE INTO known_configs SELECT ?, client, config FROM known_configs WHERE session_id = ?";
        self.execute(sql, [fork, original]).map(drop)
    }

    pub fn set_known_config(&self, session: &SessionId, client: &str, config: &Config) -> Result<()> {
        let sql =
            "INSERT INTO known_configs VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET config = ?3 WHERE config <> ?3";
        self.execute(sql, params![session, client, Json::of(config).text()]).map(drop)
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

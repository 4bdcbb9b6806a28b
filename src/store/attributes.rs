//! Every version of every attribute, with the winning one marked.

use rusqlite::{Row, params};

use super::records::check_fits_a_bundle;
use super::sql::{self, damaged};
use super::{Reader, Writer};
use crate::model::attribute::{Attribute, Change, Profile};
use crate::model::checkpoint::{self, Checkpoint};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::partial;
use crate::model::time::Time;

impl Reader<'_> {
    pub fn profile(&self, session: &SessionId) -> Result<Profile> {
        let sql = "SELECT key, counter, at, value FROM attributes INDEXED BY current_attributes
                   WHERE session_id = ? AND is_current AND key NOT GLOB 'partial/*'";
        let mut profile = Profile::default();
        self.rows(sql, [session], |row| profile.absorb(&decode(row)?).map_err(damaged))?;
        Ok(profile)
    }

    /// The session's checkpoints, oldest first.
    pub fn checkpoints(&self, session: &SessionId) -> Result<Vec<Checkpoint>> {
        let sql = "SELECT value FROM attributes INDEXED BY current_attributes
                   WHERE session_id = ?1 AND is_current AND substr(key, 1, length(?2)) = ?2 AND value <> 'null'";
        let mut all: Vec<Checkpoint> =
            self.rows(sql, params![session, checkpoint::KEY_PREFIX], |row| sql::json(row, 0))?;
        all.sort_by_key(|checkpoint| (checkpoint.created_at.instant(), checkpoint.name.clone()));
        Ok(all)
    }

    /// The current value of a key that no profile holds.
    pub fn attribute(&self, session: &SessionId, key: &str) -> Result<Option<Json>> {
        let sql = "SELECT value FROM attributes INDEXED BY current_attributes
                   WHERE session_id = ? AND key = ? AND is_current";
        self.row(sql, params![session, key], |row| sql::json(row, 0))
    }

    /// All versions, in the order that a bundle has them.
    pub fn attributes(&self, session: &SessionId) -> Result<Vec<Attribute>> {
        let sql = "SELECT key, counter, at, value FROM attributes WHERE session_id = ? ORDER BY key, counter, hash";
        self.rows(sql, [session], decode)
    }
}

impl Writer<'_> {
    /// Gives each key its new value. The caller then publishes or refreshes the session.
    pub fn change_attributes(&self, session: &SessionId, changes: Vec<Change>, at: Option<&Time>) -> Result<()> {
        for Change { key, value } in changes {
            let sql = "SELECT value FROM attributes INDEXED BY current_attributes
                       WHERE session_id = ? AND key = ? AND is_current";
            if self.value::<String>(sql, params![session, key])?.as_deref().unwrap_or("null") == value.text() {
                continue;
            }
            let counter = self.next_counter(session, &key)?;
            self.merge_attribute(session, &Attribute { key, counter, at: at.cloned(), value })?;
        }
        Ok(())
    }

    pub(super) fn next_counter(&self, session: &SessionId, key: &str) -> Result<u32> {
        let sql = "SELECT counter FROM attributes WHERE session_id = ? AND key = ? ORDER BY counter DESC LIMIT 1";
        let next = self.value::<u32>(sql, params![session, key])?.unwrap_or(0).checked_add(1);
        next.ok_or_else(|| Error::conflict(format!("`{key}` can take no more versions; fork the session")))
    }

    /// Adds a version made elsewhere, unless it is here already.
    pub fn merge_attribute(&self, session: &SessionId, attribute: &Attribute) -> Result<()> {
        let Attribute { key, counter, at, value } = attribute;
        check_fits_a_bundle(key, value.text())?;
        let sql =
            "SELECT counter, hash FROM attributes WHERE session_id = ? AND key = ? ORDER BY counter DESC, hash DESC";
        let best: Option<(u32, Hash)> = self.row(sql, params![session, key], |row| Ok(row.try_into()?))?;
        let hash = attribute.hash();
        let is_current = best.is_none_or(|(best_counter, best_hash)| (*counter, hash.0) > (best_counter, best_hash.0));
        if is_current {
            self.execute(
                "UPDATE attributes INDEXED BY current_attributes SET is_current = 0
                 WHERE session_id = ? AND key = ? AND is_current",
                params![session, key],
            )?;
            self.touch_attribute(session, key);
        }
        let added = self.execute(
            "INSERT OR IGNORE INTO attributes (session_id, key, counter, hash, is_current, at, value)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![session, key, counter, hash, is_current, at, value.text()],
        )?;
        if added > 0 {
            self.link_to_acp_agent(session, attribute)?;
            partial::entry_of(key).map_or(Ok(()), |entry| self.keep_latest_state(session, &entry))?;
        }
        Ok(())
    }
}

fn decode(row: &Row<'_>) -> Result<Attribute> {
    let value = Json::from_compact(row.get(3)?).map_err(damaged)?;
    Ok(Attribute { key: row.get(0)?, counter: row.get(1)?, at: row.get(2)?, value })
}

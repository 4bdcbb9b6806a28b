//! Every version of every attribute, with the winning one marked.

use rusqlite::{Params, Row, params};

use super::checksums::attribute_term;
use super::records::check_fits_a_bundle;
use super::sql::damaged;
use super::{Reader, Writer};
use crate::model::attribute::{Attribute, Change, Profile};
use crate::model::checkpoint::{self, Checkpoint};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::json::Json;
use crate::model::partial;
use crate::model::time::Time;

/// What [`decode`] reads of the row `a` of `attributes`.
pub(super) const ATTRIBUTE_COLUMNS: &str = "a.key, a.counter, a.at, a.value, a.hash";

impl Reader<'_> {
    pub fn profile(&self, session: &SessionId) -> Result<Profile> {
        let current = self.current_attributes(session, "i.key NOT GLOB 'partial/*'", params![session])?;
        // A damaged index can hide a key without an error, so the other index has to agree.
        let sql = "SELECT count(DISTINCT key) FROM attributes WHERE session_id = ? AND key NOT GLOB 'partial/*'";
        if self.value(sql, [session]).map_err(|error| error.in_session(session))? != Some(current.len()) {
            return Err(damaged("an attribute is missing").in_session(session));
        }
        let mut profile = Profile::default();
        for attribute in current {
            profile.absorb(&attribute).map_err(|why| damaged(why).in_session(session))?;
        }
        Ok(profile)
    }

    /// The session's checkpoints, oldest first.
    pub fn checkpoints(&self, session: &SessionId) -> Result<Vec<Checkpoint>> {
        let condition = "substr(i.key, 1, length(?2)) = ?2 AND a.value <> 'null'";
        let found = self.current_attributes(session, condition, params![session, checkpoint::KEY_PREFIX])?;
        let mut all = found.iter().map(|it| it.value.decode().map_err(damaged)).collect::<Result<Vec<Checkpoint>>>()?;
        all.sort_by_key(|checkpoint| (checkpoint.created_at.instant(), checkpoint.name.clone()));
        Ok(all)
    }

    /// The current value of a key that no profile holds.
    pub fn attribute(&self, session: &SessionId, key: &str) -> Result<Option<Json>> {
        Ok(self.current_attributes(session, "i.key = ?2", params![session, key])?.pop().map(|found| found.value))
    }

    /// All versions, in the order that a bundle has them.
    pub fn attributes(&self, session: &SessionId) -> Result<Vec<Attribute>> {
        let sql =
            format!("SELECT {ATTRIBUTE_COLUMNS} FROM attributes a WHERE session_id = ? ORDER BY key, counter, hash");
        let read = || {
            let mut sum = 0;
            let all = self.rows(&sql, [session], |row| {
                sum += attribute_term(row.get(4)?);
                decode(row)
            })?;
            match self.expected_sum_of_attributes(session)? {
                Some(expected) if expected != sum => Err(damaged("an attribute is missing")),
                _ => Ok(all),
            }
        };
        read().map_err(|error| error.in_session(session))
    }

    /// `params` start with `session`. In `condition`, `i` is the index's entry and `a` its row.
    fn current_attributes(&self, session: &SessionId, condition: &str, params: impl Params) -> Result<Vec<Attribute>> {
        // The row is joined by hand, so that an index which leads to another session's row is noticed.
        let sql = format!(
            "SELECT {ATTRIBUTE_COLUMNS}, a.session_id = ?1
             FROM attributes i INDEXED BY current_attributes LEFT JOIN attributes a ON a.rowid = i.rowid
             WHERE i.session_id = ?1 AND i.is_current AND {condition}"
        );
        let decode_if_of_session =
            |row: &Row<'_>| if row.get(5)? { decode(row) } else { Err(damaged("an attribute is misplaced")) };
        self.rows(&sql, params, decode_if_of_session).map_err(|error| error.in_session(session))
    }

    pub(super) fn sum_of_attributes(&self, session: &SessionId) -> Result<i64> {
        let hashes = self.values("SELECT hash FROM attributes WHERE session_id = ?", [session])?;
        Ok(hashes.into_iter().map(attribute_term).sum())
    }

    pub(super) fn expected_sum_of_attributes(&self, session: &SessionId) -> Result<Option<i64>> {
        Ok(self.value("SELECT attribute_sum FROM catalog WHERE id = ?", [session])?.flatten())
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
        let masked = attribute.masked(&self.erased_secrets()?);
        let attribute = masked.as_ref().unwrap_or(attribute);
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
            self.add_to_attribute_sum(session, attribute_term(hash))?;
            self.link_to_acp_agent(session, attribute)?;
            if let Some(entry) = partial::entry_of(key) {
                self.keep_latest_state(session, &entry)?;
            }
        }
        Ok(())
    }

    /// Removes every version of an attribute, where setting it to null would keep the old ones.
    pub fn forget_attribute(&self, session: &SessionId, key: &str) -> Result<()> {
        self.delete_attributes(session, "AND key = ?", params![session, key])
    }

    /// Deletes versions and keeps the session's `attribute_sum` right, so all deleting has to go through here. `params`
    /// start with `session`.
    pub(super) fn delete_attributes(&self, session: &SessionId, conditions: &str, params: impl Params) -> Result<()> {
        let sql = format!("DELETE FROM attributes WHERE session_id = ? {conditions} RETURNING hash");
        let deleted_hashes = self.values(&sql, params)?;
        let deleted_sum: i64 = deleted_hashes.into_iter().map(attribute_term).sum();
        self.add_to_attribute_sum(session, -deleted_sum)
    }

    fn add_to_attribute_sum(&self, session: &SessionId, term: i64) -> Result<()> {
        let sql = "UPDATE catalog SET attribute_sum = attribute_sum + ?1 WHERE id = ?2 AND ?1";
        self.execute(sql, params![term, session]).map(drop)
    }
}

pub(super) fn decode(row: &Row<'_>) -> Result<Attribute> {
    let value = Json::from_compact(row.get(3)?).map_err(|_| damaged("an attribute is not JSON"))?;
    let attribute = Attribute { key: row.get(0)?, counter: row.get(1)?, at: row.get(2)?, value };
    if attribute.hash() == row.get(4)? { Ok(attribute) } else { Err(damaged("an attribute does not match its hash")) }
}

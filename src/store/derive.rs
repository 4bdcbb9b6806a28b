//! Deriving a session's state from its records again: to repair it, or to check it.

use rusqlite::types::ValueRef;
use rusqlite::{Row, params};

use super::shares::NO_END;
use super::sql::damaged;
use super::{Log, Reader, Store, Writer, checksums};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::log::LogState;

/// Everything derived for the session `?1`, without the keys that differ between two databases.
///
/// Estimated costs are left out too, since a later version has other list prices.
const DERIVED_BY_SESSION: [(&str, &str); 4] = [
    (
        "state",
        "SELECT iif(json_valid(state), json_remove(state, '$.accounts')), checksum = checksum(0, key, state) IS NOT FALSE
         FROM logs WHERE key = (SELECT log FROM catalog WHERE id = ?1)",
    ),
    (
        "sum of tokens",
        "SELECT count.key, total(count.atom) FROM logs, json_tree(iif(json_valid(state), state), '$.accounts') count
         WHERE logs.key = (SELECT log FROM catalog WHERE id = ?1) AND count.key GLOB '*Tokens' GROUP BY 1",
    ),
    ("attributes", "SELECT key, counter, hash, is_current FROM attributes WHERE session_id = ?1 ORDER BY key, counter, hash"),
    (
        "row",
        "SELECT shelf, parent_id, project_key, project_path, sightings, persona_name, title, first_prompt, agent, provider,
                actor_identity, prompt_count, created_at, updated_at, checksum = checksum(0, id, log, shelf)
         FROM catalog WHERE id = ?1",
    ),
];

/// The same for what is derived from each record, for one span of a log.
const DERIVED_BY_SPAN: [(&str, &str); 2] = [
    (
        "entry tree",
        "SELECT id, parent, position, is_active, excluded, visibility, at, seq, body_seq, config_seq, handoff, pinned_start,
                window_group, is_partial,
                checksum(checksum, log, id, position, excluded, visibility, at, body_seq, window_group, is_partial)
         FROM entries WHERE log = ?1 AND seq <= ?2 ORDER BY seq",
    ),
    (
        "usage",
        "SELECT seq, at, reply, likeness, agent, model, iif(is_estimated, NULL, cost),
                input, output, reasoning, cache_read, cache_write, cache_write_1h
         FROM charges WHERE log = ?1 AND seq <= ?2 ORDER BY seq",
    ),
];

impl Reader<'_> {
    /// What is wrong with a session: its chain, its sources, or what is derived from them.
    ///
    /// It derives the session anew in `scratch`, an empty store, and compares the two.
    pub fn problems_of(&self, id: &SessionId, scratch: &Store) -> Result<Vec<String>> {
        let stored = self.log_without_state(id)?;
        let mut problems = Vec::new();
        let derive_and_compare = |copy: &Writer<'_>| {
            let mut log = copy.new_log()?;
            self.each_record(&stored, 1..=NO_END, |each| copy.append_record(&mut log, &each.record, each.place))?;
            copy.save_state(&log)?;
            for attribute in self.attributes(id)? {
                copy.merge_attribute(id, &attribute)?;
            }
            copy.publish(id, &log)?;
            let stored_digests = self.derived_digests(id, &stored)?;
            let fresh_digests = copy.derived_digests(id, &log)?;
            for ((name, stored_digest), (_, fresh_digest)) in stored_digests.into_iter().zip(fresh_digests) {
                if stored_digest != fresh_digest {
                    problems.push(format!("its derived {name} does not follow from its records"));
                }
            }
            Ok(())
        };
        scratch.write_if(derive_and_compare, |()| false)?;

        self.check_local_state(id)?;
        for source in self.sources(&stored)? {
            if !self.is_source_whole(&stored, &source) {
                problems.push(format!("its kept source {} does not match its hash", source.name));
            }
        }
        let sql = "SELECT 1 FROM logs l JOIN entries e ON e.log = l.key WHERE l.key = ? AND (e.seq <= l.indexed OR NOT l.is_behind)
                   AND NOT e.is_partial AND NOT EXISTS (SELECT 1 FROM indexed WHERE key = e.key)";
        if self.value::<bool>(sql, [stored.key])?.is_some() {
            problems.push("the search index lacks entries of it".to_owned());
        }
        Ok(problems)
    }

    /// A session's log, even if its derived state cannot be read.
    fn log_without_state(&self, id: &SessionId) -> Result<Log> {
        // A damaged row may name another session's log. To notice that, the index by log has to lead back to `id`.
        let sql = "SELECT log, (SELECT id FROM catalog other INDEXED BY catalog_by_log WHERE other.log = c.log) IS id
                   FROM catalog c WHERE id = ?";
        let key = self.row(sql, [id], |row| {
            checksums::require(row.get(1)?, "a session's row")?;
            Ok(row.get(0)?)
        })?;
        Ok(Log {
            key: key.ok_or_else(|| Error::not_found(format!("there is no session {id}")))?,
            state: LogState::default(),
        })
    }

    /// A hash of each kind of thing that is derived for a session, with its name.
    fn derived_digests(&self, id: &SessionId, log: &Log) -> Result<Vec<(&'static str, Hash)>> {
        let mut digests = Vec::new();
        for (name, sql) in DERIVED_BY_SPAN {
            let mut hasher = blake3::Hasher::new();
            self.rows_in_spans(log.key, sql, &[], |row| hash_row(&mut hasher, row))?;
            digests.push((name, hasher.finalize().into()));
        }
        for (name, sql) in DERIVED_BY_SESSION {
            let mut hasher = blake3::Hasher::new();
            self.rows(sql, [id], |row| hash_row(&mut hasher, row))?;
            digests.push((name, hasher.finalize().into()));
        }
        Ok(digests)
    }
}

fn hash_row(hasher: &mut blake3::Hasher, row: &Row<'_>) -> Result<()> {
    for column in 0..row.as_ref().column_count() {
        match row.get_ref(column)? {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => hasher.update(bytes),
            number => hasher.update(format!("{number:?}").as_bytes()),
        }
        .update(&[0]);
    }
    Ok(())
}

impl Writer<'_> {
    /// Replaces all that is derived for a session. It refuses if the records themselves are damaged.
    pub fn derive_anew(&self, id: &SessionId) -> Result<()> {
        let mut log = self.log_without_state(id)?;
        let stored_count = self.value::<Option<u64>>(
            "SELECT iif(json_valid(state) AND checksum = checksum(0, key, state), state ->> 'records') FROM logs WHERE key = ?",
            [log.key],
        )?;
        self.unshare(log.key, 1)?;
        for entry in self.values("DELETE FROM entries WHERE log = ? RETURNING key", [log.key])? {
            self.unindex(entry)?;
        }
        self.execute("DELETE FROM charges WHERE log = ?", [log.key])?;
        self.drop_bookmarks(&log)?;
        self.execute("UPDATE logs SET indexed = 0, generation = generation + 1 WHERE key = ?", [log.key])?;
        self.each_record(&log.clone(), 1..=NO_END, |each| {
            let change = self.derive_all_but_tree(&mut log, &each.record)?;
            self.update_tree(&mut log, &change)
        })?;
        // The hash chain cannot show that the last records are lost. Only the old state knows how many there were.
        if stored_count.flatten().is_some_and(|count| count > log.state.records) {
            return Err(damaged("records are missing from the end of a log"));
        }
        self.save_state(&log)?;
        self.execute(
            "UPDATE attributes AS a SET is_current = NOT EXISTS (SELECT 1 FROM attributes b
             WHERE b.session_id = a.session_id AND b.key = a.key AND (b.counter, b.hash) > (a.counter, a.hash))
             WHERE session_id = ?",
            params![id],
        )?;
        self.publish(id, &log).map(drop)
    }
}

//! The states of partial entries, which are attributes; see [`crate::model::partial`].

use rusqlite::params;

use super::sql::first_column;
use super::{Log, Reader, Writer};
use crate::model::attribute::Attribute;
use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::partial;

impl Reader<'_> {
    /// The latest body of a partial entry. A staged log has no attributes, and so none.
    pub(super) fn partial_state(&self, log: i64, entry: &EntryId) -> Result<Option<String>> {
        let Some(session) = self.value("SELECT id FROM catalog WHERE log = ?", [log])? else { return Ok(None) };
        Ok(self.attribute(&session, &partial::key(entry))?.map(|state| state.text().to_owned()))
    }

    /// The placeholder that the log holds for `entry`, if that entry is still partial. A partial entry is never shared.
    pub fn placeholder(&self, log: &Log, entry: &EntryId) -> Result<Option<Entry>> {
        let sql = "SELECT excluded FROM entries WHERE log = ? AND id = ? AND is_partial";
        let Some(excluded) = self.value(sql, params![log.key, entry])? else { return Ok(None) };
        Ok(self.first_body(log, entry)?.map(|body| Entry { excluded, ..body }))
    }

    /// The body that `entry` was added with.
    pub fn first_body(&self, log: &Log, entry: &EntryId) -> Result<Option<Entry>> {
        let Some(node) = self.node(log, entry)? else { return Ok(None) };
        let mut body = None;
        self.each_record(log, node.seq..=node.seq, |stored| {
            body = stored.record.decode_entry();
            Ok(())
        })?;
        Ok(body)
    }

    /// The states of all the session's partial entries.
    pub fn partial_states(&self, session: &SessionId) -> Result<Vec<Attribute>> {
        let mut attributes = self.attributes(session)?;
        attributes.retain(|attribute| attribute.key.starts_with(partial::KEY_PREFIX));
        Ok(attributes)
    }

    /// Takes out of another copy's `attributes` the states of entries that `log` has seen finished or erased.
    pub fn leave_out_finished_states(&self, log: &Log, attributes: &mut Vec<Attribute>) -> Result<()> {
        for index in (0..attributes.len()).rev() {
            if let Some(entry) = partial::entry_of(&attributes[index].key)
                && self.is_partial(log, &entry)? == Some(false)
            {
                attributes.remove(index);
            }
        }
        Ok(())
    }

    /// `None` if the log has no such entry.
    fn is_partial(&self, log: &Log, entry: &EntryId) -> Result<Option<bool>> {
        let sql = "SELECT is_partial FROM entries WHERE log = ?1 AND seq <= ?2 AND id = ?3";
        self.row_in_spans(log.key, sql, &[entry], first_column)
    }
}

impl Writer<'_> {
    /// Replaces the state of the partial entry `id`.
    pub fn set_partial_state(&self, session: &SessionId, id: &EntryId, state: Entry) -> Result<()> {
        let key = partial::key(id);
        let counter = self.next_counter(session, &key)?;
        // The old state goes first, so that the new one can take its pages.
        self.forget_attribute(session, &key)?;
        self.merge_attribute(session, &Attribute { key, counter, at: None, value: Json::of(&state.into_body()) })
    }

    /// Call it after each new state of `entry`. It deletes the earlier state, and takes the entry out of the search
    /// index.
    pub(super) fn keep_latest_state(&self, session: &SessionId, entry: &EntryId) -> Result<()> {
        self.delete_attributes(session, "AND key = ? AND NOT is_current", params![session, partial::key(entry)])?;
        let sql = "SELECT e.key FROM catalog c CROSS JOIN entries e ON e.log = c.log
                   WHERE c.id = ? AND e.id = ? AND e.is_partial";
        if let Some(key) = self.value(sql, params![session, entry])? {
            self.unindex(key)?;
        }
        Ok(())
    }

    /// Removes each state that is not that of a partial entry of `log`.
    pub(super) fn drop_states_without_entry(&self, session: &SessionId, log: &Log) -> Result<()> {
        let sql = "SELECT key FROM attributes INDEXED BY current_attributes
                   WHERE session_id = ? AND is_current AND key GLOB 'partial/*'";
        for key in self.values::<String>(sql, [session])? {
            let is_partial = match partial::entry_of(&key) {
                Some(entry) => self.is_partial(log, &entry)? == Some(true),
                None => false,
            };
            if !is_partial {
                self.forget_attribute(session, &key)?;
            }
        }
        Ok(())
    }
}

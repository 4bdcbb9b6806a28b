//! `session/append`: adds entries to the end of a session's active branch.
//!
//! Each call is checked in full before any of it is written, so a refused call changes nothing. Appends that are
//! waiting together share one transaction, because the sync to disk is most of what an append costs. Where they can,
//! they share a blob too.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::additions::{Additions, NewEntry};
use super::check::check_entry;
use super::retry::{Earlier, is_retry};
use crate::model::entry::{Entry, Item};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::restore::Warning;
use crate::service::sessions::patch::{CheckedPatch, SessionPatch};
use crate::service::{Service, expect_head};
use crate::store::{Reader, StoredSession, Writer};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AppendParams {
    pub session_id: SessionId,
    pub entries: Vec<Entry>,
    /// Refuse with `conflict` unless this is the session's head. A pure retry is not refused.
    pub expected_head: Option<Hash>,
    /// Applied in the same transaction, before the entries. A pure retry does not apply it again.
    pub patch: Option<SessionPatch>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppendResult {
    pub head: Hash,
    /// One for each entry given, in order.
    pub entry_ids: Vec<EntryId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

/// A call with its entries encoded and hashed. That needs no store, so it can be done while the call waits for its turn.
pub struct PreparedAppend {
    session_id: SessionId,
    entries: Vec<NewEntry>,
    expected_head: Option<Hash>,
    patch: Option<SessionPatch>,
}

impl From<AppendParams> for PreparedAppend {
    fn from(AppendParams { session_id, entries, expected_head, patch }: AppendParams) -> Self {
        let prepare = |entry: Entry| {
            let id = entry.id.clone().unwrap_or_else(EntryId::generate);
            NewEntry::new(&session_id, id, entry)
        };
        Self { entries: entries.into_iter().map(prepare).collect(), session_id, expected_head, patch }
    }
}

impl PreparedAppend {
    /// Whether its checks or its patch need earlier calls to be in the log. `unwritten` are their new entries.
    fn depends_on(&self, unwritten: &HashSet<EntryId>) -> bool {
        // An entry with the same id may be a retry, and an anchor may keep earlier entries.
        let may_refer_back =
            |new: &NewEntry| unwritten.contains(&new.id) || matches!(new.entry.item, Item::Anchor { .. });
        self.expected_head.is_some() || self.patch.is_some() || self.entries.iter().any(may_refer_back)
    }
}

/// A call that has passed its checks.
#[derive(Default)]
struct CheckedAppend {
    /// One for each entry given.
    entry_ids: Vec<EntryId>,
    /// The entries to add. The others are retries, which the log has already.
    new: Vec<NewEntry>,
    patch: Option<CheckedPatch>,
    warnings: Vec<Warning>,
}

impl Service {
    pub fn append(&self, params: AppendParams) -> Result<AppendResult> {
        self.append_together(vec![params.into()])?.remove(0)
    }

    /// Runs `calls` in order in one transaction, and returns the result of each.
    ///
    /// One call can be refused while the others succeed. If the outer result is an error, none took effect.
    pub fn append_together(&self, calls: Vec<PreparedAppend>) -> Result<Vec<Result<AppendResult>>> {
        let mut patches = Vec::new();
        let results = self.store().write(|writer| {
            let mut calls = calls.into_iter().peekable();
            let mut results = Vec::new();
            while let Some(next) = calls.peek() {
                let id = next.session_id.clone();
                // Calls in a row for the same session load and save that session only once.
                let same_session = std::iter::from_fn(|| calls.next_if(|call| call.session_id == id));
                match split_off_refusal(writer.live_session(&id))? {
                    Ok(session) => results.extend(self.append_to(writer, session, same_session, &mut patches)?),
                    Err(refusal) => results.extend(same_session.map(|_| Err(refusal.clone()))),
                }
            }
            Ok(results)
        })?;
        for (id, patch) in &patches {
            self.update_active_after_patch(id, patch);
        }
        Ok(results)
    }

    /// Runs `calls`, which are all for `session`. It adds each patch that it applies to `patches`.
    fn append_to(
        &self,
        writer: &Writer<'_>,
        mut session: StoredSession,
        calls: impl Iterator<Item = PreparedAppend>,
        patches: &mut Vec<(SessionId, CheckedPatch)>,
    ) -> Result<Vec<Result<AppendResult>>> {
        let head_before = session.log.state.head;
        let mut results = Vec::new();
        let (mut additions, mut unwritten) = (Additions::new(&session.id, &session.log), HashSet::new());
        for call in calls {
            if call.depends_on(&unwritten) {
                additions.write(writer, &mut session.log)?;
                (additions, unwritten) = (Additions::new(&session.id, &session.log), HashSet::new());
            }
            let checked = split_off_refusal(self.check_append(writer, &session, call))?;
            let CheckedAppend { entry_ids, new, patch, warnings } = match checked {
                Ok(checked) => checked,
                Err(refusal) => {
                    results.push(Err(refusal));
                    continue;
                }
            };
            // The patch comes first, so that the entries are priced and remembered with its config.
            if let Some(patch) = patch {
                self.apply_patch(writer, &mut session, &patch)?;
                patches.push((session.id.clone(), patch));
                // The patch may have moved the head. Nothing is lost, since all before it was written above.
                additions = Additions::new(&session.id, &session.log);
            }
            for entry in new {
                unwritten.insert(entry.id.clone());
                additions.add(entry);
            }
            results.push(Ok(AppendResult { head: additions.head(), entry_ids, warnings }));
        }
        additions.write(writer, &mut session.log)?;
        if session.log.state.head != head_before {
            writer.save_state(&session.log)?;
            writer.mark_used(&session.id, &session.log)?;
        }
        Ok(results)
    }

    fn check_append(
        &self,
        reader: &Reader<'_>,
        session: &StoredSession,
        call: PreparedAppend,
    ) -> Result<CheckedAppend> {
        let mut checked = check_entries(reader, session, call.entries)?;
        let is_pure_retry = checked.new.is_empty() && !checked.entry_ids.is_empty();
        if is_pure_retry {
            // The first try has moved the head and applied the patch.
            return Ok(checked);
        }
        expect_head(session, call.expected_head)?;
        if let Some(patch) = call.patch {
            let patch = self.check_patch(reader, session, patch)?;
            checked.warnings.extend_from_slice(&patch.warnings);
            checked.patch = Some(patch);
        }
        Ok(checked)
    }
}

/// Tells two kinds of error apart. A failure of the storage is the outer one, since it may have ended the transaction.
/// Any other error refuses only one call, and is the inner one.
fn split_off_refusal<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(failure) if failure.kind == ErrorKind::Storage => Err(failure),
        result => Ok(result),
    }
}

/// Sorts the entries into new ones and retries.
fn check_entries(reader: &Reader<'_>, session: &StoredSession, entries: Vec<NewEntry>) -> Result<CheckedAppend> {
    let log = &session.log;
    let mut checked = CheckedAppend::default();
    // For each new entry so far, its index in `checked.new`.
    let mut in_batch = HashMap::<EntryId, usize>::new();
    for (index, given) in entries.into_iter().enumerate() {
        let id = given.id.clone();
        let is_id_generated = given.entry.id.is_none();
        let is_new = !in_batch.contains_key(&id) && (is_id_generated || reader.node(log, &id)?.is_none());
        checked.entry_ids.push(id.clone());
        let is_on_branch =
            |id: &EntryId| -> Result<bool> { Ok(in_batch.contains_key(id) || reader.position(log, id)?.is_some()) };
        if is_new {
            let is_keepable = |kept: &EntryId| Ok(*kept == id || is_on_branch(kept)?);
            checked.warnings.extend(check_entry(&given.entry, &format!("entries[{index}]"), is_keepable)?);
            in_batch.insert(id, checked.new.len());
            checked.new.push(given);
            continue;
        }
        let earlier = match in_batch.get(&id) {
            Some(&at) => Earlier::InBatch(&checked.new[at].entry),
            None => Earlier::Stored(session, &id),
        };
        if !is_retry(reader, given.into_entry(), earlier)? {
            return Err(Error::conflict(format!("entry {id} exists with another body; give this one a new id")));
        }
        // A rewind has left this entry behind. If we skipped it as a retry, it would silently stay out of the window.
        if !is_on_branch(&id)? {
            return Err(Error::conflict(format!(
                "entry {id} is on another branch; rewind to it, or give this one a new id"
            )));
        }
    }
    Ok(checked)
}

//! `session/append`.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::additions::Additions;
use super::check::check_entry;
use super::retry::{Earlier, is_retry};
use crate::model::entry::Entry;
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

/// A call that has passed its checks.
#[derive(Default)]
struct Checked {
    /// One for each entry given.
    entry_ids: Vec<EntryId>,
    /// Those that the log lacks.
    new: Vec<(EntryId, Entry)>,
    patch: Option<CheckedPatch>,
    warnings: Vec<Warning>,
}

impl Service {
    pub fn append(&self, params: AppendParams) -> Result<AppendResult> {
        self.append_together(vec![params])?.remove(0)
    }

    /// Runs `calls` in order with one sync to disk, and gives each its verdict. If it fails, none took effect.
    pub fn append_together(&self, calls: Vec<AppendParams>) -> Result<Vec<Result<AppendResult>>> {
        let mut patches = Vec::new();
        let verdicts = self.store().write(|writer| {
            let (mut calls, mut verdicts) = (calls.into_iter().peekable(), Vec::new());
            while let Some(id) = calls.peek().map(|call| call.session_id.clone()) {
                let run = std::iter::from_fn(|| calls.next_if(|call| call.session_id == id));
                match verdict(writer.live_session(&id))? {
                    Ok(session) => verdicts.extend(self.append_to(writer, session, run, &mut patches)?),
                    Err(refusal) => verdicts.extend(run.map(|_| Err(refusal.clone()))),
                }
            }
            Ok(verdicts)
        })?;
        patches.iter().for_each(|(id, patch)| self.follow_patch(id, patch));
        Ok(verdicts)
    }

    /// The session's state and its row are written once for all `calls`. Each patch that is applied joins `patches`.
    fn append_to(
        &self,
        writer: &Writer<'_>,
        mut session: StoredSession,
        calls: impl Iterator<Item = AppendParams>,
        patches: &mut Vec<(SessionId, CheckedPatch)>,
    ) -> Result<Vec<Result<AppendResult>>> {
        let (head, mut verdicts) = (session.log.state.head, Vec::new());
        for call in calls {
            let Checked { entry_ids, new, patch, warnings } = match verdict(self.check_append(writer, &session, call))?
            {
                Ok(checked) => checked,
                Err(refusal) => {
                    verdicts.push(Err(refusal));
                    continue;
                }
            };
            // The patch comes first, so that the entries are priced and remembered with its config.
            if let Some(patch) = patch {
                self.apply_patch(writer, &mut session, &patch)?;
                patches.push((session.id.clone(), patch));
            }
            let mut additions = Additions::new(&session.id, &session.log);
            new.into_iter().for_each(|(id, entry)| additions.add(id, entry));
            additions.write(writer, &mut session.log)?;
            verdicts.push(Ok(AppendResult { head: session.log.state.head, entry_ids, warnings }));
        }
        if session.log.state.head != head {
            writer.save_state(&session.log)?;
            writer.mark_used(&session.id, &session.log)?;
        }
        Ok(verdicts)
    }

    fn check_append(&self, reader: &Reader<'_>, session: &StoredSession, call: AppendParams) -> Result<Checked> {
        let mut checked = check_entries(reader, session, call.entries)?;
        let is_pure_retry = checked.new.is_empty() && !checked.entry_ids.is_empty();
        if !is_pure_retry {
            expect_head(session, call.expected_head)?;
            checked.patch = call.patch.map(|patch| self.check_patch(reader, session, patch)).transpose()?;
            checked.warnings.extend(checked.patch.iter().flat_map(|patch| patch.warnings.clone()));
        }
        Ok(checked)
    }
}

/// A refusal concerns one call, but a failure of the storage may have ended the transaction.
fn verdict<T>(read: Result<T>) -> Result<Result<T>> {
    match read {
        Err(failure) if failure.kind == ErrorKind::Storage => Err(failure),
        verdict => Ok(verdict),
    }
}

fn check_entries(reader: &Reader<'_>, session: &StoredSession, entries: Vec<Entry>) -> Result<Checked> {
    let (log, mut checked, mut in_batch) = (&session.log, Checked::default(), HashMap::<EntryId, usize>::new());
    for (index, entry) in entries.into_iter().enumerate() {
        let id = entry.id.clone().unwrap_or_else(EntryId::generate);
        let is_new = !in_batch.contains_key(&id) && (entry.id.is_none() || reader.node(log, &id)?.is_none());
        checked.entry_ids.push(id.clone());
        let is_on_branch =
            |id: &EntryId| -> Result<bool> { Ok(in_batch.contains_key(id) || reader.position(log, id)?.is_some()) };
        if is_new {
            let is_keepable = |kept: &EntryId| Ok(*kept == id || is_on_branch(kept)?);
            checked.warnings.extend(check_entry(&entry, &format!("entries[{index}]"), is_keepable)?);
            in_batch.insert(id.clone(), checked.new.len());
            checked.new.push((id, entry));
            continue;
        }
        let earlier = match in_batch.get(&id) {
            Some(&at) => Earlier::InBatch(&checked.new[at].1),
            None => Earlier::Stored(session, &id),
        };
        if !is_retry(reader, entry, earlier)? {
            return Err(Error::conflict(format!("entry {id} exists with another body; give this one a new id")));
        }
        // Passing over it would leave it out of the window, and the caller would never know.
        if !is_on_branch(&id)? {
            return Err(Error::conflict(format!(
                "entry {id} is on another branch; rewind to it, or give this one a new id"
            )));
        }
    }
    Ok(checked)
}

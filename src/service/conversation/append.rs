//! `session/append`.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::entry::{Entry, Item, Kept};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::Json;
use crate::model::record::Record;
use crate::model::time::Time;
use crate::service::{Service, expect_head};
use crate::store::{Log, Reader, StoredSession, Writer};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AppendParams {
    pub session_id: SessionId,
    pub entries: Vec<Entry>,
    /// Refuse with `conflict` unless this is the session's head. A pure retry is not refused.
    pub expected_head: Option<Hash>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppendResult {
    pub head: Hash,
    /// One for each entry given, in order.
    pub entry_ids: Vec<EntryId>,
}

impl Service {
    pub fn append(&self, params: AppendParams) -> Result<AppendResult> {
        self.append_together(vec![params])?.remove(0)
    }

    /// Runs `calls` in order with one sync to disk, and gives each its verdict. If it fails, none took effect.
    pub fn append_together(&self, calls: Vec<AppendParams>) -> Result<Vec<Result<AppendResult>>> {
        self.store().write(|writer| {
            let (mut calls, mut verdicts) = (calls.into_iter().peekable(), Vec::new());
            while let Some(id) = calls.peek().map(|call| call.session_id.clone()) {
                let run = std::iter::from_fn(|| calls.next_if(|call| call.session_id == id));
                match verdict(writer.live_session(&id))? {
                    Ok(session) => verdicts.extend(append_to(writer, session, run)?),
                    Err(refusal) => verdicts.extend(run.map(|_| Err(refusal.clone()))),
                }
            }
            Ok(verdicts)
        })
    }
}

/// The session's state and its row are written once for all `calls`.
fn append_to(
    writer: &Writer<'_>,
    mut session: StoredSession,
    calls: impl Iterator<Item = AppendParams>,
) -> Result<Vec<Result<AppendResult>>> {
    let (head, mut verdicts) = (session.log.state.head, Vec::new());
    for call in calls {
        verdicts.push(match verdict(check(writer, &session, call))? {
            Ok((entry_ids, records)) => {
                writer.append_unsaved(&mut session.log, records)?;
                Ok(AppendResult { head: session.log.state.head, entry_ids })
            }
            Err(refusal) => Err(refusal),
        });
    }
    if session.log.state.head != head {
        writer.save_state(&session.log)?;
        writer.mark_used(&session.id, &session.log)?;
    }
    Ok(verdicts)
}

/// A refusal concerns one call, but a failure of the storage may have ended the transaction.
fn verdict<T>(read: Result<T>) -> Result<Result<T>> {
    match read {
        Err(failure) if failure.kind == ErrorKind::Storage => Err(failure),
        verdict => Ok(verdict),
    }
}

/// The ids of a call's entries, and the records that it adds.
fn check(reader: &Reader<'_>, session: &StoredSession, call: AppendParams) -> Result<(Vec<EntryId>, Vec<Record>)> {
    let (entry_ids, new) = without_retries(reader, &session.log, call.entries)?;
    if !new.is_empty() || entry_ids.is_empty() {
        expect_head(session, call.expected_head)?;
    }
    let (mut parent, now) = (session.log.state.tip.entry.clone(), Time::now());
    let records = new.into_iter().map(|(id, mut entry)| {
        entry.at.get_or_insert_with(|| now.clone());
        Record::entry(id.clone(), parent.replace(id), entry)
    });
    Ok((entry_ids, records.collect()))
}

type NewEntries = Vec<(EntryId, Entry)>;

/// The ids of all `entries`, and those of them that the log lacks.
fn without_retries(reader: &Reader<'_>, log: &Log, entries: Vec<Entry>) -> Result<(Vec<EntryId>, NewEntries)> {
    let (mut ids, mut new, mut in_batch) = (Vec::new(), NewEntries::new(), HashMap::<EntryId, usize>::new());
    for (index, entry) in entries.into_iter().enumerate() {
        let id = entry.id.clone().unwrap_or_else(EntryId::generate);
        let earlier = match in_batch.get(&id) {
            Some(&at) => Some(new[at].1.clone()),
            None if entry.id.is_none() => None,
            None => reader.entry(log, &id)?.map(|stored| stored.decode()).transpose()?,
        };
        ids.push(id.clone());
        match earlier {
            Some(earlier) if is_retry(&entry, &earlier) => {
                // Passing over it would leave it out of the window, and the caller would never know.
                if !in_batch.contains_key(&id) && reader.position(log, &id)?.is_none() {
                    return Err(Error::conflict(format!(
                        "entry {id} is on another branch; rewind to it, or give this one a new id"
                    )));
                }
            }
            Some(_) => {
                return Err(Error::conflict(format!("entry {id} exists with another body; give this one a new id")));
            }
            None => {
                in_batch.insert(id.clone(), new.len());
                if let Item::Anchor { kept, .. } = &entry.item {
                    check_kept(reader, log, kept, &in_batch, index)?;
                }
                new.push((id, entry));
            }
        }
    }
    Ok((ids, new))
}

/// A client may serialise its keys in another order, and may have left the time to us.
fn is_retry(entry: &Entry, earlier: &Entry) -> bool {
    let body = |entry: &Entry| Json::of(&(&entry.item, &entry.usage, &entry.meta));
    (entry.at.is_none() || entry.at == earlier.at) && body(entry).node().same_value(body(earlier).node())
}

fn check_kept(
    reader: &Reader<'_>,
    log: &Log,
    kept: &Kept,
    in_batch: &HashMap<EntryId, usize>,
    index: usize,
) -> Result<()> {
    for id in kept.ids() {
        if !in_batch.contains_key(id) && reader.position(log, id)?.is_none() {
            let field = if matches!(kept, Kept::From { .. }) { "keepFrom" } else { "keep" };
            let message = format!("{id} is not an earlier entry of this session's active branch");
            return Err(Error::invalid_param(format!("entries[{index}].{field}"), message));
        }
    }
    Ok(())
}

//! `session/erase`: removing a whole entry's text from the database's files.

use std::collections::BTreeSet;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::attribute::{Change, key};
use crate::model::erasure::Traces;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::service::Service;
use crate::service::task::Task;
use crate::store::{Store, Writer};

/// How long an erasure waits for others to let go of the old bytes.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EraseParams {
    pub session_id: SessionId,
    pub entry_id: EntryId,
    /// The secret, to look for elsewhere; kept sources that hold it are dropped. By default the entry's texts,
    /// and the words in them that look like keys, are looked for, and sources that hold them are only named.
    pub secret: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EraseResult {
    /// The sessions that had the entry: the one named, and any with the same entry id and body, as forks have.
    pub session_ids: Vec<SessionId>,
    /// The sessions whose kept sources are gone, so that they no longer go back to their agent byte for byte.
    pub sources_dropped: Vec<SessionId>,
    /// What else holds the secret, and is still there.
    pub also_in: Vec<Holder>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    pub session_id: SessionId,
    #[serde(flatten)]
    pub place: HolderPlace,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum HolderPlace {
    /// Erase this entry too, or mask the secret in it with `store/erase`.
    EntryId(EntryId),
    /// A present or past value of this attribute. `store/erase` masks the secret there.
    Attribute(String),
    /// This kept file. `store/erase` masks the secret there, and erasing again with `secret` drops it.
    Source(String),
}

impl Service {
    pub fn erase(&self, params: EraseParams, task: &Task) -> Result<EraseResult> {
        let EraseParams { session_id, entry_id, secret } = params;
        if secret.as_ref().is_some_and(|secret| secret.chars().count() < 4) {
            return Err(Error::invalid_param("secret", "must have at least 4 characters"));
        }
        let store = self.store_for_long_call()?;
        let (traces, session_ids, mut dropped) = store.write(|writer| {
            // This is the last chance to cancel, since a call that fails must have changed nothing.
            task.check()?;
            let log = writer.session(&session_id)?.log;
            let entry = writer.named_entry(&log, &entry_id)?;
            let bodies = writer.bodies_to_erase(&log, &entry_id)?;
            let (sessions, dropped) = erase_entry(writer, &entry_id, &bodies)?;
            Ok((secret.as_deref().map_or_else(|| Traces::of_entry(&entry), Traces::of_secret), sessions, dropped))
        })?;

        // The files are scrubbed even if the search for other copies fails.
        let also_in = other_copies(&store, &traces, secret.is_some().then_some(&mut dropped));
        scrub(&store)?;
        Ok(EraseResult { session_ids, sources_dropped: dropped.into_iter().collect(), also_in: also_in? })
    }
}

/// Erases here what was erased elsewhere.
pub(in crate::service) fn erase_bodies(store: &Store, bodies: &[(EntryId, Hash)]) -> Result<()> {
    let mut had_any = false;
    for (entry, body) in bodies {
        let (sessions, _) = store.write(|writer| erase_entry(writer, entry, &[*body]))?;
        had_any |= !sessions.is_empty();
    }
    if had_any { scrub(store) } else { Ok(()) }
}

/// Returns the sessions that had the entry, and those of them that had sources.
fn erase_entry(writer: &Writer<'_>, entry: &EntryId, bodies: &[Hash]) -> Result<(Vec<SessionId>, BTreeSet<SessionId>)> {
    let (sessions, mut dropped) = (writer.erase(entry, bodies)?, BTreeSet::new());
    for id in &sessions {
        if drop_sources(writer, id)? {
            dropped.insert(id.clone());
        }
        writer.derive_anew(id)?;
    }
    Ok((sessions, dropped))
}

pub(in crate::service) fn scrub(store: &Store) -> Result<()> {
    let context =
        "the entry is erased, but a backup or unused parts of the file may still hold it, so erase it again later";
    store.scrub(PATIENCE).map_err(|error| error.context(context))
}

/// Drops a session's kept files for good, and returns whether it had any. The caller then publishes the session.
fn drop_sources(writer: &Writer<'_>, id: &SessionId) -> Result<bool> {
    writer.change_attributes(id, vec![Change::new(key::SOURCES_DROPPED, &true)], None)?;
    // An agent makes its title from a prompt.
    writer.forget_attribute(id, key::AUTO_TITLE)?;
    writer.drop_sources(&writer.session(id)?.log)
}

/// Finds what else holds `traces`. With `dropped`, kept files that hold them are dropped instead of listed, and their
/// sessions are added to it.
fn other_copies(store: &Store, traces: &Traces, dropped: Option<&mut BTreeSet<SessionId>>) -> Result<Vec<Holder>> {
    let (entries, attributes, mut sources) = store.read(|reader| {
        Ok((reader.entries_with(traces)?, reader.attributes_with(traces)?, reader.sources_with(traces)?))
    })?;
    if let Some(dropped) = dropped {
        let holders: BTreeSet<_> = std::mem::take(&mut sources).into_iter().map(|(id, _)| id).collect();
        store.write(|writer| {
            for id in &holders {
                drop_sources(writer, id)?;
                writer.publish(id, &writer.session(id)?.log)?;
            }
            Ok(())
        })?;
        dropped.extend(holders);
    }
    let entries = entries.into_iter().map(|(id, entry)| (id, HolderPlace::EntryId(entry)));
    let attributes = attributes.into_iter().map(|(id, key)| (id, HolderPlace::Attribute(key)));
    let sources = sources.into_iter().map(|(id, name)| (id, HolderPlace::Source(name.to_string())));
    Ok(entries.chain(attributes).chain(sources).map(|(session_id, place)| Holder { session_id, place }).collect())
}

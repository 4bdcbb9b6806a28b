//! Keeping this machine's continuation of a diverged session as a fork.
//!
//! The fork is made by an import, under the id that an import would give it. So doing it again is harmless, and all
//! machines that have this continuation make the same fork.

use std::collections::HashMap;
use std::sync::Arc;

use super::compare::Comparison;
use super::pass::Syncing;
use super::survey::Pair;
use crate::agents::Format;
use crate::model::attribute::{Change, ForkOrigin, key};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::record::{Record, Sink};
use crate::model::sync::{Fate, Joining};
use crate::service::import::incoming::{Attributes, Incoming, Tree};
use crate::service::import::{database, tree};
use crate::service::landing::kept_changing;
use crate::service::task::Meter;
use crate::service::upkeep::purge;
use crate::store::{Reader, StoredSession, Writer};

impl Syncing<'_> {
    /// Returns the fork's id, if the session has diverged and needs one. The session itself stays as it is.
    pub fn fork(&mut self, each: &Comparison, meter: &Meter<'_>) -> Result<Option<SessionId>> {
        let (Some(session), &Joining::Fork { inherited, first_difference }) = (&each.session, &each.joining) else {
            return Ok(None);
        };
        let id = session.id.diverged_at(&first_difference);
        if self.store.read(|reader| is_purged(reader, &id, session))? {
            return Ok(None);
        }
        let mut manifest = each.ours.clone();
        let entry_id = self.store.read(|reader| reader.last_entry_by(&session.log, inherited))?;
        manifest.change(Change::new(key::FORKED_FROM, &ForkOrigin { session_id: session.id.clone(), entry_id }), None);

        let original = database::own_session(self.store.path(), session.clone())?;
        let read_original = Arc::clone(&original.read);
        let read = Arc::new(move |sink: Sink<'_>| {
            let mut count = 0;
            let mut reading = read_original(&mut |record| {
                if count == inherited {
                    sink(Record::inherit())?;
                }
                count += 1;
                sink(record)
            })?;
            reading.attributes = Attributes::Exact(manifest.attributes.clone());
            Ok(reading)
        });
        let root = Incoming { id, read, ..original };
        let fork =
            match tree::import(self.store, &Tree { format: Format::Bundle, root, subagents: Vec::new() }, false, meter)
            {
                Ok((imported, _)) => imported.session_id,
                // Another sync of this store has got there first.
                Err(_) if !self.store.read(|reader| reader.session(&session.id))?.log.is_still(&session.log) => {
                    return Err(kept_changing(&session.id));
                }
                Err(error) => return Err(error),
            };
        self.store.write(|writer| writer.add_consents(&fork, &writer.consents(&session.id)?))?;
        self.forks.push(fork.clone());
        Ok(Some(fork))
    }
}

/// Whether somebody has purged the fork, with all that `original` would put into it.
fn is_purged(reader: &Reader<'_>, fork: &SessionId, original: &StoredSession) -> Result<bool> {
    match reader.last_purge(fork)? {
        Some(purge) if reader.find(fork)?.is_none() => {
            Ok(purge.fate_of(&purge::outline(reader, original)?) == Fate::Remove)
        }
        _ => Ok(false),
    }
}

/// What a subagent did only here, it did for this machine's continuation, so it goes with the fork. Returns those moved.
pub fn move_subagents(
    writer: &Writer<'_>,
    family: &[Pair],
    forks: &HashMap<SessionId, SessionId>,
) -> Result<Vec<SessionId>> {
    let mut moved = Vec::new();
    for Pair { id, ours, theirs } in family {
        let only_here = forks.get(id).or(theirs.digest.is_none().then_some(id));
        if let Some((subagent, parent)) = only_here.zip(ours.parent.as_ref().and_then(|parent| forks.get(parent)))
            && let Some(session) = writer.find(subagent)?
        {
            writer.change_attributes(subagent, vec![Change::new(key::PARENT, parent)], None)?;
            writer.publish(subagent, &session.log)?;
            moved.push(session.id);
        }
    }
    Ok(moved)
}

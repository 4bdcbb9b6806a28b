//! Keeping this machine's continuation of a diverged session as a fork.
//!
//! The fork is made by an import, under the id that an import would give it. So doing it again is harmless, and all
//! machines that have this continuation make the same fork.

use std::collections::HashMap;

use super::compare::Comparison;
use super::context::SyncContext;
use super::trees::SessionPair;
use crate::formats::bundle::SavedSession;
use crate::model::attribute::{Change, ForkOrigin, key};
use crate::model::error::Result;
use crate::model::id::SessionId;
use crate::model::sync::{Fate, Joining};
use crate::service::import::{database, tree};
use crate::service::task::Meter;
use crate::service::upkeep::purge;
use crate::store::{Reader, StoredSession, Writer, kept_changing};

impl SyncContext<'_> {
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

        let original = database::local_session(self.store, session.clone())?.inheriting(inherited as usize);
        let fork = match tree::import_saved(
            self.store,
            &[SavedSession { id, attributes: manifest.attributes, ..original }],
            meter,
        ) {
            Ok(imported) => imported.session_id,
            // Another sync of this store has got there first.
            Err(_) if !self.store.read(|reader| reader.session(&session.id))?.log.is_still(&session.log) => {
                return Err(kept_changing(&session.id));
            }
            Err(error) => return Err(error),
        };
        self.store.write(|writer| writer.inherit_consents(&fork, &session.id))?;
        self.forks.push(fork.clone());
        Ok(Some(fork))
    }

    /// Moves subagents under the fork of their parent, and returns them. A subagent that ran only here belongs to this
    /// machine's continuation, which is now the fork.
    pub fn move_subagents(
        &self,
        writer: &Writer<'_>,
        pairs: &[SessionPair],
        forks: &HashMap<SessionId, SessionId>,
    ) -> Result<Vec<SessionId>> {
        let mut moved = Vec::new();
        for SessionPair { id, ours, theirs, .. } in pairs {
            let is_unshared = theirs.digest.is_none() || self.unshared_subagents.contains(id);
            let only_here = forks.get(id).or(is_unshared.then_some(id));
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

//! Passes purges between the two sides.
//!
//! A purge never destroys conversation that its user had not seen: such a session goes to the trash instead. Nor does
//! it remove a session that somebody chose to keep without that user's knowing.

use std::collections::HashMap;

use super::context::{Direction, SyncContext};
use super::trees::SessionPair;
use crate::model::attribute::{Change, key};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::sync::{Fate, Member, Outline, Purge, fates_of_trees};
use crate::model::sync_report::{SyncStatus, Synced};
use crate::model::time::Time;
use crate::remote::Summary;
use crate::service::upkeep::purge;

impl SyncContext<'_> {
    /// Applies the purges that only one side knows of, and returns whether there were any. A push applies the remote's
    /// too, or it would bring a session back.
    pub fn settle_purges(&mut self, direction: Direction, pairs: &[SessionPair]) -> Result<bool> {
        let (mut ours, mut theirs) = (self.renumber_overtaken(pairs)?, Vec::new());
        for pair in pairs.iter().filter(|pair| pair.has_purge(direction)) {
            if pair.ours.purges > pair.theirs.purges {
                ours.push(pair.id.clone());
            } else {
                theirs.push(pair.id.clone());
            }
        }
        if !theirs.is_empty() {
            self.take_purges(&theirs, pairs)?;
        }
        match direction {
            _ if ours.is_empty() => {}
            Direction::Push => self.give_purges(&ours, pairs)?,
            Direction::Pull => {
                self.store.write(|writer| ours.iter().try_for_each(|id| writer.mark_for_next_push(id)))?
            }
        }
        Ok(!ours.is_empty() || !theirs.is_empty())
    }

    /// Purges of a session are numbered. If another machine's purge has the same number as ours, and has left the
    /// session on the remote, ours gets the next number so that it is still passed on. It returns those sessions.
    fn renumber_overtaken(&self, pairs: &[SessionPair]) -> Result<Vec<SessionId>> {
        let is_left = |SessionPair { ours, theirs, .. }: &&SessionPair| {
            ours.purges > 0 && ours.purges == theirs.purges && ours.digest.is_none() && theirs.digest.is_some()
        };
        let left = Vec::from_iter(pairs.iter().filter(is_left).map(|it| it.id.clone()));
        let mut overtaken = Vec::new();
        if left.is_empty() {
            return Ok(overtaken);
        }
        for (id, theirs) in self.remote.purges(&left)? {
            let ours = self.store.read(|reader| reader.last_purge(&id))?;
            if let Some(ours) = ours.filter(|ours| ours.count == theirs.count && *ours != theirs) {
                self.store.write(|writer| writer.record_purge(&id, &Purge { count: ours.count + 1, ..ours }))?;
                overtaken.push(id);
            }
        }
        Ok(overtaken)
    }

    fn take_purges(&mut self, ids: &[SessionId], pairs: &[SessionPair]) -> Result<()> {
        let purges = HashMap::<_, _>::from_iter(self.remote.purges(ids)?);
        let now = Time::now();
        let (mut pulled, mut withdrawn) = (Vec::new(), Vec::new());
        self.store.write(|writer| {
            let mut members = Vec::new();
            for SessionPair { id, ours, .. } in pairs {
                let count = writer.purge_count(id)?;
                let purge = purges.get(id).filter(|purge| purge.count > count);
                if let Some(purge) = purge {
                    writer.record_purge(id, purge)?;
                }
                if let Some(session) = writer.find(id)? {
                    let fate = purge.map(|purge| purge::outline(writer, &session).map(|it| purge.fate_of(&it)));
                    members.push(Member { id, parent: ours.parent.as_ref(), fate: fate.transpose()? });
                }
            }
            for (id, fate) in fates_of_trees(&members) {
                let session = writer.session(id)?;
                match fate {
                    Fate::Remove => {
                        writer.withdraw(&session)?;
                        withdrawn.push(session);
                    }
                    Fate::Trash => {
                        writer.change_attributes(id, vec![Change::new(key::TRASHED_AT, &now)], Some(&now))?;
                        writer.publish(id, &session.log)?;
                    }
                    Fate::Spare | Fate::Keep => writer.mark_for_next_push(id)?,
                }
                pulled.extend(reported(id, fate));
            }
            Ok(())
        })?;
        self.report.pulled.extend(pulled);
        if withdrawn.is_empty() { Ok(()) } else { purge::free_space(self.store, &withdrawn) }
    }

    fn give_purges(&mut self, ids: &[SessionId], pairs: &[SessionPair]) -> Result<()> {
        let pairs = Vec::from_iter(pairs.iter().filter(|pair| pair.theirs.digest.is_some() || ids.contains(&pair.id)));
        let locked = Vec::from_iter(pairs.iter().map(|pair| pair.id.clone()));
        let pushed = self.remote.write(&locked, self.remote_erasures, |update| {
            let (replicas, now) = (update.snapshot().replicas(&locked, &[])?, Time::now());
            let mut members = Vec::new();
            for (pair, replica) in pairs.iter().filter_map(|pair| Some((pair, replicas.get(&pair.id)?))) {
                let purge = self.store.read(|reader| reader.last_purge(&pair.id))?;
                let purge = purge.filter(|purge| purge.count > replica.purges);
                if let Some(purge) = &purge {
                    update.record_purge(replica, purge)?;
                }
                let Some(manifest) = &replica.manifest else { continue };
                let judge = |purge: Purge| -> Result<Fate> {
                    let profile = manifest.profile().map_err(Error::sync)?;
                    Ok(purge.fate_of(&Outline::of(
                        &profile,
                        &manifest.attributes,
                        &update.snapshot().fingerprints(replica, 0)?,
                    )))
                };
                let fate = purge.map(judge).transpose()?;
                members.push(Member { id: &pair.id, parent: pair.theirs.parent.as_ref(), fate });
            }
            let fates = fates_of_trees(&members);
            let mut removed = Vec::new();
            let mut trashed = Vec::new();
            for (replica, fate) in fates.iter().map(|(id, fate)| (&replicas[*id], fate)) {
                match (fate, replica.manifest.clone()) {
                    (Fate::Remove, _) => removed.push(replica),
                    (Fate::Trash, Some(mut manifest)) => {
                        manifest.change(Change::new(key::TRASHED_AT, &now), Some(now.clone()));
                        trashed.push(Summary { replica, manifest, log: None });
                    }
                    _ => {}
                }
            }
            update.remove(&removed)?;
            update.save(&trashed)?;
            Ok(Vec::from_iter(fates.into_iter().filter_map(|(id, fate)| reported(id, fate))))
        })?;
        self.report.pushed.extend(pushed);
        Ok(())
    }
}

fn reported(id: &SessionId, fate: Fate) -> Option<Synced> {
    match fate {
        Fate::Remove => Some(Synced::new(id, SyncStatus::Purged)),
        Fate::Trash => Some(Synced::new(id, SyncStatus::Trashed)),
        Fate::Spare => Some(Synced::new(id, SyncStatus::Kept)),
        Fate::Keep => None,
    }
}

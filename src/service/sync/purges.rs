//! Passing on purges. One never destroys conversation that its user did not have: that goes to the trash instead.

use super::pass::{Direction, Syncing};
use super::survey::Pair;
use crate::model::attribute::{Change, key};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::sync::{Fate, Outline, SyncStatus, Synced};
use crate::model::time::Time;
use crate::remote::Summary;
use crate::service::purge;

impl Syncing<'_> {
    /// Returns whether there were any. A push takes in the remote's too, or it would bring a session back.
    pub fn settle_purges(&mut self, direction: Direction, pairs: &[Pair]) -> Result<bool> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for pair in pairs.iter().filter(|pair| pair.has_purge(direction)) {
            if pair.ours.purges > pair.theirs.purges { &mut ours } else { &mut theirs }.push(pair.id.clone());
        }
        if !theirs.is_empty() {
            self.take_purges(&theirs)?;
        }
        match direction {
            _ if ours.is_empty() => {}
            Direction::Push => self.give_purges(&ours)?,
            Direction::Pull => self.store.write(|writer| ours.iter().try_for_each(|id| writer.remind_of(id)))?,
        }
        Ok(!ours.is_empty() || !theirs.is_empty())
    }

    fn take_purges(&mut self, ids: &[SessionId]) -> Result<()> {
        let (purges, now) = (self.remote.purges(ids)?, Time::now());
        let (mut pulled, mut withdrawn) = (Vec::new(), Vec::new());
        self.store.write(|writer| {
            for (id, purge) in &purges {
                if writer.purge_count(id)? >= purge.count {
                    continue;
                }
                writer.record_purge(id, purge)?;
                writer.note_purged_copies(id)?;
                let Some(session) = writer.find(id)? else { continue };
                match purge.fate_of(&purge::outline(writer, &session)?) {
                    Fate::Remove => {
                        writer.withdraw(&session)?;
                        withdrawn.push(session);
                        pulled.push(Synced::new(id, SyncStatus::Purged));
                    }
                    Fate::Trash => {
                        writer.change_attributes(id, vec![Change::new(key::TRASHED_AT, &now)], Some(&now))?;
                        writer.publish(id, &session.log)?;
                        pulled.push(Synced::new(id, SyncStatus::Trashed));
                    }
                    Fate::Keep => writer.remind_of(id)?,
                }
            }
            Ok(())
        })?;
        self.report.pulled.extend(pulled);
        if withdrawn.is_empty() { Ok(()) } else { purge::free_space(self.store, &withdrawn) }
    }

    fn give_purges(&mut self, ids: &[SessionId]) -> Result<()> {
        let pushed = self.remote.write(ids, self.remote_tombstones, |update| {
            let (replicas, now) = (update.replicas(ids, std::iter::empty())?, Time::now());
            let (mut pushed, mut removed, mut trashed) = (Vec::new(), Vec::new(), Vec::new());
            for replica in ids.iter().filter_map(|id| replicas.get(id)) {
                let purge = self.store.read(|reader| reader.last_purge(&replica.id))?;
                let Some(purge) = purge.filter(|purge| purge.count > replica.purges) else { continue };
                update.note_purge(replica, &purge)?;
                let Some(mut manifest) = replica.manifest.clone() else { continue };
                let outline = Outline::of(&manifest.profile().map_err(Error::sync)?, &update.fingerprints(replica, 0)?);
                match purge.fate_of(&outline) {
                    Fate::Remove => {
                        removed.push(replica);
                        pushed.push(Synced::new(&replica.id, SyncStatus::Purged));
                    }
                    Fate::Trash => {
                        manifest.change(Change::new(key::TRASHED_AT, &now), Some(now.clone()));
                        trashed.push(Summary { replica, manifest, log: None });
                        pushed.push(Synced::new(&replica.id, SyncStatus::Trashed));
                    }
                    Fate::Keep => {}
                }
            }
            update.remove(&removed)?;
            update.save(&trashed).map(|()| pushed)
        })?;
        self.report.pushed.extend(pushed);
        Ok(())
    }
}

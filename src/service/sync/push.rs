//! Pushes a batch of sessions in one transaction. The comparison is made inside that, so no other push can get in
//! between.

use std::collections::HashMap;

use super::compare::{self, Comparison};
use super::context::SyncContext;
use super::trees::SessionPair;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::record::BodyState;
use crate::model::sync::{Joining, RunRow};
use crate::model::sync_report::{SyncStatus, Synced};
use crate::remote::{Summary, Update};
use crate::service::task::Meter;
use crate::service::upkeep::erase;
use crate::store::kept_changing;

impl SyncContext<'_> {
    /// Pushes `ids`, which are among `pairs`.
    pub fn push(&mut self, ids: &[SessionId], pairs: &[SessionPair], meter: &Meter<'_>) -> Result<()> {
        let all = self.remote.write(ids, self.remote_erasures, |update| {
            let mut all = self.compare(update.snapshot(), ids, meter)?;
            for each in all.iter_mut().filter(|each| matches!(each.joining, Joining::Supersede(_))) {
                update.truncate(&each.replica, each.start.0)?;
                (each.merged.records, each.merged.head) = each.start;
            }
            self.start_from_origins(update, &mut all)?;
            self.send_records(update, &mut all, meter)?;
            self.send_files(update, &mut all)?;
            let changed = Vec::from_iter(all.iter().filter(|each| has_changed(each)).map(summary));
            update.save(&changed)?;
            Ok(all)
        })?;
        let mut forks = HashMap::new();
        for each in all {
            let fork_id = self.fork(&each, meter)?;
            if let Some(fork) = &fork_id {
                forks.insert(each.replica.id.clone(), fork.clone());
            }
            let status = match (&fork_id, &each.replica.manifest) {
                (Some(_), _) => SyncStatus::Forked,
                (None, None) => SyncStatus::Created,
                _ if has_changed(&each) => SyncStatus::Extended,
                _ => continue,
            };
            self.report.pushed.push(Synced { session_id: each.replica.id, status, fork_id });
        }
        if !forks.is_empty() {
            let moved = self.store.write(|writer| self.move_subagents(writer, pairs, &forks))?;
            self.forks.extend(moved);
        }
        Ok(())
    }

    /// Has the remote copy the records that a new fork shares with its original, so that we need not send them.
    fn start_from_origins(&self, update: &dyn Update, all: &mut [Comparison]) -> Result<()> {
        let origin_of = |each: &Comparison| match each.replica.manifest {
            None => compare::origin_of(&each.ours),
            Some(_) => None,
        };
        let ids: Vec<_> = all.iter().filter_map(origin_of).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let origins =
            update.snapshot().replicas(&ids, &Vec::from_iter(all.iter().flat_map(|each| &each.ours.attributes)))?;
        let origin_of = |each: &Comparison| origins.get(&origin_of(each)?);
        let logs =
            all.iter().filter_map(|each| Some((&each.replica.id, &each.session.as_ref()?.log, origin_of(each)?)));
        let starts = self.common_starts(update.snapshot(), logs.collect())?;
        for each in all {
            if let Some(origin) = origin_of(each)
                && let Some(&start) = starts.get(&each.replica.id)
                && start.0 > 0
            {
                update.copy_records(origin, &each.replica, start)?;
                (each.merged.records, each.merged.head) = start;
                each.start = start;
                each.joining = Joining::of_prefix(start.0, each.ours.records);
            }
        }
        Ok(())
    }

    fn send_records(&self, update: &dyn Update, all: &mut [Comparison], meter: &Meter<'_>) -> Result<()> {
        let mut revived = Vec::new();
        update.add_records(&mut |records| {
            for Comparison { session, ours, replica, start, joining, merged, .. } in all.iter_mut() {
                let log = &session.as_ref().ok_or_else(|| kept_changing(&replica.id))?.log;
                let is_all_ours = (merged.records, merged.head) == *start && !joining.is_fork();
                for seqs in joining.followers() {
                    self.store.each_run(log, seqs.clone(), |run| {
                        meter.advance(run.rows.len() as u64)?;
                        revived.extend(run.rows.iter().filter_map(|row| self.revived_body(row)));
                        if revived.is_empty() { records.add(replica, merged, run) } else { Ok(()) }
                    })?;
                }
                // Damage must not reach the remote under a new hash, which would make it true for everybody.
                if is_all_ours && merged.records == ours.records && merged.head != ours.head {
                    return Err(Error::damaged("its records do not match their hashes"));
                }
            }
            Ok(())
        })?;
        // A caller has appended an erased entry again, word for word. We erase it here, and the push starts over.
        erase::erase_bodies(self.store, &revived)?;
        if revived.is_empty() { Ok(()) } else { Err(Error::conflict("an erased entry came back; try again")) }
    }

    /// The record's entry and body, if that body is here although it has been erased.
    fn revived_body(&self, row: &RunRow) -> Option<(EntryId, Hash)> {
        if row.state == BodyState::Erased || !self.tombstones.have_body(row.body_hash) {
            return None;
        }
        let entry = row.entry_id()?;
        self.tombstones.cover(&entry, row.body_hash).then_some((entry, row.body_hash))
    }
}

fn has_changed(each: &Comparison) -> bool {
    each.replica.manifest.as_ref() != Some(&each.merged)
}

fn summary(each: &Comparison) -> Summary<'_> {
    // After a fork the remote keeps its own log, of which ours says nothing.
    let log = match &each.session {
        Some(session) if !each.joining.is_fork() => Some(&session.log.state),
        _ => None,
    };
    Summary { replica: &each.replica, manifest: each.merged.clone(), log }
}

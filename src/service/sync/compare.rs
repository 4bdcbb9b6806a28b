//! Compares the two replicas of a session by their hashes, without moving any bodies.

use std::borrow::Cow;
use std::collections::HashMap;

use super::context::SyncContext;
use crate::model::attribute::key;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::merge::{LogDifference, Relation};
use crate::model::sync::{Joining, Manifest};
use crate::remote::{Replica, Snapshot};
use crate::service::task::Meter;
use crate::store::{Log, StoredSession, kept_changing};

/// How many records two logs start with in common, and the head after those.
pub type Start = (u64, Hash);

/// One session on both sides. A side that lacks it has an empty manifest.
pub struct Comparison {
    pub session: Option<StoredSession>,
    pub ours: Manifest,
    pub replica: Replica,
    pub theirs: Manifest,
    pub start: Start,
    pub joining: Joining,
    pub lacks_their_records: bool,
    /// The attributes and files that the session is to have, with the remote's log.
    pub merged: Manifest,
}

impl SyncContext<'_> {
    /// Compares each of `ids`, and works out what the merged session is to be. The remote must know each id already, or
    /// have it among those of a running update.
    pub fn compare(&mut self, remote: &dyn Snapshot, ids: &[SessionId], meter: &Meter<'_>) -> Result<Vec<Comparison>> {
        let mut all = self.compare_logs(remote, ids)?;
        for each in &mut all {
            if each.has_older_records() {
                self.join_readings(remote, each, meter)?;
            }
            let mut ours = Cow::Borrowed(&each.ours);
            // If we erased something only after the point where the logs part, the remote's files never held it, and
            // may stay.
            if let (Some(session), &Joining::Fork { inherited, .. }) = (&each.session, &each.joining)
                && self.store.read(|reader| reader.has_erased_after(&session.log, inherited))?
            {
                ours.to_mut().attributes.retain(|version| version.key != key::SOURCES_DROPPED);
            }
            each.merged = each.theirs.merged(&ours, &each.joining);
            // A pull may come before the push that masks them on the remote.
            each.merged.mask_attributes(&self.secrets);
            if !each.joining.is_fork()
                && let Some(session) = &each.session
            {
                self.store
                    .read(|reader| reader.leave_out_finished_states(&session.log, &mut each.merged.attributes))?;
            }
        }
        Ok(all)
    }

    /// Like [`Self::compare`], but it leaves `merged` empty.
    pub fn compare_logs(&self, remote: &dyn Snapshot, ids: &[SessionId]) -> Result<Vec<Comparison>> {
        let here = self.store.read(|reader| {
            let load = |id| {
                let session = reader.find(id)?;
                let manifest = session.as_ref().map(|session| reader.manifest(session)).transpose()?;
                Ok((session, manifest.unwrap_or_default(), reader.purge_count(id)?))
            };
            ids.iter().map(load).collect::<Result<Vec<_>>>()
        })?;
        let mut replicas =
            remote.replicas(ids, &Vec::from_iter(here.iter().flat_map(|(_, ours, _)| &ours.attributes)))?;

        let mut all = Vec::new();
        for (id, (session, ours, purges)) in ids.iter().zip(here) {
            let replica =
                replicas.remove(id).filter(|replica| replica.purges == purges).ok_or_else(|| kept_changing(id))?;
            let theirs = replica.manifest.clone().unwrap_or_default();
            theirs.profile().map_err(Error::sync)?;
            let start = Start::default();
            let joining = Joining::Follow(Vec::new());
            let merged = Manifest::default();
            all.push(Comparison { session, ours, replica, theirs, start, joining, lacks_their_records: false, merged });
        }
        let on_both =
            all.iter().filter_map(|each| Some((&each.replica.id, &each.session.as_ref()?.log, &each.replica)));
        let starts = self.common_starts(remote, on_both.collect())?;
        for each in &mut all {
            each.start = starts.get(&each.replica.id).copied().unwrap_or_default();
            (each.joining, each.lacks_their_records) = self.joining(remote, each)?;
        }
        Ok(all)
    }

    /// Finds how many records each pair of logs starts with in common, by a binary search over their heads.
    ///
    /// All searches advance together, so that a round trip serves them all. The first probe settles the usual case, in
    /// which one log starts with the other.
    pub fn common_starts(
        &self,
        remote: &dyn Snapshot,
        logs: Vec<(&SessionId, &Log, &Replica)>,
    ) -> Result<HashMap<SessionId, Start>> {
        struct Search<'a> {
            id: &'a SessionId,
            log: &'a Log,
            replica: &'a Replica,
            at_least: Start,
            at_most: u64,
            probe: u64,
        }

        let mut open = Vec::new();
        for (id, log, replica) in logs {
            let at_most = log.state.records.min(replica.manifest.as_ref().map_or(0, |theirs| theirs.records));
            open.push(Search { id, log, replica, at_least: Start::default(), at_most, probe: at_most });
        }
        let mut found = HashMap::new();
        loop {
            let settled = open.extract_if(.., |search| search.at_least.0 == search.at_most);
            found.extend(settled.map(|search| (search.id.clone(), search.at_least)));
            if open.is_empty() {
                return Ok(found);
            }
            let heads = remote.heads_at(&Vec::from_iter(open.iter().map(|search| (search.replica, search.probe))))?;
            self.store.read(|reader| {
                for (search, head) in open.iter_mut().zip(heads) {
                    if reader.head_at(search.log, search.probe)? == head {
                        search.at_least = (search.probe, head);
                    } else {
                        search.at_most = search.probe - 1;
                    }
                    search.probe = (search.at_least.0 + search.at_most).div_ceil(2);
                }
                Ok(())
            })?;
        }
    }

    /// Decides how the two logs are joined. It also returns whether the remote has records that we lack.
    fn joining(&self, remote: &dyn Snapshot, each: &Comparison) -> Result<(Joining, bool)> {
        let shared = each.start.0;
        let both_go_on = shared < each.ours.records.min(each.theirs.records);
        let session = match &each.session {
            Some(session) if both_go_on => session,
            _ => return Ok((Joining::of_prefix(shared, each.ours.records), shared < each.theirs.records)),
        };
        let ours = self.store.read(|reader| reader.fingerprints(&session.log))?;
        let ours = ours.get(shared as usize..each.ours.records as usize).ok_or_else(|| kept_changing(&session.id))?;
        let theirs = remote.fingerprints(&each.replica, shared)?;
        Ok((Joining::of_tails(shared, ours, &theirs), LogDifference::of(ours, &theirs).relation != Relation::Unchanged))
    }
}

/// The session that `manifest`'s was forked from, whose log likely starts as its own does.
pub fn origin_of(manifest: &Manifest) -> Option<SessionId> {
    Some(manifest.profile().ok()?.forked_from?.session_id)
}

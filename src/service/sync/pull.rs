//! Pulls a batch of sessions. As in an import, they are verified, staged unseen and published at once, and their
//! configs bring no consent with them.

use std::collections::HashMap;

use super::compare::{self, Comparison, Start};
use super::context::SyncContext;
use super::files::SetAside;
use super::trees::SessionPair;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::sync::Joining;
use crate::model::sync_report::{SyncStatus, Synced};
use crate::remote::{Snapshot, Tails};
use crate::service::recording::ownership;
use crate::service::task::Meter;
use crate::service::upkeep::erase;
use crate::store::{AppendedBytes, Destination, Draft, Drafts, Log, Packer, Staging, Writer, kept_changing};

/// A session on its way here.
struct Arrival {
    each: Comparison,
    draft: Draft,
    destination: Destination,
}

impl SyncContext<'_> {
    /// Pulls `ids`, which are among `pairs`.
    pub fn pull(&mut self, ids: &[SessionId], pairs: &[SessionPair], meter: &Meter<'_>) -> Result<()> {
        let (store, remote) = (self.store, self.remote);
        let (mut staging, mut forks) = (Staging::new(store), HashMap::new());
        let (arrivals, asides) = remote.read(|remote| {
            let mut wanted = Vec::new();
            for each in self.compare(remote, ids, meter)? {
                if has_news(&each) && !self.must_leave_alone(&each)? {
                    if let Some(fork) = self.fork(&each, meter)? {
                        forks.insert(each.replica.id.clone(), fork);
                    }
                    wanted.push(each);
                }
            }
            let arrivals = self.stage_logs(remote, wanted, &mut staging, meter)?;
            let drafts = Vec::from_iter(arrivals.iter().map(|arrival| (&arrival.each, arrival.draft)));
            let asides = self.fetch_files(remote, &drafts, &mut staging, meter)?;
            Ok((arrivals, asides))
        })?;
        if arrivals.is_empty() {
            return Ok(());
        }

        let drops_sources = |each: &Comparison| {
            each.session.is_some() && each.merged.has_dropped_sources() && !each.ours.has_dropped_sources()
        };
        let had_secret = arrivals.iter().any(|arrival| drops_sources(&arrival.each));
        let pulled = staging.finish(|writer, drafts| {
            if writer.tombstones()? != self.tombstones || writer.erased_secrets()?.count() != self.secrets.count() {
                return Err(Error::conflict("something was erased during the pull; try again"));
            }
            let publish = |(each, aside): (Arrival, _)| each.publish(writer, drafts, &forks, aside);
            let pulled = arrivals.into_iter().zip(asides).map(publish).collect::<Result<Vec<_>>>()?;
            self.move_subagents(writer, pairs, &forks)?;
            Ok(pulled)
        })?;
        self.report.pulled.extend(pulled);
        if had_secret { erase::scrub(store) } else { store.reclaim() }
    }

    /// Whether a diverged session is in use here. The pull then leaves it alone, or its user would find another history
    /// in it at their next turn.
    fn must_leave_alone(&mut self, each: &Comparison) -> Result<bool> {
        if !each.joining.is_fork() {
            return Ok(false);
        }
        let id = &each.replica.id;
        let is_open = ownership::is_owned(self.store.path(), id);
        let is_in_use = match &self.spares_used_since {
            Some(time) => is_open || self.store.read(|reader| reader.was_used_since(id, time))?,
            None if is_open => {
                return Err(Error::sync("it has diverged and is open in an editor; close it there first"));
            }
            None => false,
        };
        self.has_spared |= is_in_use;
        Ok(is_in_use)
    }

    fn stage_logs(
        &self,
        remote: &dyn Snapshot,
        mut wanted: Vec<Comparison>,
        staging: &mut Staging<'_>,
        meter: &Meter<'_>,
    ) -> Result<Vec<Arrival>> {
        let mut origins = self.origins_here(remote, &wanted)?;
        for each in &mut wanted {
            each.start = origins.get(&each.replica.id).map_or(each.start, |(_, start)| *start);
        }
        let mut tails = remote.tails(&Vec::from_iter(wanted.iter().map(|each| (&each.replica, each.start.0))))?;
        let mut appended = AppendedBytes::default();
        let stage = |mut each: Comparison| {
            let draft = staging.draft();
            let origin = origins.remove(&each.replica.id).map(|(log, _)| log);
            let destination = staging
                .fill(draft, |packer| self.stage_log(&mut each, origin, (&mut tails, &mut appended), packer, meter))?;
            Ok(Arrival { each, draft, destination })
        };
        wanted.into_iter().map(stage).collect()
    }

    /// For each new fork of a session that is here: that session's log, and how much of it the fork starts with.
    fn origins_here(&self, remote: &dyn Snapshot, wanted: &[Comparison]) -> Result<HashMap<SessionId, (Log, Start)>> {
        let mut origins = Vec::new();
        for each in wanted.iter().filter(|each| each.session.is_none()) {
            if let Some(id) = compare::origin_of(&each.theirs)
                && let Some(origin) = self.store.read(|reader| reader.find(&id))?
            {
                origins.push((&each.replica, origin.log));
            }
        }
        let starts = self.common_starts(remote, origins.iter().map(|(fork, log)| (&fork.id, log, *fork)).collect())?;
        Ok(origins
            .into_iter()
            .filter_map(|(fork, log)| Some((fork.id.clone(), (log, *starts.get(&fork.id)?))))
            .collect())
    }

    /// Stages the remote's records after the start that both sides share, and then any of ours that follow them.
    fn stage_log(
        &self,
        each: &mut Comparison,
        origin: Option<Log>,
        (tails, appended): (&mut Tails<'_>, &mut AppendedBytes),
        packer: &mut Packer<'_>,
        meter: &Meter<'_>,
    ) -> Result<Destination> {
        let shared = each.start.0;
        let local = each.session.as_ref().map(|session| session.log.clone());
        let mut destination = match &local {
            Some(log) if shared == each.ours.records.min(each.theirs.records) => {
                Destination::Append(log.clone(), Vec::new())
            }
            Some(log) => Destination::Replace(log.clone()),
            None => Destination::New,
        };
        let is_rebuilt = !matches!(destination, Destination::Append(..));
        if is_rebuilt {
            for log in local.iter().chain(&origin) {
                packer.copy(log, 1..=shared)?;
            }
        }
        tails.take(each.start, &each.theirs, |mut record| {
            meter.advance(1)?;
            if !record.is_erased() && record.is_among(&self.tombstones) {
                record = record.erased();
                each.merged.drop_sources();
            }
            destination.push(record.without(&self.secrets), packer, appended)
        })?;
        if is_rebuilt && let Some(log) = local {
            for seqs in each.joining.followers() {
                packer.copy(&log, seqs.clone())?;
            }
        }
        Ok(destination)
    }
}

fn has_news(each: &Comparison) -> bool {
    let Comparison { ours, merged, .. } = each;
    each.replica.manifest.is_some()
        && !matches!(each.joining, Joining::Supersede(_))
        && (each.start.0 < each.theirs.records
            || merged.attributes != ours.attributes
            || merged.sources != ours.sources)
}

impl Arrival {
    fn publish(
        self,
        writer: &Writer<'_>,
        drafts: &Drafts,
        forks: &HashMap<SessionId, SessionId>,
        aside: SetAside,
    ) -> Result<Synced> {
        let Comparison { session, ours, replica, merged, .. } = self.each;
        let id = replica.id;
        let now = writer.find(&id)?.map(|session| writer.manifest(&session)).transpose()?;
        if now.unwrap_or_default() != ours || writer.purge_count(&id)? != replica.purges {
            return Err(kept_changing(&id));
        }
        if let Some(before) = &session {
            for file in &aside {
                writer.set_source_aside(&before.log, file)?;
            }
        }
        let log = self.destination.into_final_log(writer, &id, drafts.log(self.draft))?;
        for gone in ours.sources.iter().filter(|file| merged.source(&file.name).is_none()) {
            writer.remove_source(&log, &gone.name)?;
        }
        writer.replace_attributes(&id, &ours.attributes, &merged.attributes)?;
        writer.publish(&id, &log)?;
        let fork_id = forks.get(&id).cloned();
        if let (Some(before), Some(fork), Joining::Fork { inherited, .. }) = (&session, &fork_id, self.each.joining) {
            writer.move_local_state_to_fork(before, inherited, fork)?;
        }
        let status = match (session, &fork_id) {
            (None, _) => SyncStatus::Created,
            (_, Some(_)) => SyncStatus::Forked,
            _ => SyncStatus::Extended,
        };
        Ok(Synced { session_id: id, status, fork_id })
    }
}

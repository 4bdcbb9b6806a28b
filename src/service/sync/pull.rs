//! Pulling a batch. Like an import it is verified, staged unseen and published at once, and it brings no consent.

use std::collections::HashMap;

use super::compare::{self, Comparison, Start};
use super::files::SetAside;
use super::fork::move_subagents;
use super::pass::Syncing;
use super::survey::Pair;
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::sync::{SyncStatus, Synced};
use crate::remote::{Snapshot, Tails};
use crate::service::landing::{Content, Room, kept_changing};
use crate::service::recording::ownership;
use crate::service::task::Meter;
use crate::service::upkeep::erase;
use crate::store::{Draft, Drafts, Log, Packer, Staging, StoredSession, Writer};

/// A session on its way here.
struct Arrival {
    each: Comparison,
    draft: Draft,
    content: Content,
}

impl Syncing<'_> {
    /// Pulls `ids`, which are among `family`.
    pub fn pull(&mut self, ids: &[SessionId], family: &[Pair], meter: &Meter<'_>) -> Result<()> {
        let (store, remote) = (self.store, self.remote);
        let (mut staging, mut forks) = (Staging::new(store), HashMap::new());
        let (arrivals, asides) = remote.read(|remote| {
            let mut wanted = Vec::new();
            for each in self.compare(remote, ids)? {
                if has_news(&each) && !self.spares(&each)? {
                    forks.extend(self.fork(&each, meter)?.map(|fork| (each.replica.id.clone(), fork)));
                    wanted.push(each);
                }
            }
            let arrivals = self.stage_logs(remote, wanted, &mut staging, meter)?;
            let drafts = Vec::from_iter(arrivals.iter().map(|arrival| (&arrival.each, arrival.draft)));
            self.fetch_files(remote, &drafts, &mut staging, meter).map(|asides| (arrivals, asides))
        })?;
        if arrivals.is_empty() {
            return Ok(());
        }

        let drops_sources = |each: &Comparison| {
            each.session.is_some() && each.merged.has_dropped_sources() && !each.ours.has_dropped_sources()
        };
        let had_secret = arrivals.iter().any(|arrival| drops_sources(&arrival.each));
        let pulled = staging.finish(|writer, drafts| {
            if writer.tombstones()? != self.tombstones {
                return Err(Error::conflict("an entry was erased during the pull; try again"));
            }
            let publish = |(each, aside): (Arrival, _)| each.publish(writer, drafts, &forks, aside);
            let pulled = arrivals.into_iter().zip(asides).map(publish).collect::<Result<Vec<_>>>()?;
            move_subagents(writer, family, &forks).map(|_| pulled)
        })?;
        self.report.pulled.extend(pulled);
        if had_secret { erase::scrub(store) } else { store.reclaim() }
    }

    /// Whoever is at work in a session must not find another history in it at their next turn.
    fn spares(&mut self, each: &Comparison) -> Result<bool> {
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
        remote: &Snapshot<'_>,
        mut wanted: Vec<Comparison>,
        staging: &mut Staging<'_>,
        meter: &Meter<'_>,
    ) -> Result<Vec<Arrival>> {
        let mut origins = self.origins_here(remote, &wanted)?;
        for each in &mut wanted {
            each.start = origins.get(&each.replica.id).map_or(each.start, |(_, start)| *start);
        }
        let mut tails = remote.tails(&Vec::from_iter(wanted.iter().map(|each| (&each.replica, each.start.0))))?;
        let mut room = Room::default();
        let stage = |mut each: Comparison| {
            let (draft, origin) = (staging.draft(), origins.remove(&each.replica.id).map(|(log, _)| log));
            let content = staging
                .fill(draft, |packer| self.stage_log(&mut each, origin, (&mut tails, &mut room), packer, meter))?;
            Ok(Arrival { each, draft, content })
        };
        wanted.into_iter().map(stage).collect()
    }

    /// For each new fork of a session that is here: that session's log, and how much of it the fork starts with.
    fn origins_here(&self, remote: &Snapshot<'_>, wanted: &[Comparison]) -> Result<HashMap<SessionId, (Log, Start)>> {
        let mut origins = Vec::new();
        for each in wanted.iter().filter(|each| each.session.is_none()) {
            let origin = compare::origin_of(&each.theirs).map(|id| self.store.read(|reader| reader.find(&id)));
            origins.extend(origin.transpose()?.flatten().map(|origin| (&each.replica, origin.log)));
        }
        let starts = self.common_starts(remote, origins.iter().map(|(fork, log)| (&fork.id, log, *fork)).collect())?;
        Ok(origins
            .into_iter()
            .filter_map(|(fork, log)| Some((fork.id.clone(), (log, *starts.get(&fork.id)?))))
            .collect())
    }

    fn stage_log(
        &self,
        each: &mut Comparison,
        origin: Option<Log>,
        (tails, room): (&mut Tails<'_>, &mut Room),
        packer: &mut Packer<'_>,
        meter: &Meter<'_>,
    ) -> Result<Content> {
        let (shared, own) = (each.start.0, each.session.as_ref().map(|session| session.log.clone()));
        let copy_start =
            |packer: &mut Packer<'_>| own.iter().chain(&origin).try_for_each(|log| packer.copy(log, 1..=shared));
        let only_grows = own.is_some() && shared == each.ours.records.min(each.theirs.records);
        let mut tail = only_grows.then(Vec::new);
        if !only_grows {
            copy_start(packer)?;
        }
        tails.take(each.start, &each.theirs, |mut record| {
            meter.advance(1)?;
            if !record.is_erased() && record.is_among(&self.tombstones) {
                record = record.erased();
                each.merged.drop_sources();
            }
            if let Some(so_far) = tail.take_if(|_| !room.take([record.body().text().len()])) {
                copy_start(packer)?;
                so_far.into_iter().try_for_each(|earlier| packer.push(earlier))?;
            }
            match &mut tail {
                Some(tail) => tail.push(record),
                None => packer.push(record)?,
            }
            Ok(())
        })?;
        Ok(match (own, tail) {
            (None, _) => Content::New(None),
            (Some(log), Some(tail)) => Content::Tail(log, tail),
            (Some(log), None) => {
                each.joining.followers().iter().try_for_each(|seqs| packer.copy(&log, seqs.clone()))?;
                Content::Rebuilt(log)
            }
        })
    }
}

fn has_news(each: &Comparison) -> bool {
    let Comparison { ours, merged, .. } = each;
    each.replica.manifest.is_some()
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
        let Comparison { session, ours, replica, merged, start, .. } = self.each;
        let id = replica.id;
        let now = writer.find(&id)?.map(|session| writer.manifest(&session)).transpose()?;
        if now.unwrap_or_default() != ours || writer.purge_count(&id)? != replica.purges {
            return Err(kept_changing(&id));
        }
        if let Some(before) = &session {
            aside.iter().try_for_each(|(name, to)| writer.rename_source(&before.log, name, to))?;
        }
        let log = self.content.land(writer, &id, drafts.log(self.draft))?;
        for gone in ours.sources.iter().filter(|file| merged.source(&file.name).is_none()) {
            writer.remove_source(&log, &gone.name)?;
        }
        writer.replace_attributes(&id, &ours.attributes, &merged.attributes)?;
        writer.publish(&id, &log)?;
        let fork_id = forks.get(&id).cloned();
        match (&session, &fork_id) {
            (Some(before), Some(fork)) => {
                writer.pass_to_fork(&id, fork)?;
                writer.move_handovers(before, start.0, &writer.session(fork)?)?;
            }
            (Some(before), None) if !self.each.joining.is_fork() => {
                writer.move_handovers(before, start.0, &StoredSession { log, ..before.clone() })?;
            }
            _ => {}
        }
        let status = match (session, &fork_id) {
            (None, _) => SyncStatus::Created,
            (_, Some(_)) => SyncStatus::Forked,
            _ => SyncStatus::Extended,
        };
        Ok(Synced { session_id: id, status, fork_id })
    }
}

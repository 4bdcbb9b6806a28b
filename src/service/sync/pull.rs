//! Pulling a batch. Like an import it is verified, staged unseen and published at once, and it brings no consent.

use std::collections::HashMap;
use std::io::{BufReader, Read};

use super::compare::{self, Comparison, Start};
use super::pass::Syncing;
use super::survey::Pair;
use crate::model::attribute::{Change, key};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::source::SourceInfo;
use crate::model::sync::{SyncStatus, Synced};
use crate::remote::{Snapshot, Tails};
use crate::service::landing::{Content, Room, kept_changing};
use crate::service::task::Meter;
use crate::store::{Draft, Drafts, Log, Packer, Staging, Writer};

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
        let arrivals = remote.read(|remote| {
            let mut wanted = Vec::new();
            for each in self.compare(remote, ids)? {
                if has_news(&each) && !self.spares(&each)? {
                    forks.extend(self.fork(&each, meter)?.map(|fork| (each.replica.id.clone(), fork)));
                    wanted.push(each);
                }
            }
            let arrivals = self.stage_logs(remote, wanted, &mut staging, meter)?;
            self.stage_files(remote, &arrivals, &mut staging, meter).map(|()| arrivals)
        })?;
        if arrivals.is_empty() {
            return Ok(());
        }

        let pulled = staging.finish(|writer, drafts| {
            if writer.tombstones()? != self.tombstones {
                return Err(Error::conflict("an entry was erased during the pull; try again"));
            }
            let pulled =
                arrivals.into_iter().map(|each| each.publish(writer, drafts, &forks)).collect::<Result<Vec<_>>>()?;
            move_subagents(writer, family, &forks).map(|()| pulled)
        })?;
        self.report.pulled.extend(pulled);
        store.reclaim()
    }

    /// Whoever is at work in a session must not find another history in it at their next turn.
    fn spares(&mut self, each: &Comparison) -> Result<bool> {
        let Some(time) = self.spares_used_since.as_ref().filter(|_| each.joining.is_fork()) else { return Ok(false) };
        let is_in_use = self.store.read(|reader| reader.was_used_since(&each.replica.id, time))?;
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

    fn stage_files(
        &self,
        remote: &Snapshot<'_>,
        arrivals: &[Arrival],
        staging: &mut Staging<'_>,
        meter: &Meter<'_>,
    ) -> Result<()> {
        let mut wanted = Vec::new();
        for Arrival { each, .. } in arrivals {
            wanted.extend(new_files(each).map(|file| (&each.replica, file, each.ours.source(&file.name))));
        }
        if wanted.is_empty() {
            return Ok(());
        }
        let mut files = remote.files(&wanted)?;
        for Arrival { each, draft, .. } in arrivals {
            for file in new_files(each) {
                let (continues_ours, rest) = files.take(file)?;
                let start: Box<dyn Read> = match (&each.session, each.ours.source(&file.name)) {
                    (Some(session), Some(ours)) if continues_ours => {
                        Box::new(self.store.open_source(&session.log, ours)?)
                    }
                    _ => Box::new(std::io::empty()),
                };
                staging.fill(*draft, |packer| {
                    let bytes = BufReader::new(start.chain(rest));
                    let stored = packer.store_source((&file.name, &file.path), bytes, Error::of_reading)?;
                    if (stored.size, stored.hash) != (file.size, file.hash) {
                        return Err(Error::sync(format!("the remote's file {} does not match its hash", file.name)));
                    }
                    packer.list_source(stored, file.covers)
                })?;
                meter.advance(0)?;
            }
        }
        Ok(())
    }
}

fn has_news(each: &Comparison) -> bool {
    let Comparison { ours, merged, .. } = each;
    each.replica.manifest.is_some()
        && (each.start.0 < each.theirs.records
            || merged.attributes != ours.attributes
            || merged.sources != ours.sources)
}

fn new_files(each: &Comparison) -> impl Iterator<Item = &SourceInfo> {
    each.merged.sources.iter().filter(|file| !each.ours.sources.contains(file))
}

impl Arrival {
    fn publish(self, writer: &Writer<'_>, drafts: &Drafts, forks: &HashMap<SessionId, SessionId>) -> Result<Synced> {
        let Comparison { session, ours, replica, merged, .. } = self.each;
        let id = replica.id;
        let now = writer.find(&id)?.map(|session| writer.manifest(&session)).transpose()?;
        if now.unwrap_or_default() != ours || writer.purge_count(&id)? != replica.purges {
            return Err(kept_changing(&id));
        }
        let log = self.content.land(writer, &id, drafts.log(self.draft))?;
        for gone in ours.sources.iter().filter(|file| merged.source(&file.name).is_none()) {
            writer.remove_source(&log, &gone.name)?;
        }
        writer.replace_attributes(&id, &ours.attributes, &merged.attributes)?;
        writer.publish(&id, &log)?;
        let fork_id = forks.get(&id).cloned();
        let status = match (session, &fork_id) {
            (None, _) => SyncStatus::Created,
            (_, Some(_)) => SyncStatus::Forked,
            _ => SyncStatus::Extended,
        };
        Ok(Synced { session_id: id, status, fork_id })
    }
}

/// What a subagent did only here, it did for this machine's continuation, so it goes with the fork.
fn move_subagents(writer: &Writer<'_>, family: &[Pair], forks: &HashMap<SessionId, SessionId>) -> Result<()> {
    for Pair { id, ours, theirs } in family {
        let only_here = forks.get(id).or(theirs.digest.is_none().then_some(id));
        if let Some((subagent, parent)) = only_here.zip(ours.parent.as_ref().and_then(|parent| forks.get(parent)))
            && let Some(session) = writer.find(subagent)?
        {
            writer.change_attributes(subagent, vec![Change::new(key::PARENT, parent)], None)?;
            writer.publish(subagent, &session.log)?;
        }
    }
    Ok(())
}

//! The one way in for sessions. Each is compared with the store and staged unseen, and then all appear at once.

use super::base_session::BaseSession;
use super::erasures::{ErasedIds, Erasures};
use super::sources::NewBytes;
use crate::model::error::{ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::merge::RecordInfo;
use crate::model::record::Sink;
use crate::model::source::SourceInfo;
use crate::service::task::Meter;
use crate::store::{Appended, Destination, Draft, Drafts, Log, Packer, Staging, Store, Writer, kept_changing};

/// How often to compare again when another writer changes a session meanwhile.
pub const ATTEMPTS: usize = 5;

/// Below this, threads cost more than they save.
const PARALLEL_FROM_BYTES: u64 = 1 << 20;

/// Gives a session's records in order, the same each time.
pub type Records<'a, T> = &'a (dyn Fn(Sink<'_>) -> Result<T> + Sync);

pub struct Importer<'a> {
    pub store: &'a Store,
    pub meter: &'a Meter<'a>,
    pub erasures: Erasures,
    staging: Staging<'a>,
    appended: Appended,
    updates: Vec<Update<'a>>,
}

/// What is staged for one session.
pub struct Staged {
    draft: Draft,
    destination: Destination,
}

type Finish<'a> = Box<dyn FnOnce(&Writer<'_>, &Log) -> Result<()> + 'a>;

struct Update<'a> {
    id: SessionId,
    sources_before: Vec<SourceInfo>,
    set_aside: Option<SourceInfo>,
    staged: Staged,
    finish: Finish<'a>,
}

impl<'a> Importer<'a> {
    /// Runs `work`, and again up to `attempts` times in all while other writers get between a comparison and its use.
    pub fn run<T>(
        store: &'a Store,
        meter: &'a Meter<'a>,
        attempts: usize,
        mut work: impl FnMut(Self) -> Result<T>,
    ) -> Result<T> {
        let mut attempt = 1;
        loop {
            let (erasures, staging) = (Erasures::load(store)?, Staging::new(store));
            match work(Self { store, meter, erasures, staging, appended: Appended::default(), updates: Vec::new() }) {
                Err(error) if error.kind == ErrorKind::Conflict && attempt < attempts => attempt += 1,
                outcome => return outcome,
            }
        }
    }

    /// Reads `records` for what a comparison needs.
    pub fn read_record_infos<T>(&self, records: Records<'_, T>) -> Result<(Vec<RecordInfo>, T)> {
        let mut infos = Vec::new();
        let value = records(&mut |record| {
            infos.push(RecordInfo::of(&record));
            self.meter.advance(record.body().text().len() as u64)
        })?;
        Ok((infos, value))
    }

    /// Stages a whole log, and `files` beside it.
    pub fn stage_whole<T: Send>(&mut self, records: Records<'_, T>, files: &mut [NewBytes]) -> Result<(Staged, T)> {
        let (draft, meter, erasures) = (self.staging.draft(), self.meter, &self.erasures);
        let read = |packer: &mut Packer<'_>| {
            records(&mut |record| {
                meter.advance(record.body().text().len() as u64)?;
                packer.push(erasures.hide(record, &ErasedIds::new()))
            })
        };
        let is_large = files.iter().map(|file| file.source.input.size()).sum::<u64>() > PARALLEL_FROM_BYTES;
        let mut store = |packer: &mut Packer<'_>| files.iter_mut().try_for_each(|file| file.store(packer, meter));
        let (value, ()) = match is_large {
            true => self.staging.fill_in_parallel(draft, read, store)?,
            false => self.staging.fill(draft, |packer| Ok((read(packer)?, store(packer)?)))?,
        };
        Ok((Staged { draft, destination: Destination::New }, value))
    }

    /// Stages the records that `fill` gives, after the first `copied` of a log if there is one, and `files` beside them.
    pub fn stage(
        &mut self,
        mut destination: Destination,
        copied: Option<(&Log, usize)>,
        (fill, erased): (impl FnOnce(Sink<'_>) -> Result<()>, &ErasedIds),
        files: &mut [NewBytes],
    ) -> Result<Staged> {
        let draft = self.staging.draft();
        self.staging.fill(draft, |packer| {
            copied.map_or(Ok(()), |(log, count)| packer.copy(log, 1..=count as u64))?;
            fill(&mut |record| {
                self.meter.advance(0)?;
                destination.push(self.erasures.hide(record, erased), packer, &mut self.appended)
            })?;
            files.iter_mut().try_for_each(|file| file.store(packer, self.meter))
        })?;
        Ok(Staged { draft, destination })
    }

    /// Has `staged` published as the session `id`, with the `files` that were staged for it. `finish` runs in that
    /// transaction, once the records and files are in place.
    pub fn add(
        &mut self,
        (id, base): (&SessionId, Option<&BaseSession>),
        staged: Staged,
        files: &[NewBytes],
        finish: impl FnOnce(&Writer<'_>, &Log) -> Result<()> + 'a,
    ) -> Result<()> {
        self.staging.fill(staged.draft, |packer| files.iter().try_for_each(|file| packer.list_source(file.info())))?;
        let set_aside = files.iter().find_map(|file| file.displaces.clone());
        let sources_before = base.map(|base| base.sources.clone()).unwrap_or_default();
        self.updates.push(Update { id: id.clone(), sources_before, set_aside, staged, finish: Box::new(finish) });
        Ok(())
    }

    /// Publishes all that was added, and runs `last` in the same transaction. With nothing added, it writes nothing.
    pub fn publish(self, last: impl FnOnce(&Writer<'_>) -> Result<()>) -> Result<()> {
        let Self { store, erasures, staging, updates, .. } = self;
        if !updates.is_empty() {
            staging.finish(|writer, drafts| {
                erasures.check_unchanged(writer)?;
                updates.into_iter().try_for_each(|update| update.publish(writer, drafts))?;
                last(writer)
            })?;
        }
        erasures.apply_news(store)
    }
}

impl Update<'_> {
    fn publish(self, writer: &Writer<'_>, drafts: &Drafts) -> Result<()> {
        if let Some(now) = writer.find(&self.id)? {
            if writer.sources(&now.log)? != self.sources_before {
                return Err(kept_changing(&self.id));
            }
            self.set_aside.iter().try_for_each(|file| writer.set_source_aside(&now.log, file))?;
        }
        let log = self.staged.destination.reach(writer, &self.id, drafts.log(self.staged.draft))?;
        (self.finish)(writer, &log)?;
        writer.publish(&self.id, &log).map(drop)
    }
}

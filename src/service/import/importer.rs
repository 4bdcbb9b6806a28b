//! Writes imported sessions to the store, so that all of them appear at once or none does.
//!
//! An import can be too large for one transaction. So it *stages* each session first: it writes the records as a log
//! that no caller can see. [`Importer::publish`] then makes all staged sessions visible in one last transaction.

use super::base_session::BaseSession;
use super::erasures::{ErasedIds, Erasures};
use super::sources::NewBytes;
use crate::model::error::{ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::merge::RecordInfo;
use crate::model::record::Sink;
use crate::model::source::SourceInfo;
use crate::service::task::Meter;
use crate::store::{AppendedBytes, Destination, Draft, Drafts, Log, Packer, Staging, Store, Writer, kept_changing};

/// How often to compare again when another writer changes a session meanwhile.
pub const ATTEMPTS: usize = 5;

/// Below this, threads cost more than they save.
const PARALLEL_FROM_BYTES: u64 = 1 << 20;

/// Gives a session's records in order, the same each time.
pub type Records<'a, T> = &'a (dyn Fn(Sink<'_>) -> Result<T> + Sync);

/// One attempt to import a session tree.
pub struct Importer<'a> {
    pub store: &'a Store,
    pub meter: &'a Meter<'a>,
    pub erasures: Erasures,
    staging: Staging<'a>,
    appended: AppendedBytes,
    updates: Vec<Update<'a>>,
}

/// What is staged for one session.
pub struct Staged {
    draft: Draft,
    destination: Destination,
}

/// What is left to write for a session in the publishing transaction, such as its attributes and its link.
type Finish<'a> = Box<dyn FnOnce(&Writer<'_>, &Log) -> Result<()> + 'a>;

/// A staged session that waits to be published.
struct Update<'a> {
    id: SessionId,
    /// The kept files as the import found them. If they differ when it publishes, another writer got in between.
    sources_before: Vec<SourceInfo>,
    /// A kept file that a rewritten one replaces, and that is to stay under another name.
    set_aside: Option<SourceInfo>,
    staged: Staged,
    finish: Finish<'a>,
}

impl<'a> Importer<'a> {
    /// Runs `work` with a new importer. If another writer changes a session between the comparison and the publishing,
    /// `work` fails with a conflict and is run again, up to `attempts` times in all.
    pub fn run<T>(
        store: &'a Store,
        meter: &'a Meter<'a>,
        attempts: usize,
        mut work: impl FnMut(Self) -> Result<T>,
    ) -> Result<T> {
        let mut attempt = 1;
        loop {
            let (erasures, staging) = (Erasures::load(store)?, Staging::new(store));
            match work(Self {
                store,
                meter,
                erasures,
                staging,
                appended: AppendedBytes::default(),
                updates: Vec::new(),
            }) {
                Err(error) if error.kind == ErrorKind::Conflict && attempt < attempts => attempt += 1,
                outcome => return outcome,
            }
        }
    }

    /// Reads `records` once, and keeps each one's header and hashes, which is all that a comparison needs.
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
        let draft = self.staging.draft();
        let meter = self.meter;
        let erasures = &self.erasures;
        let read = |packer: &mut Packer<'_>| {
            records(&mut |record| {
                meter.advance(record.body().text().len() as u64)?;
                packer.push(erasures.apply_to(record, &ErasedIds::new()))
            })
        };
        let is_large = files.iter().map(|file| file.source.input.size()).sum::<u64>() > PARALLEL_FROM_BYTES;
        let mut store = |packer: &mut Packer<'_>| files.iter_mut().try_for_each(|file| file.store(packer, meter));
        let (value, ()) = if is_large {
            self.staging.fill_in_parallel(draft, read, store)?
        } else {
            self.staging.fill(draft, |packer| Ok((read(packer)?, store(packer)?)))?
        };
        Ok((Staged { draft, destination: Destination::New }, value))
    }

    /// Stages the records that `fill` gives, and `files` beside them. With `copied`, the staged log starts with that
    /// many records of that log. The entries in `erased` are staged without their text.
    pub fn stage(
        &mut self,
        mut destination: Destination,
        copied: Option<(&Log, usize)>,
        (fill, erased): (impl FnOnce(Sink<'_>) -> Result<()>, &ErasedIds),
        files: &mut [NewBytes],
    ) -> Result<Staged> {
        let draft = self.staging.draft();
        self.staging.fill(draft, |packer| {
            if let Some((log, count)) = copied {
                packer.copy(log, 1..=count as u64)?;
            }
            fill(&mut |record| {
                self.meter.advance(0)?;
                destination.push(self.erasures.apply_to(record, erased), packer, &mut self.appended)
            })?;
            files.iter_mut().try_for_each(|file| file.store(packer, self.meter))
        })?;
        Ok(Staged { draft, destination })
    }

    /// Queues `staged` to be published as the session `id`, with the `files` that were staged for it. `finish` runs in
    /// the publishing transaction, once the records and files are in place.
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
                for update in updates {
                    update.publish(writer, drafts)?;
                }
                last(writer)
            })?;
        }
        erasures.erase_newly_learnt(store)
    }
}

impl Update<'_> {
    fn publish(self, writer: &Writer<'_>, drafts: &Drafts) -> Result<()> {
        if let Some(now) = writer.find(&self.id)? {
            if writer.sources(&now.log)? != self.sources_before {
                return Err(kept_changing(&self.id));
            }
            if let Some(file) = &self.set_aside {
                writer.set_source_aside(&now.log, file)?;
            }
        }
        let log = self.staged.destination.into_final_log(writer, &self.id, drafts.log(self.staged.draft))?;
        (self.finish)(writer, &log)?;
        writer.publish(&self.id, &log)?;
        Ok(())
    }
}

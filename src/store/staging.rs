//! Builds logs that no caller can see yet, in short transactions. One last transaction then publishes them all.

use std::fs::File;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, SyncSender};

use super::bulk_writes::BulkWrites;
use super::drafts::{Draft, Drafts, UnfinishedDrafts};
use super::packing::{Addition, Packer, Step};
use super::{Store, Writer};
use crate::model::error::{Error, ErrorKind, Result};

/// The work that one transaction takes on, in bytes.
const TRANSACTION_WEIGHT: usize = 6 << 20;
/// How many steps other threads may prepare while a transaction is written.
const STEPS_BEFORE_WRITER: usize = 48;
/// How many steps may wait to be compressed. They are larger then, so the queue is short.
const STEPS_BEFORE_COMPRESSOR: usize = 4;

/// Logs under construction. Those that are not published are discarded.
pub struct Staging<'a> {
    store: &'a Store,
    drafts: UnfinishedDrafts,
    /// What the next transaction is to write, and how much work that is.
    queued: Vec<(Draft, Addition)>,
    weight: usize,
    /// Present once a draft has reached the database.
    begun: Option<Begun<'a>>,
}

/// What a staging needs if it takes more than the one transaction that publishes it.
struct Begun<'a> {
    writes: BulkWrites<'a>,
    /// How many secrets had been erased when it began.
    secret_count: usize,
    /// Keeps other imports from reclaiming its logs.
    _lock: File,
}

impl<'a> Staging<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, drafts: UnfinishedDrafts::default(), queued: Vec::new(), weight: 0, begun: None }
    }

    pub fn draft(&mut self) -> Draft {
        self.drafts.add()
    }

    pub fn fill<T>(&mut self, draft: Draft, fill: impl FnOnce(&mut Packer<'_>) -> Result<T>) -> Result<T> {
        Packer::run(&mut |step| self.queue(draft, step.prepare()?), fill)
    }

    /// Runs two fillings on threads of their own, while this one writes. Their steps must not depend on each other.
    ///
    /// Reading records and writing their rows are the slowest stages. So a third thread, between them, compresses what
    /// `add_records` gives.
    pub fn fill_in_parallel<A: Send, B: Send>(
        &mut self,
        draft: Draft,
        add_records: impl FnOnce(&mut Packer<'_>) -> Result<A> + Send,
        add_sources: impl FnOnce(&mut Packer<'_>) -> Result<B> + Send,
    ) -> Result<(A, B)> {
        std::thread::scope(|threads| {
            let (to_compressor, uncompressed) = mpsc::sync_channel::<Step>(STEPS_BEFORE_COMPRESSOR);
            let (to_writer, ready) = mpsc::sync_channel(STEPS_BEFORE_WRITER);
            let records = threads.spawn(move || Packer::run(&mut |step| pass_on(&to_compressor, step), add_records));
            let sources_to_writer = to_writer.clone();
            let sources = threads
                .spawn(move || Packer::run(&mut |step| pass_on(&sources_to_writer, step.prepare()), add_sources));
            threads.spawn(move || uncompressed.into_iter().try_for_each(|step| pass_on(&to_writer, step.prepare())));

            for addition in ready {
                self.queue(draft, addition?)?;
            }
            let records = records.join().unwrap_or_else(|panic| resume_unwind(panic))?;
            Ok((records, sources.join().unwrap_or_else(|panic| resume_unwind(panic))?))
        })
    }

    /// Writes what is left, and runs `publish` in the same transaction.
    pub fn finish<T>(mut self, publish: impl FnOnce(&Writer<'_>, &Drafts) -> Result<T>) -> Result<T> {
        let published = self.store.write(|writer| {
            // The erasure of a secret does not look into staged logs.
            if let Some(begun) = &self.begun
                && begun.secret_count != writer.erased_secrets()?.count()
            {
                return Err(Error::conflict("a secret was erased meanwhile; try again"));
            }
            let published = publish(writer, &self.drafts.finish(writer, &self.queued)?)?;
            if let Some(begun) = &mut self.begun {
                begun.writes.wait_for_checkpoint()?;
            }
            Ok(published)
        })?;
        // They are sessions now, and must not be discarded.
        self.drafts = UnfinishedDrafts::default();
        Ok(published)
    }

    fn queue(&mut self, draft: Draft, addition: Addition) -> Result<()> {
        self.weight += addition.weight();
        self.queued.push((draft, addition));
        if self.weight < TRANSACTION_WEIGHT {
            return Ok(());
        }
        let begun = match &mut self.begun {
            Some(begun) => {
                super::open::let_others_write();
                begun
            }
            None => self.begun.insert(Begun::now(self.store)?),
        };
        let written = begun.writes.write(|writer| self.drafts.write(writer, &self.queued))?;
        self.drafts.note_committed(written);
        self.queued.clear();
        self.weight = 0;
        Ok(())
    }
}

impl<'a> Begun<'a> {
    fn now(store: &'a Store) -> Result<Self> {
        let _lock = store.hold_staging_lock()?;
        let secret_count = store.read(|reader| reader.erased_secrets())?.count();
        Ok(Self { writes: BulkWrites::start(store)?, secret_count, _lock })
    }
}

/// Sends `value` to the next thread. That is gone only if it has failed, and then its error is reported, not this one.
fn pass_on<T>(receiver: &SyncSender<T>, value: T) -> Result<()> {
    receiver.send(value).map_err(|_| Error::new(ErrorKind::Cancelled, "nobody writes"))
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        // The lock is kept while discarding, but the connection gets its usual settings back first.
        let _lock = self.begun.take().map(|begun| begun._lock);
        if let Err(error) = self.drafts.logs().iter().try_for_each(|log| self.store.discard(log)) {
            tracing::warn!(%error, "staged data is left for the next import to reclaim");
        }
    }
}

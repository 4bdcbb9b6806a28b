//! Builds logs that no caller can see yet, in short transactions. One last transaction then publishes them all.

use std::fs::File;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, SyncSender};

use super::background_flush::BackgroundFlush;
use super::packing::{Addition, Packer, Step};
use super::{Log, Store, Writer};
use crate::model::error::{Error, ErrorKind, Result};

/// The work that one transaction takes on, in bytes.
const TRANSACTION_WEIGHT: usize = 8 << 20;
/// How many steps other threads may prepare while a transaction is written.
const STEPS_BEFORE_WRITER: usize = 32;
/// How many steps may wait to be compressed. They are larger then, so the queue is short.
const STEPS_BEFORE_COMPRESSOR: usize = 4;

/// Names one of the logs that a [`Staging`] builds.
#[derive(Debug, Clone, Copy)]
pub struct Draft(usize);

/// Logs under construction. Those that are not published are discarded.
pub struct Staging<'a> {
    store: &'a Store,
    /// The drafts that have reached the database.
    logs: Vec<Log>,
    drafts: usize,
    steps: Vec<(Draft, Addition)>,
    weight: usize,
    /// How many staging transactions have begun. [`bulk_settings`] takes it as the size of the import so far.
    transactions: usize,
    lock: Option<File>,
    flush: BackgroundFlush,
    /// How many secrets had been erased when the first draft reached the database.
    secret_count: Option<usize>,
}

/// The finished drafts, inside the transaction that publishes them.
pub struct Drafts(Vec<Log>);

impl Drafts {
    pub fn log(&self, draft: Draft) -> Log {
        self.0[draft.0].clone()
    }
}

impl<'a> Staging<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self {
            store,
            logs: Vec::new(),
            drafts: 0,
            steps: Vec::new(),
            weight: 0,
            transactions: 0,
            lock: None,
            flush: BackgroundFlush::default(),
            secret_count: None,
        }
    }

    pub fn draft(&mut self) -> Draft {
        self.drafts += 1;
        Draft(self.drafts - 1)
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
        self.flush.wait()?;
        let published = self.store.write(|writer| {
            // An erasure does not look into staged logs.
            if let Some(count) = self.secret_count
                && count != writer.erased_secrets()?.count()
            {
                return Err(Error::conflict("a secret was erased meanwhile; try again"));
            }
            publish(writer, &Drafts(self.write_steps(writer)?))
        })?;
        self.logs.clear();
        Ok(published)
    }

    fn queue(&mut self, draft: Draft, addition: Addition) -> Result<()> {
        self.weight += addition.weight();
        self.steps.push((draft, addition));
        if self.weight >= TRANSACTION_WEIGHT {
            match self.lock {
                None => {
                    self.lock = Some(self.store.hold_staging_lock()?);
                    self.secret_count = Some(self.store.read(|reader| reader.erased_secrets())?.count());
                }
                Some(_) => super::open::let_others_write(),
            }
            self.transactions += 1;
            self.store.db.execute_batch(&bulk_settings(self.transactions))?;
            let mut flush = std::mem::take(&mut self.flush);
            self.logs = flush.write(self.store, |writer| self.write_steps(writer))?;
            self.flush = flush;
            self.steps.clear();
            self.weight = 0;
        }
        Ok(())
    }

    /// Returns the drafts as they are if the transaction commits.
    fn write_steps(&self, writer: &Writer<'_>) -> Result<Vec<Log>> {
        let mut logs = self.logs.clone();
        while logs.len() < self.drafts {
            logs.push(writer.new_log()?);
        }
        for (draft, addition) in &self.steps {
            let log = &mut logs[draft.0];
            match addition {
                Addition::Records(pack) => {
                    writer.append_pack(log, pack)?;
                    writer.save_state(log)?;
                }
                Addition::Copies(from, seqs) => writer.append_copies(log, from, seqs.clone())?,
                Addition::ForkStart(start) => writer.start_fork(log, start)?,
                Addition::Chunk(name, offset, chunk) => writer.add_chunk(log, name, *offset, chunk)?,
                Addition::Source(info) => writer.describe_source(log, info)?,
            }
        }
        Ok(logs)
    }
}

/// Keeps a large import from writing the same pages again and again. Imported entries have hashes for ids, so each
/// transaction touches pages all over their index. A larger cache and rarer checkpoints gather those writes. The index
/// grows with the import, and so does the WAL that may gather before a checkpoint: from 40 to 200 MB.
fn bulk_settings(transactions: usize) -> String {
    let wal_pages = (250 * transactions).clamp(10_000, 50_000);
    format!("PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = {wal_pages}; PRAGMA journal_size_limit = -1;")
}

/// Sends `value` to the next thread. That is gone only if it has failed, and then its error is reported, not this one.
fn pass_on<T>(receiver: &SyncSender<T>, value: T) -> Result<()> {
    receiver.send(value).map_err(|_| Error::new(ErrorKind::Cancelled, "nobody writes"))
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.logs.iter().try_for_each(|log| self.store.discard(log)) {
            tracing::warn!(%error, "staged data is left for the next import to reclaim");
        }
        if self.lock.is_some() {
            self.store.db.execute_batch(super::open::SETTINGS).ok();
        }
    }
}

//! The logs that a staging builds, and what each of its transactions writes to them.
//!
//! Imported entries have hashes for ids. So a transaction that adds some to a large tree rewrites a page of the index of
//! ids for nearly each of them. Most transactions therefore *postpone* that, and a later one adds many at once.
//!
//! An erasure finds entries by the tree, and so misses the postponed ones. That does no harm, since an import or a pull
//! refuses to publish if anything has been erased since it began.

use super::packing::Addition;
use super::tree::TreeChange;
use super::{Log, Writer};
use crate::model::error::Result;

/// The tree catches up once it lacks a 32nd of the log. A larger tree so takes larger steps, which keeps the cost of an
/// entry the same.
const RECORDS_PER_POSTPONED_CHANGE: u64 = 32;
/// This bounds the memory that waiting takes, and how long a transaction holds the lock.
const MOST_POSTPONED_CHANGES: u64 = 24_000;

/// Names one of the logs that are being built.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Draft(usize);

/// The finished drafts, inside the transaction that publishes them.
pub struct Drafts(Vec<Log>);

impl Drafts {
    pub fn log(&self, draft: Draft) -> Log {
        self.0[draft.0].clone()
    }
}

/// The drafts as the last committed transaction has left them.
#[derive(Default)]
pub(super) struct UnfinishedDrafts {
    count: usize,
    /// Those that have reached the database.
    logs: Vec<Log>,
    /// What their trees still lack, in order.
    postponed: Vec<(Draft, TreeChange)>,
}

/// What a transaction has written. It holds only if that commits.
pub(super) struct Written {
    logs: Vec<Log>,
    trees: Trees,
}

enum Trees {
    UpToDate,
    /// They lack these changes too.
    Behind(Vec<(Draft, TreeChange)>),
}

impl UnfinishedDrafts {
    pub fn add(&mut self) -> Draft {
        self.count += 1;
        Draft(self.count - 1)
    }

    pub fn logs(&self) -> &[Log] {
        &self.logs
    }

    /// Once the transaction has committed, the caller gives the result to [`Self::note_committed`].
    pub fn write(&self, writer: &Writer<'_>, additions: &[(Draft, Addition)]) -> Result<Written> {
        let needs_tree = |(_, it): &(_, Addition)| matches!(it, Addition::Copies(..) | Addition::ForkStart(_));
        let largest = self.logs.iter().map(|log| log.state.records).max().unwrap_or(0);
        let has_waited_enough =
            self.postponed.len() as u64 >= (largest / RECORDS_PER_POSTPONED_CHANGE).min(MOST_POSTPONED_CHANGES);
        let is_due = has_waited_enough || additions.iter().any(needs_tree);
        self.write_additions(if is_due { Trees::UpToDate } else { Trees::Behind(Vec::new()) }, writer, additions)
    }

    pub fn note_committed(&mut self, Written { logs, trees }: Written) {
        self.logs = logs;
        match trees {
            Trees::UpToDate => self.postponed.clear(),
            Trees::Behind(more) => self.postponed.extend(more),
        }
    }

    pub fn finish(&self, writer: &Writer<'_>, additions: &[(Draft, Addition)]) -> Result<Drafts> {
        Ok(Drafts(self.write_additions(Trees::UpToDate, writer, additions)?.logs))
    }

    /// `trees` says how the trees are to be left.
    fn write_additions(
        &self,
        mut trees: Trees,
        writer: &Writer<'_>,
        additions: &[(Draft, Addition)],
    ) -> Result<Written> {
        let mut logs = self.logs.clone();
        while logs.len() < self.count {
            logs.push(writer.new_log()?);
        }
        if let Trees::UpToDate = trees {
            self.catch_up(writer, &mut logs)?;
        }
        for (draft, addition) in additions {
            let log = &mut logs[draft.0];
            match addition {
                Addition::Records(pack) => {
                    for change in writer.append_pack(log, pack)? {
                        match &mut trees {
                            Trees::UpToDate => writer.update_tree(log, &change)?,
                            Trees::Behind(postponed) => postponed.push((*draft, change)),
                        }
                    }
                    writer.save_state(log)?;
                }
                Addition::Copies(from, seqs) => writer.append_copies(log, from, seqs.clone())?,
                Addition::ForkStart(start) => writer.start_fork(log, start)?,
                Addition::Chunk(name, offset, chunk) => writer.add_chunk(log, name, *offset, chunk)?,
                Addition::Source(info) => writer.describe_source(log, info)?,
            }
        }
        Ok(Written { logs, trees })
    }

    fn catch_up(&self, writer: &Writer<'_>, logs: &mut [Log]) -> Result<()> {
        for changes in self.postponed.chunk_by(|(a, _), (b, _)| a == b) {
            let (Draft(index), _) = changes[0];
            changes.iter().try_for_each(|(_, change)| writer.update_tree(&mut logs[index], change))?;
            writer.save_state(&logs[index])?;
        }
        Ok(())
    }
}

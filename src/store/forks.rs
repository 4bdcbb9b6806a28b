//! Starting a log as a fork of another. [`super::shares`] says how the two then share their rows.

use std::ops::RangeInclusive;

use super::shares::Span;
use super::{Log, Reader, Store, Writer, pages};
use crate::model::error::Result;
use crate::model::id::EntryId;
use crate::model::log::{LogState, Tip};

/// Where a fork leaves its original.
pub struct ForkPoint {
    pub(super) original: Log,
    /// The last record that the fork takes as it is.
    end: u64,
    /// The branch that is active after that record.
    tip: Tip,
    later_changes: LaterChanges,
}

/// What the original has done to its first records since it added them.
#[derive(PartialEq)]
struct LaterChanges {
    /// The later records that revise or exclude one of their entries. The fork takes these too.
    amendments: Vec<u64>,
    /// The agent has reported a total cost, which has changed the earlier charges.
    has_cost_report: bool,
    /// See [`Reader::generation`].
    generation: i64,
}

/// A [`ForkPoint`], with the state that the original had there.
pub struct ForkStart {
    pub(super) point: ForkPoint,
    state: LogState,
}

impl ForkPoint {
    pub(super) fn first_records(&self) -> RangeInclusive<u64> {
        1..=self.end
    }

    pub(super) fn amendments(&self) -> &[u64] {
        &self.later_changes.amendments
    }

    /// Whether the fork can share rows. It cannot if the original's charges are no longer as they were at this point.
    pub(super) fn can_share(&self) -> bool {
        !self.later_changes.has_cost_report
    }
}

impl Reader<'_> {
    /// The point just after `last_entry` was added, or else the end of the log.
    pub fn fork_point(&self, original: &Log, last_entry: Option<&EntryId>) -> Result<ForkPoint> {
        let (end, tip) = match last_entry {
            Some(id) => self.named_node(original, id).map(|node| (node.seq, node.tip))?,
            None => (original.state.records, original.state.tip.clone()),
        };
        Ok(ForkPoint { original: original.clone(), end, tip, later_changes: self.later_changes(original, end)? })
    }

    fn later_changes(&self, log: &Log, end: u64) -> Result<LaterChanges> {
        let sql = "SELECT seq, header ->> 'op' = 'cost', iif(header ->> 'op' = 'entry', NULL, header ->> 'id')
                   FROM records WHERE log = ?1 AND seq <= ?2 AND seq > ?3 ORDER BY seq";
        let mut amendments = Vec::new();
        let mut has_cost_report = false;
        self.rows_in_spans(log.key, sql, &[&end], |row| {
            let (seq, is_cost, amended): (u64, bool, Option<EntryId>) = row.try_into()?;
            has_cost_report |= is_cost;
            if let Some(id) = amended
                && self.node(log, &id)?.is_some_and(|node| node.seq <= end)
            {
                amendments.push(seq);
            }
            Ok(())
        })?;
        Ok(LaterChanges { amendments, has_cost_report, generation: self.generation(log)? })
    }
}

impl Store {
    /// Works out the state at `point`. That may read the whole log, so `check_cancelled` is asked between its pages.
    pub fn fork_start(&self, point: ForkPoint, check_cancelled: impl Fn() -> Result<()>) -> Result<ForkStart> {
        if point.end == point.original.state.records {
            return Ok(ForkStart { state: point.original.state.clone(), point });
        }
        let mut state = LogState { tip: point.tip.clone(), ..LogState::default() };
        for seqs in pages(point.first_records()) {
            check_cancelled()?;
            for record in self.read(|reader| reader.records(&point.original, seqs))? {
                state.absorb(&record);
            }
        }
        Ok(ForkStart { point, state })
    }
}

impl Writer<'_> {
    /// Gives the empty `log` the original's first records. The caller then adds the amendments.
    pub(super) fn start_fork(&self, log: &mut Log, ForkStart { point, state }: &ForkStart) -> Result<()> {
        let original = &point.original;
        let is_published = self.value("SELECT NOT staged FROM logs WHERE key = ?", [original.key])? == Some(true);
        if !is_published || self.later_changes(original, point.end)? != point.later_changes {
            // Another writer has changed the original since `point` was read, so its derived rows cannot be shared. Its
            // records are still right, and the fork derives its rows from copies of them.
            return self.append_copies(log, original, point.first_records());
        }
        self.share(log.key, Span { owner: original.key, until: point.end })?;
        log.state = state.clone();
        // A ranked search knows a session only by the entries that it stores, so the fork gets a copy of its last one.
        let last_entry = point.tip.entry.as_ref();
        let last_entry_seq = match last_entry {
            Some(id) => self.named_node(log, id)?.seq,
            None => 0,
        };
        self.shorten_share(log.key, last_entry_seq.saturating_sub(1))?;
        // The original may have gone over to another branch since.
        self.activate(log, last_entry)?;
        self.save_state(log)
    }
}

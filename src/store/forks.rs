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
    /// The last record that the fork takes as it is, and the branch that is active after it.
    end: u64,
    tip: Tip,
    afterwards: Afterwards,
}

/// What the original has done to its first records since it added them.
#[derive(PartialEq)]
struct Afterwards {
    /// The later records that revise or exclude one of their entries. The fork takes these too.
    amendments: Vec<u64>,
    /// The agent has reported a cost, which changes the charges before it.
    has_settled: bool,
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
        &self.afterwards.amendments
    }

    /// Whether the original still has the charges that the fork needs.
    pub(super) fn can_share(&self) -> bool {
        !self.afterwards.has_settled
    }
}

impl Reader<'_> {
    /// The point just after `last_entry` was added, or else the end of the log.
    pub fn fork_point(&self, original: &Log, last_entry: Option<&EntryId>) -> Result<ForkPoint> {
        let (end, tip) = match last_entry {
            Some(id) => self.named_node(original, id).map(|node| (node.seq, node.tip))?,
            None => (original.state.records, original.state.tip.clone()),
        };
        Ok(ForkPoint { original: original.clone(), end, tip, afterwards: self.afterwards(original, end)? })
    }

    fn afterwards(&self, log: &Log, end: u64) -> Result<Afterwards> {
        let sql = "SELECT seq, header ->> 'op' = 'cost', iif(header ->> 'op' = 'entry', NULL, header ->> 'id')
                   FROM records WHERE log = ?1 AND seq <= ?2 AND seq > ?3 ORDER BY seq";
        let (mut amendments, mut has_settled) = (Vec::new(), false);
        self.rows_in_spans(log.key, sql, &[&end], |row| {
            let (seq, is_cost, amended): (u64, bool, Option<EntryId>) = row.try_into()?;
            has_settled |= is_cost;
            if let Some(id) = amended
                && self.node(log, &id)?.is_some_and(|node| node.seq <= end)
            {
                amendments.push(seq);
            }
            Ok(())
        })?;
        Ok(Afterwards { amendments, has_settled, generation: self.generation(log)? })
    }
}

impl Store {
    /// Works out the state at `point`. That may read the whole log, so `go_on` is asked between its pages.
    pub fn fork_start(&self, point: ForkPoint, go_on: impl Fn() -> Result<()>) -> Result<ForkStart> {
        if point.end == point.original.state.records {
            return Ok(ForkStart { state: point.original.state.clone(), point });
        }
        let mut state = LogState { tip: point.tip.clone(), ..LogState::default() };
        for seqs in pages(point.first_records()) {
            go_on()?;
            for record in self.read(|reader| reader.records(&point.original, seqs))? {
                state.absorb(&record, record.digest());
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
        if !is_published || self.afterwards(original, point.end)? != point.afterwards {
            // Another writer has changed the rows since `point` was read. The records themselves still hold.
            return self.append_copies(log, original, point.first_records());
        }
        self.share(log.key, Span { owner: original.key, until: point.end })?;
        log.state = state.clone();
        // A ranked search knows a session only by its own entries, so the fork gets a copy of its last one.
        let last_entry = point.tip.entry.as_ref();
        let last_entry_seq = last_entry.map(|id| self.named_node(log, id)).transpose()?.map_or(0, |node| node.seq);
        self.shorten_share(log.key, last_entry_seq.saturating_sub(1))?;
        // The original may have gone over to another branch since.
        self.activate(log, last_entry)?;
        self.save_state(log)
    }
}

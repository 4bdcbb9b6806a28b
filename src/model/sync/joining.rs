//! Decides what a sync does with our records after the start that both logs share.

use std::ops::RangeInclusive;

use crate::model::hash::Hash;
use crate::model::merge::{Fingerprint, LogDifference};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Joining {
    /// The session is their log, followed by these records of ours.
    Follow(Vec<RangeInclusive<u64>>),
    /// Ours is the newer reading. The session is the start that both share, followed by these records of ours.
    Supersede(Vec<RangeInclusive<u64>>),
    /// The session is their log. Ours becomes a fork, which inherits this many records.
    Fork { inherited: u64, first_difference: Hash },
}

impl Joining {
    /// Where one log is the start of the other, no record need be looked at.
    pub fn of_prefix(shared: u64, our_records: u64) -> Self {
        Self::Follow(Vec::from_iter((our_records > shared).then_some(shared + 1..=our_records)))
    }

    /// `ours` and `theirs` are what follows the first `shared` records.
    pub fn of_tails(shared: u64, ours: &[Fingerprint], theirs: &[Fingerprint]) -> Self {
        let difference = LogDifference::of(theirs, ours);
        if let Some(at) = difference.divergence() {
            // A usage report between the last common turn and the divergence is the fork's own.
            let common = ours[..at].iter().rposition(|record| theirs.contains(record)).map_or(0, |last| last + 1);
            return Self::Fork { inherited: shared + common as u64, first_difference: ours[at].digest };
        }
        let mut runs = Vec::<RangeInclusive<u64>>::new();
        for (seq, _) in (shared + 1..).zip(difference.missing).filter(|(_, is_missing)| *is_missing) {
            let start = runs.pop_if(|run| run.end() + 1 == seq).map_or(seq, |run| *run.start());
            runs.push(start..=seq);
        }
        Self::Follow(runs)
    }

    pub fn is_fork(&self) -> bool {
        matches!(self, Self::Fork { .. })
    }

    /// Our records that the session takes.
    pub fn followers(&self) -> &[RangeInclusive<u64>] {
        match self {
            Self::Follow(runs) | Self::Supersede(runs) => runs,
            Self::Fork { .. } => &[],
        }
    }
}

//! What becomes of the records that follow the start which two logs share.

use std::ops::RangeInclusive;

use crate::model::hash::Hash;
use crate::model::merge::{self, Fingerprint, Relation};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Joining {
    /// The session is their log, followed by these records of ours.
    Follow(Vec<RangeInclusive<u64>>),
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
        match merge::compare(theirs, ours) {
            Relation::Compatible { missing } => {
                let mut runs = Vec::<RangeInclusive<u64>>::new();
                for (seq, _) in (shared + 1..).zip(missing).filter(|(_, is_missing)| *is_missing) {
                    let start = runs.pop_if(|run| run.end() + 1 == seq).map_or(seq, |run| *run.start());
                    runs.push(start..=seq);
                }
                Self::Follow(runs)
            }
            Relation::Diverged { at } => {
                // A usage report between the last common turn and the divergence is the fork's own.
                let common = ours[..at].iter().rposition(|record| theirs.contains(record)).map_or(0, |last| last + 1);
                Self::Fork { inherited: shared + common as u64, first_difference: ours[at].digest }
            }
        }
    }

    pub fn is_fork(&self) -> bool {
        matches!(self, Self::Fork { .. })
    }

    /// Our records that the session takes.
    pub fn followers(&self) -> &[RangeInclusive<u64>] {
        match self {
            Self::Follow(runs) => runs,
            Self::Fork { .. } => &[],
        }
    }
}

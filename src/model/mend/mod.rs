//! Mending a damaged log: finding out from its hash chain which records it had, and joining those that are left.

mod bridge;
mod skeleton;

pub use bridge::Bridge;
pub use skeleton::{End, Row, Skeleton};

use serde::{Deserialize, Serialize};

/// What is kept of a log that had to be bridged, so that a copy which turns up later can still be proven to fit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Gaps {
    pub original: Skeleton,
    /// The end of the log that took its place.
    pub bridged: End,
}

impl Gaps {
    /// The original log with all that has been added to the bridged one, unless `now` is another log by now.
    pub fn continued_by(&self, now: &Skeleton) -> Option<Skeleton> {
        if !now.is_complete() || now.head_at(self.bridged.records) != Some(self.bridged.head) {
            return None;
        }
        let mut continued = self.original.clone();
        for (_, row) in now.rows.range(self.bridged.records + 1..) {
            continued.push_row(row);
        }
        Some(continued)
    }
}

//! The window: which entries a model gets on resume, and in what order.

use std::collections::HashSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::record::Visibility;

/// What decides the window at some point of a branch. Both are positions on that branch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowMarks {
    /// The latest handoff anchor.
    pub handoff: Option<u64>,
    /// The start that a restored checkpoint set, if no handoff came after that.
    #[serde(rename = "pinned_start")]
    pub restored_start: Option<u64>,
}

/// The positions that a handoff keeps.
pub enum KeptPositions {
    From(u64),
    Listed(Vec<u64>),
}

/// A window, as ranges of positions on the active branch. The model gets the entries of these *runs* in order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Window {
    /// The `windowStart` of the protocol.
    pub start: u64,
    runs: Vec<Range<u64>>,
    handoff: Option<u64>,
}

impl Window {
    /// Everything from `start` on, in log order.
    pub fn starting_at(start: u64, length: u64, handoff: Option<u64>) -> Self {
        Self { start, runs: std::iter::once(start..length).collect(), handoff }
    }

    /// The summary of the handoff at `anchor`, what it keeps, and all that follows it.
    pub fn after_handoff(anchor: u64, kept: KeptPositions, length: u64) -> Self {
        let summary = anchor..anchor + 1;
        let mut runs = match kept {
            KeptPositions::From(first) => vec![summary, first.min(anchor)..anchor],
            KeptPositions::Listed(positions) => {
                let summary_first = (!positions.contains(&anchor)).then_some(anchor);
                let mut seen = HashSet::new();
                let ordered = summary_first.into_iter().chain(positions);
                ordered.filter(|&at| at <= anchor && seen.insert(at)).map(|at| at..at + 1).collect()
            }
        };
        let start = runs.iter().map(|run| run.start).min().unwrap_or(anchor);
        runs.push(anchor + 1..length);
        Self { start, runs, handoff: Some(anchor) }
    }

    /// The same window, but with the entries at `pinned` first. Those positions are in order.
    pub fn with_pinned(self, pinned: &[u64]) -> Self {
        let mut runs: Vec<_> = pinned.iter().map(|&at| at..at + 1).collect();
        for Range { mut start, end } in self.runs {
            for &at in &pinned[pinned.partition_point(|&at| at < start)..pinned.partition_point(|&at| at < end)] {
                runs.push(start..at);
                start = at + 1;
            }
            runs.push(start..end);
        }
        Self { runs, ..self }
    }

    pub fn holds(&self, position: u64) -> bool {
        self.runs.iter().any(|run| run.contains(&position))
    }

    /// Whether the model sees an entry that lies in one of the runs.
    pub fn shows(&self, position: u64, visibility: Visibility, excluded: bool) -> bool {
        !excluded
            && match visibility {
                Visibility::Always => true,
                Visibility::Handoff => self.handoff == Some(position),
                Visibility::Never => false,
            }
    }

    /// The runs from the entry at `position` on, or `None` if the window does not hold it.
    pub fn runs_from(&self, position: u64) -> Option<Vec<Range<u64>>> {
        let index = self.runs.iter().position(|run| run.contains(&position))?;
        let mut runs = self.runs[index..].to_vec();
        runs[0].start = position;
        Some(runs)
    }

    pub fn runs(&self) -> &[Range<u64>] {
        &self.runs
    }
}

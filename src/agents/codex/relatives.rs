//! Tells from a rollout's file name whether it may be related to some given rollouts. Importing one new turn then does
//! not have to open every file.

use std::collections::HashSet;

use super::rollout::{Rollout, ids_in};
use crate::agents::kit::COMPRESSED;

/// The length of `rollout-2026-01-31`.
const UP_TO_DAY: usize = 18;

pub struct Relatives {
    /// Of threads and of segments.
    ids: HashSet<String>,
    /// The start of the earliest name. A subagent is started later than its parent.
    first_day: String,
}

impl Relatives {
    /// None if the names of `rollouts` cannot be relied on.
    pub fn of(rollouts: &[Rollout]) -> Option<Self> {
        if rollouts.iter().any(|rollout| rollout.is_renamed) {
            return None;
        }
        let first_day = rollouts.iter().map(|rollout| rollout.name.get(..UP_TO_DAY)).min()??.to_owned();
        let mut relatives = Self { ids: rollouts.iter().map(|rollout| rollout.thread.clone()).collect(), first_day };
        relatives.add_bases(rollouts);
        Some(relatives)
    }

    pub fn may_include(&self, name: &str) -> bool {
        let is_wanted = |(thread, id): (&str, &str)| self.ids.contains(thread) || self.ids.contains(id);
        *name >= *self.first_day || ids_in(name.trim_end_matches(COMPRESSED)).is_none_or(is_wanted)
    }

    /// Adds the rollouts that these continue, and the threads of those that are segments. Returns whether any was new.
    pub fn add_bases(&mut self, rollouts: &[Rollout]) -> bool {
        let before = self.ids.len();
        for rollout in rollouts {
            self.ids.extend(rollout.base().map(|base| base.rollout.clone()));
            if rollout.is_segment() {
                self.ids.insert(rollout.thread.clone());
            }
        }
        self.ids.len() > before
    }
}

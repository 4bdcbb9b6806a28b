//! Changes to earlier entries that hold on one branch only.
//!
//! A revision or an exclusion holds for an entry on every branch. So a reader takes such a change back when the active
//! branch leaves the entry that brought it, and makes it again when the branch returns.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::transcript::{AddedEntry, Transcript};

#[derive(Serialize, Deserialize)]
pub struct BranchEdits<T> {
    /// Each with the entry that brought it, and whether that is on the active branch.
    edits: Vec<(T, AddedEntry, bool)>,
    tip: Option<AddedEntry>,
}

impl<T> Default for BranchEdits<T> {
    fn default() -> Self {
        Self { edits: Vec::new(), tip: None }
    }
}

impl<T: Copy> BranchEdits<T> {
    /// Notes an edit that the entry `cause`, which is on the active branch, has brought.
    pub fn add(&mut self, edit: T, cause: AddedEntry) {
        self.edits.push((edit, cause, true));
    }

    /// Those that hold now, oldest first.
    pub fn in_force(&self) -> impl DoubleEndedIterator<Item = T> {
        self.edits.iter().filter(|(_, _, holds)| *holds).map(|(edit, ..)| *edit)
    }

    /// The edits that have begun or ceased to hold since the last call, and whether each holds now.
    pub fn follow(&mut self, transcript: &Transcript<'_>) -> Vec<(T, bool)> {
        let (before, tip) = (std::mem::replace(&mut self.tip, transcript.tip()), transcript.tip());
        let Some(&(_, first_cause, _)) = self.edits.first() else { return Vec::new() };
        let mut since = transcript.branch(tip).take_while(|&entry| Some(entry) > before);
        let has_only_grown = before.is_some_and(|before| transcript.leads_to(before, tip))
            && since.all(|entry| self.edits.last().is_some_and(|(_, last_cause, _)| entry > *last_cause));
        if has_only_grown {
            return Vec::new();
        }
        let branch: HashSet<_> = transcript.branch(tip).take_while(|&entry| entry >= first_cause).collect();
        let mut changed = Vec::new();
        for (edit, _, holds) in self.edits.iter_mut().filter(|(_, cause, holds)| branch.contains(cause) != *holds) {
            *holds = !*holds;
            changed.push((*edit, *holds));
        }
        changed
    }
}

//! Tracks edits to earlier entries that are meant for one branch only.
//!
//! In our log, a revision or an exclusion of an entry applies on every branch. So the reader has to undo such an edit
//! when the active branch no longer includes the entry that caused it, and redo it when the branch includes that entry
//! again.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::transcript::{AddedEntry, Transcript};

/// `T` is whatever the reader needs to redo or undo one edit.
#[derive(Serialize, Deserialize)]
pub struct BranchEdits<T> {
    /// Each edit, the entry that caused it, and whether that entry is on the active branch.
    edits: Vec<(T, AddedEntry, bool)>,
    /// The transcript's tip at the last call of [`Self::update`].
    tip: Option<AddedEntry>,
}

impl<T> Default for BranchEdits<T> {
    fn default() -> Self {
        Self { edits: Vec::new(), tip: None }
    }
}

impl<T: Copy> BranchEdits<T> {
    /// Records an edit. `cause` is the entry that caused it, and must be on the active branch.
    pub fn add(&mut self, edit: T, cause: AddedEntry) {
        self.edits.push((edit, cause, true));
    }

    /// The edits that apply on the active branch, oldest first.
    pub fn in_force(&self) -> impl DoubleEndedIterator<Item = T> {
        self.edits.iter().filter(|(_, _, applies)| *applies).map(|(edit, ..)| *edit)
    }

    /// Call this after the tip may have moved. Returns the edits to redo (true) or undo (false).
    pub fn update(&mut self, transcript: &Transcript<'_>) -> Vec<(T, bool)> {
        let tip = transcript.tip();
        let old_tip = std::mem::replace(&mut self.tip, tip);
        let (Some(&(_, first_cause, _)), Some(&(_, last_cause, _))) = (self.edits.first(), self.edits.last()) else {
            return Vec::new();
        };

        // Mostly the branch has only gained entries that caused no edit, and need not be searched.
        let mut new_entries = transcript.branch(tip).take_while(|&entry| Some(entry) > old_tip);
        let extends_old_branch = old_tip.is_some_and(|old_tip| transcript.leads_to(old_tip, tip));
        if extends_old_branch && new_entries.all(|entry| entry > last_cause) {
            return Vec::new();
        }

        let branch: HashSet<_> = transcript.branch(tip).take_while(|&entry| entry >= first_cause).collect();
        let mut changed = Vec::new();
        for (edit, cause, applies) in &mut self.edits {
            if branch.contains(cause) != *applies {
                *applies = !*applies;
                changed.push((*edit, *applies));
            }
        }
        changed
    }
}

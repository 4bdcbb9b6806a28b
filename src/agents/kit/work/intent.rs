//! What one tool call sets out to do, before its result is known.

use crate::formats::patch;
use crate::model::file_path;

/// What a call does if it succeeds. Paths are as the call spells them, so they may be relative to the session's folder.
#[derive(Debug, Default, PartialEq)]
pub struct CallIntent {
    pub(super) changes: Vec<String>,
    /// The files of each patch. A patch is applied whole or not at all, whatever the commands around it do.
    pub(super) patches: Vec<Vec<String>>,
    pub(super) reads: Vec<String>,
    pub(super) commit_output: CommitOutput,
}

/// Where a call's output would name a commit that the call has made.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CommitOutput {
    #[default]
    Nowhere,
    /// In git's line `[main 7a06504] subject`.
    SummaryLine,
    /// Also in the first hash, because the call asks git for its history only after it has committed.
    SummaryLineOrFirstHash,
}

impl CallIntent {
    /// Adds the files of a patch in OpenAI's format, which is applied in `folder`.
    pub(super) fn add_patch(&mut self, patch: &str, folder: &str) {
        let headers = patch.lines().filter_map(patch::header);
        let paths: Vec<_> = headers.map(|(_, path)| file_path::join(folder, path)).collect();
        if !paths.is_empty() {
            self.patches.push(paths);
        }
    }

    pub fn may_change_files(&self) -> bool {
        !self.changes.is_empty() || !self.patches.is_empty()
    }

    /// Every file that it would change or read.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.changes.iter().chain(self.patches.iter().flatten()).chain(&self.reads)
    }
}

//! What a search has found: sessions, failures, and the files that it passed over.

use std::path::Path;

use super::incoming::Tree;
use super::walk::{DiskFile, Folder, Listing};
use crate::model::error::{Error, Result};
use crate::model::report::Skipped;

/// Everything at a path.
#[derive(Default)]
pub struct Findings {
    pub trees: Vec<Tree>,
    /// What could not be read. Each fails the import.
    pub failures: Vec<Error>,
    pub skipped: Vec<Skipped>,
    /// The folders of the bobbit registries that were found.
    pub(super) bobbit_states: Vec<Folder>,
    /// The user named one file, so its neighbours have not been looked at.
    pub(super) is_single_file: bool,
}

impl Findings {
    pub fn add(&mut self, tree: Result<Tree>) {
        if let Some(tree) = self.note_failure(tree) {
            self.trees.push(tree);
        }
    }

    pub(super) fn note_failure<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.failures.push(error)).ok()
    }

    pub(super) fn skip(&mut self, path: &Path, reason: &str) {
        self.skipped.push(Skipped { path: path.to_string_lossy().into_owned(), reason: reason.to_owned() });
    }

    /// Reports the links in `listing`, and returns the rest.
    pub(super) fn without_links(&mut self, listing: Listing) -> (Vec<DiskFile>, Vec<Folder>) {
        self.skipped.extend(listing.passed_over);
        (listing.files, listing.folders)
    }
}

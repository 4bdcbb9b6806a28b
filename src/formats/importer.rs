//! What each format tells discovery about itself.

use super::Format;
use super::findings::Findings;
use super::walk::DiskFile;
use crate::model::json::Object;

/// What discovery needs to know of a format.
pub(super) struct Importer {
    pub format: Format,
    /// Where its agent keeps sessions, below a home folder. In `root/*/name`, each folder in the root has
    /// sessions in `name` alone.
    pub roots: &'static [&'static str],
    /// Whether its agent gives transcripts this name. Such a file is an error if nothing in it is recognised.
    pub names_transcript: fn(&str) -> bool,
    /// Whether a transcript's sidecars lie in a folder named after it.
    pub has_sidecar_folder: bool,
    pub recognise: fn(&Object<'_>) -> Recognition,
    /// Whether it wants a file although nothing in it is recognised.
    pub claims: fn(file: &DiskFile, is_only_format: bool) -> bool,
    /// Makes trees of the files that it recognised, finding whatever else belongs to them.
    pub gather: fn(Vec<DiskFile>, &mut Findings),
}

/// What one record says about its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Recognition {
    /// The file is a session in this format.
    Session,
    /// The format has such records, but they alone make no session.
    Bookkeeping,
    Foreign,
}

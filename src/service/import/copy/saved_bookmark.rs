//! What an import stores so that the next one can read only a file's new lines.

use serde::{Deserialize, Serialize};

use crate::agents::kit::Bookmark;
use crate::model::aliases::Aliases;
use crate::model::growing_hash::GrowingHash;
use crate::model::hash::Hash;

/// A reader's bookmark, with what it is valid for.
#[derive(Serialize, Deserialize)]
pub struct SavedBookmark {
    pub version: String,
    /// The start of the link that the file was read through, if we wrote the copy.
    pub link_start: Option<u64>,
    /// Identifies the file on disk, so that we notice when another has taken its place.
    pub identity: Option<Hash>,
    /// Whether the last lines came through `source/append`, and so may be in no file.
    pub is_callers: bool,
    /// The hash of the bytes that were read and kept.
    pub hash: GrowingHash,
    pub renames: Aliases,
    pub reader: Bookmark,
}

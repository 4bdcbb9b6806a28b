//! Sessions, entries, config, the restore rules and the window. Pure: nothing here does I/O.

pub mod accounts;
pub mod aliases;
pub mod attribute;
pub mod backfill;
pub mod change;
pub mod checkpoint;
pub mod config;
pub mod content;
pub mod document_version;
pub mod entry;
pub mod erasure;
pub mod error;
pub mod escapes;
pub mod file_path;
pub mod fit;
pub mod frontend;
pub mod growing_hash;
pub mod hash;
pub mod id;
pub mod image;
pub mod json;
pub mod ledger;
pub mod limits;
pub mod link;
pub mod log;
pub mod masking;
pub mod mend;
pub mod merge;
pub mod models;
pub mod partial;
pub mod patch;
pub mod price;
pub mod problem;
pub mod project;
pub mod readers;
pub mod record;
pub mod recording;
pub mod redact;
pub mod replay;
pub mod report;
pub mod restore;
pub mod search;
pub mod session;
pub mod shell_quoting;
pub mod source;
pub mod sync;
pub mod sync_report;
pub mod time;
pub mod usage;
pub mod window;

/// For `skip_serializing_if`: a flag that is off is left out.
pub(crate) fn is_false(flag: &bool) -> bool {
    !flag
}

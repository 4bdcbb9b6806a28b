//! Changing sessions: all of an update is committed, or none of it.

use super::{Replica, Snapshot};
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::log::LogState;
use crate::model::source::{SafePath, SourceInfo};
use crate::model::sync::{Manifest, Packed, PackedRun, Purge};

/// A session's new manifest, once its records and files are there.
pub struct Summary<'a> {
    pub replica: &'a Replica,
    pub manifest: Manifest,
    /// The state of a log that the session has taken in, for lists.
    pub log: Option<&'a LogState>,
}

pub trait Update: Upload {
    /// The sessions as this update found them.
    fn snapshot(&self) -> &dyn Snapshot;

    /// Moves each session's head, and makes its attributes and its list of files those of its manifest.
    fn save(&self, summaries: &[Summary<'_>]) -> Result<()>;

    /// Stores a purge that was made elsewhere.
    fn record_purge(&self, replica: &Replica, purge: &Purge) -> Result<()>;

    /// Removes all of the sessions but their place in their trees and projects.
    fn remove(&self, replicas: &[&Replica]) -> Result<()>;
}

/// Adding records and the bytes of files. They count once [`Update::save`] has named them.
pub trait Upload {
    /// Starts the empty log of `to` with the first records of `from`, given by their number and the head after them.
    fn copy_records(&self, from: &Replica, to: &Replica, start: (u64, Hash)) -> Result<()>;

    /// Drops all but the first `count` records, which a newer reading is about to follow.
    fn truncate(&self, replica: &Replica, count: u64) -> Result<()>;

    fn add_records(&self, write: &mut dyn FnMut(&mut dyn RecordSink) -> Result<()>) -> Result<()>;

    fn add_files(&self, write: &mut dyn FnMut(&mut dyn FileSink) -> Result<()>) -> Result<()>;

    /// Keeps a file's bytes under another name.
    fn rename_file(&self, replica: &Replica, from: &SafePath, to: &SafePath) -> Result<()>;

    fn remove_file(&self, replica: &Replica, name: &SafePath) -> Result<()>;
}

pub trait RecordSink {
    /// Adds `run` after the head of `manifest`, and moves that on.
    fn add(&mut self, replica: &Replica, manifest: &mut Manifest, run: PackedRun) -> Result<()>;
}

/// All of a file, from its first byte.
pub type Chunks<'a> = &'a mut dyn Iterator<Item = Result<Packed>>;

pub trait FileSink {
    /// Adds all of `file` but its `start`, which is an earlier version that the remote has.
    fn add(&mut self, replica: &Replica, file: &SourceInfo, start: Option<&SourceInfo>, all: Chunks<'_>) -> Result<()>;
}

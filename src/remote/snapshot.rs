//! Reading sessions' contents. All that is read is checked against its hashes.

use std::collections::HashMap;
use std::io::Read;

use super::checks::damaged;
use crate::model::attribute::Attribute;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::SessionId;
use crate::model::merge::Fingerprint;
use crate::model::record::{self, Record};
use crate::model::source::SourceInfo;
use crate::model::sync::Manifest;

/// A session as the remote has it.
#[derive(Debug, Clone)]
pub struct Replica {
    /// Its row in PostgreSQL. A folder goes by the id.
    pub(super) key: i64,
    pub id: SessionId,
    pub purges: u32,
    /// None if it is purged, or has not been pushed yet.
    pub manifest: Option<Manifest>,
}

/// A file of a replica, and the version of it that this machine has, if any.
pub type WantedFile<'a> = (&'a Replica, &'a SourceInfo, Option<&'a SourceInfo>);

/// A view in which the sessions that are asked for do not change.
pub trait Snapshot {
    /// It may leave out those of `ids` that the remote has never heard of. Attributes that are `known` need not travel.
    fn replicas(&self, ids: &[SessionId], known: &[&Attribute]) -> Result<HashMap<SessionId, Replica>>;

    /// The head that each log had after the record with the given number.
    fn heads_at(&self, places: &[(&Replica, u64)]) -> Result<Vec<Hash>>;

    /// The fingerprints of the records after the first `after`.
    fn fingerprints(&self, replica: &Replica, after: u64) -> Result<Vec<Fingerprint>>;

    /// Starts to read each log after the given number of records. They must be taken in this order.
    fn tails(&self, places: &[(&Replica, u64)]) -> Result<Tails<'_>>;

    /// Starts to read files, each without the start that we have of it. They must be taken in this order.
    fn files(&self, wanted: &[WantedFile<'_>]) -> Result<Box<dyn Files + '_>>;
}

/// The ends of several logs, one after the other.
pub struct Tails<'a>(Box<dyn Iterator<Item = Result<Record>> + 'a>);

impl<'a> Tails<'a> {
    pub(super) fn of(records: impl Iterator<Item = Result<Record>> + 'a) -> Self {
        Self(Box::new(records))
    }

    /// Reads the next log, whose first `shared` records gave `head`, and fails unless it ends as `manifest` says.
    pub fn take(
        &mut self,
        (shared, mut head): (u64, Hash),
        manifest: &Manifest,
        mut sink: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        for _ in shared..manifest.records {
            let record = self.0.next().ok_or_else(|| damaged("a record is missing"))??;
            head = record::chain(head, record.digest());
            sink(record)?;
        }
        if head == manifest.head { Ok(()) } else { Err(damaged("its hash chain is broken")) }
    }
}

pub trait Files {
    /// Whether the next file goes on from the start that we have, and its bytes from there or else from the first.
    ///
    /// The caller checks the hash. The reader's errors wrap our own.
    fn next_file(&mut self, file: &SourceInfo) -> Result<(bool, Box<dyn Read + '_>)>;
}

//! Joins two replicas that different versions of a reader have made, so that both sides end with the newer reading.
//!
//! We import the remote's replica as we would a bundle. If our reading is the newer, the next push then replaces the
//! remote's.

use std::cmp::Ordering;
use std::io::{BufWriter, Seek};

use super::compare::Comparison;
use super::context::SyncContext;
use crate::formats::bundle::{self, BundleWriter, SavedSession};
use crate::formats::input::Input;
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::readers::Rank;
use crate::model::record;
use crate::model::report::ImportStatus;
use crate::model::sync::Joining;
use crate::model::sync_report::{SyncStatus, Synced};
use crate::remote::Snapshot;
use crate::service::import::importer::Importer;
use crate::service::import::{saved, tree};
use crate::service::task::Meter;
use crate::store::kept_changing;

impl Comparison {
    /// Whether the side with the older reading has records that the other lacks. They may be only misread ones.
    pub fn has_older_records(&self) -> bool {
        match Rank::of(&self.ours.attributes).cmp(&Rank::of(&self.theirs.attributes)) {
            _ if self.session.is_none() || self.replica.manifest.is_none() => false,
            Ordering::Less => self.joining.is_fork() || !self.joining.followers().is_empty(),
            Ordering::Greater => self.lacks_their_records,
            Ordering::Equal => false,
        }
    }
}

impl SyncContext<'_> {
    pub fn join_readings(&mut self, remote: &dyn Snapshot, each: &mut Comparison, meter: &Meter<'_>) -> Result<()> {
        let (id, theirs) = (each.replica.id.clone(), download(remote, each)?);
        let divergence =
            Importer::run(self.store, meter, 1, |importer| saved::first_local_divergence(&importer, &theirs))?;
        if let Some((inherited, first_difference)) = divergence {
            each.joining = Joining::Fork { inherited: inherited as u64, first_difference };
            return Ok(());
        }
        if tree::import_saved(self.store, &[theirs], meter)?.status != ImportStatus::Unchanged {
            self.report.pulled.push(Synced { session_id: id.clone(), status: SyncStatus::Extended, fork_id: None });
        }
        *each = self.compare_logs(remote, std::slice::from_ref(&id))?.pop().ok_or_else(|| kept_changing(&id))?;
        if each.has_older_records() {
            each.joining = Joining::Supersede(vec![each.start.0 + 1..=each.ours.records]);
        }
        Ok(())
    }
}

/// All of the remote's replica, in a temporary bundle.
fn download(remote: &dyn Snapshot, Comparison { replica, theirs, .. }: &Comparison) -> Result<SavedSession> {
    let mut file = BufWriter::new(tempfile::tempfile().map_err(Error::storage)?);
    let mut bundle = BundleWriter::new(&mut file, false)?;
    let mut head = Hash::default();
    bundle.session(&replica.id, theirs.head)?;
    theirs.attributes.iter().try_for_each(|version| bundle.attribute(version.clone()))?;
    remote.tails(&[(replica, 0)])?.take((0, head), theirs, |record| {
        head = record::chain(head, record.digest());
        bundle.record(&record, head)
    })?;
    for source in &theirs.sources {
        bundle.source(source.clone(), remote.files(&[(replica, source, None)])?.next_file(source)?.1)?;
    }
    bundle.finish()?;
    let mut file = file.into_inner().map_err(Error::storage)?;
    file.rewind().map_err(Error::storage)?;
    let spooled = Input::spool(&format!("the remote's session {}", replica.id), file)?;
    bundle::open(&spooled)?.pop().ok_or_else(|| kept_changing(&replica.id))
}

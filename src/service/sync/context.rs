//! The state that all steps of one sync share.

use std::collections::BTreeSet;

use crate::model::erasure::Tombstones;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::masking::Secrets;
use crate::model::problem::{ProblemCode, SessionProblem};
use crate::model::sync_report::SyncReport;
use crate::model::time::Time;
use crate::remote::{Address, Remote};
use crate::store::Store;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Pull,
    Push,
}

pub enum Scope {
    /// The project in this folder, or all.
    Project(Option<String>),
    Session(SessionId),
}

pub struct SyncContext<'a> {
    pub store: &'a Store,
    pub remote: &'a dyn Remote,
    pub address: &'a Address,
    pub scope: Scope,
    /// For the background sync: a pull leaves a diverged session alone if it was used here after this time.
    pub spares_used_since: Option<Time>,
    /// Whether a pull has left a session alone for that reason. The sync position then stays, so that it is tried
    /// again.
    pub has_spared: bool,
    /// The erased entries that this store knows, which include all that the remote had when we last asked.
    pub tombstones: Tombstones,
    /// The same for erased secrets.
    pub secrets: Secrets,
    /// How many erased entries and secrets the remote had. A push fails if that has changed, since it may then hold
    /// erased text.
    pub remote_erasures: usize,
    /// The remote's sessions that were too damaged to be searched for an erased secret.
    pub unsearched: BTreeSet<SessionId>,
    /// The forks that were made, and their subagents, which are still to be pushed.
    pub forks: Vec<SessionId>,
    /// Subagents that the remote has, though only this side's continuation of their parent has started them.
    pub unshared_subagents: BTreeSet<SessionId>,
    pub report: SyncReport,
}

impl<'a> SyncContext<'a> {
    pub fn new(store: &'a Store, (remote, address): (&'a dyn Remote, &'a Address), scope: Scope) -> Self {
        Self {
            store,
            remote,
            address,
            scope,
            spares_used_since: None,
            has_spared: false,
            tombstones: Tombstones::default(),
            secrets: Secrets::default(),
            remote_erasures: 0,
            unsearched: BTreeSet::new(),
            forks: Vec::new(),
            unshared_subagents: BTreeSet::new(),
            report: SyncReport::default(),
        }
    }

    /// Reports that the tree `root` cannot be moved. If the error would stop every other tree too, it is returned
    /// instead.
    pub fn report_failure(&mut self, root: &SessionId, error: Error) -> Result<()> {
        if error.stops_all() {
            return Err(error);
        }
        let code = match error.kind {
            ErrorKind::Storage => ProblemCode::Unreadable,
            ErrorKind::Busy => ProblemCode::Conflict,
            other => other.into(),
        };
        self.report_problem(root, code, &error);
        Ok(())
    }

    /// Adds a problem to the report, in place of any earlier one of the same session.
    pub fn report_problem(&mut self, id: &SessionId, code: ProblemCode, error: &Error) {
        let mut message = error.to_string();
        if self.unsearched.contains(id) {
            message
                .push_str("; it may still hold an erased secret, so purge it, or mend it and erase the secret again");
        }
        self.report.problems.retain(|earlier| earlier.session_id != *id);
        self.report.problems.push(SessionProblem { session_id: id.clone(), code, message });
    }
}

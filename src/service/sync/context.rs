//! The state that all steps of one sync share.

use std::collections::BTreeSet;

use crate::model::erasure::Tombstones;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::model::masking::Secrets;
use crate::model::problem::{ProblemCode, SessionProblem};
use crate::model::sync::SyncReport;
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
    /// A pull leaves a diverged session as it is if that was used here after this time.
    pub spares_used_since: Option<Time>,
    pub has_spared: bool,
    /// This store's, with all that the remote had when it was last asked.
    pub tombstones: Tombstones,
    pub secrets: Secrets,
    /// How many of both the remote had.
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

    /// Reports a family that cannot be moved, or gives the error back if no other can be moved either.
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

    /// It takes the place of the session's earlier problem.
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

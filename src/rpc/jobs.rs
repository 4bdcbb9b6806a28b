//! Tracks the long calls that are running, so that a write can wait for those that affect its session.
//! A job is one such call.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::model::id::SessionId;

const MAX_JOBS: usize = 16;
/// The scheduler stops waiting for a job after this, even if the job has not said that it is lengthy.
/// A slow network drive can cause that.
const LONGEST_SHORT_CALL: Duration = Duration::from_secs(2);

/// The sessions that a call may change, or that it must see unchanged.
#[derive(Clone)]
pub enum Affected {
    Everything,
    Nothing,
    Sessions(HashSet<SessionId>),
}

impl Affected {
    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Nothing, _) | (_, Self::Nothing) => false,
            (Self::Sessions(these), Self::Sessions(those)) => !these.is_disjoint(those),
            _ => true,
        }
    }
}

struct Running {
    number: u64,
    affected: Affected,
    /// Whether it takes so long that the scheduler should go on to the next call.
    is_lengthy: bool,
    is_on_network: bool,
}

#[derive(Default)]
struct State {
    started_count: u64,
    /// The oldest first.
    running: Vec<Running>,
}

#[derive(Default)]
pub struct Jobs {
    state: Mutex<State>,
    changed: Condvar,
}

/// The job counts as running until this is dropped.
pub struct Job {
    jobs: Arc<Jobs>,
    pub number: u64,
}

impl Jobs {
    /// Adds a job. If too many are running, it first waits for one to end.
    pub fn start(self: &Arc<Self>, affected: Affected) -> Job {
        drop(self.wait_while(|running| running.iter().filter(|job| !job.is_on_network).count() >= MAX_JOBS));
        self.add(affected, false)
    }

    /// Adds a job that waits for a remote. It never waits for room, which would hold up appends. The caller refuses
    /// the call instead, if [`Self::is_network_full`].
    pub fn start_on_network(self: &Arc<Self>) -> Job {
        self.add(Affected::Nothing, true)
    }

    pub fn is_network_full(&self) -> bool {
        self.lock().running.iter().filter(|job| job.is_on_network).count() >= MAX_JOBS
    }

    fn add(self: &Arc<Self>, affected: Affected, is_on_network: bool) -> Job {
        let mut state = self.lock();
        state.started_count += 1;
        let number = state.started_count;
        state.running.push(Running { number, affected, is_lengthy: is_on_network, is_on_network });
        Job { jobs: Arc::clone(self), number }
    }

    pub fn is_idle(&self) -> bool {
        self.lock().running.is_empty()
    }

    pub fn wait_until_idle(&self) {
        drop(self.wait_while(|running| !running.is_empty()));
    }

    pub fn wait_for_overlapping(&self, affected: &Affected) {
        drop(self.wait_while(|running| running.iter().any(|job| job.affected.overlaps(affected))));
    }

    /// Waits until job `number` has ended, or has turned out to be lengthy.
    pub fn wait_if_short(&self, number: u64) {
        let is_short = |job: &Running| job.number == number && !job.is_lengthy;
        drop(
            self.changed
                .wait_timeout_while(self.lock(), LONGEST_SHORT_CALL, |state| state.running.iter().any(is_short)),
        );
    }

    pub fn set_lengthy(&self, number: u64) {
        self.update(number, |job| job.is_lengthy = true);
    }

    pub fn set_affected(&self, number: u64, affected: Affected) {
        self.update(number, |job| job.affected = affected);
    }

    fn update(&self, number: u64, change: impl FnOnce(&mut Running)) {
        if let Some(job) = self.lock().running.iter_mut().find(|job| job.number == number) {
            change(job);
        }
        self.changed.notify_all();
    }

    fn wait_while(&self, holds: impl Fn(&[Running]) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_while(self.lock(), |state| holds(&state.running)).unwrap_or_else(PoisonError::into_inner)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Job {
    /// Waits for the earlier jobs that affect the same sessions as this one.
    pub fn wait_for_turn(&self, affected: &Affected) {
        let is_blocked = |running: &[Running]| {
            running.iter().any(|other| other.number < self.number && other.affected.overlaps(affected))
        };
        if is_blocked(&self.jobs.lock().running) {
            self.jobs.set_lengthy(self.number);
            drop(self.jobs.wait_while(is_blocked));
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.jobs.lock().running.retain(|job| job.number != self.number);
        self.jobs.changed.notify_all();
    }
}

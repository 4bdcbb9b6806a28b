//! The long calls that are running, and the sessions whose changes must wait for them.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::model::id::SessionId;

const MAX_JOBS: usize = 16;
/// A call that is slow for no reason it can see, on a network drive say, is let go of after this.
const PATIENCE: Duration = Duration::from_secs(2);

/// The sessions that a call may change, or that it must see unchanged.
#[derive(Clone)]
pub enum Concern {
    Everything,
    Nothing,
    Sessions(HashSet<SessionId>),
}

impl Concern {
    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Nothing, _) | (_, Self::Nothing) => false,
            (Self::Sessions(own), Self::Sessions(other)) => !own.is_disjoint(other),
            _ => true,
        }
    }
}

struct Running {
    number: u64,
    concern: Concern,
    is_lengthy: bool,
    is_on_network: bool,
}

#[derive(Default)]
pub struct Jobs {
    /// How many have started, and those that have not ended, oldest first.
    state: Mutex<(u64, Vec<Running>)>,
    changed: Condvar,
}

/// A long call's place among the others. Dropping it ends the job.
pub struct Job {
    jobs: Arc<Jobs>,
    pub number: u64,
}

impl Jobs {
    pub fn start(self: &Arc<Self>, concern: Concern) -> Job {
        drop(self.wait_while(|running| running.iter().filter(|job| !job.is_on_network).count() >= MAX_JOBS));
        self.add(concern, false)
    }

    /// Such jobs have a limit of their own, at which they are refused: to wait for a place would hold up appends.
    pub fn start_on_network(self: &Arc<Self>) -> Job {
        self.add(Concern::Nothing, true)
    }

    pub fn is_network_full(&self) -> bool {
        self.lock().1.iter().filter(|job| job.is_on_network).count() >= MAX_JOBS
    }

    fn add(self: &Arc<Self>, concern: Concern, is_on_network: bool) -> Job {
        let (started, running) = &mut *self.lock();
        *started += 1;
        running.push(Running { number: *started, concern, is_lengthy: is_on_network, is_on_network });
        Job { jobs: Arc::clone(self), number: *started }
    }

    pub fn is_idle(&self) -> bool {
        self.lock().1.is_empty()
    }

    pub fn wait_until_idle(&self) {
        drop(self.wait_while(|running| !running.is_empty()));
    }

    pub fn wait_for_all_with(&self, concern: &Concern) {
        drop(self.wait_while(|running| running.iter().any(|job| job.concern.overlaps(concern))));
    }

    /// Waits until job `number` has ended, or has turned out to be lengthy.
    pub fn wait_if_short(&self, number: u64) {
        let is_short = |job: &Running| job.number == number && !job.is_lengthy;
        drop(self.changed.wait_timeout_while(self.lock(), PATIENCE, |(_, running)| running.iter().any(is_short)));
    }

    pub fn set_lengthy(&self, number: u64) {
        self.update(number, |job| job.is_lengthy = true);
    }

    pub fn set_concern(&self, number: u64, concern: Concern) {
        self.update(number, |job| job.concern = concern);
    }

    fn update(&self, number: u64, change: impl FnOnce(&mut Running)) {
        self.lock().1.iter_mut().find(|job| job.number == number).map(change);
        self.changed.notify_all();
    }

    fn wait_while(&self, holds: impl Fn(&[Running]) -> bool) -> MutexGuard<'_, (u64, Vec<Running>)> {
        self.changed.wait_while(self.lock(), |(_, running)| holds(running)).unwrap_or_else(PoisonError::into_inner)
    }

    fn lock(&self) -> MutexGuard<'_, (u64, Vec<Running>)> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Job {
    /// Waits for the earlier jobs that share a concern with this one.
    pub fn wait_for_turn(&self, concern: &Concern) {
        let is_blocked = |running: &[Running]| {
            running.iter().any(|other| other.number < self.number && other.concern.overlaps(concern))
        };
        if is_blocked(&self.jobs.lock().1) {
            self.jobs.set_lengthy(self.number);
            drop(self.jobs.wait_while(is_blocked));
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.jobs.lock().1.retain(|job| job.number != self.number);
        self.jobs.changed.notify_all();
    }
}

//! How a long call reports its progress, and how it is cancelled.
//!
//! The caller passes a [`Task`]. The call reports through it, and asks it from time to time whether to stop.

use std::collections::HashSet;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::id::SessionId;
use crate::service::lock;

/// What a long call says about itself.
pub enum TaskEvent {
    /// It will take a noticeable time, so nobody should queue behind it.
    Lengthy,
    /// From now on, changes to other sessions than these cannot affect it.
    Concerns(HashSet<SessionId>),
    Progress {
        percent: u8,
    },
}

/// Cancels a call from another thread.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl From<Arc<AtomicBool>> for Cancellation {
    /// A signal handler can set the flag.
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}

impl Cancellation {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(Error::new(ErrorKind::Cancelled, "cancelled")) } else { Ok(()) }
    }
}

/// What a long call is given, so that it can report progress and notice a cancellation.
#[derive(Clone)]
pub struct Task {
    cancellation: Cancellation,
    listener: Arc<dyn Fn(TaskEvent) + Send + Sync>,
}

impl Default for Task {
    /// A task that nobody watches or cancels.
    fn default() -> Self {
        Self::new(Cancellation::default(), |_| {})
    }
}

impl Task {
    pub fn new(cancellation: Cancellation, listener: impl Fn(TaskEvent) + Send + Sync + 'static) -> Self {
        Self { cancellation, listener: Arc::new(listener) }
    }

    /// Returns a task that is cancelled with this one, but reports nothing.
    pub(super) fn quietly(&self) -> Self {
        Self::new(self.cancellation.clone(), |_| {})
    }

    /// Returns a task for one step of this one. Its progress fills only the percentages in `span`.
    pub(super) fn part(&self, span: Range<u8>) -> Self {
        let listener = Arc::clone(&self.listener);
        Self::new(self.cancellation.clone(), move |event| match event {
            TaskEvent::Progress { percent } => {
                listener(TaskEvent::Progress { percent: span.start + (usize::from(percent) * span.len() / 100) as u8 });
            }
            other => listener(other),
        })
    }

    /// Fails if the call has been cancelled.
    pub(super) fn check(&self) -> Result<()> {
        self.cancellation.check()
    }

    pub(super) fn tell(&self, event: TaskEvent) {
        (self.listener)(event);
    }

    /// Returns a meter that reports the progress of `total` units of work.
    pub(super) fn meter(&self, total: u64) -> Meter<'_> {
        Meter { task: self, total: total.max(1), state: Mutex::new(Progress { done: 0, ceiling: total, percent: 0 }) }
    }
}

/// Work that nobody waits for. Dropping it cancels the work, and waits for its current step.
pub(super) struct Worker {
    thread: Option<JoinHandle<()>>,
    cancellation: Cancellation,
}

impl Worker {
    /// Runs `work` on a new thread. `work` may park that thread, since a cancellation wakes it.
    pub fn spawn(work: impl FnOnce(&Task) + Send + 'static) -> Self {
        let task = Task::default();
        Self { cancellation: task.cancellation.clone(), thread: Some(std::thread::spawn(move || work(&task))) }
    }

    pub fn is_finished(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.cancellation.cancel();
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            thread.join().ok();
        }
    }
}

/// Reports units of finished work as a percentage, and checks for a cancellation each time.
pub(super) struct Meter<'a> {
    task: &'a Task,
    total: u64,
    state: Mutex<Progress>,
}

struct Progress {
    done: u64,
    ceiling: u64,
    percent: u8,
}

impl Meter<'_> {
    /// Runs `work` as exactly `units` of the total, whatever it reports itself.
    pub fn share<T>(&self, units: u64, work: impl FnOnce() -> T) -> T {
        let done = self.state().done;
        self.state().ceiling = done.saturating_add(units);
        let outcome = work();
        self.add(units);
        outcome
    }

    /// Counts `units` as done. It fails if the call has been cancelled, so `advance(0)` only checks that.
    pub fn advance(&self, units: u64) -> Result<()> {
        self.add(units);
        self.task.check()
    }

    /// Counts each byte read as a unit. [`Self::cancelled_or`] interprets the reader's errors.
    pub fn reading<R: Read>(&self, bytes: R) -> impl Read + use<'_, R> {
        Metered { meter: self, bytes }
    }

    /// Returns the cancellation if there was one, since that is then what caused `error`.
    pub fn cancelled_or(&self, error: Error) -> Error {
        self.task.check().err().unwrap_or(error)
    }

    fn add(&self, units: u64) {
        let mut state = self.state();
        state.done = state.done.saturating_add(units).min(state.ceiling);
        let percent = (u128::from(state.done) * 100 / u128::from(self.total)).min(100) as u8;
        if state.percent != percent {
            state.percent = percent;
            self.task.tell(TaskEvent::Progress { percent });
        }
    }

    fn state(&self) -> MutexGuard<'_, Progress> {
        lock(&self.state)
    }
}

struct Metered<'a, R> {
    meter: &'a Meter<'a>,
    bytes: R,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.meter.advance(count as u64).map_err(io::Error::other)?;
        Ok(count)
    }
}

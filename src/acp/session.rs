//! A session that is open through this proxy.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::database::Database;
use super::lock;
use super::mapping::recorder::Recorder;
use crate::model::id::SessionId;
use crate::service::recording::ownership::Ownership;

/// After a commit that took this long to fail, the conversation does not wait for another.
const STALLED_AFTER: Duration = Duration::from_secs(1);

pub struct Session {
    pub id: SessionId,
    /// The same as `id`, except for a subagent.
    pub editor_id: String,
    pub agent_id: String,
    pub is_subagent: bool,
    state: Mutex<State>,
    /// Held through a commit, to keep commits in order while `state` stays free for what is streamed.
    ownership: Mutex<Option<Ownership>>,
}

pub struct State {
    pub recorder: Recorder,
    /// The history to put before the next prompt.
    pub transcript: Option<String>,
    /// What the user is yet to be told.
    pub warnings: Vec<String>,
    /// Set while the agent may replay history. Some go on after they have answered a load, so a prompt clears it.
    pub replay: Option<AgentReplay>,
    is_stalled: bool,
}

/// What becomes of the history that an agent replays, which is in the log already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AgentReplay {
    Shown,
    Dropped,
}

impl Session {
    pub fn new(id: SessionId, recorder: Recorder, ownership: Option<Ownership>) -> Self {
        Self {
            editor_id: id.to_string(),
            id,
            agent_id: recorder.link().agent_session_id.clone(),
            is_subagent: false,
            state: Mutex::new(State {
                recorder,
                transcript: None,
                warnings: Vec::new(),
                replay: None,
                is_stalled: false,
            }),
            ownership: Mutex::new(ownership),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Marks the place of a message that cannot be recorded, and queues a warning for the user.
    pub fn note_unrecorded(&self, reason: &str) {
        let mut state = self.state();
        if state.replay.is_none() {
            state.recorder.note_gap(reason);
            state.warnings.push(format!("The saved conversation will have a gap: {reason}"));
        }
    }

    /// Makes all that has been recorded durable, or else notes the gap and a warning.
    pub fn commit(&self, database: &Database) {
        let is_stalled = self.state().is_stalled;
        if is_stalled {
            self.state().recorder.postpone();
        } else {
            self.try_database(database);
        }
    }

    fn try_database(&self, database: &Database) {
        let _in_order = lock(&self.ownership);
        let Some(batch) = self.state().recorder.take_batch() else { return };
        let started = Instant::now();
        let outcome = database.service().and_then(|service| service.record(&self.id, &batch));
        let mut state = self.state();
        state.is_stalled = outcome.is_err() && started.elapsed() > STALLED_AFTER;
        match outcome {
            Ok(()) => state.recorder.committed(),
            Err(error) if state.recorder.commit_failed(batch, &error.message) => {
                tracing::warn!(%error, "cannot record a session");
                state.warnings.push(format!("This conversation is not being saved, and will have a gap: {error}"));
            }
            Err(_) => {}
        }
    }

    /// Commits with all that there is of an unfinished message.
    pub fn commit_all(&self, database: &Database) {
        self.state().recorder.save_unfinished();
        self.commit(database);
    }

    /// Commits what has been streamed so far. A timer calls it, so it tries even a database that has stalled.
    pub fn commit_progress(&self, database: &Database) {
        self.state().recorder.save_draft();
        self.try_database(database);
    }

    pub fn close(&self, database: &Database) {
        self.state().recorder.close();
        self.try_database(database);
        lock(&self.ownership).take();
    }
}

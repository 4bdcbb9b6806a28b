//! The hook that an agent runs at the end of a turn. It imports the turn, and stores how that went.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::following::{Followed, Urgency};
use crate::agents::Agent;
use crate::agents::kit::SearchScope;
use crate::model::error::{Error, Result};
use crate::model::problem::ProblemCode;
use crate::model::time::Time;
use crate::os::paths::with_suffix;
use crate::service::Service;
use crate::service::task::Task;
use crate::store::create_private;

/// Each hook that goes on in the background holds a shared lock on this file.
const UNFINISHED: &str = "unfinished";
const PATIENCE_WITH_HOOKS: Duration = Duration::from_millis(500);

/// When an agent's hook last ran. It is stored in a file beside the database, so that it can record the database's
/// failures too.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookRuns {
    pub last_run_at: Option<Time>,
    pub last_failure: Option<HookFailure>,
}

#[derive(Serialize, Deserialize)]
pub struct HookFailure {
    pub at: Time,
    pub message: String,
}

/// Tells commands that a hook is still at work. They wait a moment for as long as the returned file is open in any
/// process.
pub fn lock_as_unfinished(database: &Path) -> std::io::Result<File> {
    let path = hooks_folder(database).join(UNFINISHED);
    create_private(&path)?;
    let lock_file = File::open(path)?;
    lock_file.lock_shared()?;
    Ok(lock_file)
}

pub(super) fn hooks_folder(database: &Path) -> PathBuf {
    with_suffix(database, "-hooks")
}

impl Service {
    /// Gives the hooks that go on in the background a moment to finish, so that their turns are seen.
    pub fn wait_for_hooks(&self) {
        let Ok(lock_file) = File::open(hooks_folder(&self.database).join(UNFINISHED)) else { return };
        let start = Instant::now();
        while matches!(lock_file.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < PATIENCE_WITH_HOOKS {
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Imports the session that has the file `transcript`, with its subagents. Without a file, it imports the latest
    /// sessions in the agent's databases.
    pub fn import_turn(
        &self,
        agent: &'static dyn Agent,
        transcript: Option<&Path>,
        urgency: Urgency,
    ) -> Result<Followed> {
        if !self.wait_until_free_to_import(urgency)? {
            return Ok(Followed::StoreIsBusy);
        }
        let _background_lock = match urgency {
            Urgency::Background => {
                let lock = self.store().background_lock()?;
                lock.lock().map_err(Error::storage)?;
                Some(lock)
            }
            Urgency::SomebodyWaits => None,
        };
        let places = match transcript {
            Some(transcript) => vec![transcript.to_owned()],
            None => agent.layout().places()?.into_iter().filter(|it| it.is_database).map(|it| it.path).collect(),
        };
        let task = &Task::default();
        let failures = self.import_unasked(self.find_in(agent, places, SearchScope::Latest, task)?.1.findings, task)?;
        match failures.into_iter().find(|failure| failure.code != ProblemCode::Unfinished) {
            Some(failure) => Err(failure.into()),
            None => Ok(Followed::TookIn),
        }
    }
}

impl HookRuns {
    pub fn load(database: &Path, agent: &dyn Agent) -> Self {
        let bytes = std::fs::read(Self::path(database, agent)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// Stores that the hook has just run. It does not wait for the disk, since the agent is waiting for us.
    pub fn save_run(database: &Path, agent: &dyn Agent, failure: Option<String>) -> std::io::Result<()> {
        let (now, path) = (Time::now(), Self::path(database, agent));
        let failure = failure.map(|message| HookFailure { at: now.clone(), message });
        let last_failure = failure.or_else(|| Self::load(database, agent).last_failure);
        let temporary = with_suffix(&path, &format!(".{}", std::process::id()));
        create_private(&temporary)?;
        std::fs::write(&temporary, serde_json::to_vec(&Self { last_run_at: Some(now), last_failure })?)?;
        std::fs::rename(temporary, path)
    }

    /// The failure of the last run, if that failed.
    pub fn current_failure(&self) -> Option<&HookFailure> {
        self.last_failure.as_ref().filter(|failure| Some(&failure.at) == self.last_run_at.as_ref())
    }

    fn path(database: &Path, agent: &dyn Agent) -> PathBuf {
        hooks_folder(database).join(format!("{}.json", agent.name()))
    }
}

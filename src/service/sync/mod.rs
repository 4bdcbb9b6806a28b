//! `remote/push`, `remote/pull` and `remote/sync`.
//!
//! Both sides are compared by their contents alone. Marks only say where to look, so losing one costs time and no more.

mod background;
mod compare;
mod files;
mod fork;
mod list;
mod pass;
mod project_keys;
mod pull;
mod purges;
mod push;
mod readings;
mod secrets;
mod survey;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Service;
use super::sessions::lookup;
use super::task::{Task, TaskEvent};
use super::upkeep::erase_secret::finish_scrub;
use crate::model::error::{Advice, Details, Error, Result};
use crate::model::id::SessionId;
use crate::model::sync::SyncReport;
use crate::remote::{Address, Remote, RemoteUrl};
use pass::{Direction, Scope, Syncing};

pub(super) use background::Syncer;
pub use list::RemoteListParams;

/// Without `sessionId` or `cwd`, all sessions are meant.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SyncParams {
    /// By default, `remote` in `config.toml`.
    pub remote: Option<RemoteUrl>,
    /// Only this session, with its parent and its subagents.
    pub session_id: Option<SessionId>,
    /// Only the sessions of this project.
    pub cwd: Option<String>,
}

impl Service {
    pub fn push(&self, params: SyncParams, task: &Task) -> Result<SyncReport> {
        self.exchange(params, task, |syncing| syncing.pass(Direction::Push, task))
    }

    pub fn pull(&self, params: SyncParams, task: &Task) -> Result<SyncReport> {
        self.exchange(params, task, |syncing| syncing.pass(Direction::Pull, task))
    }

    pub fn sync(&self, params: SyncParams, task: &Task) -> Result<SyncReport> {
        self.exchange(params, task, |syncing| syncing.both_ways(task))
    }

    pub fn has_remote(&self) -> bool {
        self.settings.remote.is_some()
    }

    /// Whether the remote in the settings lets us read, if there is one.
    pub fn check_remote(&self, task: &Task) -> Option<Result<()>> {
        self.settings.remote.as_ref().map(|url| connect(&Address::parse(url)?, task).map(drop))
    }

    /// Like [`Self::resolve`], among the sessions here and those on the remote.
    pub fn resolve_with_remote(&self, prefix: &str, remote: Option<&RemoteUrl>, task: &Task) -> Result<SessionId> {
        // An error would quote it, with any password.
        if prefix.contains("://") || prefix.contains("password=") {
            return Err(Error::invalid_param("sessionId", "is a URL").advising(Advice::NameRemote));
        }
        lookup::resolve(prefix, |limit| {
            let mut ids = connect(&self.address(remote)?, task)?.ids_starting_with(prefix, limit)?;
            ids.extend(self.store().read(|reader| reader.ids_starting_with(prefix, limit))?);
            ids.sort();
            ids.dedup();
            ids.truncate(limit);
            Ok(ids)
        })
    }

    fn exchange(
        &self,
        params: SyncParams,
        task: &Task,
        passes: impl FnOnce(&mut Syncing<'_>) -> Result<()>,
    ) -> Result<SyncReport> {
        let scope = match (params.session_id, params.cwd) {
            (Some(_), Some(_)) => return Err(Error::invalid_param("cwd", "give either `sessionId` or `cwd`")),
            (Some(id), None) => Scope::Session(id),
            (None, cwd) => Scope::Project(cwd),
        };
        let (address, store) = (self.address(params.remote.as_ref())?, self.own_store()?);
        let remote = connect(&address, task)?;
        finish_scrub(&store)?;
        let mut syncing = Syncing::new(&store, (&remote, &address), scope);
        let outcome = passes(&mut syncing);
        conclude(syncing.report, outcome)
    }

    fn address(&self, given: Option<&RemoteUrl>) -> Result<Address> {
        let missing = || Error::invalid_param("remote", "none is set").advising(Advice::NameRemote);
        Address::parse(given.or(self.settings.remote.as_ref()).ok_or_else(missing)?)
    }
}

fn connect(address: &Address, task: &Task) -> Result<Remote> {
    task.tell(TaskEvent::Lengthy);
    let task = task.clone();
    Remote::connect(address, move || task.check())
}

/// Any failure fails the call, whose error then says what was done all the same.
fn conclude(report: SyncReport, outcome: Result<()>) -> Result<SyncReport> {
    let error = match (outcome, &report.problems[..]) {
        (Ok(()), []) => return Ok(report),
        (Err(error), _) if report == SyncReport::default() => return Err(error),
        (Err(error), _) => error,
        (Ok(()), [only]) => Error::sync(format!("session {}: {}", only.session_id, only.message)),
        (Ok(()), all @ [first, ..]) => {
            Error::sync(format!("{} sessions failed; the first, {}: {}", all.len(), first.session_id, first.message))
        }
    };
    Err(error.with_details(Details::Sync(report)))
}

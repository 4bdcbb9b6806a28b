//! `remote/push`, `remote/pull` and `remote/sync`.
//!
//! `one_way` runs a push or a pull. It first exchanges `erasures`, then finds the session `trees` that differ, passes
//! on `purges`, and has `push` or `pull` move the rest in batches. Both of those `compare` the two logs, move kept
//! `files`, and make a `fork` of a session that has diverged.
//!
//! A *replica* is a session as one side has it. *Ours* is this machine's, and *theirs* is the remote's. They are
//! compared by their contents alone. The stored sync position only narrows down where to look, so losing it costs time
//! and nothing else.

mod background;
mod compare;
mod concurrent_pushes;
mod context;
mod erasures;
mod files;
mod fork;
mod key;
mod list;
mod one_way;
mod project_keys;
mod pull;
mod purges;
mod push;
mod readings;
mod trees;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Service;
use super::sessions::lookup;
use super::task::{Task, TaskEvent};
use super::upkeep::erase_secret::finish_scrub;
use crate::model::error::{Advice, Details, Error, Result};
use crate::model::id::SessionId;
use crate::model::sync_report::SyncReport;
use crate::remote::{self, Address, LocalFiles, Purpose, Remote, RemoteUrl};
use context::{Direction, Scope, SyncContext};

pub(super) use background::Syncer;
pub use key::make_key;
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

/// The remote to use. Its address is parsed anew for each connection, since a password file may have changed.
#[derive(Clone)]
struct Target {
    url: RemoteUrl,
    local: LocalFiles,
}

impl Target {
    fn address(&self) -> Result<Address> {
        Address::parse(&self.url, self.local.clone())
    }
}

impl Service {
    pub fn push(&self, params: SyncParams, task: &Task) -> Result<SyncReport> {
        self.exchange(params, Purpose::Write, task, |context| context.sync_one_way(Direction::Push, task))
    }

    pub fn pull(&self, params: SyncParams, task: &Task) -> Result<SyncReport> {
        self.exchange(params, Purpose::Read, task, |context| context.sync_one_way(Direction::Pull, task))
    }

    pub fn sync(&self, params: SyncParams, task: &Task) -> Result<SyncReport> {
        self.exchange(params, Purpose::Write, task, |context| context.sync_both_ways(task))
    }

    pub fn has_remote(&self) -> bool {
        self.settings.remote.is_some()
    }

    /// Returns the remote's path if it is a folder to which nothing has been pushed. The caller warns of that, since a
    /// mistyped path looks the same.
    pub fn unused_folder(&self, remote: Option<&RemoteUrl>) -> Option<String> {
        let address = self.address(remote).ok()?;
        matches!(&address, Address::Folder(folder) if folder.is_unused()).then(|| address.to_string())
    }

    /// Whether the remote in the settings lets us read, if there is one.
    pub fn check_remote(&self, task: &Task) -> Option<Result<()>> {
        let check = || {
            let remote = connect(&self.address(None)?, Purpose::Read, task)?;
            match remote.as_folder() {
                Some(folder) => folder.verify(),
                None => Ok(()),
            }
        };
        self.has_remote().then(check)
    }

    /// Like [`Self::resolve`], among the sessions here and those on the remote.
    pub fn resolve_with_remote(&self, prefix: &str, remote: Option<&RemoteUrl>, task: &Task) -> Result<SessionId> {
        // The user has put a URL where the id belongs. The usual error would quote it, with any password.
        if prefix.contains("://") || prefix.contains("password=") {
            return Err(Error::invalid_param("sessionId", "is a URL").advising(Advice::NameRemote));
        }
        lookup::resolve(prefix, |limit| {
            let mut ids = match self.address(remote)? {
                // The folder may be about to be made, by the push of this very session.
                Address::Folder(folder) if !folder.exists() => Vec::new(),
                address => connect(&address, Purpose::Read, task)?.ids_starting_with(prefix, limit)?,
            };
            ids.extend(self.store().read(|reader| reader.ids_starting_with(prefix, limit))?);
            ids.sort();
            ids.dedup();
            ids.truncate(limit);
            Ok(ids)
        })
    }

    /// Connects to the remote, and runs `work` on the sessions that `params` select.
    fn exchange(
        &self,
        params: SyncParams,
        purpose: Purpose,
        task: &Task,
        work: impl FnOnce(&mut SyncContext<'_>) -> Result<()>,
    ) -> Result<SyncReport> {
        let scope = match (params.session_id, params.cwd) {
            (Some(_), Some(_)) => return Err(Error::invalid_param("cwd", "give either `sessionId` or `cwd`")),
            (Some(id), None) => Scope::Session(id),
            (None, cwd) => Scope::Project(cwd),
        };
        let address = self.address(params.remote.as_ref())?;
        let store = self.store_for_long_call()?;
        let remote = connect(&address, purpose, task)?;
        finish_scrub(&store)?;
        let mut context = SyncContext::new(&store, (&*remote, &address), scope);
        let outcome = work(&mut context);
        conclude(context.report, outcome)
    }

    fn address(&self, given: Option<&RemoteUrl>) -> Result<Address> {
        self.target(given)?.address()
    }

    fn target(&self, given: Option<&RemoteUrl>) -> Result<Target> {
        let local = LocalFiles { database: self.database.clone(), key_file: self.key_file.clone() };
        match (given, &self.settings.remote) {
            (None, None) => Err(Error::invalid_param("remote", "none is set").advising(Advice::NameRemote)),
            (None, Some(url)) if url.is_relative_folder() => {
                Err(Error::invalid_param("remote", "in config.toml, a folder must be absolute, or start with ~/"))
            }
            (Some(url), _) | (None, Some(url)) => Ok(Target { url: url.clone(), local }),
        }
    }
}

fn connect(address: &Address, purpose: Purpose, task: &Task) -> Result<Box<dyn Remote>> {
    task.tell(TaskEvent::Lengthy);
    let task = task.clone();
    remote::connect(address, purpose, move || task.check())
}

/// Turns any failure into the call's error. That error holds the report of what was done all the same.
fn conclude(report: SyncReport, outcome: Result<()>) -> Result<SyncReport> {
    let error = match (outcome, &report.problems[..]) {
        (Ok(()), []) => return Ok(report),
        (Err(error), _) if report == (SyncReport { waiting: report.waiting, ..SyncReport::default() }) => {
            return Err(error);
        }
        (Err(error), _) => error,
        (Ok(()), [only]) => Error::sync(format!("session {}: {}", only.session_id, only.message)),
        (Ok(()), all @ [first, ..]) => {
            Error::sync(format!("{} sessions failed; the first, {}: {}", all.len(), first.session_id, first.message))
        }
    };
    Err(error.with_details(Details::Sync(report)))
}

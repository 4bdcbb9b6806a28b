//! Installing the hook and the MCP server in the agents on this machine, undoing that, and checking the hooks.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::hook::{HookRuns, hooks_folder};
use crate::agents::install::{self, Action, FileChange, Goal, Receipts};
use crate::agents::integration::{InstalledHook, Invocation};
use crate::agents::{AGENTS, AgentHome, Format, Integration, find_executable};
use crate::model::error::{Error, Result};
use crate::service::Service;
use crate::service::connection::locations::{Locations, state_folder};
use crate::store::create_private;

/// What setup does, or has done, in one agent.
#[derive(Serialize)]
pub struct AgentSetup {
    pub agent: Format,
    pub name: &'static str,
    pub files: Vec<FileChange>,
    /// What is left for the user to do or to know, once the files are changed.
    pub advice: Vec<String>,
}

#[derive(Serialize)]
pub struct HookHealth {
    pub agent: Format,
    pub state: HookState,
    /// The file that has the hook.
    pub path: Option<String>,
    /// Why the hook does not work.
    pub problem: Option<String>,
    /// Where it puts the turns.
    pub database: Option<String>,
    #[serde(flatten)]
    pub runs: HookRuns,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum HookState {
    Working,
    /// Nothing is known to be wrong with it.
    NotRunYet,
    NotInstalled,
    /// The agent does not run it, because it is not trusted or is turned off.
    Blocked,
    /// Its binary is gone, or its last run failed.
    Broken,
}

/// How the agents are to start this binary on these locations.
pub fn invocation(locations: &Locations) -> Result<Invocation> {
    let running = std::env::current_exe().map_err(|error| Error::not_found(format!("this binary's path: {error}")))?;
    // A package manager's link stays where it is, while the file behind it moves with each upgrade.
    let link = find_executable("threadkeep").filter(|link| link.canonicalize().ok() == running.canonicalize().ok());
    let as_text = |path: PathBuf| {
        let text = std::path::absolute(&path).ok().and_then(|absolute| absolute.to_str().map(str::to_owned));
        text.ok_or_else(|| {
            Error::export(format!("an agent's settings cannot name {}, which is not UTF-8", path.display()))
        })
    };
    Ok(Invocation {
        program: as_text(link.unwrap_or(running))?,
        database: as_text(locations.database()?)?,
        settings: locations.settings.clone().map(as_text).transpose()?,
    })
}

/// What [`apply`] would do. It changes nothing.
pub fn plan(goal: Goal<'_>) -> Result<Vec<AgentSetup>> {
    let (receipts, mut planned) = (load_receipts()?, Vec::new());
    for (agent, home) in agents_for(goal)? {
        planned.push(AgentSetup::new(agent, install::plan(agent, &home, goal, &receipts)));
    }
    planned.retain(|agent| !agent.files.is_empty());
    Ok(planned)
}

/// Installs or undoes. It reads each file again, because an agent may have changed it since the user saw the plan.
pub fn apply(goal: Goal<'_>) -> Result<Vec<AgentSetup>> {
    let (mut receipts, mut done) = (load_receipts()?, Vec::new());
    for (agent, home) in agents_for(goal)? {
        let mut setup = AgentSetup::new(agent, install::plan(agent, &home, goal, &receipts));
        for file in &mut setup.files {
            file.apply(&mut receipts).map_err(|error| Error::export(format!("{error:#}")))?;
        }
        if let (Goal::Install(_), Ok(Some(hook))) = (goal, install::installed_hook(agent, &home)) {
            setup.advice.extend(agent.obstacle(&home, &hook).into_iter().chain(agent.advice().map(str::to_owned)));
        }
        done.push(setup);
    }
    if matches!(goal, Goal::Undo) {
        receipts.tidy_up();
    }
    done.retain(|agent| !agent.files.is_empty());
    Ok(done)
}

impl AgentSetup {
    fn new(agent: &'static dyn Integration, files: Vec<FileChange>) -> Self {
        Self { agent: Format::Agent(agent), name: agent.display_name(), files, advice: Vec::new() }
    }

    pub fn has(&self, is_wanted: impl Fn(Action) -> bool) -> bool {
        self.files.iter().any(|file| is_wanted(file.action))
    }
}

impl Service {
    /// One for each agent that is on this machine and can have a hook.
    pub fn hook_health(&self) -> Result<Vec<HookHealth>> {
        let check = |(agent, home): (&'static dyn Integration, AgentHome)| {
            let found = install::installed_hook(agent, &home);
            let hook = found.as_ref().ok().and_then(Option::as_ref);
            let database = hook.map(|hook| hook.invocation.database.clone());
            let runs = HookRuns::load(database.as_ref().map_or(&*self.database, Path::new), agent);
            let (state, problem) = match &found {
                Ok(Some(hook)) => state_of(agent, &home, hook, &runs),
                Ok(None) => (HookState::NotInstalled, None),
                Err(why) => (HookState::NotInstalled, Some(format!("{why:#}"))),
            };
            let path = hook.map(|hook| hook.path.to_string_lossy().into_owned());
            HookHealth { agent: Format::Agent(agent), state, path, problem, database, runs }
        };
        Ok(agents_in_use()?.into_iter().map(check).collect())
    }

    /// Whether the user has never been told of setup, and has agents but no hook in any.
    pub fn should_offer_setup(&self) -> Result<bool> {
        if self.offered_file().exists() {
            return Ok(false);
        }
        let hooks = self.hook_health()?;
        Ok(!hooks.is_empty() && hooks.iter().all(|hook| hook.state == HookState::NotInstalled))
    }

    pub fn stop_offering_setup(&self) -> Result<()> {
        create_private(&self.offered_file()).map_err(Error::storage)
    }

    pub fn check_writable(&self) -> Result<()> {
        self.store().write(|_| Ok(()))
    }

    pub fn is_empty(&self) -> Result<bool> {
        self.store().read(|reader| reader.is_empty())
    }

    fn offered_file(&self) -> PathBuf {
        hooks_folder(&self.database).join("offered")
    }
}

fn state_of(
    agent: &dyn Integration,
    home: &AgentHome,
    hook: &InstalledHook,
    runs: &HookRuns,
) -> (HookState, Option<String>) {
    let program = &hook.invocation.program;
    if find_executable(program).is_none() {
        (HookState::Broken, Some(format!("{program} is gone; `threadkeep setup` repairs the hook")))
    } else if let Some(obstacle) = agent.obstacle(home, hook) {
        (HookState::Blocked, Some(obstacle))
    } else if let Some(failure) = runs.current_failure() {
        (HookState::Broken, Some(format!("its last run failed: {}", failure.message)))
    } else if runs.last_run_at.is_some() {
        (HookState::Working, None)
    } else {
        (HookState::NotRunYet, None)
    }
}

/// The agents' files are the same whichever database is named, so the receipts do not lie beside it.
fn load_receipts() -> Result<Receipts> {
    let folder = state_folder().ok_or_else(|| Error::not_found("there is no home folder; set HOME"))?;
    Ok(Receipts::load(folder.join("setup.json")))
}

type Homes = Vec<(&'static dyn Integration, AgentHome)>;

/// An undo also looks at agents that have been uninstalled.
fn agents_for(goal: Goal<'_>) -> Result<Homes> {
    match goal {
        Goal::Install(_) => agents_in_use(),
        Goal::Undo => all_agents(),
    }
}

fn all_agents() -> Result<Homes> {
    AGENTS.iter().filter_map(|agent| agent.integration()).map(|agent| Ok((agent, agent.layout().home()?))).collect()
}

fn agents_in_use() -> Result<Homes> {
    let mut agents = all_agents()?;
    agents.retain(|(agent, home)| {
        home.locate(agent.own_folder()).is_dir()
            || agent.layout().paths().is_ok_and(|places| places.iter().any(|place| place.exists()))
            || agent.program().is_some_and(|program| find_executable(program.executable()).is_some())
    });
    Ok(agents)
}

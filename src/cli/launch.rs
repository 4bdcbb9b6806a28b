//! Starts an agent or a frontend on a session that is ready for it, or spells that out for a shell.

use std::collections::BTreeMap;
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};
use serde::Serialize;

use super::terminal;
use crate::agents::{self, Program, find_executable};
use crate::model::id::SessionId;
use crate::service::Service;
use crate::service::agents::frontend::FrontendResume;
use crate::service::agents::resume::ResumeResult;
use crate::service::export::ResumeCommand;

/// Where a session can be resumed.
#[derive(Clone)]
pub enum Target {
    Agent(&'static dyn Program),
    /// By its name in `config.toml`.
    Frontend(String),
}

impl Target {
    pub fn all(service: &Service) -> Vec<Self> {
        service.frontends().into_iter().map(Self::Frontend).chain(agents::programs().map(Self::Agent)).collect()
    }

    /// The frontend or the agent that the session came from.
    pub fn own(service: &Service, id: &SessionId) -> anyhow::Result<Option<Self>> {
        Ok(service.own_frontend(id)?.map(Self::Frontend).or(service.own_agent(id)?.map(Self::Agent)))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Agent(agent) => agent.name(),
            Self::Frontend(name) => name,
        }
    }
}

/// A session that is ready, as `resume --json` prints it.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Launch {
    Agent(ResumeResult),
    Frontend(FrontendResume),
}

impl Launch {
    pub fn command(&mut self) -> (&mut ResumeCommand, &BTreeMap<String, String>) {
        match self {
            Self::Agent(ResumeResult { resume, env, .. }) | Self::Frontend(FrontendResume { resume, env, .. }) => {
                (resume, env)
            }
        }
    }

    pub fn tell(&self) {
        if let Self::Agent(ready) = self {
            ready.warnings.iter().for_each(|warning| terminal::remark("note", warning));
            ready.losses.iter().for_each(|loss| terminal::remark("lost", loss));
        }
    }
}

pub fn require(agent: &dyn Program) -> anyhow::Result<()> {
    let missing = || format!("`{}` is not on the PATH; install it, or resume in another agent", agent.executable());
    find_executable(agent.executable()).map(drop).with_context(missing)
}

/// Runs the commands in order. The last one takes this process's place.
pub fn start(mut launch: Launch) -> anyhow::Result<ExitCode> {
    launch.tell();
    let (resume, env) = launch.command();
    let mut commands = resume.commands.iter().filter_map(|words| words.split_first()).peekable();
    while let Some((program, arguments)) = commands.next() {
        let mut command = Command::new(find_executable(program).unwrap_or_else(|| program.into()));
        command.args(arguments).envs(env);
        if let Some(cwd) = &resume.cwd {
            // Some agents believe this variable rather than the system.
            command.current_dir(cwd).env("PWD", cwd);
        }
        let cannot_start = || format!("cannot start {program}");
        if commands.peek().is_none() {
            return replace_with(command).with_context(cannot_start);
        }
        let status = command.stdin(std::process::Stdio::null()).status().with_context(cannot_start)?;
        ensure!(status.success(), "`{program} {}` failed with {status}", arguments.join(" "));
    }
    Ok(ExitCode::SUCCESS)
}

#[cfg(unix)]
fn replace_with(mut command: Command) -> std::io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(&mut command))
}

#[cfg(not(unix))]
fn replace_with(mut command: Command) -> std::io::Result<ExitCode> {
    Ok(command.status()?.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

//! Starts an agent or a frontend on a session that has been made ready for it.

use std::collections::BTreeMap;
use std::process::{Command, ExitCode};

use anyhow::{Context as _, ensure};
use serde::Serialize;

use super::context::Context;
use super::terminal::{self, text};
use crate::agents::{self, Program, command_for, find_executable};
use crate::model::fit::Size;
use crate::model::id::{EntryId, SessionId};
use crate::os::process::exit_code;
use crate::service::Service;
use crate::service::agents::frontend::FrontendResume;
use crate::service::agents::resume::ResumeResult;
use crate::service::export::ResumeCommand;
use crate::service::task::Task;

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

    /// The frontend that made the session, or else the agent that had it last.
    pub fn last(service: &Service, id: &SessionId, at: Option<&EntryId>) -> anyhow::Result<Option<Self>> {
        Ok(service.origin_frontend(id)?.map(Self::Frontend).or(service.last_agent(id, at)?.map(Self::Agent)))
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

    pub fn print_notes(&self) {
        if let Self::Agent(ready) = self {
            terminal::remarks("note", &ready.warnings);
            print_size_and_losses(ready.size, &ready.notable_losses);
        }
    }
}

pub fn print_size_and_losses(Size { tokens, limit }: Size, losses: &[String]) {
    let limit = limit.map(|limit| format!(", of at most {}", text::compact(limit))).unwrap_or_default();
    terminal::remark("size", &format!("about {} tokens{limit}", text::compact(tokens)));
    terminal::remarks("lost", losses.iter().map(|loss| loss.replace("`maxTokens`", "--max-tokens")));
}

pub fn require_installed(agent: &dyn Program) -> anyhow::Result<()> {
    let missing = || format!("`{}` is not on the PATH; install it, or resume in another agent", agent.executable());
    find_executable(agent.executable()).map(drop).with_context(missing)
}

/// Runs the commands in order, and then takes in the turns that an agent has added.
pub fn start(mut launch: Launch, context: &Context) -> anyhow::Result<ExitCode> {
    launch.print_notes();
    let (resume, env) = launch.command();
    let mut commands = resume.commands.iter().filter_map(|words| words.split_first()).peekable();
    let mut exit = ExitCode::SUCCESS;
    while let Some((program, arguments)) = commands.next() {
        let mut command = command_for(program);
        command.args(arguments).envs(env);
        if let Some(cwd) = &resume.cwd {
            // Some agents read PWD instead of asking for their working directory.
            command.current_dir(cwd).env("PWD", cwd);
        }
        let cannot_start = || format!("cannot start {program}");
        if commands.peek().is_none() {
            exit = run_in_terminal(&mut command, context).with_context(cannot_start)?;
        } else {
            let status = command.stdin(std::process::Stdio::null()).status().with_context(cannot_start)?;
            ensure!(status.success(), "`{program} {}` failed with {status}", arguments.join(" "));
        }
    }
    if let Launch::Agent(ready) = &launch {
        // A failure here loses nothing, since the agent's file has the turns. So we keep the agent's exit status.
        match context.open().and_then(|service| service.catch_up(&ready.session_id, &Task::default())) {
            Ok(caught_up) => terminal::remarks("note", &caught_up.warnings),
            Err(error) => terminal::remark("note", &format!("the new turns wait for the next import: {error}")),
        }
    }
    Ok(exit)
}

/// Gives `command` the terminal until it ends. The terminal sends it Ctrl-C itself, and other signals are passed on.
#[cfg(unix)]
pub fn run_in_terminal(command: &mut Command, context: &Context) -> std::io::Result<ExitCode> {
    use rustix::process::{Pid, Signal, kill_process};
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    context.release_signals();
    let mut signals = signal_hook::iterator::Signals::new([SIGCHLD, SIGINT, SIGQUIT, SIGTERM])?;
    let mut child = command.spawn()?;
    // Catch SIGHUP only after the spawn, so that under `nohup` the child inherits it as ignored.
    signals.add_signal(SIGHUP)?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(exit_code(status));
        }
        for signal in signals.wait().filter(|signal| [SIGHUP, SIGTERM].contains(signal)) {
            kill_process(Pid::from_child(&child), if signal == SIGHUP { Signal::HUP } else { Signal::TERM }).ok();
        }
    }
}

#[cfg(not(unix))]
pub fn run_in_terminal(command: &mut Command, context: &Context) -> std::io::Result<ExitCode> {
    context.release_signals();
    // Ignore Ctrl-C, which is meant for the agent.
    signal_hook::flag::register(signal_hook::consts::SIGINT, std::sync::Arc::default())?;
    command.status().map(exit_code)
}

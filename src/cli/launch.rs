//! Starts an agent on a session that is ready for it, or spells that out for a shell.

use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};

use super::terminal;
use crate::agents::{Program, find_executable};
use crate::service::agents::resume::ResumeResult;

pub fn require(agent: &dyn Program) -> anyhow::Result<()> {
    let missing = || format!("`{}` is not on the PATH; install it, or resume in another agent", agent.executable());
    find_executable(agent.executable()).map(drop).with_context(missing)
}

pub fn tell(launch: &ResumeResult) {
    launch.warnings.iter().for_each(|warning| terminal::remark("note", warning));
    launch.losses.iter().for_each(|loss| terminal::remark("lost", loss));
}

/// Runs the commands in order. The last one takes this process's place.
pub fn start(launch: &ResumeResult) -> anyhow::Result<ExitCode> {
    tell(launch);
    let resume = &launch.resume;
    let mut commands = resume.commands.iter().filter_map(|words| words.split_first()).peekable();
    while let Some((program, arguments)) = commands.next() {
        let mut command = Command::new(find_executable(program).unwrap_or_else(|| program.into()));
        command.args(arguments).envs(&launch.env);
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

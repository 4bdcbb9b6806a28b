//! Starts an agent on a session that is ready for it, or spells that out for a shell.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};

use super::terminal::{self, text};
use crate::agents::Program;
use crate::service::agents::resume::Launch;
use crate::service::export::ResumeCommand;

/// The executable `program` on the PATH. Relative folders are passed over, as they would be the project's.
pub fn find(program: &str) -> Option<PathBuf> {
    let extensions: &[&str] = if cfg!(windows) { &["exe", "cmd"] } else { &[""] };
    let folders = std::env::var_os("PATH")?;
    let folders = std::env::split_paths(&folders).filter(|folder| folder.is_absolute());
    folders
        .flat_map(|folder| extensions.iter().map(move |extension| folder.join(program).with_extension(extension)))
        .find(|path| is_executable(path))
}

pub fn require(agent: &dyn Program) -> anyhow::Result<()> {
    let missing = || format!("`{}` is not on the PATH; install it, or resume in another agent", agent.executable());
    find(agent.executable()).map(drop).with_context(missing)
}

pub fn tell(launch: &Launch) {
    launch.warnings.iter().for_each(|warning| terminal::remark("note", warning));
    launch.export.losses.iter().for_each(|loss| terminal::remark("lost", loss));
}

/// Runs the commands in order. The last one takes this process's place.
pub fn start(launch: &Launch) -> anyhow::Result<ExitCode> {
    tell(launch);
    let resume = launch.export.resume.as_ref().context("the agent has no command to resume with")?;
    let mut commands = resume.commands.iter().filter_map(|words| words.split_first()).peekable();
    while let Some((program, arguments)) = commands.next() {
        let mut command = Command::new(find(program).unwrap_or_else(|| program.into()));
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

pub fn shell_line(resume: &ResumeCommand, env: &BTreeMap<String, String>) -> String {
    let variables = env.iter().map(|(name, value)| format!("{name}={}", quote(value)));
    let run = resume
        .commands
        .iter()
        .map(|words| variables.clone().chain(words.iter().map(|word| quote(word))).collect::<Vec<_>>().join(" "));
    resume.cwd.iter().map(|cwd| format!("cd -- {}", quote(cwd))).chain(run).collect::<Vec<_>>().join(" && ")
}

/// A word with control characters gets `$'…'`, in which they can be spelled out.
fn quote(word: &str) -> String {
    let is_plain = |each: char| each.is_ascii_alphanumeric() || "_-./:=@,+".contains(each);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else if word.contains(text::is_control) {
        let spell =
            |byte: u8| if is_plain(byte.into()) { char::from(byte).to_string() } else { format!("\\{byte:03o}") };
        format!("$'{}'", word.bytes().map(spell).collect::<String>())
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(unix)]
fn replace_with(mut command: Command) -> std::io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(&mut command))
}

#[cfg(not(unix))]
fn replace_with(mut command: Command) -> std::io::Result<ExitCode> {
    Ok(command.status()?.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

#[cfg(unix)]
fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn is_executable(path: &Path) -> bool {
    path.is_file()
}

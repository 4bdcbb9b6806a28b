//! Builds and recognises the shell command that runs our hook. The user may have added to it, and their part is kept.

use super::shell::Shell;
use crate::agents::integration::Invocation;

const SHELL: Shell = Shell::OF_HOOKS;

/// The command for a new hook. It succeeds even if our binary is gone, because some agents answer a failed hook with
/// another turn.
pub fn new(agent: &str, ours: &Invocation) -> String {
    bare_command(agent, ours) + SHELL.ignore_failure_suffix()
}

pub fn invocation_in(command: &str, agent: &str) -> Option<Invocation> {
    Invocation::find(&SHELL.words(command), &["hook", agent])
}

/// `command` with the invocation `ours` in place of `installed`. `None` if the user has changed it too much for that.
pub fn repaired(command: &str, agent: &str, installed: &Invocation, ours: &Invocation) -> Option<String> {
    if is_only_ours(command, agent, installed) {
        return Some(new(agent, ours));
    }
    let old = bare_command(agent, installed);
    command.contains(&old).then(|| command.replace(&old, &bare_command(agent, ours)))
}

/// `command` with our part replaced by one that does nothing, so that the user's part still runs. `None` if they have
/// added nothing.
pub fn users_part(command: &str, agent: &str, installed: &Invocation) -> Option<String> {
    (!is_only_ours(command, agent, installed))
        .then(|| command.replace(&bare_command(agent, installed), SHELL.no_op_command()))
}

fn is_only_ours(command: &str, agent: &str, installed: &Invocation) -> bool {
    [bare_command(agent, installed), new(agent, installed)].iter().any(|ours| SHELL.words(ours) == SHELL.words(command))
}

fn bare_command(agent: &str, invocation: &Invocation) -> String {
    SHELL.command(&invocation.of_hook(agent))
}

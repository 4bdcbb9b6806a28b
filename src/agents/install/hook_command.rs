//! The shell command that runs our hook, around which the user may have put words of their own.

use super::shell::Shell;
use crate::agents::integration::Invocation;

const SHELL: Shell = Shell::OF_HOOKS;

/// A shell fails if the binary is gone, and some agents answer a failed hook with another turn.
pub fn new(agent: &str, ours: &Invocation) -> String {
    spelled(agent, ours) + SHELL.never_fail()
}

pub fn invocation_in(command: &str, agent: &str) -> Option<Invocation> {
    Invocation::find(&SHELL.words(command), &["hook", agent])
}

/// `command` with `ours` in place of `installed`. It is `None` if that cannot be told from the user's words.
pub fn repaired(command: &str, agent: &str, installed: &Invocation, ours: &Invocation) -> Option<String> {
    if is_only_ours(command, agent, installed) {
        return Some(new(agent, ours));
    }
    let old = spelled(agent, installed);
    command.contains(&old).then(|| command.replace(&old, &spelled(agent, ours)))
}

/// What the user has added, with an idle command in our place so that it still runs. It is `None` if they have added
/// nothing.
pub fn users_part(command: &str, agent: &str, installed: &Invocation) -> Option<String> {
    (!is_only_ours(command, agent, installed)).then(|| command.replace(&spelled(agent, installed), SHELL.nothing()))
}

fn is_only_ours(command: &str, agent: &str, installed: &Invocation) -> bool {
    [spelled(agent, installed), new(agent, installed)].iter().any(|ours| SHELL.words(ours) == SHELL.words(command))
}

fn spelled(agent: &str, invocation: &Invocation) -> String {
    SHELL.command(&invocation.of_hook(agent))
}

//! The shell command that runs our hook, around which the user may have put words of their own.

use crate::agents::integration::Invocation;

/// A shell fails if the binary is gone, and some agents answer a failed hook with another turn.
const NEVER_FAIL: [&str; 2] = ["||", "true"];

pub fn new(agent: &str, ours: &Invocation) -> String {
    format!("{} {}", spelled(agent, ours), NEVER_FAIL.join(" "))
}

pub fn invocation_in(command: &str, agent: &str) -> Option<Invocation> {
    Invocation::find(&words(command), &["hook", agent])
}

/// `command` with `ours` in place of `installed`. It is `None` if that cannot be told from the user's words.
pub fn repaired(command: &str, agent: &str, installed: &Invocation, ours: &Invocation) -> Option<String> {
    if is_only_ours(command, agent, installed) {
        return Some(new(agent, ours));
    }
    let old = spelled(agent, installed);
    command.contains(&old).then(|| command.replace(&old, &spelled(agent, ours)))
}

/// What the user has added, with `true` in our place so that it still runs. It is `None` if they have added nothing.
pub fn users_part(command: &str, agent: &str, installed: &Invocation) -> Option<String> {
    (!is_only_ours(command, agent, installed)).then(|| command.replace(&spelled(agent, installed), "true"))
}

fn is_only_ours(command: &str, agent: &str, installed: &Invocation) -> bool {
    let (all, ours) = (words(command), installed.of_hook(agent));
    all.strip_prefix(ours.as_slice()).is_some_and(|rest| rest.is_empty() || rest == NEVER_FAIL)
}

fn spelled(agent: &str, invocation: &Invocation) -> String {
    shell_words::join(invocation.of_hook(agent))
}

fn words(command: &str) -> Vec<String> {
    shell_words::split(command).unwrap_or_default()
}

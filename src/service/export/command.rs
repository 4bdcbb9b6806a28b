//! The commands that resume an exported session, also as a line for a shell.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::agents::kit::{Command, Resume};
use crate::agents::{Program, is_batch_file};
use crate::model::escapes::is_control;
use crate::model::shell_quoting;

/// How to go on with an exported session in its agent.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ResumeCommand {
    /// The folder to run it in.
    pub cwd: Option<String>,
    /// Each program with its arguments, to be run in order.
    pub commands: Vec<Vec<String>>,
    /// The same as one line, quoted for a POSIX shell.
    pub shell: String,
}

impl ResumeCommand {
    /// The shell line sets `env` for each command.
    pub fn new(cwd: Option<String>, commands: Vec<Vec<String>>, env: &BTreeMap<String, String>) -> Self {
        let commands = Vec::from_iter(commands.into_iter().map(safe_to_start));
        let variables = env.iter().map(|(name, value)| format!("{name}={}", quote(value)));
        let line = |words: &Vec<String>| {
            Vec::from_iter(variables.clone().chain(words.iter().map(|word| quote(word)))).join(" ")
        };
        let enter = cwd.iter().map(|cwd| format!("cd -- {}", quote(cwd)));
        Self { shell: Vec::from_iter(enter.chain(commands.iter().map(line))).join(" && "), cwd, commands }
    }

    pub(in crate::service) fn of(program: &dyn Program, session: &Resume<'_>, cwd: Option<String>) -> Self {
        let variables = program.variables(&session.launch.config).into_iter();
        let env = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self::new(cwd, program.resume(session).into_iter().map(Command::into_words).collect(), &env)
    }
}

/// A batch file is started through `threadkeep start`, so that no caller has to quote a session's text for cmd.exe.
fn safe_to_start(words: Vec<String>) -> Vec<String> {
    if !words.first().is_some_and(|program| is_batch_file(program)) {
        return words;
    }
    let own = std::env::current_exe().map_or("threadkeep.exe".to_owned(), |path| path.to_string_lossy().into_owned());
    [own, "start".to_owned(), "--".to_owned()].into_iter().chain(words).collect()
}

/// Quotes a word of a line that a user will see. Control characters are spelled out inside `$'…'`.
fn quote(word: &str) -> String {
    if !word.contains(is_control) {
        return shell_quoting::quote(word);
    }
    let spell = |byte: u8| {
        if shell_quoting::is_plain(byte.into()) { char::from(byte).to_string() } else { format!("\\{byte:03o}") }
    };
    format!("$'{}'", word.bytes().map(spell).collect::<String>())
}

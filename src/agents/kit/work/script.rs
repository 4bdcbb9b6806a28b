//! The calls inside a script. Codex's newer models write JavaScript such as `await tools.exec_command({cmd: "ls"})`.
//!
//! We neither run nor parse the script. We only look at its string literals, and at the key before each.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::intent::{CallIntent, CommitOutput};
use super::shell;
use crate::agents::kit::pattern::pattern;
use crate::formats::patch::STRING_LITERAL;

/// Matches a comment, a brace or a string literal. A literal comes with its key, if that names a command or a folder.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r#"(?xs) //[^\n]* | [{{}}]
        | (?: ["']?\b(?<key>cmd|command|workdir)["']? \s*[:=]\s* )?
          (?<literal> {STRING_LITERAL} )"#
    ))
});
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\(?:u([0-9a-fA-F]{4})|([nrt"'`$\\/]))"#));
static PLAN_STEP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"step\W*:\s*["'`](.+?)["'`]\s*,\s*\W?status\W*:\s*\W(\w+)"#));

/// Adds the script's commands and patches to `intent`.
pub fn add(intent: &mut CallIntent, script: &str) {
    if script.contains("tools.write_stdin(") {
        intent.commit_output = CommitOutput::SummaryLine;
    }
    let (mut command, mut folder) = (None::<String>, String::new());
    for token in TOKEN.captures_iter(script) {
        let text = token.name("literal").map(|literal| unquoted(literal.as_str()));
        match (token.name("key").map(|key| key.as_str()), text) {
            (Some("workdir"), Some(text)) => folder = text,
            (Some(_), Some(text)) => {
                if let Some(earlier) = command.replace(text) {
                    shell::add(intent, &earlier, &folder);
                }
            }
            (None, Some(text)) => intent.add_patch(&text, ""),
            // A command's folder may come after it, so the command waits for the end of its object.
            (_, None) if &token[0] == "}" => {
                shell::add(intent, &command.take().unwrap_or_default(), &std::mem::take(&mut folder));
            }
            (_, None) => {}
        }
    }
    shell::add(intent, &command.unwrap_or_default(), &folder);
}

/// The text and status of each step of the last plan that the script sets.
pub fn last_plan(script: &str) -> Option<Vec<(String, String)>> {
    let (_, plan) = script.rsplit_once("update_plan(")?;
    Some(PLAN_STEP.captures_iter(plan).map(|step| (step[1].to_owned(), step[2].to_owned())).collect())
}

fn unquoted(literal: &str) -> String {
    let character = |escape: &Captures<'_>| match escape.get(2).map(|letter| letter.as_str()) {
        Some("n") => "\n".to_owned(),
        Some("r") => "\r".to_owned(),
        Some("t") => "\t".to_owned(),
        Some(itself) => itself.to_owned(),
        None => u32::from_str_radix(&escape[1], 16).ok().and_then(char::from_u32).map(String::from).unwrap_or_default(),
    };
    ESCAPE.replace_all(&literal[1..literal.len() - 1], character).into_owned()
}

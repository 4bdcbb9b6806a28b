//! The command that a user has named for resuming a frontend's own sessions.

use serde::Deserialize;

use super::id::SessionId;

const SESSION_ID: &str = "{sessionId}";
const PERSONA: &str = "{persona}";

/// A program and its arguments, which may hold `{sessionId}` and `{persona}`. No shell is involved.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct CommandTemplate {
    program: String,
    arguments: Vec<String>,
}

impl TryFrom<Vec<String>> for CommandTemplate {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> Result<Self, Self::Error> {
        let mut words = words.into_iter();
        let program = words.next().filter(|program| !program.is_empty()).ok_or("a command must name a program")?;
        // A session may come from outside, and must not choose what is run.
        if program.contains(SESSION_ID) || program.contains(PERSONA) {
            return Err("a command's program cannot hold {sessionId} or {persona}");
        }
        let arguments: Vec<_> = words.collect();
        let is_name = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
        let mut in_braces =
            arguments.iter().flat_map(|word| word.split('{').skip(1)).filter_map(|rest| rest.split_once('}'));
        if in_braces.any(|(name, _)| is_name(name) && !["sessionId", "persona"].contains(&name)) {
            return Err("a command can hold {sessionId} and {persona}, and no other placeholder");
        }
        Ok(Self { program, arguments })
    }
}

impl CommandTemplate {
    /// The words for one session. Without a persona, an argument that holds it is left out, and so is the flag
    /// before an argument that is nothing else.
    pub fn fill_in(&self, session: &SessionId, persona: Option<&str>) -> Result<Vec<String>, String> {
        let mut words = vec![self.program.clone()];
        for argument in &self.arguments {
            if persona.is_none() && argument.contains(PERSONA) {
                words.pop_if(|flag| argument == PERSONA && flag.starts_with('-') && !flag.contains('='));
                continue;
            }
            // Each piece is filled in alone, so that a value which looks like a placeholder stays as it is.
            let pieces = argument.split(SESSION_ID).map(|piece| piece.replace(PERSONA, persona.unwrap_or_default()));
            let word = pieces.collect::<Vec<_>>().join(session.as_str());
            if word.starts_with('-') && !argument.starts_with('-') {
                return Err(format!("{word:?} would read as a flag; write the argument as --flag={argument}"));
            }
            words.push(word);
        }
        Ok(words)
    }
}

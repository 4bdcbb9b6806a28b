//! What Cline writes in the user's name, or around what they typed.

use std::borrow::Cow;
use std::sync::LazyLock;

use crate::agents::kit::pattern::{Pattern, pattern};
use crate::agents::kit::{Wrapper, typed_text};
use crate::model::content::{Block, Content, Part};
use crate::model::entry::{Entry, Item};

pub const SUMMARY_HEADING: &str = "Context summary:\n\n";
pub const ENVIRONMENT_TAG: &str = "<environment_details>";

const WRAPPERS: &[Wrapper] = &[Wrapper::Tag("mode_notice"), Wrapper::Tag("file_content")];
/// The starts of the messages that Cline sends to make the model go on.
const CONTINUATION_PROMPTS: [&str; 2] = ["[TASK RESUMPTION]", "The user approved switching to act mode. Continue"];
/// The starts of the texts that a task repeats in each request.
const REMINDERS: [&str; 4] = [ENVIRONMENT_TAG, "# task_progress", "# TODO LIST", "# Todo List"];

static INPUT: Pattern = LazyLock::new(|| pattern(r"(?s)<user_input\b[^>]*>(.*?)</user_input>"));
static COMMAND: Pattern = LazyLock::new(|| pattern(r"(?s)<user_command\b[^>]*>(.*?)</user_command>"));
static MODE_NOTICE: Pattern = LazyLock::new(|| pattern(r"(?s)<mode_notice>.*?</mode_notice>"));
static SLASH_COMMAND: Pattern =
    LazyLock::new(|| pattern(r#"(?s)^<user_command\b[^>]*slash="([^"]+)"[^>]*>.*</user_command>$"#));

/// Whether the agent has marked `text` as coming from its user.
pub fn is_marked_as_input(text: &str) -> bool {
    text.contains("<user_input") || text.contains("<user_command")
}

/// A user's text as the model gets it.
pub fn as_sent(text: String) -> String {
    if !is_marked_as_input(&text) {
        return text;
    }
    COMMAND.replace_all(INPUT.replace_all(text.trim(), "$1").trim(), "$1").trim().to_owned()
}

/// A user's text as the agent shows it, which is also what it hashes.
pub fn as_shown(text: &str) -> String {
    let sent = as_sent(text.to_owned());
    let plain = if sent.contains("<mode_notice>") { MODE_NOTICE.replace_all(&sent, "") } else { Cow::from(&sent) };
    let plain = plain.trim();
    let command = if text.contains("<user_command") { SLASH_COMMAND.captures(text.trim()) } else { None };
    let Some(command) = command else { return plain.to_owned() };
    let (name, team_request) = (command[1].trim(), "spawn a team of agents for the following task:");
    let arguments = if name == "team" { plain.strip_prefix(team_request).unwrap_or(plain) } else { plain };
    format!("/{name} {}", arguments.trim()).trim_end().to_owned()
}

pub fn typed(prompt: &Content) -> Option<String> {
    typed_text(prompt, WRAPPERS)
}

pub fn is_written_by_agent(message: &Content) -> bool {
    typed(message).is_none_or(|typed| CONTINUATION_PROMPTS.iter().any(|start| typed.starts_with(start)))
}

/// Leaves out what tells a task's model about the editor, and about tools that no other agent has.
pub fn without_reminders(mut message: Entry) -> Option<Entry> {
    let starts_with =
        |block: &Block, start: &str| matches!(&block.part, Part::Text { text } if text.starts_with(start));
    if let Item::Message { content: Content::Blocks(blocks), synthetic: true, .. } = &mut message.item
        && blocks.iter().any(|block| starts_with(block, ENVIRONMENT_TAG))
    {
        blocks.retain(|block| !REMINDERS.iter().any(|start| starts_with(block, start)));
        if blocks.is_empty() {
            return None;
        }
    }
    Some(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_sent_without_its_marks_and_shown_without_notices_too() {
        let cases = [
            (" plain ", " plain ", "plain"),
            (r#"<user_input mode="act">a $1 b</user_input>"#, "a $1 b", "a $1 b"),
            ("<user_input><mode_notice>n</mode_notice>\nq</user_input>", "<mode_notice>n</mode_notice>\nq", "q"),
            (r#"<user_command slash="review">the diff</user_command>"#, "the diff", "/review the diff"),
        ];
        for (stored, sent, shown) in cases {
            assert_eq!((&*as_sent(stored.to_owned()), &*as_shown(stored)), (sent, shown));
        }
    }
}

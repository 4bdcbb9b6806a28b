//! What Gemini CLI writes in the user's name, or around what they typed and what a command printed.

use crate::agents::kit::Wrapper::{self, Appendix, Notice, Tag};
use crate::agents::kit::{text_of_tag, typed_text};
use crate::model::content::Content;

/// Context that the agent makes anew on each start.
pub const CONTEXT: &[Wrapper] = &[Notice("<session_context>"), Tag("hook_context")];

pub const WRAPPERS: &[Wrapper] = &[
    Tag("hook_context"),
    Appendix("--- Content from referenced files ---"),
    // From the editor.
    Notice("Here is the user's editor context as a JSON object"),
    Notice("Here is a summary of changes in the user's editor context"),
    // Commands, and what keeps the agent going.
    Notice("I ran the following shell command:"),
    Notice("System: Please continue."),
];

/// The lines after a command's output that say nothing of how it went.
const EMPTY_FACTS: [&str; 5] =
    ["Error: (none)", "Exit Code: 0", "Signal: 0", "Signal: (none)", "Background PIDs: (none)"];

pub fn typed(prompt: &Content) -> Option<String> {
    typed_text(prompt, WRAPPERS)
}

/// What a tool printed, and of a command's report what tells of a failure.
pub fn unwrap_tool_output(result: &str) -> Option<String> {
    let inner = if result.starts_with("<untrusted_context>") { text_of_tag(result, "untrusted_context") } else { None };
    let command_output = || {
        let (report, _) = inner.unwrap_or(result).rsplit_once("\nProcess Group PGID: ")?;
        let output = report.strip_prefix("Output: ").or_else(|| Some(report.split_once("\nOutput: ")?.1))?;
        let lines = output.lines().filter(|line| *line != "(empty)" && !EMPTY_FACTS.contains(line));
        Some(lines.collect::<Vec<_>>().join("\n"))
    };
    command_output().or_else(|| inner.map(str::to_owned))
}

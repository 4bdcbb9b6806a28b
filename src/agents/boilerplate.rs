//! Removes the text that agents add around prompts and tool output, so that a person who reads a session sees what
//! matters.
//!
//! A session may have been in several agents, so all of them are asked.

use super::AGENTS;
use crate::model::content::Content;

/// What the person typed of a user message, if an agent has added to it.
pub fn typed_part(message: &Content) -> Option<String> {
    let visible_length = |text: &str| text.split_whitespace().map(str::len).sum::<usize>();
    let whole_length: usize = message.texts().map(visible_length).sum();
    let is_proper_part = |typed: &String| (1..whole_length).contains(&visible_length(typed));
    // The agent that removes the most is taken to be the one that wrote the message.
    AGENTS.iter().filter_map(|agent| agent.typed_text(message)).filter(is_proper_part).min_by_key(String::len)
}

/// What a tool printed, without the report that an agent made of it.
pub fn unwrap_tool_output(output: &str) -> String {
    AGENTS.iter().find_map(|agent| agent.unwrap_tool_output(output)).unwrap_or_else(|| output.to_owned())
}

/// The summary or the command's output in what an agent injected, if it has put words of its own around that.
pub fn unwrap_injected_text(injected: &str) -> Option<String> {
    AGENTS.iter().find_map(|agent| agent.unwrap_injected_text(injected))
}

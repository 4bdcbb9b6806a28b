//! Takes off what agents put around a person's words and a tool's output, for those who read a session.
//!
//! A session may have been in several agents, so all of them are asked.

use super::AGENTS;
use crate::model::content::Content;

/// What the person typed of a user message, if an agent has added to it.
pub fn typed_part(message: &Content) -> Option<String> {
    let visible_length = |text: &str| text.split_whitespace().map(str::len).sum::<usize>();
    let whole: usize = message.texts().map(visible_length).sum();
    let typed = AGENTS.iter().filter_map(|agent| agent.typed_text(message));
    typed.filter(|typed| (1..whole).contains(&visible_length(typed))).min_by_key(String::len)
}

/// What a tool printed, without the report that an agent made of it.
pub fn unwrap_tool_output(output: &str) -> String {
    AGENTS.iter().find_map(|agent| agent.unwrap_tool_output(output)).unwrap_or_else(|| output.to_owned())
}

/// The summary or the command's output in what an agent injected, if it has put words of its own around that.
pub fn unwrap_injected_text(injected: &str) -> Option<String> {
    AGENTS.iter().find_map(|agent| agent.unwrap_injected_text(injected))
}

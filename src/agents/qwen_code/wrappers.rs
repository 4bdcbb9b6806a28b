//! What Qwen Code writes in the user's name, or around what they typed.

use crate::agents::kit::Wrapper::{self, Appendix, Heading, Tag};
use crate::agents::kit::typed_text;
use crate::model::content::Content;

const WRAPPERS: &[Wrapper] = &[
    Tag("system-reminder"),
    Tag("task-notification"),
    Tag("qwen:user-prompt-submit-context"),
    Heading("[User message received during tool execution]:"),
    Appendix("--- Content from referenced files ---"),
];

pub fn typed(prompt: &Content) -> Option<String> {
    typed_text(prompt, WRAPPERS)
}

/// A summary without the instructions that follow it.
pub fn unwrap_summary(summary: &str) -> Option<String> {
    summary.rsplit_once("\n\nResume the prior task using the summary above.").map(|(bare, _)| bare.to_owned())
}

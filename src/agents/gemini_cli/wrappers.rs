//! What Gemini CLI writes in the user's name, or around what they typed.

use crate::agents::kit::Wrapper::{self, Appendix, Notice, Tag};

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

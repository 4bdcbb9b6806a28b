//! What search sees of an entry, what a user's query means, and where it matches.

mod bitwise;
mod dates;
mod matches;
mod query;
mod question;
pub mod ranking;
pub mod segment;
mod snippet;
mod stems;
mod threadkeep_calls;
mod words;

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use matches::Matches;
pub use query::{Query, Term};
pub use question::{Clue, Question};
pub use snippet::Snippet;
pub use threadkeep_calls::ThreadkeepCalls;

use super::content::{Part, Thinking};
use super::entry::{Item, Role};
use super::escapes::without_escapes;
use super::json::Node;

/// Who an entry's text comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Speaker {
    User,
    Assistant,
    /// Calls and their results.
    Tool,
    /// System and developer messages, anchors and events.
    System,
}

impl Speaker {
    pub fn of(item: &Item) -> Self {
        match item {
            Item::Message { role: Role::User, .. } => Self::User,
            Item::Message { role: Role::Assistant, .. } => Self::Assistant,
            Item::ToolCall { .. } | Item::ToolResult { .. } | Item::Approval { .. } => Self::Tool,
            Item::Message { .. } | Item::Anchor { .. } | Item::Event { .. } => Self::System,
        }
    }
}

/// The text of `item` that is indexed, and shown for a hit. Terminal escape codes are removed, since their letters
/// would join the next word.
pub fn searchable_text(item: &Item) -> String {
    let mut texts = texts(item);
    // Some agents wrap a tool's output in JSON, where a line break is such a code too.
    for text in texts.iter_mut().filter(|text| text.starts_with("{\"")) {
        *text = text.replace("\\u001b", "\x1b").replace("\\n", "\n").replace("\\t", "\t");
    }
    let text = texts.join("\n");
    if let Cow::Owned(plain) = without_escapes(&text) { plain } else { text }
}

/// The pieces of text in `item` that a person could read.
pub fn texts(item: &Item) -> Vec<String> {
    let mut texts = Vec::new();
    match item {
        Item::Message { content, .. } | Item::ToolResult { content, .. } | Item::Anchor { content, .. } => {
            for block in content.blocks().into_owned() {
                match block.part {
                    Part::Text { text } | Part::Thinking(Thinking { text, .. }) => texts.push(text),
                    Part::Image(media) | Part::File(media) => texts.extend(media.name),
                    Part::Json { value } => strings_in(value.node(), &mut texts),
                    Part::Opaque { .. } => {}
                }
            }
        }
        Item::ToolCall { name, input, .. } => {
            texts.push(name.clone());
            strings_in(input.node(), &mut texts);
        }
        Item::Approval { reason, .. } => texts.extend(reason.clone()),
        Item::Event { data: Some(data), .. } => strings_in(data.node(), &mut texts),
        Item::Event { data: None, .. } => {}
    }
    texts
}

/// Adds every string value in `node`, at any depth.
pub fn strings_in(node: Node<'_>, strings: &mut Vec<String>) {
    strings.extend(node.string());
    for (_, member) in node.object().iter() {
        strings_in(member, strings);
    }
    for item in node.array() {
        strings_in(item, strings);
    }
}

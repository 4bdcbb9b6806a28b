//! One of goose's messages, and what its flags and its neighbours show about it.

use std::borrow::Cow;

use super::document::time_of_timestamp;
use crate::model::entry::Role;
use crate::model::json::{Node, Object};
use crate::model::time::Time;

/// The first releases put a block's fields under such a key, in place of a `type`.
const EARLY_TYPES: [(&str, &str); 4] =
    [("Text", "text"), ("Image", "image"), ("ToolRequest", "toolRequest"), ("ToolResponse", "toolResponse")];

/// A content block's type and its fields.
pub fn open_block(block: Node<'_>) -> (Cow<'_, str>, Object<'_>) {
    let fields = block.object();
    match EARLY_TYPES.iter().find(|(key, _)| fields.has(key)) {
        Some(&(key, kind)) => (kind.into(), fields.get(key).object()),
        None => (fields.tag("type"), fields),
    }
}

pub fn is_message(record: &Object<'_>) -> bool {
    record.get("created").u64().is_some() && role_of(record).is_some() && record.get("content").text().starts_with('[')
}

/// Whether goose would take it in an import.
pub fn is_whole(message: Node<'_>) -> bool {
    let message = message.object();
    is_message(&message) && message.get("metadata").text().starts_with('{')
}

/// The message's id, unless the database has made it up. Such an id has the form `msg_<session>_<number>`, and may
/// change.
pub fn stable_id(message: &Object<'_>) -> Option<String> {
    let is_made_up = |id: &str| id.strip_prefix("msg_").is_some_and(|rest| rest.contains('_'));
    message.get("id").string().filter(|id| !id.is_empty() && !is_made_up(id))
}

pub fn first_text(message: &Object<'_>) -> String {
    let text_of = |block: Node<'_>| open_block(block).1.get("text").string();
    message.get("content").items().find_map(text_of).unwrap_or_default()
}

fn role_of(message: &Object<'_>) -> Option<Role> {
    match &*message.tag("role") {
        "user" => Some(Role::User),
        "assistant" => Some(Role::Assistant),
        _ => None,
    }
}

pub struct Message<'a> {
    pub fields: Object<'a>,
    pub metadata: Object<'a>,
    /// None for a role that we do not know.
    pub role: Option<Role>,
    pub at: Option<Time>,
}

impl<'a> Message<'a> {
    pub fn new(message: Node<'a>) -> Self {
        let fields = message.object();
        let (metadata, role) = (fields.get("metadata").object(), role_of(&fields));
        Self { metadata, role, at: time_of_timestamp(fields.get("created")), fields }
    }

    /// What the ids of its entries are made from.
    pub fn native_id(&self) -> String {
        stable_id(&self.fields)
            .unwrap_or_else(|| format!("{} {}", self.fields.tag("role"), self.fields.get("created").text()))
    }

    /// Whether the user sees it.
    pub fn is_shown(&self) -> bool {
        self.metadata.get("userVisible").bool() != Some(false)
    }

    /// Whether the model still gets it. A compaction clears this for all that is before it.
    pub fn is_sent(&self) -> bool {
        self.metadata.get("agentVisible").bool() != Some(false)
    }

    fn is_turn_context(&self) -> bool {
        self.metadata.get("turnContext").is_true()
    }

    /// Whether this looks like a compaction's summary. goose hides a summary from the user, and adds a hidden reply
    /// after it.
    pub fn looks_like_summary(&self, next: &Self) -> bool {
        let is_hidden = |message: &Self, role| message.role == Some(role) && !message.is_shown();
        is_hidden(self, Role::User) && !self.is_turn_context() && is_hidden(next, Role::Assistant)
    }

    /// Whether it is a slash command, which goose has dealt with by itself.
    pub fn is_command(&self, next: Option<&Self>) -> bool {
        // After a compaction, only what follows tells a command from a prompt such as "/tmp is full".
        let has_reached_model = next.is_some_and(|next| next.is_turn_context() || next.metadata.has("inference"));
        if self.role != Some(Role::User) || self.is_sent() || has_reached_model {
            return false;
        }
        let text = first_text(&self.fields);
        let name = text.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
        name.is_some_and(|name| !name.is_empty() && !name.contains(['/', '.']))
    }
}

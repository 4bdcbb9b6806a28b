//! The oldest layout: one JSON document, with the messages as OpenAI's Chat Completions has them.
//!
//! A later version that resumed such a session put the whole document into its first event.

use super::message;
use crate::agents::kit::{Input, Transcript, embedded_json};
use crate::formats::lines::{self, Lines};
use crate::model::content::{Block, Content, Media, Part};
use crate::model::entry::{Entry, Item, Role};
use crate::model::error::Result;
use crate::model::json::{Json, Node, Object};

pub fn is_session(record: &Object<'_>) -> bool {
    record.has("chatMessages") && record.has("timeline") && !record.tag("sessionId").is_empty()
}

/// The document in `input`, or `None` if it is a log of events.
pub fn read(input: &Input) -> Result<Option<Json>> {
    let mut first = Lines::open(input)?;
    let is_document = first.next_line()?.is_some_and(|(_, line)| line == b"{")
        || first.with_records(|_, records| records.iter().any(is_session));
    if !is_document {
        return Ok(None);
    }
    Ok(lines::document(input)?.ok().filter(|document| is_session(&document.node().object())))
}

/// Only the timeline has times, so each entry gets that of its prompt.
pub fn entries(transcript: &mut Transcript<'_>, session: &Object<'_>) -> Vec<Entry> {
    let shown = session.get("timeline").array().into_iter().map(Node::object);
    let mut prompt_times =
        shown.filter(|shown| shown.tag("type") == "user").map(|prompt| prompt.get("timestamp").time());
    let (mut entries, mut at) = (Vec::new(), session.get("startTime").time());
    for message in session.get("chatMessages").array().into_iter().map(Node::object) {
        let items = items(transcript, &message);
        if items.iter().any(|item| item.as_prompt().is_some()) {
            at = prompt_times.next().flatten().or(at);
        }
        entries.extend(items.into_iter().map(|item| Entry { at: at.clone(), ..item.into() }));
    }
    entries
}

fn items(transcript: &mut Transcript<'_>, message: &Object<'_>) -> Vec<Item> {
    let parts: Vec<_> = message.get("content").array().into_iter().map(Node::object).collect();
    let texts = || parts.iter().filter_map(|part| part.get("text").string()).collect::<Vec<_>>().join("\n");
    let text = message.get("content").string().unwrap_or_else(texts);
    match &*message.tag("role") {
        "user" => {
            let links = parts.iter().filter_map(|part| part.get("image_url").object().get("url").string());
            let images = links.map(|url| Block::from(Part::Image(Media::from_url(&url)))).collect();
            let typed = message::without_reminders(&text);
            Vec::from_iter(message::with_media(typed, images).map(|content| Item::message(Role::User, content)))
        }
        "assistant" => {
            let call = |call: Node<'_>| {
                let (call, function) = (call.object(), call.object().get("function").object());
                let input = embedded_json(function.get("arguments"));
                Item::ToolCall { call_id: call.tag("id").into(), name: function.tag("name").into(), input }
            };
            let assistant_message = (!text.is_empty()).then(|| Item::message(Role::Assistant, text));
            assistant_message.into_iter().chain(message.get("tool_calls").array().into_iter().map(call)).collect()
        }
        "tool" => {
            let call_id = message.tag("tool_call_id").into();
            vec![Item::ToolResult { call_id, content: Content::Text(text), is_error: None }]
        }
        "system" | "developer" => Vec::new(),
        role => {
            transcript.unknown(&format!("message of the role {role}"));
            Vec::new()
        }
    }
}

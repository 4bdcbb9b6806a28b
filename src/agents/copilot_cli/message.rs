//! Turns the events that say something to a model into items.

use serde::{Deserialize, Serialize};

use crate::agents::kit::{Input, Key, Map, Wrapper, embedded_json, typed_text};
use crate::formats::lines::{Lines, Place};
use crate::model::content::{Block, Content, Media, Part, Thinking};
use crate::model::entry::{Item, Role};
use crate::model::error::Result;
use crate::model::json::{Node, Object};

/// What the agent adds to prompts about the clock and its own state. No later turn needs it.
const REMINDERS: &[Wrapper] = &[
    Wrapper::Tag("current_datetime"),
    Wrapper::Tag("mode_changed_notice"),
    Wrapper::Tag("reminder"),
    Wrapper::Tag("system_reminder"),
];

/// The log stores each image and skill once, and later events refer to it by name. This remembers each one's line.
#[derive(Default, Serialize, Deserialize)]
pub struct Assets {
    pub places: Map<Place>,
}

impl Assets {
    pub fn note(&mut self, name: &str, line: Place) {
        self.places.insert(Key::of(name), line);
    }

    /// The text under `key` in the event that was noted as `name`.
    pub fn fetch(&self, log: &Input, name: &str, key: &str) -> Result<Option<String>> {
        let Some(&place) = self.places.get(Key::of(name)) else { return Ok(None) };
        let mut lines = Lines::open_at(log, place)?;
        lines.advance()?;
        Ok(lines.with_records(|_, events| events.iter().find_map(|event| event.get("data").object().get(key).string())))
    }

    /// The blocks for those of the attachments or results in `list` whose bytes the log has.
    pub fn media(&self, log: &Input, list: Node<'_>) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        for item in list.array().into_iter().map(Node::object) {
            let data = match item.get("data").string() {
                Some(data) => Some(data),
                None if item.has("assetId") => self.fetch(log, &item.tag("assetId"), "data")?,
                None => None,
            };
            if data.is_some() {
                let (mime_type, name) = (item.get("mimeType").string(), item.get("displayName").string());
                let part = if item.tag("mimeType").starts_with("image/") { Part::Image } else { Part::File };
                blocks.push(part(Media { mime_type, data, name, uri: None }).into());
            }
        }
        Ok(blocks)
    }
}

pub fn without_reminders(sent: &str) -> String {
    typed_text(&Content::Text(sent.to_owned()), REMINDERS).unwrap_or_default()
}

/// Versions without `transformedContent` had only the text that they sent.
pub fn typed(message: &Object<'_>) -> String {
    let content = message.tag("content");
    let is_as_sent = !message.has("transformedContent") && content.contains("<current_datetime>");
    if is_as_sent { without_reminders(&content) } else { content.into() }
}

/// None if there is neither text nor media.
pub fn with_media(text: String, mut media: Vec<Block>) -> Option<Content> {
    let text = (!text.trim().is_empty()).then_some(text);
    if media.is_empty() {
        return text.map(Content::Text);
    }
    media.splice(..0, text.map(Block::text));
    Some(Content::Blocks(media))
}

/// What a model gets with a user message besides its `content`: a skill, a hook's context, the attached files.
pub fn added_context(message: &Object<'_>) -> Option<Item> {
    let (typed, sent) = (message.tag("content"), without_reminders(&message.tag("transformedContent")));
    let typed = typed.trim();
    let added = match sent.strip_prefix(typed).or_else(|| sent.strip_suffix(&format!("\n{typed}"))) {
        Some(rest) => rest.trim(),
        None if typed.contains(&sent) => "",
        None => &sent,
    };
    let attachments = message.get("attachments").array().into_iter().map(Node::object);
    let notes = attachments.filter_map(|attachment| attachment_note(&attachment));
    let texts: Vec<_> = (!added.is_empty()).then(|| added.to_owned()).into_iter().chain(notes).collect();
    injected(texts.join("\n"))
}

/// A note that stands in for an attachment, or `None` if the log has its bytes.
fn attachment_note(attachment: &Object<'_>) -> Option<String> {
    if attachment.has("data") || attachment.has("assetId") {
        return None;
    }
    let name = attachment.first_of(&["path", "filePath", "url", "displayName"]).string();
    let note = Media { name, ..Media::default() }.note();
    Some(attachment.get("text").str().map_or(note.clone(), |selection| format!("{note}\n{selection}")))
}

/// A user message that the agent wrote, unless it is blank.
pub fn injected(text: impl Into<String>) -> Option<Item> {
    with_media(text.into(), Vec::new()).map(|content| Item::synthetic(Role::User, content))
}

/// A reply's message and its calls.
pub fn reply(reply: &Object<'_>, provider: &str) -> Vec<Item> {
    let thinking = |thinking| Block::from(Part::Thinking(Thinking { provider: Some(provider.to_owned()), ..thinking }));
    let mut blocks: Vec<_> = reasoning(reply).into_iter().map(thinking).collect();
    let text = reply.get("content").string().filter(|text| !text.is_empty());
    let content = if blocks.is_empty() {
        text.map(Content::Text)
    } else {
        blocks.extend(text.map(Block::text));
        Some(Content::Blocks(blocks))
    };
    let call = |request: Object<'_>| Item::ToolCall {
        call_id: request.tag("toolCallId").into(),
        name: request.tag("name").into(),
        input: embedded_json(request.get("arguments")),
    };
    let calls = reply.get("toolRequests").array().into_iter().map(Node::object).map(call);
    content.map(|content| Item::message(Role::Assistant, content)).into_iter().chain(calls).collect()
}

fn reasoning(reply: &Object<'_>) -> Vec<Thinking> {
    let text = |object: &Object<'_>, key| object.get(key).string().filter(|text| !text.is_empty());
    // Several blocks are joined in the other fields, and their signatures would not fit that text.
    let blocks = reply.get("reasoningBlocks").object().get("blocks").array();
    let of_block = |block: Object<'_>| match &*block.tag("type") {
        "thinking" => Some(Thinking {
            text: block.tag("thinking").into(),
            signature: text(&block, "signature"),
            ..Thinking::default()
        }),
        "redacted_thinking" => {
            Some(Thinking { signature: text(&block, "data"), redacted: true, ..Thinking::default() })
        }
        "reasoning" => {
            let summaries = block.get("summary").array().into_iter().filter_map(|part| text(&part.object(), "text"));
            let (signature, id) = (text(&block, "encrypted_content"), text(&block, "id"));
            Some(Thinking { text: summaries.collect::<Vec<_>>().join("\n\n"), signature, id, ..Thinking::default() })
        }
        _ => None,
    };
    let mut all: Vec<_> = blocks.into_iter().map(Node::object).filter_map(of_block).collect();
    if all.is_empty() {
        all.extend(text(reply, "reasoningText").map(|text| Thinking { text, ..Thinking::default() }));
    }
    all
}

/// What a model is told of a call's outcome.
pub fn output(result: &Object<'_>) -> String {
    let error = result.get("error");
    let message = error.string().or_else(|| error.object().get("message").string());
    match message {
        Some(message) if !result.get("success").is_true() => message,
        _ => result.get("result").object().get("content").to_plain_text(),
    }
}

/// The agent calls a command successful whatever its exit code.
pub fn has_failed(result: &Object<'_>) -> bool {
    let exit_code = result.get("shellExecution").object().get("exitCode").f64();
    result.get("success").bool() == Some(false) || exit_code.is_some_and(|code| code != 0.0)
}

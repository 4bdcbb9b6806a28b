//! The items of OpenAI's Responses API that a rollout holds, as ours.

use std::collections::BTreeMap;

use super::wrappers::{SETUP, WRAPPERS};
use crate::agents::kit::{Transcript, embedded_json, is_one_element, typed_text};
use crate::formats::openai::FREE_FORM_CALL;
use crate::model::content::{Block, Content, Media, Part, Thinking};
use crate::model::entry::{Item, Role};
use crate::model::json::{Json, Node, Object};
use crate::model::replay::ITEM_FIELDS;

/// The types that the earliest versions wrote without an envelope.
pub const BARE: &[&str] = &["function_call", "function_call_output", "local_shell_call", "message", "reasoning"];

/// `None` for an item that is no part of the conversation. `provider` signed any reasoning.
pub fn read(transcript: &mut Transcript<'_>, item: &Object<'_>, provider: &str) -> Option<Item> {
    let call_id = || item.get("call_id").string().or_else(|| item.get("id").string()).unwrap_or_default();
    let call = |name: &str, input| Item::ToolCall { call_id: call_id(), name: name.to_owned(), input };
    Some(match &*item.tag("type") {
        "message" => message(item, content(transcript, item.get("content"))),
        "agent_message" => Item::synthetic(Role::User, content(transcript, item.get("content"))),
        "reasoning" => Item::message(Role::Assistant, Content::Blocks(vec![reasoning(item, provider)])),
        "function_call" => call(&item.tag("name"), embedded_json(item.get("arguments"))),
        "custom_tool_call" => call(&item.tag("name"), item.get("input").to_json()),
        "local_shell_call" => call("local_shell", item.get("action").to_json()),
        "function_call_output" | "custom_tool_call_output" => {
            let (output, wrapped) = (item.get("output"), item.get("output").object());
            let content = content(transcript, wrapped.member("content").unwrap_or(output));
            Item::ToolResult { call_id: call_id(), content, is_error: wrapped.get("success").bool().map(|ok| !ok) }
        }
        // The provider ran these itself, so there is no call that another could answer.
        kind @ ("web_search_call" | "tool_search_call" | "image_generation_call") => {
            let data = ["action", "arguments", "revised_prompt"].iter().find_map(|key| item.get(key).json());
            Item::Event { name: kind.to_owned(), data }
        }
        "additional_tools" | "compaction" | "compaction_summary" | "ghost_snapshot" | "tool_search_output" => {
            return None;
        }
        other => {
            transcript.unknown(&format!("response_item:{other}"));
            return None;
        }
    })
}

/// What `provider` wants back with a reply's message or call.
pub fn options(native: &Object<'_>, item: &Item, provider: &str) -> Option<Json> {
    let kind = native.tag("type");
    let is_reply = matches!(item, Item::Message { role: Role::Assistant, .. });
    let has_fields = kind == "message" && is_reply || kind == "function_call" || kind == FREE_FORM_CALL;
    let is_wanted =
        |key: &str| ITEM_FIELDS.contains(&key) && native.has(key) && (key != "type" || kind == FREE_FORM_CALL);
    let fields = has_fields.then(|| native.keeping(is_wanted)).filter(|fields| fields.text() != "{}")?;
    Some(Json::of(&BTreeMap::from([(provider, fields)])))
}

fn message(item: &Object<'_>, content: Content) -> Item {
    let role = match &*item.tag("role") {
        "user" => Role::User,
        "assistant" => Role::Assistant,
        "system" => Role::System,
        _ => Role::Developer,
    };
    let synthetic = role == Role::User
        && match &kinds(item)[..] {
            [] => typed(&content).is_none_or(|typed| is_one_element(&typed)),
            kinds => !kinds.iter().any(|kind| kind.starts_with("user.")),
        };
    Item::Message { role, content, synthetic }
}

/// What the person typed of a user message, if anything.
pub fn typed(content: &Content) -> Option<String> {
    // The agent puts each image between two blocks of text.
    let is_frame = |line: &str| line.starts_with("<image") && line.ends_with('>') || line == "</image>";
    let typed = typed_text(content, &[WRAPPERS, SETUP].concat())?;
    Some(typed.lines().skip_while(|line| is_frame(line)).collect::<Vec<_>>().join("\n"))
}

/// Whether the agent makes this message anew for each model and folder.
pub fn is_agent_setup_message(native: &Object<'_>, item: &Item) -> bool {
    match item {
        Item::Message { role: Role::Developer, content, .. } => {
            !kinds(native).is_empty() || typed_text(content, SETUP).is_none()
        }
        Item::Message { content, synthetic: true, .. } => typed_text(content, SETUP).is_none(),
        _ => false,
    }
}

/// Where each part of a message came from, as far as the agent says.
pub fn kinds(item: &Object<'_>) -> Vec<String> {
    let kinds = item.get("internal_chat_message_metadata_passthrough").object().get("content_item_kinds").array();
    kinds.into_iter().filter_map(Node::string).filter(|kind| kind != "unknown").collect()
}

fn content(transcript: &mut Transcript<'_>, content: Node<'_>) -> Content {
    let Some(parts) = content.as_array() else { return content.string().unwrap_or_default().into() };
    let block = |part: Object<'_>| match &*part.tag("type") {
        "input_text" | "output_text" | "text" => Some(Block::text(part.tag("text"))),
        "refusal" => Some(Block::text(part.tag("refusal"))),
        "input_image" => Some(Part::Image(Media::from_url(&part.tag("image_url"))).into()),
        "encrypted_content" => None,
        other => {
            transcript.unknown(&format!("block:{other}"));
            None
        }
    };
    Content::Blocks(parts.into_iter().map(Node::object).filter_map(block).collect())
}

fn reasoning(item: &Object<'_>, provider: &str) -> Block {
    let parts = ["summary", "content"].into_iter().flat_map(|key| item.get(key).array());
    let texts: Vec<_> = parts.filter_map(|part| part.object().get("text").string()).collect();
    let thinking = Thinking {
        text: texts.join("\n\n"),
        signature: item.get("encrypted_content").string().filter(|signature| !signature.is_empty()),
        provider: Some(provider.to_owned()),
        id: item.get("id").string().filter(|id| !id.is_empty()),
        redacted: false,
    };
    Part::Thinking(thinking).into()
}

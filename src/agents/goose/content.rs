//! Turns the blocks of a message into items.

use super::message::{Message, open_block};
use crate::agents::kit::Transcript;
use crate::formats::blocks::add_to_message;
use crate::model::content::{Block, Content, Media, Part, Thinking};
use crate::model::entry::{Item, Role};
use crate::model::json::{Json, Node, Object, object};

/// Block types that say nothing to a model.
const BOOKKEEPING: [&str; 6] = [
    "actionRequired",
    "contextLengthExceeded",
    "conversationCompacted",
    "summarizationRequested",
    "systemNotification",
    "toolConfirmationRequest",
];

/// Blocks that are next to each other become one message. Its `synthetic` is for the caller to set.
pub fn items(transcript: &mut Transcript<'_>, message: &Message<'_>, role: Role) -> Vec<Item> {
    let mut items = Vec::new();
    for block in message.fields.get("content").items() {
        let (kind, fields) = open_block(block);
        match &*kind {
            "toolRequest" | "frontendToolRequest" => items.push(call(&fields)),
            "toolResponse" => items.push(result(transcript, &fields)),
            "error" => {
                let data = object! {"name": fields.get("kind").json(), "message": fields.get("message").json()};
                items.push(Item::Event { name: "error".to_owned(), data: Some(Json::of(&data)) });
            }
            "thinking" | "reasoning" | "redactedThinking" => {
                add_to_message(&mut items, role, thinking(&fields, message))
            }
            _ => {
                if let Some(block) = plain_block(transcript, &kind, &fields) {
                    add_to_message(&mut items, role, block);
                }
            }
        }
    }
    items
}

/// The value of a call or a result, or else the error in its place.
fn outcome<'a>(wrapped: Node<'a>) -> Result<Node<'a>, Node<'a>> {
    let wrapped = wrapped.object();
    let error = wrapped.first_of(&["error", "Err"]);
    if error.is_null() { Ok(wrapped.first_of(&["value", "Ok"])) } else { Err(error) }
}

fn call(fields: &Object<'_>) -> Item {
    let (name, input) = match outcome(fields.first_of(&["toolCall", "tool_call"])).map(Node::object) {
        Ok(call) => (call.tag("name").into_owned(), call.get("arguments").json()),
        // goose could not make sense of what the model wrote, and answers it with an error.
        Err(error) => ("invalid_call".to_owned(), Some(Json::of(&object! {"error": error.to_plain_text()}))),
    };
    // An export may spell a string with other escapes than the database does.
    let input = input.map_or_else(|| Json::of(&object! {}), Json::unescaped);
    Item::ToolCall { call_id: fields.tag("id").into(), name, input }
}

fn result(transcript: &mut Transcript<'_>, fields: &Object<'_>) -> Item {
    let call_id = fields.tag("id").into_owned();
    let value = match outcome(fields.first_of(&["toolResult", "tool_result"])) {
        Ok(value) => value,
        Err(error) => return Item::ToolResult { call_id, content: error.to_plain_text().into(), is_error: Some(true) },
    };
    // Earlier versions have the list of blocks alone.
    let report = value.object();
    let blocks = report.member("content").unwrap_or(value).items().map(open_block);
    let blocks = blocks.filter_map(|(kind, fields)| plain_block(transcript, &kind, &fields)).collect();
    Item::ToolResult {
        call_id,
        content: Content::Blocks(blocks),
        is_error: report.get("isError").is_true().then_some(true),
    }
}

fn thinking(fields: &Object<'_>, message: &Message<'_>) -> Block {
    let signature = fields.first_of(&["signature", "data"]).string().filter(|signature| !signature.is_empty());
    let provider = signature.as_ref().and(message.metadata.get("inference").object().get("provider").string());
    let text = fields.first_of(&["thinking", "text"]).to_plain_text();
    Part::Thinking(Thinking { text, signature, provider, id: None, redacted: fields.has("data") }).into()
}

/// `None` for a block that the model does not get. Some tools give their output twice, and one copy is for the user
/// only.
fn plain_block(transcript: &mut Transcript<'_>, kind: &str, fields: &Object<'_>) -> Option<Block> {
    let audience = fields.get("annotations").object().get("audience").as_array();
    if audience.is_some_and(|roles| !roles.iter().any(|role| role.str().as_deref() == Some("assistant"))) {
        return None;
    }
    match kind {
        "text" => fields.get("text").string().filter(|text| !text.is_empty()).map(Block::text),
        "image" => Some(Part::Image(media(fields)).into()),
        "audio" | "document" | "resource_link" => Some(Part::File(media(fields)).into()),
        "resource" => {
            let resource = fields.get("resource").object();
            Some(resource.get("text").string().map_or_else(|| Part::File(media(&resource)).into(), Block::text))
        }
        _ => {
            if !BOOKKEEPING.contains(&kind) {
                transcript.unknown(&format!("block:{kind}"));
            }
            None
        }
    }
}

fn media(fields: &Object<'_>) -> Media {
    let data = fields.first_of(&["data", "blob"]).string();
    let uri = if data.is_some() { None } else { fields.get("uri").string() };
    Media { mime_type: fields.get("mimeType").string(), data, uri, name: fields.get("name").string() }
}

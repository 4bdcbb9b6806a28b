//! The content of one `user` or `assistant` record, as entries.

use crate::agents::kit::Transcript;
use crate::formats::blocks::add_to_message;
use crate::model::content::{Block, Content, Media, Part, Thinking};
use crate::model::entry::{Item, Role};
use crate::model::json::{Json, Node, Object};

/// Each call and result is an item of its own, and each run of other blocks is one message.
pub fn items(transcript: &mut Transcript<'_>, role: Role, content: Node<'_>) -> Vec<Item> {
    if let Some(text) = content.string() {
        return vec![Item::message(role, text)];
    }
    let mut items = Vec::new();
    for block in content.array().into_iter().map(Node::object) {
        match &*block.tag("type") {
            "tool_use" => items.push(Item::ToolCall {
                call_id: block.tag("id").into(),
                name: block.tag("name").into(),
                input: block.get("input").to_json(),
            }),
            "tool_result" => items.push(Item::ToolResult {
                call_id: block.tag("tool_use_id").into(),
                content: self::content(transcript, block.get("content")),
                is_error: block.get("is_error").bool(),
            }),
            // The API accepts these in a request only while its advisor is on, so they become events, which no model
            // gets.
            kind if kind == "advisor_tool_result" || kind == "server_tool_use" && block.tag("name") == "advisor" => {
                items.push(Item::Event { name: kind.to_owned(), data: block.first_of(&["content", "input"]).json() });
            }
            _ => {
                if let Some(block) = plain_block(transcript, &block) {
                    add_to_message(&mut items, role, block);
                }
            }
        }
    }
    items
}

/// Content that holds no calls or results.
pub fn content(transcript: &mut Transcript<'_>, content: Node<'_>) -> Content {
    match content.as_array() {
        Some(blocks) => Content::Blocks(blocks.iter().filter_map(|b| plain_block(transcript, &b.object())).collect()),
        None => content.string().unwrap_or_default().into(),
    }
}

fn plain_block(transcript: &mut Transcript<'_>, block: &Object<'_>) -> Option<Block> {
    let thinking = |text: &str, signature: &str| Thinking {
        text: block.tag(text).into(),
        signature: block.get(signature).string().filter(|signature| !signature.is_empty()),
        provider: Some("anthropic".to_owned()),
        ..Thinking::default()
    };
    let part = match &*block.tag("type") {
        "text" => {
            let citations = block.get("citations").json().filter(|citations| citations.text() != "[]");
            let extra = citations.map(|citations| ("citations".to_owned(), citations)).into_iter().collect();
            return Some(Block { extra, ..Block::text(block.tag("text")) });
        }
        // Tools that the provider ran itself.
        kind if kind.ends_with("_tool_use") || kind.ends_with("_tool_result") => {
            Part::Opaque { provider: "anthropic".to_owned(), data: block.keeping(|_| true) }
        }
        "tool_reference" => Part::Text { text: format!("[tool: {}]", block.tag("tool_name")) },
        "thinking" => Part::Thinking(thinking("thinking", "signature")),
        "redacted_thinking" => Part::Thinking(Thinking { redacted: true, ..thinking("thinking", "data") }),
        kind @ ("image" | "document") => {
            let source = block.get("source").object();
            let media = Media {
                mime_type: source.get("media_type").string(),
                data: source.get("data").string(),
                uri: source.get("url").string(),
                name: block.get("title").string(),
            };
            match kind {
                _ if source.tag("type") == "text" => Part::Text { text: media.data.unwrap_or_default() },
                "image" => Part::Image(media),
                _ => Part::File(media),
            }
        }
        other => {
            transcript.unknown(&format!("block:{other}"));
            return None;
        }
    };
    Some(part.into())
}

/// Links the result of a call that started a subagent to that subagent's file.
pub fn meta(record: &Object<'_>) -> Option<Json> {
    let result = record.get("toolUseResult");
    // Most results are large and name no agent, and a search is cheaper than a parse.
    if !result.text().contains("\"agentId\"") {
        return None;
    }
    let agent = result.object().get("agentId").string()?;
    Some(Json::of(&serde_json::json!({ "subagent": format!("agent-{agent}") })))
}

//! What a message holds, as content.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::model::content::{Block, Content, Media, Part, Thinking};
use crate::model::entry::Item;
use crate::model::json::{Node, Object};

/// What the model gets of a text file or a folder that was attached to a prompt. None for any other file.
pub fn attached_text(file: &Object<'_>) -> Option<String> {
    let kind = match &*file.tag("mime") {
        "text/plain" => "file",
        "application/x-directory" => "directory",
        _ => return None,
    };
    let name =
        file.get("name").string().or_else(|| file.get("source").object().get("uri").string()).unwrap_or_default();
    let bytes = BASE64_STANDARD.decode(&*file.tag("data")).ok()?;
    Some(format!("Attached {kind}: {name}\n\n{}", String::from_utf8_lossy(&bytes)))
}

/// A file in a prompt has `data`, and one in a tool's result a `uri`.
pub fn media(file: &Object<'_>) -> Block {
    let source = match file.get("data").string() {
        Some(data) => Media { data: Some(data), ..Media::default() },
        None => Media::from_url(&file.tag("uri")),
    };
    let media = Media { mime_type: file.get("mime").string(), name: file.get("name").string(), ..source };
    if file.tag("mime").starts_with("image/") { Part::Image(media) } else { Part::File(media) }.into()
}

/// `provider` is the one that the request went to.
pub fn reasoning(block: &Object<'_>, provider: Option<String>) -> Block {
    let native = block.first_of(&["native", "state"]).object();
    // A message that came from version 1 has these fields under its provider's name.
    let native = native.first_of(&["anthropic", "openai", "google"]).as_object().unwrap_or(native);
    let signatures = ["signature", "redactedData", "reasoningEncryptedContent", "thoughtSignature"];
    Part::Thinking(Thinking {
        text: block.tag("text").into(),
        signature: native.first_of(&signatures).string(),
        provider,
        id: native.get("itemId").string(),
        redacted: native.has("redactedData"),
    })
    .into()
}

/// The result in a tool's block, if the call has ended.
pub fn result(tool: &Object<'_>) -> Option<Item> {
    let state = tool.get("state").object();
    let (mut blocks, is_error) = match &*state.tag("status") {
        "completed" => (Vec::new(), None),
        "error" => (vec![Block::text(state.get("error").object().tag("message"))], Some(true)),
        _ => return None,
    };
    let block =
        |piece: Object<'_>| if piece.tag("type") == "file" { media(&piece) } else { Block::text(piece.tag("text")) };
    blocks.extend(state.get("content").array().into_iter().map(Node::object).map(block));
    let content = match &blocks[..] {
        [Block { part: Part::Text { text }, .. }] => Content::Text(text.clone()),
        _ => Content::Blocks(blocks),
    };
    Some(Item::ToolResult { call_id: tool.tag("id").into(), content, is_error })
}

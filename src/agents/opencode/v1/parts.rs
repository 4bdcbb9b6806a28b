//! The parts of a message, as content.

use crate::model::content::{Block, Content, Media, Part, Thinking};
use crate::model::entry::Item;
use crate::model::json::Object;

pub fn file(part: &Object<'_>) -> Block {
    let media = Media {
        mime_type: part.get("mime").string(),
        name: part.get("filename").string(),
        ..Media::from_url(&part.tag("url"))
    };
    if part.tag("mime").starts_with("image/") { Part::Image(media) } else { Part::File(media) }.into()
}

/// `provider` is the one that the request went to.
pub fn reasoning(part: &Object<'_>, provider: Option<String>) -> Block {
    let metadata = part.get("metadata").object();
    let [anthropic, openai, google] = ["anthropic", "openai", "google"].map(|name| metadata.get(name).object());
    let signatures = [
        anthropic.get("signature"),
        anthropic.get("redactedData"),
        openai.get("reasoningEncryptedContent"),
        google.get("thoughtSignature"),
    ];
    Part::Thinking(Thinking {
        text: part.tag("text").into(),
        signature: signatures.into_iter().find_map(|signature| signature.string()),
        provider,
        id: openai.get("itemId").string(),
        redacted: anthropic.has("redactedData"),
    })
    .into()
}

/// The result in a tool part, if the call has ended.
pub fn result(part: &Object<'_>) -> Option<Item> {
    let state = part.get("state").object();
    let metadata = state.get("metadata").object();
    let (text, is_error) = match &*state.tag("status") {
        "completed" => (state.tag("output"), None),
        // The model is given what an interrupted command had printed.
        "error" if metadata.get("interrupted").is_true() && metadata.has("output") => {
            (metadata.tag("output"), Some(true))
        }
        "error" => (state.tag("error"), Some(true)),
        _ => return None,
    };
    let attachments = state.get("attachments").array();
    let content = match &attachments[..] {
        [] => Content::Text(text.into()),
        files => {
            Content::Blocks([Block::text(text)].into_iter().chain(files.iter().map(|f| file(&f.object()))).collect())
        }
    };
    Some(Item::ToolResult { call_id: part.tag("callID").into(), content, is_error })
}

/// Whether a part of a reply that is still being written has its final words.
pub fn is_finished(part: &Object<'_>) -> bool {
    match &*part.tag("type") {
        "text" | "reasoning" => part.get("time").object().has("end"),
        "tool" => part.get("state").object().tag("status") != "pending",
        _ => true,
    }
}

//! The parts of a message, as content and usage.

use crate::model::content::{Block, Content, Media, Part, Thinking};
use crate::model::entry::Item;
use crate::model::json::Object;
use crate::model::usage::{Tokens, Usage, Usd};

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
pub fn is_settled(part: &Object<'_>) -> bool {
    match &*part.tag("type") {
        "text" | "reasoning" => part.get("time").object().has("end"),
        "tool" => part.get("state").object().tag("status") != "pending",
        _ => true,
    }
}

/// What a message or a `step-finish` part reports.
pub fn usage(report: &Object<'_>, model: Option<String>) -> Option<Usage> {
    let counts = report.get("tokens").object();
    let cache = counts.get("cache").object();
    let count = |object: &Object<'_>, key| object.get(key).u64().unwrap_or(0);
    let tokens = Tokens {
        input_tokens: count(&counts, "input"),
        output_tokens: count(&counts, "output").saturating_add(count(&counts, "reasoning")),
        reasoning_tokens: 0,
        cache_read_tokens: count(&cache, "read"),
        cache_write_tokens: count(&cache, "write"),
    };
    // opencode writes 0 for a model whose price it does not know.
    let cost_usd = report.get("cost").f64().filter(|&cost| cost > 0.0).and_then(Usd::new);
    (!tokens.is_zero() || cost_usd.is_some()).then(|| Usage { model, cost_usd, ..tokens.into() })
}

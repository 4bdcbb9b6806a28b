//! Content as OpenAI's APIs have it, which Codex's files share.

use super::blocks::is_model_image;
use crate::model::content::{Block, Part, Thinking};
use crate::model::json::{Members, object};
use crate::model::replay::Call;

/// The item type of a call to a tool that takes plain text, and not JSON.
pub const FREE_FORM_CALL: &str = "custom_tool_call";

/// The Responses API's item for a block of reasoning.
pub fn reasoning(thinking: &Thinking) -> Members {
    let summary = (!thinking.text.is_empty()).then(|| object! {"type": "summary_text", "text": thinking.text});
    object! {"type": "reasoning", "id": thinking.id, "summary": summary.as_slice(), "encrypted_content": thinking.signature}
}

/// The item for a call. A free-form tool's input is text, which a replay has wrapped in an object.
pub fn call(call: &Call) -> Members {
    let item = match free_form_input(call) {
        Some(text) => object! {"type": FREE_FORM_CALL, "call_id": call.id, "name": call.name, "input": text},
        None => {
            object! {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.input.text()}
        }
    };
    item.or(&call.call_fields)
}

/// The item for a call's result. The caller adds the `output`.
pub fn output_for(call: &Call) -> Members {
    let kind = if free_form_input(call).is_some() { "custom_tool_call_output" } else { "function_call_output" };
    object! {"type": kind, "call_id": call.id}
}

fn free_form_input(call: &Call) -> Option<String> {
    if call.call_fields.get("type")?.node().str()? != FREE_FORM_CALL {
        return None;
    }
    Some(call.input.node().object().get("input").string().unwrap_or_else(|| call.input.to_string()))
}

/// The item of a summary that the provider has encrypted.
pub fn compaction(summary: &[Block]) -> Option<Members> {
    summary.iter().find_map(|block| match &block.part {
        Part::Opaque { data, .. } if data.node().object().tag("type").starts_with("compaction") => Members::of(data),
        _ => None,
    })
}

/// Removes the id of each reasoning item whose next item has none, because the API refuses such a pair. Reasoning
/// without an id is accepted by its encrypted content alone.
pub fn with_paired_ids(mut reply: Vec<Members>) -> Vec<Members> {
    let mut next_has_id = false;
    for item in reply.iter_mut().rev() {
        if item.has("encrypted_content") && !next_has_id {
            item.remove("id");
        }
        next_has_id = item.has("id");
    }
    reply
}

/// An image or a file that both the Responses API and Chat Completions accept.
pub enum Attachment {
    /// A link, or a `data:` URL.
    Image(String),
    /// Its `filename` and `file_data`.
    Pdf(Members),
    PdfLink(String),
}

impl Attachment {
    pub fn of(part: &Part) -> Option<Self> {
        let (Part::Image(media) | Part::File(media)) = part else { return None };
        let is_inline = media.data.is_some();
        let url = media.to_url().filter(|url| is_inline || url.starts_with("https://"))?;
        match media.mime_type.as_deref() {
            Some(mime_type) if is_model_image(mime_type) => Some(Self::Image(url)),
            None if !is_inline && matches!(part, Part::Image(_)) => Some(Self::Image(url)),
            Some("application/pdf") if is_inline => {
                let name = media.name.as_deref().filter(|name| !name.is_empty()).unwrap_or("attachment.pdf");
                Some(Self::Pdf(object! {"filename": name, "file_data": url}))
            }
            Some("application/pdf") => Some(Self::PdfLink(url)),
            _ => None,
        }
    }
}

//! Content blocks as Anthropic's Messages API has them, which Claude Code's files share.

use super::blocks::is_model_image;
use crate::model::content::{Media, Thinking};
use crate::model::json::{Members, object};
use crate::model::replay::Call;

pub fn thinking(thinking: &Thinking) -> Members {
    if thinking.redacted {
        object! {"type": "redacted_thinking", "data": thinking.signature}
    } else {
        object! {"type": "thinking", "thinking": thinking.text, "signature": thinking.signature}
    }
}

pub fn tool_use(call: &Call) -> Members {
    object! {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}
}

/// The block for an image or a PDF. The API takes no other media.
pub fn media(media: &Media) -> Option<Members> {
    let kind = match media.mime_type.as_deref()? {
        mime_type if is_model_image(mime_type) => "image",
        "application/pdf" => "document",
        _ => return None,
    };
    let source = match (&media.data, &media.uri) {
        (Some(data), _) => object! {"type": "base64", "media_type": media.mime_type, "data": data},
        (None, Some(url)) if url.starts_with("https://") => object! {"type": "url", "url": url},
        _ => return None,
    };
    Some(object! {"type": kind, "source": source})
}

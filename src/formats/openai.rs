//! Content as OpenAI's APIs have it, which Codex's files share.

use super::blocks::is_model_image;
use crate::model::content::{Part, Thinking};
use crate::model::json::{Members, object};

/// The item of the Responses API.
pub fn reasoning(thinking: &Thinking) -> Members {
    let summary = (!thinking.text.is_empty()).then(|| object! {"type": "summary_text", "text": thinking.text});
    object! {"type": "reasoning", "id": thinking.id, "summary": summary.as_slice(), "encrypted_content": thinking.signature}
}

/// The media that both APIs take.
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

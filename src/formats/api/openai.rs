//! The media that both of OpenAI's APIs take.

use crate::model::content::Part;
use crate::model::json::{Members, object};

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
            Some("image/png" | "image/jpeg" | "image/gif" | "image/webp") => Some(Self::Image(url)),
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

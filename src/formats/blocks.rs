//! Helpers for content blocks that several formats need.

use crate::model::content::{Block, Content, Part};
use crate::model::entry::{Item, Role};

/// The blocks as plain text, with notes for media and without reasoning.
pub fn text_of(blocks: &[Block]) -> String {
    let said = blocks.iter().filter(|block| !matches!(block.part, Part::Thinking(_) | Part::Opaque { .. }));
    said.map(|block| block.part.to_text()).collect::<Vec<_>>().join("\n")
}

/// Adds `block` to the last of `items` if that is a message made of blocks. Otherwise it starts a new message.
pub fn add_to_message(items: &mut Vec<Item>, role: Role, block: Block) {
    match items.last_mut() {
        Some(Item::Message { content: Content::Blocks(blocks), .. }) => blocks.push(block),
        _ => items.push(Item::message(role, Content::Blocks(vec![block]))),
    }
}

/// Whether model APIs take an image of this type.
pub fn is_model_image(mime_type: &str) -> bool {
    matches!(mime_type, "image/png" | "image/jpeg" | "image/gif" | "image/webp")
}

/// Whether Gemini takes an image, a sound, a film or a document of this type.
pub fn is_gemini_media(mime_type: &str) -> bool {
    ["image/png", "image/jpeg", "image/webp", "image/heic", "image/heif", "application/pdf"].contains(&mime_type)
        || ["audio/", "video/"].iter().any(|kind| mime_type.starts_with(kind))
}

//! Estimates an entry's tokens, and shortens it to fewer.

use std::collections::HashMap;

use crate::model::content::{Block, Content, Part};
use crate::model::entry::Item;
use crate::model::image;
use crate::model::json::Json;

/// For its role, its ids and the marks around it.
pub const PER_ENTRY: u64 = 16;
/// Vendors scale an image down to about this many.
pub const PER_IMAGE: u64 = 1600;
/// The least that [`shorten`] can make of an entry.
pub const SHORTEST: u64 = PER_ENTRY + 24;

/// Prose has about four bytes a token, and code and JSON nearer three.
pub fn tokens_in(bytes: usize) -> u64 {
    (bytes as u64 * 2).div_ceil(7)
}

/// The tokens of `item` without its inline images. Reasoning counts only if `provider` would be sent it.
pub fn estimate(item: &Item, provider: Option<&str>) -> u64 {
    let bytes_of = |block: &Block| match &block.part {
        Part::Text { text } => text.len(),
        Part::Json { value } => value.text().len(),
        Part::Thinking(thinking) if thinking.provider.as_deref() == provider => {
            thinking.signature.as_ref().map_or(0, |signature| thinking.text.len().max(signature.len() / 2))
        }
        Part::Thinking(_) => 0,
        Part::Opaque { data, .. } => data.text().len() / 2,
        // Most of a PDF's bytes are fonts and pictures.
        Part::File(media) if image::inline(&block.part).is_none() => {
            media.note().len() + media.data.as_ref().map_or(0, |data| data.len() / 10)
        }
        Part::Image(media) | Part::File(media) => media.note().len(),
    };
    let bytes = match (item, item.content()) {
        (Item::ToolCall { name, input, .. }, _) => name.len() + input.text().len(),
        (_, Some(Content::Blocks(blocks))) => blocks.iter().map(bytes_of).sum(),
        (_, Some(content)) => content.texts().map(str::len).sum(),
        (_, None) => return 0,
    };
    PER_ENTRY + tokens_in(bytes)
}

/// Makes `item` a text of at most `tokens`, with notes for its media and without reasoning.
pub fn shorten(item: &mut Item, tokens: u64) {
    let tokens = tokens.saturating_sub(PER_ENTRY);
    if let Item::ToolCall { input, .. } = item {
        // As a string, it needs room for escapes.
        *input = Json::of(&HashMap::from([("input", shortened(input.text(), tokens / 2))]));
    } else if let Some(content) = item.content_mut() {
        let blocks = content.blocks();
        let said = blocks.iter().filter(|block| !matches!(block.part, Part::Thinking(_) | Part::Opaque { .. }));
        *content = shortened(&said.map(|block| block.part.to_text()).collect::<Vec<_>>().join("\n"), tokens).into();
    }
}

/// The start and the end of `text` within `tokens`. A command's output mostly ends with its outcome.
pub fn shortened(text: &str, tokens: u64) -> String {
    const MARK_BYTES: usize = 48;
    let bytes = usize::try_from(tokens.saturating_mul(7) / 2).unwrap_or(usize::MAX);
    if text.len() <= bytes {
        return text.to_owned();
    }
    let room = bytes.saturating_sub(MARK_BYTES);
    let end = text.floor_char_boundary(room - room / 3);
    let start = text.ceil_char_boundary(text.len() - room / 3);
    format!("{}\n[… {} characters left out …]\n{}", &text[..end], text[end..start].chars().count(), &text[start..])
}

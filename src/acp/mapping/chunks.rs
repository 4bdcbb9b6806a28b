//! Joins streamed chunks. JavaScript cuts a text by UTF-16 units, so an emoji's halves may come in two of them.

use std::ops::RangeInclusive;

use super::content;
use crate::model::content::{Block, Part, Thinking};
use crate::model::json::Node;

/// The parser replaces half a character, a lone surrogate, with this.
const HALF: char = char::REPLACEMENT_CHARACTER;
const HIGH_SURROGATES: RangeInclusive<u16> = 0xD800..=0xDBFF;
const LOW_SURROGATES: RangeInclusive<u16> = 0xDC00..=0xDFFF;

/// The halves of characters at the ends of a chunk's text.
#[derive(Debug, Clone, Copy, Default)]
pub struct SurrogateHalves {
    at_start: Option<u16>,
    at_end: Option<u16>,
}

impl SurrogateHalves {
    /// `literal` is the JSON string as it was sent, with its quotes.
    pub fn of(literal: &[u8]) -> Self {
        let unit = |escape: &[u8]| u16::from_str_radix(str::from_utf8(escape.strip_prefix(b"\\u")?).ok()?, 16).ok();
        // An escape such as `\ud83d` has six bytes, and stands just inside a quote.
        let last = literal.len().checked_sub(7).map(|start| &literal[start..start + 6]);
        Self {
            at_start: literal.get(1..7).and_then(unit).filter(|unit| LOW_SURROGATES.contains(unit)),
            at_end: last.and_then(unit).filter(|unit| HIGH_SURROGATES.contains(unit)),
        }
    }
}

pub struct Chunk {
    block: Block,
    halves: SurrogateHalves,
    pub size: usize,
}

impl Chunk {
    pub fn new(acp: Node<'_>, halves: SurrogateHalves) -> Self {
        let block = content::block(acp);
        let size = if let Part::Text { text } = &block.part { text.len() } else { acp.text().len() };
        Self { block, halves, size }
    }

    pub fn into_thinking(mut self) -> Self {
        if let Part::Text { text } = &mut self.block.part {
            self.block.part = Part::Thinking(Thinking { text: std::mem::take(text), ..Thinking::default() });
        }
        self
    }
}

/// The chunks so far.
#[derive(Default)]
pub struct JoinedChunks {
    pub blocks: Vec<Block>,
    /// The first half of the character with which they end.
    open_half: Option<u16>,
}

impl JoinedChunks {
    pub fn of(blocks: Vec<Block>) -> Self {
        Self { blocks, open_half: None }
    }

    /// Takes the second half of the last character from the start of `next`, and says whether it was there.
    pub fn complete_character(&mut self, next: &mut Chunk) -> bool {
        let (Some(first), Some(second)) = (self.open_half, next.halves.at_start) else { return false };
        let Some(Ok(character)) = char::decode_utf16([first, second]).next() else { return false };
        let Some(so_far) = self.blocks.last_mut().and_then(text_of) else { return false };
        let Some(more) = text_of(&mut next.block) else { return false };
        if !so_far.ends_with(HALF) || !more.starts_with(HALF) {
            return false;
        }
        so_far.pop();
        so_far.push(character);
        next.size -= more.remove(0).len_utf8();
        (self.open_half, next.halves.at_start) = (None, None);
        true
    }

    /// Adds `chunk`, as more of the last block if both are plain text or both are reasoning.
    pub fn push(&mut self, Chunk { block, halves, size }: Chunk) {
        if size > 0 {
            self.open_half = halves.at_end;
        }
        let last = self.blocks.last_mut().filter(|last| last.extra.is_empty() && block.extra.is_empty());
        match (last.map(|last| &mut last.part), &block.part) {
            (Some(Part::Text { text }), Part::Text { text: more }) => text.push_str(more),
            (Some(Part::Thinking(thinking)), Part::Thinking(more)) => thinking.text.push_str(&more.text),
            _ => self.blocks.push(block),
        }
    }
}

fn text_of(block: &mut Block) -> Option<&mut String> {
    match &mut block.part {
        Part::Text { text } | Part::Thinking(Thinking { text, .. }) => Some(text),
        _ => None,
    }
}

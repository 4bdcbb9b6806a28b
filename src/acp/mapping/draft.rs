//! A message whose chunks are still arriving.

use super::content;
use crate::model::content::{Block, Part, Thinking};
use crate::model::entry::{Entry, Item, Role};
use crate::model::json::Node;
use crate::model::recording::live_entry;

/// A longer message goes on in another entry, so that memory does not grow with it.
const ENTRY_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Voice {
    User,
    Reply,
    Thought,
}

pub struct Draft {
    voice: Voice,
    message_id: Option<String>,
    /// Gives every version the same id and time.
    stamp: Entry,
    blocks: Vec<Block>,
    size: usize,
    saved_size: usize,
}

impl Draft {
    pub fn new(voice: Voice, message_id: Option<String>) -> Self {
        let stamp = live_entry(Item::message(Role::Assistant, String::new()));
        Self { voice, message_id, stamp, blocks: Vec::new(), size: 0, saved_size: 0 }
    }

    pub fn takes(&self, voice: Voice, message_id: Option<&str>) -> bool {
        let is_other = self.message_id.as_deref().zip(message_id).is_some_and(|(ours, theirs)| ours != theirs);
        self.voice == voice && !is_other && self.size < ENTRY_BYTES
    }

    pub fn add(&mut self, chunk: Node<'_>) {
        let mut block = content::block(chunk);
        self.size += if let Part::Text { text } = &block.part { text.len() } else { chunk.text().len() };
        if let (Voice::Thought, Part::Text { text }) = (self.voice, &mut block.part) {
            block.part = Part::Thinking(Thinking { text: std::mem::take(text), ..Thinking::default() });
        }
        push(&mut self.blocks, block);
    }

    pub fn is_unsaved(&self) -> bool {
        self.saved_size == 0
    }

    /// The partial entry as it stands, unless that has been saved.
    pub fn save(&mut self) -> Option<Entry> {
        let has_grown = std::mem::replace(&mut self.saved_size, self.size) != self.size;
        has_grown.then(|| Entry { partial: true, ..self.entry() })
    }

    /// The finished entry, unless no chunk had anything in it.
    pub fn finish(self) -> Option<Entry> {
        (self.size > 0).then(|| self.entry())
    }

    fn entry(&self) -> Entry {
        let role = if self.voice == Voice::User { Role::User } else { Role::Assistant };
        Entry { item: Item::message(role, content::content(self.blocks.clone())), ..self.stamp.clone() }
    }
}

/// Adds `block`, as more of the last one if both are plain text or both are reasoning.
pub fn push(blocks: &mut Vec<Block>, block: Block) {
    let last = blocks.last_mut().filter(|last| last.extra.is_empty() && block.extra.is_empty());
    match (last.map(|last| &mut last.part), &block.part) {
        (Some(Part::Text { text }), Part::Text { text: more }) => text.push_str(more),
        (Some(Part::Thinking(thinking)), Part::Thinking(more)) => thinking.text.push_str(&more.text),
        _ => blocks.push(block),
    }
}

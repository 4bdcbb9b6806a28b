//! A message whose chunks are still arriving.

use super::chunks::{Chunk, JoinedChunks};
use super::content;
use crate::model::entry::{Entry, Item, Role};
use crate::model::recording::live_entry;

/// A longer message goes on in another entry, so that memory does not grow with it.
const ENTRY_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MessageKind {
    User,
    Reply,
    Thought,
}

pub struct Draft {
    kind: MessageKind,
    message_id: Option<String>,
    /// Each version of the entry takes its id and time from this one.
    template: Entry,
    joined: JoinedChunks,
    size: usize,
    saved_size: usize,
}

impl Draft {
    pub fn new(kind: MessageKind, message_id: Option<String>, first: Chunk) -> Self {
        let template = live_entry(Item::message(Role::Assistant, String::new()));
        let mut draft = Self { kind, message_id, template, joined: JoinedChunks::default(), size: 0, saved_size: 0 };
        draft.push(first);
        draft
    }

    /// Adds `chunk`, or gives it back if it starts another entry.
    pub fn add(&mut self, kind: MessageKind, message_id: Option<&str>, mut chunk: Chunk) -> Option<Chunk> {
        let is_other = self.message_id.as_deref().zip(message_id).is_some_and(|(ours, theirs)| ours != theirs);
        if self.kind != kind || is_other {
            return Some(chunk);
        }
        // Even a full entry takes the rest of its last character, which is one byte longer than the half was.
        if self.joined.complete_character(&mut chunk) {
            self.size += 1;
        }
        if self.size >= ENTRY_BYTES {
            return Some(chunk);
        }
        self.push(chunk);
        None
    }

    fn push(&mut self, chunk: Chunk) {
        self.size += chunk.size;
        self.joined.push(if self.kind == MessageKind::Thought { chunk.into_thinking() } else { chunk });
    }

    pub fn is_unsaved(&self) -> bool {
        self.saved_size == 0
    }

    /// The partial entry as it stands, unless that has been saved.
    pub fn save(&mut self) -> Option<Entry> {
        if self.saved_size == self.size {
            return None;
        }
        self.saved_size = self.size;
        Some(Entry { partial: true, ..self.entry() })
    }

    /// The finished entry, unless no chunk had anything in it.
    pub fn finish(self) -> Option<Entry> {
        (self.size > 0).then(|| self.entry())
    }

    fn entry(&self) -> Entry {
        let role = if self.kind == MessageKind::User { Role::User } else { Role::Assistant };
        Entry { item: Item::message(role, content::content(self.joined.blocks.clone())), ..self.template.clone() }
    }
}

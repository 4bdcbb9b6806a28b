//! A message whose chunks are still arriving.

use super::chunks::{Chunk, Joined};
use super::content;
use crate::model::entry::{Entry, Item, Role};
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
    joined: Joined,
    size: usize,
    saved_size: usize,
}

impl Draft {
    pub fn new(voice: Voice, message_id: Option<String>, first: Chunk) -> Self {
        let stamp = live_entry(Item::message(Role::Assistant, String::new()));
        let mut draft = Self { voice, message_id, stamp, joined: Joined::default(), size: 0, saved_size: 0 };
        draft.push(first);
        draft
    }

    /// Adds `chunk`, or gives it back if it starts another entry.
    pub fn add(&mut self, voice: Voice, message_id: Option<&str>, mut chunk: Chunk) -> Option<Chunk> {
        let is_other = self.message_id.as_deref().zip(message_id).is_some_and(|(ours, theirs)| ours != theirs);
        if self.voice != voice || is_other {
            return Some(chunk);
        }
        // Even a full entry takes the rest of its last character, which is one byte longer than the half was.
        self.size += usize::from(self.joined.complete_character(&mut chunk));
        if self.size >= ENTRY_BYTES {
            return Some(chunk);
        }
        self.push(chunk);
        None
    }

    fn push(&mut self, chunk: Chunk) {
        self.size += chunk.size;
        self.joined.push(if self.voice == Voice::Thought { chunk.into_thinking() } else { chunk });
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
        Entry { item: Item::message(role, content::content(self.joined.blocks.clone())), ..self.stamp.clone() }
    }
}

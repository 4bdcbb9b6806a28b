//! Mirrors Gemini CLI's list of messages. Its file is a log of edits to that list: messages are added, rewritten,
//! removed and reordered. For each edit, [`History`] gives the transcript the records that make our window match the
//! list again.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::message::{Piece, Slot};
use crate::agents::kit::{AddedEntry, Key, List, Map, Table, Transcript};
use crate::model::content::Content;
use crate::model::entry::{Entry, Item, Kept};
use crate::model::error::Result;
use crate::model::json::Json;
use crate::model::record::Visibility;
use crate::model::time::Time;

/// Identifies a message. Messages are numbered in the order in which they first appear in the file.
pub type MessageIndex = usize;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Prompt,
    /// A user message that no person wrote, or that repeats a prompt.
    Synthetic,
    Summary,
    Acknowledgement,
    Reply,
    /// Something shown to the user alone.
    Notice,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Message {
    pub kind: Kind,
    /// The reply whose calls its tool results answer.
    pub answers: Option<MessageIndex>,
    id: String,
    at: Option<Time>,
    entries: Vec<EntryOfMessage>,
}

/// What is remembered of an entry.
#[derive(Serialize, Deserialize)]
struct EntryOfMessage {
    slot: Slot,
    added: AddedEntry,
    digest: Key,
    is_visible: bool,
    /// Whether it came from a user message. A tool result is recorded both in the reply and in the next user message,
    /// and the agent sends the second.
    is_from_user: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    messages: List<Message>,
    /// Each message by its id. The value becomes `None` when the message is removed from the list.
    by_id: Map<Option<MessageIndex>>,
    /// The messages that are in the agent's list now, in order.
    #[serde(with = "runs")]
    listed: Vec<MessageIndex>,
    /// The messages that our window holds.
    #[serde(with = "runs")]
    shown: Vec<MessageIndex>,
    /// For each damaged place in the file, the message that follows it.
    gaps: Vec<MessageIndex>,
    /// The latest handoff, and the latest summary with its message.
    handoff: Option<AddedEntry>,
    summary: Option<(MessageIndex, Content)>,
}

impl History {
    pub fn tables(&mut self) -> [&mut dyn Table; 2] {
        [self.messages.table(), self.by_id.table()]
    }

    pub fn find(&self, id: &str) -> Option<MessageIndex> {
        *self.by_id.get(Key::of(id))?
    }

    pub fn message(&self, index: MessageIndex) -> &Message {
        &self.messages[index]
    }

    /// Adds a message, as yet without entries, to the end of the list.
    pub fn push(&mut self, id: &str, kind: Kind, at: Option<Time>) -> MessageIndex {
        let is_reply = |index: &MessageIndex| self.messages[*index].kind == Kind::Reply;
        let (index, answers) = (self.messages.len(), self.listed.iter().copied().rfind(is_reply));
        self.messages.push(Message { kind, answers, id: id.to_owned(), at, entries: Vec::new() });
        self.by_id.insert(Key::of(id), Some(index));
        self.listed.push(index);
        self.shown.push(index);
        index
    }

    /// Adds a piece of a message, or revises it if it has changed.
    pub fn put(
        &mut self,
        transcript: &mut Transcript<'_>,
        index: MessageIndex,
        piece: Piece,
        is_from_user: bool,
    ) -> Result<()> {
        let (Piece { slot, mut entry }, message) = (piece, &mut self.messages[index]);
        let digest = Key::of(Json::of(&entry.item).text());
        entry.at = entry.at.or_else(|| message.at.clone());
        if let Some(existing) = message.entries.iter_mut().find(|existing| existing.slot == slot) {
            let is_outranked = existing.is_from_user && !is_from_user;
            existing.is_from_user |= is_from_user;
            let is_changed = !is_outranked && std::mem::replace(&mut existing.digest, digest) != digest;
            return if is_changed { transcript.revise(existing.added, entry) } else { Ok(()) };
        }

        let is_visible = !entry.excluded && Visibility::of(&entry.item) != Visibility::Never;
        let summary = if let Item::Anchor { content, .. } = &entry.item { Some(content.clone()) } else { None };
        let added = transcript.add(transcript.tip(), &message.id, entry)?;
        message.entries.push(EntryOfMessage { slot, added, digest, is_visible, is_from_user });
        if let Some(summary) = summary {
            (self.shown, self.handoff, self.summary) = (vec![index], Some(added), Some((index, summary)));
        }
        Ok(())
    }

    /// Excludes the pieces that a rewritten message no longer has.
    pub fn drop_pieces(
        &mut self,
        transcript: &mut Transcript<'_>,
        index: MessageIndex,
        is_gone: impl Fn(&Slot) -> bool,
    ) -> Result<()> {
        let mut gone = self.messages[index].entries.extract_if(.., |existing| is_gone(&existing.slot));
        gone.try_for_each(|existing| transcript.exclude(existing.added, true))
    }

    /// Notes that a damaged line may have held a message. It would follow the messages so far, and `held` more that the
    /// reader is holding back.
    pub fn mark_gap(&mut self, held: usize) {
        self.gaps.push(self.messages.len() + held);
    }

    /// Where to cut the list for a rewind to a message that is not in it. That message is taken to have been on the
    /// last damaged line, if there is one.
    fn position_of_lost_message(&mut self, transcript: &mut Transcript<'_>) -> usize {
        if let Some(gap) = self.gaps.pop() {
            return self.listed.iter().rposition(|&index| index < gap).map_or(0, |last| last + 1);
        }
        if !self.listed.is_empty() {
            transcript.problem("the rewind names a message that is not there, so the agent drops all before this line");
        }
        0
    }

    /// Drops the message `id` and all after it.
    pub fn rewind(&mut self, transcript: &mut Transcript<'_>, id: &str) -> Result<()> {
        let from = self.find(id).and_then(|target| self.listed.iter().position(|&index| index == target));
        let from = from.unwrap_or_else(|| self.position_of_lost_message(transcript));
        for index in self.listed.split_off(from) {
            self.by_id.insert(Key::of(&self.messages[index].id), None);
        }
        let entries = self.listed.iter().flat_map(|&index| &self.messages[index].entries);
        let end = entries.map(|existing| existing.added).max();
        // Rewinding to before the latest handoff would drop the handoff too, although the list still needs it. In that
        // case the exclusions below do the work.
        if end >= self.handoff || self.visible(&self.listed).is_empty() {
            let is_before_cut = |existing: &EntryOfMessage| Some(existing.added) <= end;
            self.shown.retain(|&index| self.messages[index].entries.iter().all(is_before_cut));
            self.handoff = self.handoff.filter(|&handoff| Some(handoff) <= end);
            transcript.rewind(end)?;
        }
        self.match_window_to_list(transcript)
    }

    /// Takes the messages that `is_removed` accepts, by their ids, off the list.
    pub fn remove(&mut self, is_removed: impl Fn(&str) -> bool) {
        for index in self.listed.extract_if(.., |index| is_removed(&self.messages[*index].id)) {
            self.by_id.insert(Key::of(&self.messages[index].id), None);
        }
    }

    /// Moves these messages to the end of the list, in this order.
    pub fn reorder(&mut self, ids: &[String]) {
        let ranks: HashMap<_, _> = ids.iter().zip(1_usize..).collect();
        self.listed.sort_by_key(|&index| ranks.get(&self.messages[index].id));
    }

    /// Brings the window into line with the list: by exclusions if they are enough, or else by a handoff.
    pub fn match_window_to_list(&mut self, transcript: &mut Transcript<'_>) -> Result<()> {
        let wanted = self.visible(&self.listed);
        let is_wanted: HashSet<_> = wanted.iter().collect();
        let (staying, leaving): (Vec<_>, Vec<_>) =
            self.visible(&self.shown).into_iter().partition(|index| is_wanted.contains(index));
        self.shown.clone_from(&self.listed);
        if staying == wanted {
            for entry in leaving.into_iter().flat_map(|index| self.visible_entries(index)) {
                transcript.exclude(entry, true)?;
            }
            return Ok(());
        }

        const NATIVE_ID: &str = "reordered";
        let summary = self.summary.clone().filter(|(index, _)| is_wanted.contains(index));
        let mut keep = Vec::new();
        for &index in &wanted {
            match &summary {
                Some((summary_index, _)) if *summary_index == index => keep.push(transcript.next_id(NATIVE_ID)),
                _ => keep.extend(self.visible_entries(index).map(|entry| transcript.id(entry))),
            }
        }
        let (owner, content) = summary.unzip();
        let item = Item::handoff(content.unwrap_or_else(|| String::new().into()), Kept::Listed { keep });
        let added = transcript.add(transcript.tip(), NATIVE_ID, Entry::from(item))?;
        self.handoff = Some(added);
        if let Some(existing) = owner.and_then(|index| self.messages[index].entries.first_mut()) {
            existing.added = added;
        }
        Ok(())
    }

    /// Those of `messages` of which a model sees anything.
    fn visible(&self, messages: &[MessageIndex]) -> Vec<MessageIndex> {
        messages.iter().copied().filter(|&index| self.visible_entries(index).next().is_some()).collect()
    }

    fn visible_entries(&self, index: MessageIndex) -> impl Iterator<Item = AddedEntry> {
        self.messages[index].entries.iter().filter(|existing| existing.is_visible).map(|existing| existing.added)
    }
}

/// Saves a list of indexes as runs of consecutive numbers. Even a long session has only a few runs.
mod runs {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(list: &[usize], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(list.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run.len())))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<usize>, D::Error> {
        let runs = Vec::<(usize, usize)>::deserialize(deserializer)?;
        Ok(runs.into_iter().flat_map(|(first, length)| first..first + length).collect())
    }
}

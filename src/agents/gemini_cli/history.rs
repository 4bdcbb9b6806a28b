//! The agent's list of messages, and the records that make our window follow each edit to it.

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

/// A message, by the order in which the file first names it.
pub type Index = usize;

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
    pub answers: Option<Index>,
    id: String,
    at: Option<Time>,
    entries: Vec<Placed>,
}

/// What is remembered of an entry.
#[derive(Serialize, Deserialize)]
struct Placed {
    slot: Slot,
    added: AddedEntry,
    digest: Key,
    is_visible: bool,
    /// A result is recorded twice. The copy in a user message is the one that the agent sends.
    is_from_user: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    messages: List<Message>,
    /// None once the message is off the list.
    by_id: Map<Option<Index>>,
    /// The agent's list.
    #[serde(with = "runs")]
    listed: Vec<Index>,
    /// The messages that our window holds.
    #[serde(with = "runs")]
    shown: Vec<Index>,
    /// For each damaged place in the file, the message that follows it.
    gaps: Vec<Index>,
    /// The latest handoff, and the latest summary with its message.
    handoff: Option<AddedEntry>,
    summary: Option<(Index, Content)>,
}

impl History {
    pub fn tables(&mut self) -> [&mut dyn Table; 2] {
        [self.messages.table(), self.by_id.table()]
    }

    pub fn find(&self, id: &str) -> Option<Index> {
        *self.by_id.get(Key::of(id))?
    }

    pub fn message(&self, index: Index) -> &Message {
        &self.messages[index]
    }

    /// Adds a message, as yet without entries, to the end of the list.
    pub fn push(&mut self, id: &str, kind: Kind, at: Option<Time>) -> Index {
        let is_reply = |index: &Index| self.messages[*index].kind == Kind::Reply;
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
        index: Index,
        piece: Piece,
        is_from_user: bool,
    ) -> Result<()> {
        let (Piece { slot, mut entry }, message) = (piece, &mut self.messages[index]);
        let digest = Key::of(Json::of(&entry.item).text());
        entry.at = entry.at.or_else(|| message.at.clone());
        if let Some(placed) = message.entries.iter_mut().find(|placed| placed.slot == slot) {
            let is_outranked = placed.is_from_user && !is_from_user;
            placed.is_from_user |= is_from_user;
            let is_changed = !is_outranked && std::mem::replace(&mut placed.digest, digest) != digest;
            return if is_changed { transcript.revise(placed.added, entry) } else { Ok(()) };
        }

        let is_visible = !entry.excluded && Visibility::of(&entry.item) != Visibility::Never;
        let summary = if let Item::Anchor { content, .. } = &entry.item { Some(content.clone()) } else { None };
        let added = transcript.add(transcript.tip(), &message.id, entry)?;
        message.entries.push(Placed { slot, added, digest, is_visible, is_from_user });
        if let Some(summary) = summary {
            (self.shown, self.handoff, self.summary) = (vec![index], Some(added), Some((index, summary)));
        }
        Ok(())
    }

    /// Excludes the pieces that a rewritten message no longer has.
    pub fn drop_pieces(
        &mut self,
        transcript: &mut Transcript<'_>,
        index: Index,
        is_gone: impl Fn(&Slot) -> bool,
    ) -> Result<()> {
        let mut gone = self.messages[index].entries.extract_if(.., |placed| is_gone(&placed.slot));
        gone.try_for_each(|placed| transcript.exclude(placed.added, true))
    }

    /// Notes that a message may have been lost after those pushed so far and `held` more.
    pub fn mark_gap(&mut self, held: usize) {
        self.gaps.push(self.messages.len() + held);
    }

    /// Where to cut the list for a message that is not on it. It was lost with the latest damage, if there is any.
    fn place_of_lost(&mut self, transcript: &mut Transcript<'_>) -> usize {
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
        let from = from.unwrap_or_else(|| self.place_of_lost(transcript));
        for index in self.listed.split_off(from) {
            self.by_id.insert(Key::of(&self.messages[index].id), None);
        }
        let entries = self.listed.iter().flat_map(|&index| &self.messages[index].entries);
        let end = entries.map(|placed| placed.added).max();
        // A handoff that keeps earlier messages would be lost with a cut among those.
        if end >= self.handoff || self.visible(&self.listed).is_empty() {
            let is_before_cut = |placed: &Placed| Some(placed.added) <= end;
            self.shown.retain(|&index| self.messages[index].entries.iter().all(is_before_cut));
            self.handoff = self.handoff.filter(|&handoff| Some(handoff) <= end);
            transcript.rewind(end)?;
        }
        self.settle(transcript)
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
    pub fn settle(&mut self, transcript: &mut Transcript<'_>) -> Result<()> {
        let wanted = self.visible(&self.listed);
        let is_wanted: HashSet<_> = wanted.iter().collect();
        let (staying, leaving): (Vec<_>, Vec<_>) =
            self.visible(&self.shown).into_iter().partition(|index| is_wanted.contains(index));
        self.shown.clone_from(&self.listed);
        if staying == wanted {
            return leaving
                .into_iter()
                .flat_map(|index| self.seen(index))
                .try_for_each(|gone| transcript.exclude(gone, true));
        }

        const NATIVE_ID: &str = "reordered";
        let summary = self.summary.clone().filter(|(index, _)| is_wanted.contains(index));
        let mut keep = Vec::new();
        for &index in &wanted {
            match &summary {
                Some((own, _)) if *own == index => keep.push(transcript.next_id(NATIVE_ID)),
                _ => keep.extend(self.seen(index).map(|entry| transcript.id(entry))),
            }
        }
        let (owner, content) = summary.unzip();
        let item = Item::handoff(content.unwrap_or_else(|| String::new().into()), Kept::Listed { keep });
        let added = transcript.add(transcript.tip(), NATIVE_ID, Entry::from(item))?;
        self.handoff = Some(added);
        if let Some(placed) = owner.and_then(|index| self.messages[index].entries.first_mut()) {
            placed.added = added;
        }
        Ok(())
    }

    /// Those of `messages` of which a model sees anything.
    fn visible(&self, messages: &[Index]) -> Vec<Index> {
        messages.iter().copied().filter(|&index| self.seen(index).next().is_some()).collect()
    }

    fn seen(&self, index: Index) -> impl Iterator<Item = AddedEntry> {
        self.messages[index].entries.iter().filter(|placed| placed.is_visible).map(|placed| placed.added)
    }
}

/// Saves a list of indexes as its runs, of which even a long session has few.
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

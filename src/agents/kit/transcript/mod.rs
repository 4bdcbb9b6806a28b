//! What every reader writes to: it derives ids, links entries and drops repeated settings.
//!
//! A record that has been given should not depend on later input. A file that has grown then yields its old records
//! and some more. Where a later line does contradict one, the session keeps that as a side branch.

mod attributes;
mod bookmark;
mod damage;

pub use bookmark::Bookmark;
pub(super) use bookmark::Bookmarks;

use crate::formats::lines::Place;
use crate::model::accounts::CostReport;
use crate::model::content::{Content, excerpt};
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::copy::{Reading, SearchContext};
use super::table::{Key, List, Map, ReaderState, Table};
use crate::model::attribute::key;
use crate::model::config::Config;
use crate::model::entry::{Entry, Item};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::EntryId;
use crate::model::record::{Facts, Record, Sink, Visibility};
use crate::model::time::Time;
use crate::model::usage::{Usage, Usd};
use attributes::ObservedAttributes;
use damage::Damage;

/// An entry that has been added. A later one compares greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AddedEntry(NonZeroU32);

/// All that is remembered of an entry: a gigabyte of transcript has to fit in a few megabytes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Node {
    id: [u8; 8],
    parent: Option<AddedEntry>,
    visibility: Visibility,
}

/// What a reader yields, for a caller that stores nothing.
pub enum SkimmedRecord {
    /// A new entry, which has not been encoded or hashed.
    Entry(EntryId, Entry),
    Other(Record),
}

enum Receiver<'a> {
    Records(Sink<'a>),
    Steps(&'a mut dyn FnMut(SkimmedRecord) -> Result<()>),
}

pub struct Transcript<'a> {
    receiver: Receiver<'a>,
    /// The file and line being read.
    path: String,
    line: Option<u64>,
    line_start: Place,
    state: State,
    bookmarks: Bookmarks,
    /// Set by a reader that sees its agent changing the session in a way that its stamps may not show.
    pub is_unsettled: bool,
}

/// What a bookmark saves of a transcript.
#[derive(Default, Serialize, Deserialize)]
struct State {
    entries: List<Node>,
    /// How many entries have been made from each native id.
    occurrences: Map<u32>,
    tip: Option<AddedEntry>,
    config: Option<Config>,
    is_inheriting: bool,
    has_titling_prompt: bool,
    observed: ObservedAttributes,
    damage: Damage,
}

impl State {
    fn tables_with<'t>(&'t mut self, reader: &'t mut impl ReaderState) -> Vec<&'t mut dyn Table> {
        [self.entries.table(), self.occurrences.table()].into_iter().chain(reader.tables()).collect()
    }
}

impl<'a> Transcript<'a> {
    pub fn new(sink: Sink<'a>, path: String) -> Self {
        Self::with(Receiver::Records(sink), path)
    }

    pub(super) fn in_steps(visit: &'a mut dyn FnMut(SkimmedRecord) -> Result<()>, path: String) -> Self {
        Self::with(Receiver::Steps(visit), path)
    }

    fn with(receiver: Receiver<'a>, path: String) -> Self {
        Self {
            receiver,
            path,
            line: None,
            line_start: Place::default(),
            state: State::default(),
            bookmarks: Bookmarks::default(),
            is_unsettled: false,
        }
    }

    pub(super) fn starting_from(self, bookmarks: Bookmarks) -> Self {
        Self { bookmarks, ..self }
    }

    /// Whether the usage that is being read is that of the session that this one was forked from.
    pub fn is_inheriting(&self) -> bool {
        self.state.is_inheriting
    }

    pub fn set_inheriting(&mut self, is_inheriting: bool) {
        self.state.is_inheriting = is_inheriting;
    }

    /// The end of the active branch.
    pub fn tip(&self) -> Option<AddedEntry> {
        self.state.tip
    }

    pub fn id(&self, entry: AddedEntry) -> EntryId {
        EntryId::from_bytes(self.node(entry).id)
    }

    /// The id that the next entry made from `native_id` will have.
    pub fn next_id(&self, native_id: &str) -> EntryId {
        EntryId::from_bytes(derive_id(native_id, self.state.occurrences.get(Key::of(native_id)).copied().unwrap_or(0)))
    }

    /// `end` and its ancestors, last first.
    pub fn branch(&self, end: Option<AddedEntry>) -> impl Iterator<Item = AddedEntry> {
        std::iter::successors(end, |&entry| self.node(entry).parent)
    }

    /// The last `count` entries of the branch that ends with `end`, in order.
    pub fn last_entries(&self, end: Option<AddedEntry>, count: usize) -> Vec<AddedEntry> {
        let mut entries: Vec<_> = self.branch(end).take(count).collect();
        entries.reverse();
        entries
    }

    /// Whether `entry` is `end` or an ancestor of it.
    pub fn leads_to(&self, entry: AddedEntry, end: Option<AddedEntry>) -> bool {
        self.branch(end).find(|&ancestor| ancestor <= entry) == Some(entry)
    }

    /// Adds `entry` after `parent`, and makes it the tip.
    ///
    /// Its id follows from `native_id` and from how many entries were made from that before.
    pub fn add(&mut self, parent: Option<AddedEntry>, native_id: &str, entry: Entry) -> Result<AddedEntry> {
        let occurrences = self.state.occurrences.entry(Key::of(native_id));
        self.state.entries.push(Node {
            id: derive_id(native_id, *occurrences),
            parent,
            visibility: Visibility::of(&entry.item),
        });
        *occurrences += 1;
        let number = u32::try_from(self.state.entries.len()).ok().and_then(NonZeroU32::new);
        let added = AddedEntry(number.ok_or_else(|| Error::too_large("the session has too many entries"))?);
        self.state.tip = Some(added);
        if let Some(at) = &entry.at {
            self.set_once(key::CREATED_AT, &at.normalized());
        }
        let id = self.id(added);
        match &mut self.receiver {
            Receiver::Steps(visit) => visit(SkimmedRecord::Entry(id, entry))?,
            Receiver::Records(_) => self.emit(Record::entry(id, parent.map(|parent| self.id(parent)), entry))?,
        }
        Ok(added)
    }

    /// Marks that something is missing here, and that the conversation goes on from the tip.
    pub fn bridge_gap(&mut self, native_id: &str) -> Result<AddedEntry> {
        self.add(
            self.state.tip,
            &format!("gap before {native_id}"),
            Item::Event { name: "gap".to_owned(), data: None }.into(),
        )
    }

    /// Replaces an entry's body. An event or a handoff can only be replaced by its like.
    pub fn revise(&mut self, added: AddedEntry, entry: Entry) -> Result<()> {
        if self.node(added).visibility != Visibility::of(&entry.item) {
            self.problem("the record rewrites an earlier one of another kind; the earlier is used");
            return Ok(());
        }
        self.emit(Record::revise(self.id(added), entry))
    }

    /// Replaces a synthetic message by the prompt that it has turned out to be, or the reverse.
    pub fn reclassify(&mut self, added: AddedEntry, entry: Entry) -> Result<()> {
        self.emit(Record::reclassify(self.id(added), entry))
    }

    /// Call it with what the person typed of each prompt. If the first one starts with the agent's words, the typed
    /// ones become the title.
    pub fn title_from_prompt(&mut self, content: &Content, typed: &str) {
        let title = excerpt(typed);
        if !title.is_empty()
            && !std::mem::replace(&mut self.state.has_titling_prompt, true)
            && content.excerpt().as_ref() != Some(&title)
        {
            self.set_once(key::AUTO_TITLE, &title);
        }
    }

    /// Takes an entry out of every window, or puts it back.
    pub fn exclude(&mut self, added: AddedEntry, is_excluded: bool) -> Result<()> {
        self.emit(Record::exclude(self.id(added), is_excluded, None))
    }

    /// Makes `to` the tip.
    pub fn rewind(&mut self, to: Option<AddedEntry>) -> Result<()> {
        if std::mem::replace(&mut self.state.tip, to) == to {
            return Ok(());
        }
        self.emit(Record::rewind(to.map(|to| self.id(to)), None, None))
    }

    /// Records the config from here on, if it is a change.
    pub fn configure(&mut self, config: Config, at: Option<Time>) -> Result<()> {
        if self.state.config.as_ref() == Some(&config) {
            return Ok(());
        }
        self.state.config = Some(config.clone());
        self.emit(Record::config(Some(config), at))
    }

    /// Records usage that belongs to no entry.
    pub fn usage(&mut self, usage: Usage, at: Option<Time>) -> Result<()> {
        self.emit(Record::usage(usage, at))
    }

    /// Records the total cost so far, as the agent reported it.
    pub fn total_cost(&mut self, total: Usd) -> Result<()> {
        self.emit(Record::cost(CostReport::Own(total), None))
    }

    /// Records the usage so far. A later import with a higher total adds only the difference.
    pub fn total_usage(&mut self, total: Usage, at: Option<Time>) -> Result<()> {
        self.emit(Record::total(total, at))
    }

    /// Records how many prompts there have been, for a source that does not hold them.
    pub fn total_prompts(&mut self, count: u32, at: Option<Time>) -> Result<()> {
        self.emit(Record::prompts(count, at))
    }

    fn emit(&mut self, record: Record) -> Result<()> {
        let has_usage = match record.facts() {
            Facts::Entry(entry) => entry.usage.is_some(),
            facts => matches!(facts, Facts::Usage(_) | Facts::Cost(_) | Facts::Total(_)),
        };
        if !self.bookmarks.is_repeat(&record)? {
            match &mut self.receiver {
                Receiver::Records(sink) => sink(record)?,
                Receiver::Steps(visit) => visit(SkimmedRecord::Other(record))?,
            }
        }
        if has_usage && self.state.is_inheriting { self.emit(Record::inherit()) } else { Ok(()) }
    }

    fn node(&self, entry: AddedEntry) -> Node {
        self.state.entries[entry.0.get() as usize - 1]
    }

    pub(super) fn finish(mut self, search_context: &SearchContext) -> Result<Reading> {
        if self.state.entries.is_empty() && !search_context.is_vouched_for {
            self.state.damage.refuse_if_unread()?;
        }
        for change in &search_context.attributes {
            self.set(&change.key, &change.value);
        }
        for problem in &search_context.problems {
            self.report(problem.clone());
        }
        let last = self.state.entries.len().checked_sub(1);
        let last_entry = last.map(|last| EntryId::from_bytes(self.state.entries[last].id));
        let (problems, unknown_records) = self.state.damage.finish(&self.path);
        let bookmark = self.bookmarks.finish()?;
        Ok(Reading {
            attributes: self.state.observed.finish(self.state.config.as_ref()),
            problems,
            unknown_records,
            last_entry,
            is_unsettled: self.is_unsettled,
            bookmark,
        })
    }
}

fn derive_id(native_id: &str, occurrence: u32) -> [u8; 8] {
    Hash::of_parts(&[native_id.as_bytes(), &occurrence.to_le_bytes()]).prefix()
}

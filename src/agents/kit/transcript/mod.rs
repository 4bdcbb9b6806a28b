//! [`Transcript`], through which a reader builds a session. The reader adds entries, sets attributes and reports
//! problems. The transcript gives each entry its id, and turns all of that into records for our log.
//!
//! A reader should not let a record depend on later lines of its file. A file that has grown then gives the same
//! records as before and some more, which an import can simply append. If a later line does contradict an earlier
//! record, the session keeps the old version as a side branch.

mod attributes;
mod bookmark;
mod damage;

pub use bookmark::Bookmark;
pub(super) use bookmark::Bookmarks;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::search_context::SearchContext;
use super::table::{ChangedPages, Key, List, Map, ReaderState, Table};
use crate::formats::lines::Place;
use crate::model::accounts::CostReport;
use crate::model::attribute::{Change, key};
use crate::model::config::Config;
use crate::model::content::{Content, excerpt};
use crate::model::entry::{Entry, Item, Kept};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::EntryId;
use crate::model::problem::FileProblem;
use crate::model::record::{Facts, Record, Sink, Visibility};
use crate::model::time::Time;
use crate::model::usage::{Usage, Usd};
use attributes::ObservedAttributes;
use damage::Damage;

/// A handle to an entry that has been added to the transcript. A later entry compares greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AddedEntry(NonZeroU32);

/// All that a transcript remembers about an entry. It is small, so that reading a gigabyte takes a few megabytes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct EntryNode {
    id: [u8; 8],
    parent: Option<AddedEntry>,
    visibility: Visibility,
}

/// What [`AgentCopy::skim`](super::AgentCopy::skim) gives in place of each record.
pub enum SkimmedRecord {
    /// A new entry, which has not been encoded or hashed.
    Entry(EntryId, Entry),
    Other(Record),
}

/// What a reader has found, besides the records.
#[derive(Default)]
pub struct Reading {
    /// Each change to an attribute that the files show, in order.
    pub attributes: Vec<Change>,
    /// The damage that the reader has skipped.
    pub problems: Vec<FileProblem>,
    /// How often each unknown type of record occurs.
    pub unknown_records: BTreeMap<String, u64>,
    /// The entry that was added last, on whatever branch.
    pub last_entry: Option<EntryId>,
    /// See [`Transcript::is_unsettled`].
    pub is_unsettled: bool,
    /// Where to go on once the main file has grown, if the reader supports that.
    pub bookmark: Option<(Bookmark, ChangedPages)>,
}

/// Where a transcript sends its records.
enum Receiver<'a> {
    Records(Sink<'a>),
    Skimmed(&'a mut dyn FnMut(SkimmedRecord) -> Result<()>),
}

pub struct Transcript<'a> {
    receiver: Receiver<'a>,
    /// The file and line being read.
    path: String,
    line: Option<u64>,
    line_start: Place,
    state: State,
    bookmarks: Bookmarks,
    /// A reader sets this if the agent is in the middle of a change that the files' stamps may not show, such as a
    /// reply that grows inside a database. The next import then reads the session again.
    pub is_unsettled: bool,
}

/// What a bookmark saves of a transcript.
#[derive(Default, Serialize, Deserialize)]
struct State {
    entries: List<EntryNode>,
    /// How many entries have been made from each native id.
    occurrences: Map<u32>,
    tip: Option<AddedEntry>,
    config: Option<Config>,
    is_inheriting: bool,
    /// Whether [`Transcript::title_from_prompt`] has seen a prompt with text.
    has_titling_prompt: bool,
    observed: ObservedAttributes,
    damage: Damage,
}

impl State {
    fn tables_with<'t>(&'t mut self, reader: &'t mut impl ReaderState) -> Vec<&'t mut dyn Table> {
        let mut tables = vec![self.entries.table(), self.occurrences.table()];
        tables.extend(reader.tables());
        tables
    }
}

impl<'a> Transcript<'a> {
    pub fn new(sink: Sink<'a>, path: String) -> Self {
        Self::with(Receiver::Records(sink), path)
    }

    pub(super) fn for_skimming(visit: &'a mut dyn FnMut(SkimmedRecord) -> Result<()>, path: String) -> Self {
        Self::with(Receiver::Skimmed(visit), path)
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

    /// Whether the lines that are being read were copied from another session, as at the start of a fork. Their usage
    /// is marked as inherited, so that it counts only once.
    pub fn is_inheriting(&self) -> bool {
        self.state.is_inheriting
    }

    pub fn set_inheriting(&mut self, is_inheriting: bool) {
        self.state.is_inheriting = is_inheriting;
    }

    /// The last entry of the active branch.
    pub fn tip(&self) -> Option<AddedEntry> {
        self.state.tip
    }

    pub fn id(&self, entry: AddedEntry) -> EntryId {
        EntryId::from_bytes(self.node(entry).id)
    }

    /// The id that the next entry made from `native_id` will have.
    pub fn next_id(&self, native_id: &str) -> EntryId {
        let occurrence = self.state.occurrences.get(Key::of(native_id)).copied().unwrap_or(0);
        EntryId::from_bytes(derive_id(native_id, occurrence))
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

    /// For a handoff: keeps the entries that follow `last_replaced` on the branch that ends with `end`.
    pub fn keep_after(&self, last_replaced: Option<AddedEntry>, end: Option<AddedEntry>) -> Kept {
        match self.branch(end).take_while(|&entry| Some(entry) > last_replaced).last() {
            Some(first_kept) => Kept::From { keep_from: self.id(first_kept) },
            None => Kept::Nothing {},
        }
    }

    /// Whether `entry` is `end` or an ancestor of it.
    pub fn leads_to(&self, entry: AddedEntry, end: Option<AddedEntry>) -> bool {
        self.branch(end).find(|&ancestor| ancestor <= entry) == Some(entry)
    }

    /// Adds `entry` after `parent`, and makes it the tip.
    ///
    /// `native_id` is the agent's id for the record that the entry comes from. The entry's id is derived from it, and
    /// from the number of entries that have come from it before. So one record can give several entries.
    pub fn add(&mut self, parent: Option<AddedEntry>, native_id: &str, entry: Entry) -> Result<AddedEntry> {
        let occurrences = self.state.occurrences.entry(Key::of(native_id));
        self.state.entries.push(EntryNode {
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
            Receiver::Skimmed(visit) => visit(SkimmedRecord::Entry(id, entry))?,
            Receiver::Records(_) => self.emit(Record::entry(id, parent.map(|parent| self.id(parent)), entry))?,
        }
        Ok(added)
    }

    /// Adds a `gap` event after the tip, to show that records were lost before the record `native_id`.
    pub fn bridge_gap(&mut self, native_id: &str) -> Result<AddedEntry> {
        let gap = Item::Event { name: "gap".to_owned(), data: None };
        self.add(self.state.tip, &format!("gap before {native_id}"), gap.into())
    }

    /// Replaces an entry's body. An event can be replaced only by an event, and a handoff only by a handoff.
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

    /// Keeps an agent's boilerplate out of the title. Call it for each prompt, with its whole `content` and the part
    /// that the person `typed`. If the first prompt starts with words of the agent's, the typed part becomes the title.
    pub fn title_from_prompt(&mut self, content: &Content, typed: &str) {
        if self.state.has_titling_prompt {
            return;
        }
        let title = excerpt(typed);
        if title.is_empty() {
            return;
        }
        self.state.has_titling_prompt = true;
        if content.excerpt().as_ref() != Some(&title) {
            self.set_once(key::AUTO_TITLE, &title);
        }
    }

    /// Takes an entry out of every window, or puts it back.
    pub fn exclude(&mut self, added: AddedEntry, is_excluded: bool) -> Result<()> {
        self.emit(Record::exclude(self.id(added), is_excluded, None))
    }

    /// Makes `to` the tip.
    pub fn rewind(&mut self, to: Option<AddedEntry>) -> Result<()> {
        if self.state.tip == to {
            return Ok(());
        }
        self.state.tip = to;
        self.emit(Record::rewind(to.map(|to| self.id(to)), None, None))
    }

    /// Records that the session has this config from here on. Repeating the current config does nothing.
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
                Receiver::Skimmed(visit) => visit(SkimmedRecord::Other(record))?,
            }
        }
        if has_usage && self.state.is_inheriting {
            self.emit(Record::inherit())?;
        }
        Ok(())
    }

    fn node(&self, entry: AddedEntry) -> EntryNode {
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

//! What every importer writes to: it derives ids, links entries and drops repeated settings.
//!
//! One rule binds a reader: **a record once given may not depend on later input.** Then a file that
//! has grown yields its old records and some more, which is how a second import extends the first.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::num::NonZeroU32;
use std::ops::ControlFlow;
use std::sync::Arc;

use serde::Serialize;

use super::Format;
use super::incoming::{Attributes, Incoming, Reading, Sink, Source};
use super::input::Input;
use super::lines::{self, Found};
use crate::model::attribute::{Change, Origin, key};
use crate::model::config::Config;
use crate::model::edition::Edition;
use crate::model::entry::{Entry, Item};
use crate::model::error::{Error, Result};
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::json::{Json, Object};
use crate::model::record::{Facts, Record, Visibility};
use crate::model::report::FileProblem;
use crate::model::time::Time;
use crate::model::usage::{Usage, Usd};

/// A file of noise must not fill the reply.
const PROBLEMS_LISTED: usize = 100;
const UNKNOWN_TYPES_LISTED: usize = 100;

/// An entry that has been added. A later one compares greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Added(NonZeroU32);

/// Names a session in an agent's files.
pub struct NativeSession {
    pub format: Format,
    pub id: SessionId,
    pub native_id: String,
    pub parent: Option<SessionId>,
}

impl NativeSession {
    pub fn new(format: Format, native_id: &str) -> Self {
        let id = SessionId::imported(&format.to_string(), native_id, "");
        Self { format, id, native_id: native_id.to_owned(), parent: None }
    }

    /// The session that `read` yields. `sources` starts with its main file.
    pub fn read_by(
        self,
        sources: Vec<Source>,
        read: impl Fn(&mut Transcript<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Incoming {
        let Self { format, id, native_id, parent } = self;
        let path = sources.first().map(|main| main.input.path.clone()).unwrap_or_default();
        let origin = Origin { format: format.to_string(), native_id: native_id.clone() };
        let (main_path, own_parent) = (path.clone(), parent.clone());
        let read = Arc::new(move |sink: Sink<'_>| {
            let mut transcript = Transcript::new(sink, main_path.clone());
            transcript.set(key::ORIGIN, &origin);
            transcript.set(key::PARENT, &own_parent);
            read(&mut transcript)?;
            transcript.refuse_if_unread().map_err(|error| error.in_file(&main_path, None))?;
            Ok(transcript.finish())
        });
        Incoming { id, native_id, parent, path, sources, read }
    }
}

/// All that is remembered of an entry: a gigabyte of transcript has to fit in a few megabytes.
#[derive(Clone, Copy)]
struct Node {
    id: [u8; 8],
    parent: Option<Added>,
    visibility: Visibility,
}

pub struct Transcript<'a> {
    sink: Sink<'a>,
    entries: Vec<Node>,
    occurrences: HashMap<[u8; 8], u32>,
    tip: Option<Added>,
    config: Option<Config>,
    /// While set, usage is that of the session that this one was forked from.
    pub inheriting: bool,
    /// Set for lines that a caller wants kept even if none of them is understood.
    pub is_opaque: bool,
    changes: Vec<Change>,
    latest_change: HashMap<String, usize>,
    edition: Option<Edition>,
    /// How many more lines were damaged than held a record.
    excess_damage: i64,
    /// The file and line being read.
    position: (String, Option<u64>),
    problems: Vec<FileProblem>,
    unlisted_problems: u64,
    unknown_records: BTreeMap<String, u64>,
}

impl<'a> Transcript<'a> {
    pub fn new(sink: Sink<'a>, path: String) -> Self {
        Self {
            sink,
            entries: Vec::new(),
            occurrences: HashMap::new(),
            tip: None,
            config: None,
            inheriting: false,
            is_opaque: false,
            changes: Vec::new(),
            latest_change: HashMap::new(),
            edition: None,
            excess_damage: 0,
            position: (path, None),
            problems: Vec::new(),
            unlisted_problems: 0,
            unknown_records: BTreeMap::new(),
        }
    }

    /// Calls `read` with each record of a JSON Lines file, and reports the damaged lines.
    pub fn read_lines(
        &mut self,
        input: &Input,
        mut read: impl FnMut(&mut Self, &Object<'_>) -> Result<()>,
    ) -> Result<()> {
        self.read_lines_until(input, |transcript, record| read(transcript, record).map(ControlFlow::Continue))
    }

    /// As [`Self::read_lines`], until `read` breaks.
    pub fn read_lines_until(
        &mut self,
        input: &Input,
        mut read: impl FnMut(&mut Self, &Object<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.position.0.clone_from(&input.path);
        lines::each_record(input, |line, found| {
            self.position.1 = Some(line);
            self.excess_damage += if matches!(found, Found::Damage(_)) { 1 } else { -1 };
            match found {
                Found::Record(record) => return read(self, record),
                Found::Damage(cause) => self.problem(cause),
            }
            Ok(ControlFlow::Continue(()))
        })?;
        self.position.1 = None;
        Ok(())
    }

    /// The object in a JSON file that accompanies the transcript. A damaged one is reported, and counts as absent.
    pub fn read_sidecar(&mut self, input: Option<&Input>) -> Result<Option<Json>> {
        let Some(input) = input else { return Ok(None) };
        let object = lines::document(input)?.ok().filter(|json| json.text().starts_with('{'));
        if object.is_none() {
            self.problem_in(input.path.clone(), None, "the file is not a JSON object");
        }
        Ok(object)
    }

    /// The end of the active branch.
    pub fn tip(&self) -> Option<Added> {
        self.tip
    }

    pub fn id(&self, entry: Added) -> EntryId {
        EntryId::from_bytes(self.node(entry).id)
    }

    /// The id that the next entry made from `native_id` will have.
    pub fn next_id(&self, native_id: &str) -> EntryId {
        let key = Hash::of(native_id.as_bytes()).prefix();
        EntryId::from_bytes(derive_id(native_id, self.occurrences.get(&key).copied().unwrap_or(0)))
    }

    /// `end` and its ancestors, last first.
    pub fn branch(&self, end: Option<Added>) -> impl Iterator<Item = Added> {
        std::iter::successors(end, |&entry| self.node(entry).parent)
    }

    /// The last `count` entries of the branch that ends with `end`, in order.
    pub fn last_entries(&self, end: Option<Added>, count: usize) -> Vec<Added> {
        let mut entries: Vec<_> = self.branch(end).take(count).collect();
        entries.reverse();
        entries
    }

    /// Whether `entry` is `end` or an ancestor of it.
    pub fn leads_to(&self, entry: Added, end: Option<Added>) -> bool {
        self.branch(end).find(|&ancestor| ancestor <= entry) == Some(entry)
    }

    /// Adds `entry` after `parent`, and makes it the tip.
    ///
    /// Its id follows from `native_id` and from how many entries were made from that before.
    pub fn add(&mut self, parent: Option<Added>, native_id: &str, entry: Entry) -> Result<Added> {
        let occurrences = self.occurrences.entry(Hash::of(native_id.as_bytes()).prefix()).or_default();
        self.entries.push(Node {
            id: derive_id(native_id, *occurrences),
            parent,
            visibility: Visibility::of(&entry.item),
        });
        *occurrences += 1;
        let number = u32::try_from(self.entries.len()).ok().and_then(NonZeroU32::new);
        let added = Added(number.ok_or_else(|| Error::too_large("the session has too many entries"))?);
        self.tip = Some(added);
        if let Some(at) = &entry.at {
            self.set_once(key::CREATED_AT, &at.normalized());
        }
        self.emit(Record::entry(self.id(added), parent.map(|parent| self.id(parent)), entry))?;
        Ok(added)
    }

    /// Marks that something is missing here, and that the conversation goes on from the tip.
    pub fn bridge_gap(&mut self, native_id: &str) -> Result<Added> {
        self.add(
            self.tip,
            &format!("gap before {native_id}"),
            Item::Event { name: "gap".to_owned(), data: None }.into(),
        )
    }

    /// Replaces an entry's body. An event or a handoff can only be replaced by its like.
    pub fn revise(&mut self, added: Added, entry: Entry) -> Result<()> {
        if self.node(added).visibility != Visibility::of(&entry.item) {
            self.problem("the record rewrites an earlier one of another kind; the earlier is used");
            return Ok(());
        }
        self.emit(Record::revise(self.id(added), entry))
    }

    /// Takes an entry out of every window.
    pub fn exclude(&mut self, added: Added) -> Result<()> {
        self.emit(Record::exclude(self.id(added), true, None))
    }

    /// Makes `to` the tip.
    pub fn rewind(&mut self, to: Option<Added>) -> Result<()> {
        if std::mem::replace(&mut self.tip, to) == to {
            return Ok(());
        }
        self.emit(Record::rewind(to.map(|to| self.id(to)), None, None))
    }

    /// Records the config from here on, if it is a change.
    pub fn configure(&mut self, config: Config, at: Option<Time>) -> Result<()> {
        if self.config.as_ref() == Some(&config) {
            return Ok(());
        }
        self.config = Some(config.clone());
        self.emit(Record::config(Some(config), at))
    }

    /// Records usage that belongs to no entry.
    pub fn usage(&mut self, usage: Usage, at: Option<Time>) -> Result<()> {
        self.emit(Record::usage(usage, at))
    }

    /// Records the total cost so far, as the agent reported it.
    pub fn total_cost(&mut self, total: Usd) -> Result<()> {
        self.emit(Record::cost(total, None))
    }

    /// Records the usage so far. A later import with a higher total adds only the difference.
    pub fn total_usage(&mut self, total: Usage, at: Option<Time>) -> Result<()> {
        self.emit(Record::total(total, at))
    }

    /// Sets an attribute, if that is a change.
    pub fn set(&mut self, key: &str, value: &impl Serialize) {
        self.change(Change::new(key, value));
    }

    /// Sets the attributes of a document that is rewritten whole, so that its newest [`Edition`] counts.
    pub fn state(&mut self, updated_at: Option<Time>, revision: Option<u64>, attributes: Vec<Change>) {
        let mut values = BTreeMap::new();
        for change in attributes.into_iter().filter(|change| !change.value.is_null()) {
            values.insert(change.key.clone(), change.hash());
            self.change(change);
        }
        self.edition =
            Some(Edition { updated_at: updated_at.map(|at| at.normalized()), revision, values, config: None });
    }

    fn change(&mut self, change: Change) {
        let latest = self.latest_change.get(&change.key).map(|&index| &self.changes[index]);
        if latest.map_or(!change.value.is_null(), |latest| *latest != change) {
            self.latest_change.insert(change.key.clone(), self.changes.len());
            self.changes.push(change);
        }
    }

    /// Sets an attribute, unless it has been set.
    pub fn set_once(&mut self, key: &str, value: &impl Serialize) {
        if !self.latest_change.contains_key(key) {
            self.set(key, value);
        }
    }

    /// The line being read.
    pub fn line(&self) -> Option<u64> {
        self.position.1
    }

    /// Reports damage at the line being read.
    pub fn problem(&mut self, message: impl Display) {
        self.problem_in(self.position.0.clone(), self.position.1, message);
    }

    pub fn problem_in(&mut self, path: String, line: Option<u64>, message: impl Display) {
        if self.problems.len() < PROBLEMS_LISTED {
            self.problems.push(FileProblem { path, line, message: message.to_string() });
        } else {
            self.unlisted_problems += 1;
        }
    }

    pub fn problem_count(&self) -> u64 {
        self.problems.len() as u64 + self.unlisted_problems
    }

    /// Counts a record or block that this version cannot read. It stays in the kept source.
    pub fn unknown(&mut self, kind: &str) {
        let has_room = self.unknown_records.len() < UNKNOWN_TYPES_LISTED || self.unknown_records.contains_key(kind);
        let kind = if has_room && (1..=100).contains(&kind.len()) { kind } else { "(other)" };
        *self.unknown_records.entry(kind.to_owned()).or_default() += 1;
    }

    fn emit(&mut self, record: Record) -> Result<()> {
        let has_usage = match record.facts() {
            Facts::Entry(entry) => entry.usage.is_some(),
            facts => matches!(facts, Facts::Usage(_) | Facts::Cost(_) | Facts::Total(_)),
        };
        (self.sink)(record)?;
        if has_usage && self.inheriting { (self.sink)(Record::inherit()) } else { Ok(()) }
    }

    fn node(&self, entry: Added) -> Node {
        self.entries[entry.0.get() as usize - 1]
    }

    /// A session may be empty, but a file that could not be understood must not pass for one.
    fn refuse_if_unread(&self) -> Result<()> {
        let cause = if self.is_opaque || !self.entries.is_empty() {
            return Ok(());
        } else if self.excess_damage > 0 {
            "most of its lines are not whole records, and a transcript has one JSON record a line".to_owned()
        } else if !self.unknown_records.is_empty() {
            let kinds: Vec<_> = self.unknown_records.keys().map(|kind| format!("{kind:?}")).collect();
            format!("this version does not know its record types {}", kinds.join(", "))
        } else {
            return Ok(());
        };
        Err(Error::import(format!("no conversation could be read from it: {cause}")))
    }

    fn finish(mut self) -> Reading {
        if let Some(edition) = self.edition.take() {
            let config = self.config.as_ref().map(|config| Hash::of(Json::of(config).text().as_bytes()));
            self.set(key::EDITION, &Edition { config, ..edition });
        }
        if self.unlisted_problems > 0 {
            let message = format!("{} more problems are not listed", self.unlisted_problems);
            self.problems.push(FileProblem { path: self.position.0, line: None, message });
        }
        let attributes = Attributes::Observed(self.changes);
        Reading { attributes, problems: self.problems, unknown_records: self.unknown_records }
    }
}

fn derive_id(native_id: &str, occurrence: u32) -> [u8; 8] {
    Hash::of_parts(&[native_id.as_bytes(), &occurrence.to_le_bytes()]).prefix()
}

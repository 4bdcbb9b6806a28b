//! A link: the tie between a session and its copy in one agent.
//!
//! An import and `source/append` make one to the copy that they read, and an export to the copy that it writes.
//! Positions are counted in conversation records, whose order is the same on every machine.

use super::accounts::CostReport;
use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::aliases::Aliases;
use super::attribute::{Change, key};
use super::entry::{Entry, Item};
use super::hash::Hash;
use super::id::{EntryId, SessionId};
use super::merge::RecordInfo;
use super::record::{Facts, Op, Record};
use super::source::{SafePath, SourceInfo};
use super::usage::{Usage, Usd};

#[derive(Debug, Clone)]
pub struct Link {
    pub session: SessionId,
    /// The id that the copy would get as a session of its own.
    pub copy_id: SessionId,
    /// Unknown for an export by version 0.1.0, until its copy is read.
    pub agent: Option<String>,
    /// How many of the session's conversation records the copy had when it was last read or written.
    pub reached: u64,
    /// The copy's own id for the last entry that it had then, if that is known.
    pub last_entry: Option<EntryId>,
    /// Present if we wrote the copy.
    pub written: Option<Written>,
}

/// What we wrote into a copy. It stands for the start of the session, and only what follows it is read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Written {
    /// The agent's id for the copy. It is unknown for an export by version 0.1.0.
    pub native_id: Option<String>,
    /// How many of the session's conversation records it stands for.
    pub length: u64,
    /// The session's entry for each entry that the written files yield.
    pub entries: Aliases,
    /// How many usage, cost and config records follow the last of those entries. We wrote them too, so an import skips
    /// them.
    pub trailing: u64,
    /// The hash of the session's config at the time.
    pub config: Option<Hash>,
    /// Whether the agent had chosen that config itself.
    #[serde(default)]
    pub is_config_agents_own: bool,
    /// The folder that it was written for. Not every agent's files tell of a move.
    pub folder: Option<String>,
    /// Present if it lacks a part of the window.
    pub fit: Option<Fit>,
    /// The attributes that the files yield. A title can quote an entry that is erased later, so only hashes are kept.
    pub attributes: Vec<Hash>,
    /// The agent's running total of cost in those files. It is unknown for an export by version 0.1.0.
    pub reported_cost: Option<f64>,
    /// It was converted from records that a newer reader has since corrected.
    pub is_of_older_reading: bool,
    /// How many erasures of entries the session had had. After one more, the copy may hold what was erased.
    #[serde(default)]
    pub erasures: u64,
}

/// How a window was fitted into a copy.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Fit {
    pub limit: u64,
    pub left_out_tokens: u64,
    /// The position of the window's handoff. After a later one, the copy has the whole window again.
    pub handoff: Option<u64>,
}

/// How far a copy had got when its session was purged, as far as that is known.
pub struct PurgedCopy {
    pub bytes: Option<u64>,
    pub last_entry: Option<EntryId>,
}

impl PurgedCopy {
    /// The `bytes` of a copy that never counts as having gone on.
    pub const FOR_GOOD: u64 = i64::MAX as u64;
}

/// The attributes that a copy which we wrote may never change.
const SESSION_ATTRIBUTES: [&str; 7] =
    [key::AUTO_TITLE, key::CREATED_AT, key::CWD, key::DOCUMENT_VERSION, key::FORKED_FROM, key::ORIGIN, key::PARENT];

impl Link {
    /// The link of a session that is read from `copy`, and from nothing else so far.
    pub fn to_origin(session: &SessionId, copy: &SessionId, agent: &str) -> Self {
        Self {
            session: session.clone(),
            copy_id: copy.clone(),
            agent: Some(agent.to_owned()),
            reached: 0,
            last_entry: None,
            written: None,
        }
    }

    /// Whether the copy may hold an erased entry, now that its session has had this many `erasures`.
    pub fn predates(&self, erasures: u64) -> bool {
        self.written.as_ref().map_or(0, |written| written.erasures) < erasures
    }

    /// Where the copy's own turns start in the session.
    pub fn start(&self) -> u64 {
        self.written.as_ref().map_or(0, |written| written.length)
    }

    /// The name under which the session keeps the copy's file `name`.
    pub fn source_name(&self, name: &SafePath) -> SafePath {
        if self.written.is_some() { name.continued_in(&self.copy_id) } else { name.clone() }
    }

    /// The inverse of [`Self::source_name`], for a file that is the copy's and has not been set aside.
    pub fn name_in_copy(&self, source: &SafePath) -> Option<SafePath> {
        match self.written {
            Some(_) => source.name_in(&self.copy_id),
            None => source.is_original().then(|| source.clone()),
        }
    }

    /// The copy's main file among the session's `sources`.
    pub fn main_source<'a>(&self, sources: &'a [SourceInfo]) -> Option<&'a SourceInfo> {
        let found =
            sources.iter().filter(|source| source.covers.is_some() && self.name_in_copy(&source.name).is_some());
        found.max_by_key(|source| source.covers.map(|covers| covers.records))
    }

    /// Whether `reading` can be of this link's copy. If we wrote the copy, it must have at least one of the entries
    /// that we wrote.
    pub fn fits(&self, reading: &[RecordInfo]) -> bool {
        let has_any = |written: &Aliases| {
            written.is_empty() || reading.iter().filter_map(RecordInfo::entry).any(|id| written.remaps(id))
        };
        self.written.as_ref().is_none_or(|written| has_any(&written.entries))
    }

    /// Whether the session takes `change`, which the copy shows. `titles_itself` is set for an agent whose files do not
    /// tell a title that it made up from one that a person gave.
    pub fn takes_attribute(&self, change: &Change, titles_itself: bool) -> bool {
        let Some(written) = &self.written else { return true };
        let may_be_made_up = change.key == key::TITLE && titles_itself && self.copy_id != self.session;
        !may_be_made_up && !SESSION_ATTRIBUTES.contains(&&*change.key) && !written.attributes.contains(&change.hash())
    }
}

/// Turns the records that a copy yields into records of its session.
#[derive(Clone, Default)]
pub struct Translation {
    /// How many records at the start stand for what the session has already.
    pub skipped: usize,
    /// The session's entry that those end with.
    pub first_parent: Option<EntryId>,
    aliases: Aliases,
    /// Present if we wrote the copy.
    carry: Option<Carry>,
}

/// Tells what an agent used in a copy that we wrote from what the session had used before.
#[derive(Clone)]
struct Carry {
    agent: &'static str,
    name: String,
    reported_before: Option<f64>,
}

impl Translation {
    /// The translation for records that come after all that we wrote into the copy.
    pub fn of(link: &Link, agent: &'static str) -> Self {
        let Some(written) = &link.written else { return Self::default() };
        let name = format!("{} {}", link.copy_id, written.length);
        let carry = Some(Carry { agent, name, reported_before: written.reported_cost });
        Self { aliases: written.entries.clone(), carry, ..Self::default() }
    }

    /// The translation for a whole `reading`. It skips all up to the last entry that we wrote, or that is among
    /// `known`.
    ///
    /// It goes by entry ids alone, so it also works if another version of the reader made the session's records.
    pub fn after(link: &Link, agent: &'static str, reading: &[RecordInfo], known: &[RecordInfo]) -> Self {
        let mut translation = Self::of(link, agent);
        let digests: HashSet<_> = known.iter().map(|record| record.digest).collect();
        let parents: HashMap<_, _> =
            known.iter().filter_map(|record| Some((record.entry()?, record.parent()))).collect();
        let is_known = |aliases: &Aliases, id: &EntryId| aliases.remaps(id) || parents.contains_key(id);
        // An agent may use one id for a record in all of its sessions. If such a record follows what we wrote, it is a
        // new entry that only shares its id with a known one.
        let only_shares_id = |aliases: &Aliases, record: &RecordInfo| {
            let translated_parent =
                record.parent().filter(|parent| aliases.remaps(parent)).map(|parent| aliases.resolve(parent));
            let known_parent = record.entry().and_then(|id| parents.get(id));
            translated_parent.zip(known_parent).is_some_and(|(found, known)| found.as_ref() != *known)
        };
        let last = reading.iter().rposition(|record| {
            record.entry().is_some_and(|id| is_known(&translation.aliases, id))
                && !only_shares_id(&translation.aliases, record)
        });
        let mut trailing = link.written.as_ref().map_or(0, |written| written.trailing);
        for (index, record) in reading.iter().enumerate() {
            if Some(index) > last {
                let is_counted = matches!(record.header.op, Op::Config | Op::Usage | Op::Cost) && trailing > 0;
                if !is_counted && (record.entry().is_some() || !digests.contains(&record.digest)) {
                    break;
                }
                trailing -= u64::from(is_counted);
            }
            let Self { aliases, skipped, first_parent, .. } = &mut translation;
            if let Some(id) = record.entry().filter(|id| !is_known(aliases, id)) {
                aliases.insert(id.clone(), record.parent().and_then(|parent| aliases.resolve(parent)));
            }
            if let Some(tip) = record.tip() {
                *first_parent = tip.and_then(|tip| aliases.resolve(tip));
            }
            *skipped = index + 1;
        }
        translation
    }

    /// None for a record that is not to be taken.
    pub fn apply(&self, record: Record) -> Option<Record> {
        let record = match &record.header().op {
            // The agent's copy of an entry is a poorer one, and must not replace the original.
            Op::Revise { id, .. } if self.aliases.remaps(id) => return None,
            Op::Exclude { id, .. } if self.aliases.resolve(id).is_none() => return None,
            _ => self.aliases.apply_to_record(record),
        };
        match &self.carry {
            Some(carry) => carry.book(record),
            None => Some(record),
        }
    }
}

impl Carry {
    /// Returns `record` with its usage or cost credited to this carry's agent. It is `None` for a running total that
    /// has not grown since the carry.
    fn book(&self, record: Record) -> Option<Record> {
        let agent = self.agent.to_owned();
        Some(match record.facts() {
            Facts::Cost(CostReport::Own(total)) => {
                let usd = Usd::new(total.amount() - self.reported_before?).filter(|usd| usd.amount() > 0.0)?;
                Record::cost(CostReport::Carried { agent, carry: self.name.clone(), usd }, None)
            }
            Facts::Usage(usage) => {
                Record::usage(Usage { agent: Some(agent), ..usage.clone() }, record.header().at.clone())
            }
            Facts::Entry(entry) if entry.usage.is_some() => {
                record.edited(|entry| entry.usage.get_or_insert_default().agent = Some(agent))
            }
            _ => record,
        })
    }
}

/// The entries that were written into a copy, to be paired with those that are read back from it.
#[derive(Default)]
pub struct Sent {
    /// Each one's gist, and its id until it is paired. A list takes a third of a map's memory.
    entries: Vec<(u64, Option<EntryId>)>,
    is_sorted: bool,
    last_paired: Option<EntryId>,
}

impl Sent {
    pub fn add(&mut self, entry: &Entry) {
        self.entries.extend(entry.id.clone().map(|id| (gist(&entry.item), Some(id))));
        self.is_sorted = false;
    }

    /// The entry that the next one of the reading stands for. One without a counterpart stands for the same as the
    /// one before it.
    pub fn counterpart(&mut self, read_back: &Item) -> Option<EntryId> {
        if !self.is_sorted {
            self.is_sorted = true;
            self.entries.sort_by_key(|(gist, _)| *gist);
        }
        let wanted = gist(read_back);
        let first_unpaired =
            self.entries.partition_point(|(gist, id)| *gist < wanted || *gist == wanted && id.is_none());
        let found =
            self.entries.get_mut(first_unpaired).filter(|(gist, _)| *gist == wanted).and_then(|(_, id)| id.take());
        self.last_paired = found.or(self.last_paired.take());
        self.last_paired.clone()
    }
}

/// A short hash of what every format keeps of an item. For a message that is its last line, since formats join and
/// split the start of a reply.
fn gist(item: &Item) -> u64 {
    let (kind, text) = match item {
        Item::Message { content, .. } | Item::Anchor { content, .. } => {
            ("said", content.texts().last().unwrap_or_default().trim_end().rsplit('\n').next().unwrap_or_default())
        }
        Item::ToolCall { call_id, .. } => ("call", call_id.as_str()),
        Item::ToolResult { call_id, .. } => ("result", call_id.as_str()),
        Item::Event { name, .. } => ("event", name.as_str()),
        Item::Approval { call_id, .. } => ("approval", call_id.as_str()),
    };
    u64::from_le_bytes(Hash::of_parts(&[kind.as_bytes(), text.as_bytes()]).prefix())
}

//! Collects new and revised entries, and writes them to a session.
//!
//! A finished entry becomes a record in the log. A partial entry, which is still being streamed, keeps its latest state
//! outside the log. `session/append`, `session/revise` and the ACP proxy all write through this.

use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::hash::Hash;
use crate::model::id::{EntryId, SessionId};
use crate::model::partial;
use crate::model::record::{self, EntryBody, Header, Op, Record};
use crate::model::time::Time;
use crate::store::{Log, Writer};

/// An entry to be added. All the work on it that needs nothing of the log has been done.
pub struct NewEntry {
    pub id: EntryId,
    /// As it was given.
    pub entry: Entry,
    body: EntryBody,
}

impl NewEntry {
    pub fn new(session: &SessionId, id: EntryId, mut entry: Entry) -> Self {
        // The log gets a placeholder for a partial entry, and what that says so far is kept as its partial state.
        let body = if entry.partial {
            EntryBody::of(&mut partial::placeholder(session, &entry))
        } else {
            EntryBody::of(&mut entry)
        };
        Self { id, entry, body }
    }

    /// Frees the encoded body, which may be large.
    pub fn into_entry(self) -> Entry {
        self.entry
    }
}

/// What is to be written to one session.
pub struct Additions {
    session: SessionId,
    /// The log's head once all of this is written. Writing may mask a secret, but that leaves a record's digest as it is.
    head: Hash,
    /// The entry that the next new one follows.
    last: Option<EntryId>,
    records: Vec<Record>,
    /// The new state of each partial entry, or `None` once it is finished.
    states: Vec<(EntryId, Option<Entry>)>,
}

impl Additions {
    pub fn new(session: &SessionId, log: &Log) -> Self {
        let (head, last) = (log.state.head, log.state.tip.entry.clone());
        Self { session: session.clone(), head, last, records: Vec::new(), states: Vec::new() }
    }

    pub fn head(&self) -> Hash {
        self.head
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.states.is_empty()
    }

    pub fn record(&mut self, record: Record) {
        self.head = record::chain(self.head, record.digest());
        self.records.push(record);
    }

    /// Adds `entry` to the end of the active branch.
    pub fn add(&mut self, NewEntry { id, mut entry, body }: NewEntry) {
        let at = Some(entry.at.get_or_insert_with(Time::now).clone());
        let op = Op::Entry { id: id.clone(), parent: self.last.replace(id.clone()), excluded: entry.excluded };
        self.record(Record::with_body(Header { op, at }, body));
        if entry.partial {
            self.states.push((id, Some(entry)));
        }
    }

    /// Replaces the state of the partial entry `id`, and finishes it unless `entry` is partial too.
    pub fn revise(&mut self, id: EntryId, entry: Entry) {
        if entry.partial {
            self.states.push((id, Some(entry)));
        } else {
            self.record(Record::finish(id.clone(), Entry { at: Some(Time::now()), ..entry }));
            self.states.push((id, None));
        }
    }

    /// Writes the records and the partial states. The caller must then save the log's state, and publish the session or
    /// mark it as used.
    pub fn write(self, writer: &Writer<'_>, log: &mut Log) -> Result<()> {
        writer.append_unsaved(log, self.records)?;
        for (id, state) in self.states {
            match state {
                Some(state) => writer.set_partial_state(&self.session, &id, state)?,
                None => writer.forget_attribute(&self.session, &partial::key(&id))?,
            }
        }
        Ok(())
    }
}

//! Collects new and revised entries, and writes them to a session.
//!
//! A finished entry becomes a record in the log. A partial entry, which is still being streamed, keeps its latest state
//! outside the log. `session/append`, `session/revise` and the ACP proxy all write through this.

use crate::model::entry::Entry;
use crate::model::error::Result;
use crate::model::id::{EntryId, SessionId};
use crate::model::partial;
use crate::model::record::Record;
use crate::model::time::Time;
use crate::store::{Log, Writer};

/// What is to be written to one session.
pub struct Additions {
    session: SessionId,
    /// The entry that the next new one follows.
    last: Option<EntryId>,
    records: Vec<Record>,
    /// The new state of each partial entry, or `None` once it is finished.
    states: Vec<(EntryId, Option<Entry>)>,
}

impl Additions {
    pub fn new(session: &SessionId, log: &Log) -> Self {
        Self { session: session.clone(), last: log.state.tip.entry.clone(), records: Vec::new(), states: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.states.is_empty()
    }

    pub fn record(&mut self, record: Record) {
        self.records.push(record);
    }

    /// Adds `entry` to the end of the active branch.
    pub fn add(&mut self, id: EntryId, mut entry: Entry) {
        entry.at.get_or_insert_with(Time::now);
        if entry.partial {
            // The log gets a placeholder, and what the entry says so far is kept as its partial state.
            let placeholder = partial::placeholder(&self.session, &entry);
            self.states.push((id.clone(), Some(entry)));
            entry = placeholder;
        }
        let parent = self.last.replace(id.clone());
        self.records.push(Record::entry(id, parent, entry));
    }

    /// Replaces the state of the partial entry `id`, and finishes it unless `entry` is partial too.
    pub fn revise(&mut self, id: EntryId, entry: Entry) {
        if entry.partial {
            self.states.push((id, Some(entry)));
        } else {
            self.records.push(Record::finish(id.clone(), Entry { at: Some(Time::now()), ..entry }));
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

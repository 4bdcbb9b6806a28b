//! A session as an agent has it: its ids, and the files that it is read from.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::table::{ChangedPages, SavedPages};
use super::transcript::{Bookmark, Bookmarks, SkimmedRecord, Transcript};
use crate::agents::Agent;
use crate::formats::input::{Input, Source};
use crate::model::attribute::{Change, Origin, key};
use crate::model::error::{Error, Result};
use crate::model::id::{EntryId, SessionId};
use crate::model::masking::Secrets;
use crate::model::problem::FileProblem;
use crate::model::record::{Record, Sink};
use crate::model::time::Time;

#[derive(Clone)]
pub struct AgentCopy {
    pub agent: &'static dyn Agent,
    /// The id that it gets as a session of its own.
    pub id: SessionId,
    pub native_id: String,
    /// For a subagent. It need not be in the same tree, or anywhere.
    pub parent: Option<SessionId>,
    /// The main file first.
    pub sources: Vec<Source>,
    /// For a subagent: the files that its tree's root keeps, to which its own may refer.
    pub sources_of_root: Arc<[Source]>,
    pub search_context: SearchContext,
    /// Those that are masked in its sources.
    pub secrets: Secrets,
}

/// What a search learnt about a copy from files that are not kept with it.
#[derive(Clone, Default)]
pub struct SearchContext {
    pub attributes: Vec<Change>,
    pub problems: Vec<FileProblem>,
    /// When its file was last written. It dates a new session whose records have no time.
    pub written_at: Option<Time>,
    /// How often the document that holds it has been written.
    pub revision: Option<u64>,
    /// Somebody vouches for its lines, so it is a session even if none of them is understood.
    pub is_vouched_for: bool,
    /// Present if its agent may keep the same session twice.
    pub detail: Option<Detail>,
}

/// Where there are both, the full copy counts. It has to be a document with an edition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Abridged,
    Full,
}

/// A copy with its subagents. It appears in the store at once or not at all.
#[derive(Clone)]
pub struct Tree {
    pub root: AgentCopy,
    /// Each after its parent.
    pub subagents: Vec<AgentCopy>,
}

/// What reading found, besides the records.
#[derive(Default)]
pub struct Reading {
    /// Each change to an attribute that the files show, in order.
    pub attributes: Vec<Change>,
    /// Damage that was bridged.
    pub problems: Vec<FileProblem>,
    pub unknown_records: BTreeMap<String, u64>,
    /// The last entry that it added, on whatever branch.
    pub last_entry: Option<EntryId>,
    /// Its agent is changing it in a way that its stamps may not show.
    pub is_unsettled: bool,
    /// Where to go on once the main file has grown, if the reader can.
    pub bookmark: Option<(Bookmark, ChangedPages)>,
}

impl AgentCopy {
    pub fn new(agent: &'static dyn Agent, native_id: &str, sources: Vec<Source>) -> Self {
        let (id, native_id) = (SessionId::imported(agent.name(), native_id, ""), native_id.to_owned());
        Self {
            agent,
            id,
            native_id,
            parent: None,
            sources,
            sources_of_root: Arc::default(),
            search_context: SearchContext::default(),
            secrets: Secrets::default(),
        }
    }

    /// The copy with `secrets` masked in its files, so that neither its reader nor the store sees them.
    pub fn without(&self, secrets: &Secrets) -> Self {
        Self {
            sources: self.sources.iter().map(|source| source.without(secrets)).collect(),
            sources_of_root: self.sources_of_root.iter().map(|source| source.without(secrets)).collect(),
            secrets: secrets.clone(),
            ..self.clone()
        }
    }

    /// As a subagent of the session that has the native id `parent`, if there is one.
    pub fn with_parent(self, parent: Option<&str>) -> Self {
        Self { parent: parent.map(|parent| SessionId::imported(self.agent.name(), parent, "")), ..self }
    }

    pub fn into_tree(self) -> Tree {
        Tree { root: self, subagents: Vec::new() }
    }

    /// The file to name in a report.
    pub fn path(&self) -> &str {
        self.sources.first().map_or("", |main| &main.input.path)
    }

    pub fn main(&self) -> Result<&Input> {
        self.sources.first().map(|main| &main.input).ok_or_else(|| Error::import("the session has no files"))
    }

    pub fn source(&self, name: &str) -> Option<&Input> {
        self.sources.iter().find(|source| source.name.as_str() == name).map(|source| &source.input)
    }

    /// Gives `sink` the records that the agent's reader makes of it. They are the same each time.
    pub fn read(&self, sink: Sink<'_>) -> Result<Reading> {
        self.read_into(Transcript::new(&mut |record| sink(self.as_read(record)), self.path().to_owned()))
    }

    /// The same, without the records that the reading which left `bookmark` gave.
    pub fn read_on(&self, bookmark: Bookmark, pages: Rc<SavedPages>, sink: Sink<'_>) -> Result<Reading> {
        let sink = &mut |record| sink(self.as_read(record));
        self.read_into(
            Transcript::new(sink, self.path().to_owned()).starting_from(Bookmarks::starting_at(bookmark, pages)),
        )
    }

    /// Reads it as [`Self::read`] does, but spares the work of making a record of each entry.
    pub fn skim(&self, visit: &mut dyn FnMut(SkimmedRecord) -> Result<()>) -> Result<Reading> {
        let reading = self.read_into(Transcript::in_steps(visit, self.path().to_owned()))?;
        Ok(Reading { bookmark: None, ..reading })
    }

    fn read_into(&self, mut transcript: Transcript<'_>) -> Result<Reading> {
        transcript
            .set(key::ORIGIN, &Origin { format: self.agent.name().to_owned(), native_id: self.native_id.clone() });
        transcript.set(key::PARENT, &self.parent);
        self.agent.read(self, &mut transcript)?;
        let mut reading = transcript.finish(&self.search_context).map_err(|error| error.in_file(self.path(), None))?;
        for change in &mut reading.attributes {
            if let Some(value) = self.secrets.as_read(&change.value) {
                change.value = value;
            }
        }
        Ok(reading)
    }

    fn as_read(&self, record: Record) -> Record {
        let body = self.secrets.as_read(record.body());
        body.and_then(|body| Record::decode(record.header().clone(), body).ok()).unwrap_or(record)
    }
}

impl Tree {
    /// About how many bytes its files have.
    pub fn weight(&self) -> u64 {
        self.copies().flat_map(|copy| &copy.sources).map(|source| source.input.weight()).sum()
    }

    pub fn copies(&self) -> impl Iterator<Item = &AgentCopy> {
        std::iter::once(&self.root).chain(&self.subagents)
    }
}

//! A session as an agent has it: its ids, and the files that it is read from.

use std::rc::Rc;
use std::sync::Arc;

use super::search_context::SearchContext;
use super::table::SavedPages;
use super::transcript::{Bookmark, Bookmarks, Reading, SkimmedRecord, Transcript};
use crate::agents::Agent;
use crate::formats::input::{Input, Source};
use crate::model::attribute::{Origin, key};
use crate::model::error::{Error, Result};
use crate::model::id::SessionId;
use crate::model::masking::Secrets;
use crate::model::record::{Record, Sink};

/// One session's files. [`Agent::gather`] makes a copy, and [`Agent::read`] reads it.
#[derive(Clone)]
pub struct AgentCopy {
    pub agent: &'static dyn Agent,
    /// The id that the session gets in our store, unless the copy is linked to a session that is there already.
    pub id: SessionId,
    /// The agent's id for the session.
    pub native_id: String,
    /// For a subagent, the session that started it. That session may not have been found, or may no longer exist.
    pub parent: Option<SessionId>,
    /// The session's files, with the main one first.
    pub sources: Vec<Source>,
    /// For a subagent, the side files of its tree's root, since the subagent's records may refer to them.
    pub sources_of_root: Arc<[Source]>,
    pub search_context: SearchContext,
    /// The erased secrets, which are masked whenever the sources are read.
    pub secrets: Secrets,
}

/// A copy with its subagents. An import stores all of a tree, or none of it.
#[derive(Clone)]
pub struct Tree {
    pub root: AgentCopy,
    /// Each subagent comes after its parent.
    pub subagents: Vec<AgentCopy>,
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

    /// Makes this a subagent of the session whose native id is `parent`. With `None`, it has no parent.
    pub fn with_parent(self, parent: Option<&str>) -> Self {
        Self { parent: parent.map(|parent| SessionId::imported(self.agent.name(), parent, "")), ..self }
    }

    /// A tree that has this session and no subagents.
    pub fn into_tree(self) -> Tree {
        Tree { root: self, subagents: Vec::new() }
    }

    /// The file to name in a report.
    pub fn path(&self) -> &str {
        self.sources.first().map_or("", |main| &main.input.path)
    }

    /// The session's main file.
    pub fn main(&self) -> Result<&Input> {
        self.sources.first().map(|main| &main.input).ok_or_else(|| Error::import("the session has no files"))
    }

    /// The file that has this [`Source::name`].
    pub fn source(&self, name: &str) -> Option<&Input> {
        self.sources.iter().find(|source| source.name.as_str() == name).map(|source| &source.input)
    }

    /// Runs the agent's reader, and passes each record to `sink`. The same sources always give the same records.
    pub fn read(&self, sink: Sink<'_>) -> Result<Reading> {
        let sink = &mut |record| sink(self.mask_record(record));
        self.run_reader(Transcript::new(sink, self.path().to_owned()))
    }

    /// Like [`Self::read`], but goes on from the `bookmark` that an earlier reading left, and gives only the new
    /// records.
    pub fn read_on(&self, bookmark: Bookmark, pages: Rc<SavedPages>, sink: Sink<'_>) -> Result<Reading> {
        let sink = &mut |record| sink(self.mask_record(record));
        let transcript = Transcript::new(sink, self.path().to_owned());
        self.run_reader(transcript.starting_from(Bookmarks::starting_at(bookmark, pages)))
    }

    /// A faster [`Self::read`] for a caller that stores nothing. It does not encode or hash the entries.
    pub fn skim(&self, visit: &mut dyn FnMut(SkimmedRecord) -> Result<()>) -> Result<Reading> {
        let reading = self.run_reader(Transcript::for_skimming(visit, self.path().to_owned()))?;
        Ok(Reading { bookmark: None, ..reading })
    }

    fn run_reader(&self, mut transcript: Transcript<'_>) -> Result<Reading> {
        let origin = Origin { format: self.agent.name().to_owned(), native_id: self.native_id.clone() };
        transcript.set(key::ORIGIN, &origin);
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

    /// Masks the secrets that show only in a record, because the agent's file spells them in another way.
    fn mask_record(&self, record: Record) -> Record {
        let Some(masked_body) = self.secrets.as_read(record.body()) else { return record };
        Record::decode(record.header().clone(), masked_body).unwrap_or(record)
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
